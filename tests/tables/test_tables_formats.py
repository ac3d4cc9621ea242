"""JSON Lines, RIS, MEDLINE, compression, and the stored types of Parquet files and workbooks."""

import bz2
import datetime as dt
import gzip
import io
import lzma
import uuid
import zipfile
from compression import zstd
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal
from table_files import make_workbook, read_pool_rows

from optiboost.data.schema import ColumnType
from optiboost.tables import (
    FileOptions,
    TableError,
    limits,
    read_chunks,
    read_reference_records,
    read_training,
    records,
)

RIS_RECORDS = [
    "TY  - JOUR\nTI  - A trial\nof aspirin\nAU  - Ng, A\nAU  - Öz, B\nAB  - Aim.\nAB  - Result.\nKW  - pain\nheart\n"
    "SP  - e12\nZZ  - custom\nLB  - yes\nER  - \n",
    "TY  - BOOK\nT1  - A cohort\nN2  - Summary\nLB  - no\nER  -\n",
]
MEDLINE = (
    "\nPMID- 11\nTI  - A trial\n      of aspirin\nAB  - Aim.\nAU  - Ng A\nAU  - Öz B\n"
    "OT  - chest\n      pain\nOT  - heart\nSTAT- MEDLINE\n\nPMID- 12\nTI  - A cohort\n"
)
JSON_LINES = '{"x": 1.234, "y": "a"}\n{"x": 2, "y": "b"}\n'


def make_parquet(column, **options):
    table = pa.table({"x": column, "y": ["ab"[index % 2] for index in range(len(column))]})
    pq.write_table(table, content := io.BytesIO(), **options)
    return content.getvalue()


def read_feature(path, **arguments):
    """Return the training table's column x, after checking that prediction reads the same values."""
    table = read_training(path, "y", **arguments)
    (chunk,) = read_chunks(path, table.layout)
    assert_array_equal(chunk.columns["x"], table.columns["x"])
    return table.columns["x"].tolist()


def test_ris_fields_become_columns(write_file):
    path = write_file("1.\r\n" + "\n".join(RIS_RECORDS).replace("\n", "\r\n"))
    assert read_pool_rows(path) == (
        ["title", "abstract", "keywords", "type_of_reference", "authors", "start_page", "ZZ", "label"],
        [
            ["A trial of aspirin", "Aim. Result.", "pain; heart", "JOUR", "Ng, A; Öz, B", "e12", "custom", "yes"],
            ["A cohort", "Summary", "", "BOOK", "", "", "", "no"],
        ],
    )
    table = read_training(path, "label", types={"type_of_reference": "category"})
    assert table.layout.types == {
        "title": "text",
        "abstract": "text",
        "keywords": "text",
        "type_of_reference": "category",
    }
    assert "skipped 1 line outside the records" in table.notes[0]
    assert read_reference_records(path, FileOptions()) == RIS_RECORDS


def test_medline_fields_become_columns(write_file):
    assert read_pool_rows(write_file(MEDLINE)) == (
        ["title", "abstract", "keywords", "PMID", "authors", "STAT"],
        [
            ["A trial of aspirin", "Aim.", "chest pain; heart", "11", "Ng A; Öz B", "MEDLINE"],
            ["A cohort", "", "", "12", "", ""],
        ],
    )


def test_json_lines_values_become_cells(write_file):
    path = write_file(
        '{"t": "a\\ud83d", "id": 12345678901234567891, "m": {"ok": true}, "y": ["p"]}\n\n'
        '{"y": [], "t": "\\ud83d\\ude00", "id": null, "words": ["u", 1], "m": {"ok": false}}\n'
    )
    assert read_pool_rows(path) == (
        ["t", "id", "m.ok", "y", "words"],
        [["a\ufffd", "12345678901234567891", "true", "p", ""], ["😀", "", "false", "", "u; 1"]],
    )
    assert "replaced 1 NUL or unpaired surrogate" in read_training(path, "y").notes[0]
    assert read_feature(write_file(JSON_LINES + '{"x": "0,5", "y": "a"}')) == [1.234, 2, 0.5]


def test_records_are_read_in_blocks(write_file, monkeypatch):
    monkeypatch.setattr(records, "BLOCK_BYTES", 1)
    layout = read_training(write_file(JSON_LINES), "y").layout
    chunks = list(read_chunks(write_file("{}\n" * 100 + JSON_LINES), layout))
    assert len(chunks) > 1
    assert_array_equal(np.concatenate([chunk.columns["x"] for chunk in chunks]), [np.nan] * 100 + [1.234, 2])


@pytest.mark.parametrize("module", [gzip, bz2, lzma, zstd])
def test_compressed_files_are_read_within_limits(write_file, monkeypatch, module):
    content = module.compress(JSON_LINES.encode())
    assert read_feature(write_file(content * 2)) == [1.234, 2] * 2
    with pytest.raises(TableError, match="file is corrupt"):
        read_training(write_file(content[:-5]), "y")
    with pytest.raises(TableError, match="file is corrupt"):
        read_training(write_file(content + content[:12] + bytes(range(200))), "y")
    monkeypatch.setattr(limits, "MIN_DECOMPRESSION_LIMIT", 2**20)
    with pytest.raises(TableError, match="decompresses to over"):
        read_training(write_file(module.compress(b"0" * 2**21)), "y")


@pytest.mark.parametrize("content", [JSON_LINES, "".join(RIS_RECORDS), MEDLINE], ids=["JSON Lines", "RIS", "MEDLINE"])
@pytest.mark.parametrize("limit", ["MAX_ROW_BYTES", "MAX_COLUMNS", "MAX_TRAINING_CELLS", "MAX_FILE_BYTES"])
def test_size_limits_apply_to_records(write_file, monkeypatch, content, limit):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(TableError, match="the limit of 1 "):
        read_training(write_file(content.encode("ascii", "ignore")), "y", all_rows=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("FN Clarivate Analytics Web of Science\nVR 1.0\nPT J\n", "Web of Science"),
        ("__label__good it works, really\n", "fastText"),
        ("% comment\n@article{key,\n title={A}}\n", "BibTeX"),
        ("%0 Journal Article\n%T A\n", "EndNote"),
        ('<?xml version="1.0"?>\n<a/>', "XML"),
        ("1 1:0.5 4:2\n", "LIBSVM"),
        ("@RELATION a\n", "ARFF"),
        ('[{"x": 1, "y": "a"}]', "single JSON document"),
        ('{\n  "x": [1]\n}', "single JSON document"),
        (gzip.compress(gzip.compress(b"x,y")), "compressed twice"),
        (JSON_LINES + '{"x": 1', "line 3 of the JSON Lines file is not one object"),
        ("# exported\n" + JSON_LINES, "line 1 of the JSON Lines file is not one object"),
        (JSON_LINES + "[1]", "line 3 of the JSON Lines file is not one object"),
        ('{"x": 1, "x": 2}', "the key 'x' is repeated"),
        ('{"x": 1, "y": ["a", "b"]}', "each row must have one label"),
        (RIS_RECORDS[0] + RIS_RECORDS[1][:-6], "last RIS record has no ER line"),
        (RIS_RECORDS[0][:-7] + RIS_RECORDS[1], "record before line 13 has no ER line"),
        (RIS_RECORDS[0] + RIS_RECORDS[1][11:], "line 14 is outside a record"),
        (make_parquet(pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((2, 2)))), "pass --ignore"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_unreadable_content_is_named(write_file, content, message):
    with pytest.raises(TableError, match=message):
        read_training(write_file(content), "y")


def test_directory_and_inapplicable_option_are_named(write_file, tmp_path):
    with pytest.raises(TableError, match="only single files"):
        read_training(tmp_path, "y")
    with pytest.raises(TableError, match=r"--skip-rows .* not to JSON Lines"):
        read_training(write_file(JSON_LINES), "y", FileOptions(skip_rows=1))


def test_int96_timestamps_do_not_wrap(write_file):
    dates = [dt.datetime(9999, 12, 31), dt.datetime(2024, 1, 2)]
    assert read_feature(write_file(make_parquet(dates, flavor="spark", store_schema=False))) == dates


def test_float32_categories_match_in_prediction(write_file):
    path = write_file(make_parquet(pa.array([0.1, 0.2, 0.3], pa.float32())))
    assert read_feature(path, types={"x": "category"}) == ["0.1", "0.2", "0.3"]


def test_parquet_page_checksums_are_verified(write_file):
    content = make_parquet([2.5], write_page_checksum=True, compression="none", write_statistics=False)
    with pytest.raises(TableError, match="corrupt"):
        read_training(write_file(content.replace(np.float64(2.5).tobytes(), np.float64(5).tobytes())), "y")


@pytest.mark.parametrize("frequency", ["M", "Q", "D"])
def test_periods_are_dates_unless_model_has_ordinals(write_file, frequency):
    periods = pd.period_range("2024-01", periods=2, freq=frequency)
    path = write_file(pd.DataFrame({"x": periods, "y": ["a", "b"]}).to_parquet())
    assert read_feature(path) == periods.to_timestamp().tolist()
    (chunk,) = read_chunks(path, replace(read_training(path, "y").layout, schema={"x": ColumnType()}))
    assert chunk.columns["x"].tolist() == [period.ordinal for period in periods]


@pytest.mark.parametrize(("arrow_type", "maximum"), [(pa.date32(), 2**31 - 1), (pa.timestamp("ms"), 2**63 - 1)])
def test_infinite_dates_are_missing_with_diagnostic(write_file, arrow_type, maximum):
    path = write_file(make_parquet(pa.array([maximum, 0], arrow_type)))
    assert read_feature(path) == [None, dt.datetime(1970, 1, 1)]
    assert "outside the years 1 to 9999" in read_training(path, "y").notes[0]
    assert read_pool_rows(path)[1][0] == ["", "a"]


def test_ordered_categories_keep_their_order(write_file):
    cells = ["high", None, "low", "mid"]
    column = pa.array(pd.Categorical(cells, ["low", "mid", "high"], ordered=True))
    path = write_file(make_parquet(column, row_group_size=2))
    assert read_feature(path) == cells
    assert read_training(path, "y").layout.schema["x"] == ColumnType("ordered", ("low", "mid", "high"))


def test_uuid_without_arrow_schema_is_read(write_file):
    path = write_file(make_parquet(pa.array([uuid.UUID(int=1).bytes], pa.uuid()), store_schema=False))
    assert read_pool_rows(path)[1] == [[str(uuid.UUID(int=1)), "a"]]


def test_unsupported_parquet_type_is_not_called_corrupt(write_file):
    pl.DataFrame({"x": pl.Series([1], dtype=pl.Int128), "y": ["a"]}).write_parquet(content := io.BytesIO())
    with pytest.raises(TableError, match="Arrow cannot read: Integers with more than 64 bits"):
        read_training(write_file(content.getvalue()), "y")


def test_workbook_number_keeps_its_digits(write_file):
    path = write_file(make_workbook(s=[["x", "t", "y"], [1.234, "1.2340", 2.125], ["0,5", "a", "b"]]))
    assert read_feature(path, types={"y": "category"}) == [1.234, 0.5]
    assert read_pool_rows(path)[1][0] == ["1.234", "1.2340", "2.125"]
    # Models can have the class of such a cell with a trailing zero.
    layout = replace(read_training(path, "y", types={"y": "category"}).layout, labels=["2.1250", "b"])
    assert next(read_chunks(path, layout, target="y")).labels.tolist() == ["2.1250", "b"]


@pytest.mark.parametrize(
    ("cells", "number_format", "message"),
    [
        (["=1+1", 2], "General", "formula has no stored value"),
        ([dt.datetime(1850, 1, 2), dt.datetime(1889, 1, 2)], "yyyy-mm-dd", "before 1900"),
        ([0.25, 1.25], "h:mm", r"\[h\]:mm"),
    ],
)
def test_misread_workbook_cells_are_rejected_unless_ignored(write_file, cells, number_format, message):
    workbook = openpyxl.Workbook()
    workbook.active.append([None, "x", "bad", "y"])
    for row_number, cell in enumerate(cells, 2):
        workbook.active.append([None, -row_number, cell, "a"])
        workbook.active.cell(row_number, 3).number_format = number_format
    workbook.save(content := io.BytesIO())
    path = write_file(content.getvalue())
    with pytest.raises(TableError, match=f"column 'bad': .*{message}"):
        read_training(path, "y")
    assert read_feature(path, ignore=["bad"]) == [-2, -3]


def test_workbook_member_names_may_have_backslashes(write_file):
    source = zipfile.ZipFile(io.BytesIO(make_workbook(s=[["x", "y"], [1, "a"]])))
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name in source.namelist():
            archive.writestr(name.replace("/", "\\"), source.read(name))
    assert read_feature(write_file(content.getvalue())) == [1]


def test_sheet_of_notes_is_not_chosen_without_target(write_file):
    path = write_file(make_workbook(notes=[["Read me"], ["Exported today"]], data=[["x", "z"], [1, 2]]))
    assert read_pool_rows(path) == (["x", "z"], [["1", "2"]])


def test_ris_tag_may_have_typographic_characters(write_file):
    path = write_file(RIS_RECORDS[1].replace("N2  -", "N2\xa0\xa0–"))
    assert read_pool_rows(path)[1] == [["A cohort", "Summary", "", "BOOK", "no"]]

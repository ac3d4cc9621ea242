"""The table reader on realistic file formats."""

import csv
import datetime as dt
import gzip
import io
import json
import tracemalloc
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal
from table_files import make_workbook

from optiboost.data.schema import ColumnType
from optiboost.tables import (
    FileOptions,
    Layout,
    TableError,
    delimited,
    limits,
    parquet,
    read_cells,
    read_chunks,
    read_training,
)

NAN = float("nan")


def make_column_csv(cells, separator="\t"):
    return f"x{separator}y\n" + "".join(f"{cell}{separator}{'ab'[i % 2]}\n" for i, cell in enumerate(cells))


def make_label_csv(labels):
    return "x,y\n" + "".join(f"{i},{label}\n" for i, label in enumerate(labels))


REFERENCE_CSV = "size,town,y\n1.5,Zürich,yes\n,Bern,no\n-20,,yes\n"


@pytest.mark.parametrize(
    "content",
    [
        REFERENCE_CSV,
        REFERENCE_CSV.encode("utf-8-sig"),
        REFERENCE_CSV.encode("utf-16"),
        REFERENCE_CSV.encode("utf-32"),
        REFERENCE_CSV.encode("cp1252"),
        REFERENCE_CSV.replace("ü", "u\u0308"),
        REFERENCE_CSV.replace("\n", "\r"),
        REFERENCE_CSV.replace("\n", "\r\n", 2).rstrip(),
        REFERENCE_CSV.replace(",", ";").replace(".", ","),
        REFERENCE_CSV.replace(",", " | "),
        REFERENCE_CSV.replace("\n", ",\n").replace("y,", "y"),
        REFERENCE_CSV.replace("\n", ",\n"),
        REFERENCE_CSV.replace("\n", "\n,,\n  \n"),
        "sep=;\n" + REFERENCE_CSV.replace(",", ";"),
        "Sizes by y,,\nExported,today,\n,,\n" + REFERENCE_CSV,
        'size, town, y\n1.5,   "Zürich", yes\n ?, Bern , no\n-20, NA, YES\n',
        " size  town y\n1.5 Zürich  yes \nNA Bern no\n-20 ? yes\n",
        ",size,town,y\n0,1.5,Zürich,yes\n1,#N/A,Bern,no\n2,(20),,yes\n",
        gzip.compress(REFERENCE_CSV.encode("utf-16")),
        make_workbook(
            notes=[["Read me"]],
            data=[["Title"], [], ["size", "town", "y"],
                  [1.5, "Zürich", "yes"], [None, "Bern", "no"], [-20, None, "yes"]],
        ),
        pd.read_csv(io.StringIO(REFERENCE_CSV)).set_axis([5, 3, 9]).to_parquet(),
    ],
    ids=lambda content: "",
)  # fmt: skip
def test_file_format_variants_give_same_table(write_file, content):
    layout = read_training(write_file(REFERENCE_CSV), "y").layout
    table = read_training(write_file(content), "y")
    (chunk,) = read_chunks(write_file(content), layout, target="y")
    for result in (table, chunk):
        assert list(result.columns) == ["size", "town"]
        assert_array_equal(result.columns["size"], [1.5, NAN, -20])
        assert result.columns["town"].tolist() == ["Zürich", "Bern", None]
        assert result.labels.tolist() == ["yes", "no", "yes"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "1,23,456", "7"], [1234.5, 123456, 7]),
        (["1.234,5", "1\u202f000", "2.000"], [1234.5, 1000, 2000]),
        (["$1,200.50", "-$3", "($4)", "5"], [1200.5, -3, -4, 5]),
        (["−1", "2-", "１２", "1e3", ".5"], [-1, -2, 12, 1000, 0.5]),
        (["12 kg", "3.5kg", "-"], [12, 3.5, NAN]),
        (["12%", "None", "#DIV/0!"], [12, NAN, NAN]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["1.5"] * 150 + ["n/a", "1,000.5"], [1.5] * 150 + [NAN, 1000.5]),
    ],
)
def test_localized_numbers_are_parsed(write_file, cells, expected):
    assert_array_equal(read_training(write_file(make_column_csv(cells)), "y").columns["x"], expected)


@pytest.mark.parametrize(
    "cells", [["0", "1", "2", "3+"], ["2WD", "4WD"], ["1", "2", "10k"], ["None", "-", "Brick"], ["1.2.10", "1.3.11"]]
)
def test_categories_resembling_other_types_remain_strings(write_file, cells):
    assert read_training(write_file(make_column_csv(cells)), "y").columns["x"].tolist() == cells


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *[
            (cell, "2024-03-25")
            for cell in ("2024/3/25", "25/03/2024", "3/25/24", "25.03.2024", "25-Mar-24", "Mon, March 25th, 2024")
        ],
        ("01.02.2024", "2024-02-01"),
        ("3/25/2024 12:05 AM", "2024-03-25T00:05"),
        ("2024-03-25 13:05:01.25", "2024-03-25T13:05:01.25"),
        ("2024-03-25T01:00:00+05:30", "2024-03-24T19:30"),
    ],
)
def test_date_formats_are_parsed(write_file, cell, expected):
    column = read_training(write_file(make_column_csv([cell, "NA"])), "y").columns["x"]
    assert_array_equal(column, np.array([expected, "NaT"], "datetime64[us]"))


def test_option_or_other_column_resolves_ambiguous_format(write_file):
    path = write_file("n;d;y\n1.234;01/02/2024;a\n")
    columns = read_training(path, "y", FileOptions(decimal=",", date_order="mdy")).columns
    assert (columns["n"][0], columns["d"][0]) == (1234, np.datetime64("2024-01-02"))
    columns = read_training(write_file("n;d;m;e;y\n1.234;01/02/2024;0,5;13/01/2024;a\n"), "y").columns
    assert (columns["n"][0], columns["d"][0]) == (1234, np.datetime64("2024-02-01"))


@pytest.mark.parametrize(
    ("raw_labels", "labels"),
    [
        (["007", "7", "1.10", "1.1", "x"], ["007", "7", "1.10", "1.1", "x"]),
        (["Yes", "yes ", " yes", "NO"], ["yes", "yes", "yes", "NO"]),
        (["1", "1.0", "1", "0"], ["1", "1", "1", "0"]),
        (["None", "Mild", "?", "NA", ""], ["None", "Mild"]),
        (["0", "None", "1"], ["0", "1"]),
        (["+", "-"], ["+", "-"]),
        (["TRUE", "NA", "FALSE"], ["TRUE", "FALSE"]),
    ],
)
def test_labels_are_normalized_and_missing_labels_skipped(write_file, raw_labels, labels):
    table = read_training(write_file(make_label_csv(raw_labels)), "y")
    assert table.labels.tolist() == labels
    assert table.skipped == len(raw_labels) - len(labels) == len(raw_labels) - len(table.columns["x"])
    assert table.layout.labels == sorted(set(labels))


def test_training_options_apply_to_prediction(write_file):
    path = write_file("id,zip,n,y\n1,007,-999.0,NA\n2,010,4,EU\n3,oops,oops,\n4,010,5,eu\n")
    table = read_training(
        path, "Y", ignore=["ID"], types={"zip": "category"}, missing=["-999"], not_missing=["NA"], keep_case=True
    )
    assert table.labels.tolist() == ["NA", "EU", "eu"]
    assert table.layout.types == {"zip": "category", "n": "number"}
    (chunk,) = read_chunks(path, table.layout, target="y", missing=["oops"])
    assert chunk.columns["zip"].tolist() == ["007", "010", None, "010"]
    assert_array_equal(chunk.columns["n"], [NAN, 4, NAN, 5])
    assert chunk.labels.tolist() == ["NA", "EU", None, "eu"]


def test_every_modification_produces_diagnostic(write_file):
    content = 'Title\n,x,e,t,y\n0,5 €,,"a\n\nb",yes\n\n1,?,,c,Yes\n2,1 €,,c,?\n'.encode("cp1252")
    table = read_training(write_file(content), "y")
    assert table.columns["t"].tolist() == ["a\n\nb", "c"]
    expected = ["1252", "'Title'", "1 empty row", "Unnamed", "'e'", "1 missing", "label '?'", "as 'yes'", "'€'"]
    assert all(substring in diagnostic for substring, diagnostic in zip(expected, table.notes, strict=True))
    assert read_training(write_file("a,y\n1,b\n"), "y").notes == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("x,y\n", "no data rows"),
        ("x,y\n1,\n", "no row has a label"),
        ("y\na\n", "no column to learn from"),
        ("x,z,y\n1,2,a\n1,a\n3,4,b\n", "data row 2 has fewer cells"),
        ("x,y\n1,a\n1,5,a\n2,b\n", "data row 2 has more cells"),
        ('x,y\n1,"a\n2,b\n', "unmatched quote"),
        ("1,y\n2,n\n3,y\n", "--no-header"),
        (make_label_csv(["EU", "NA", "APAC"]), "--not-missing NA"),
        ("t,x,y\na,1,0\nb,2,1\nc,4,1\nTotal,7,2\n", "totals"),
        (make_column_csv(["1,234", "5,678"]), "column 'x', data row 1: '1,234' .* --decimal"),
        (make_column_csv([*range(200), "1.234"], ";"), "--decimal"),
        ('x,z,y\n1.234,"1.000,5",a\n', "--decimal"),
        ('x,z,y\n1.234,"0,5",a\n', "--decimal"),
        (make_column_csv(["01/02/2024"]), "--date-order"),
        (make_column_csv(["1.5", "2,5"]), "data row 2: '2,5' is not a number"),
        (make_column_csv(["13/01/2024", "01/13/2024"]), "not a date"),
        (make_column_csv(["2023-02-28"] * 40 + ["2023-02-29"]), "data row 41: '2023-02-29' is not a date"),
        (make_column_csv([*range(500), "about 7"]), "data row 501: 'about 7' is not a number"),
        (make_column_csv([1, "inf"]), "infinite"),
        (make_column_csv(["2024-01-02"] * 150 + ["2024-03-01T10:00:00+02:00"]), "data row 151: .* has a time zone"),
        ("x,y třída\n1,a\n2,b\n".encode("cp1250"), "no column 'y'.*Windows-1252.*--encoding"),
        ("x,y\n東京、大阪,a\n".encode("cp932"), "not Unicode or Western European.*--encoding"),
        ('x,y\n1,b\n1,"a\n2,"b\n3,c\n', "data row 2 has an unmatched quote"),
        ('x,y\n"say "hi"",a\n', "data row 1 has an unmatched quote"),
        (gzip.compress(REFERENCE_CSV.encode())[:-9], "gzip file is corrupt"),
        (b"\xd0\xcf\x11\xe0 and more", "old or password-protected"),
        (make_workbook(a=[["x", "y"], [1, 2]], b=[["x", "y"], [1, 2]]), "--sheet"),
        (pd.DataFrame({"x": [[1]], "y": ["a"]}).to_parquet(), "'x' holds list<.*int64> values"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_invalid_file_raises_single_line_error(write_file, content, message):
    with pytest.raises(TableError, match=f"table.csv: .*{message}") as caught:
        read_training(write_file(content), "y")
    assert "\n" not in str(caught.value)


def test_misspelt_column_error_suggests_name(write_file, tmp_path):
    with pytest.raises(TableError, match="did you mean 'town'"):
        read_training(write_file(REFERENCE_CSV), "y", ignore=["twon"])
    with pytest.raises(TableError, match="No such file"):
        read_training(tmp_path / "absent.csv", "y")


@pytest.mark.parametrize("as_parquet", [False, True])
def test_names_are_not_interpreted_as_sql_or_globs(write_file, as_parquet):
    frame = pd.DataFrame({"a\"); DROP TABLE t; --'": [1.0], "*": [2.0], "y": ["k"]})
    write_file("other,y\n1,2\n", "a1.csv")
    path = write_file(frame.to_parquet() if as_parquet else frame.to_csv(index=False), "a[1].csv")
    columns = read_training(path, "y").columns
    assert {name: column.tolist() for name, column in columns.items()} == frame.drop(columns="y").to_dict("list")


def test_workbook_cells_preserve_values(write_file):
    path = write_file(make_workbook(s=[["n", "d", "y"], [1.234, dt.date(2024, 2, 1), 7], ["0,5", "13.02.2024", "007"]]))
    table = read_training(path, "y", FileOptions(decimal=",", sheet="s"))
    assert table.columns["n"].tolist() == [1.234, 0.5]
    assert table.columns["d"].tolist() == [dt.datetime(2024, 2, 1), dt.datetime(2024, 2, 13)]
    assert table.labels.tolist() == ["7", "007"]


def test_prediction_follows_the_layout(write_file):
    training_layout = read_training(
        write_file("Zip Code,when,n,y\n10,25/03/2024,1.5,Yes\nA1,26/03/2024,2,No\n"), "y"
    ).layout
    layout = Layout.from_dict(json.loads(json.dumps(training_layout.to_dict())), training_layout.schema)
    path = write_file("N;extra;id;Y;when;zip_code\n0,5;x;007;YES ;01/02/2024;10.0\n;x;NA;maybe;;a1\n1;;;?;;99\n")
    diagnostics = []
    (chunk,) = read_chunks(path, layout, identifier="id", target="y", note=diagnostics.append)
    assert list(chunk.columns) == ["Zip Code", "when", "n"]
    assert chunk.columns["Zip Code"].tolist() == ["10", "A1", "99"]
    assert chunk.columns["when"].tolist() == [dt.datetime(2024, 2, 1), None, None]
    assert_array_equal(chunk.columns["n"], [0.5, NAN, 1])
    assert chunk.identifiers.tolist() == ["007", "NA", ""]
    assert chunk.labels.tolist() == ["Yes", "maybe", None]
    assert all(substring in diagnostic for substring, diagnostic in zip(["'99'", "dmy"], diagnostics, strict=True))
    assert list(read_chunks(write_file("n,when,zip code\n"), layout)) == []


@pytest.mark.parametrize(
    ("training_cell", "content", "message"),
    [
        ("1.5", "x\nhigh\n", "'high' is not a number"),
        ("1.5", "x;z\n1,234;a\n", "--decimal"),
        ("12%", "x\n0.12\n", "unit"),
        ("12 kg", "x\n12 lb\n", "unit"),
        ("2024-03-25", "x\n01/02/2024\n", "--date-order"),
        ("2024-03-25", "x\n45000\n", "not a date.*count of days"),
        ("1.5", "x\nkg\n1.5\n2\n", "row holds units"),
        ("1", "z\n1\n", "no column 'x'"),
    ],
)
def test_prediction_rejects_ambiguous_or_mistyped_cells(write_file, training_cell, content, message):
    layout = read_training(write_file(make_column_csv([training_cell])), "y").layout
    with pytest.raises(TableError, match=message):
        list(read_chunks(write_file(content), layout))


def test_prediction_file_resolves_undetermined_formats(write_file):
    layout = read_training(write_file("d,n,m,y\n2024-03-25,7,0.5,a\n"), "y").layout
    (chunk,) = read_chunks(write_file('d,n,m\n01/02/2024,"2,989",0.5\n13/02/2024,3,1\n'), layout)
    assert (chunk.columns["d"][0], chunk.columns["n"][0]) == (np.datetime64("2024-02-01"), 2989)


def test_totals_row_is_detected_by_sums(write_file):
    rows = "".join(f"r{row},{row},2,a\n" for row in range(1, 13))
    layout = read_training(write_file("t,n,m,y\n" + rows), "y", ignore=["t"]).layout
    with pytest.raises(TableError, match="totals"):
        list(read_chunks(write_file("t,n,m,y\n" + rows + "All,78,24,\n"), layout))


def test_headerless_files_match_columns_by_index(write_file):
    layout = read_training(write_file("a 1 u\nb 2 v\n"), "1", FileOptions(header=False)).layout
    for content in ("a,3,v\n", "3 v\n"):
        (chunk,) = read_chunks(write_file(content), layout)
        assert {name: column.tolist() for name, column in chunk.columns.items()} == {"column2": [3], "column3": ["v"]}
    with pytest.raises(TableError, match="needs 3, or 2 without the label"):
        list(read_chunks(write_file("a,3,v,w\n"), layout))


@pytest.mark.parametrize("as_parquet", [False, True])
def test_chunks_keep_every_row_in_bounded_memory(write_file, monkeypatch, as_parquet):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 2**18)
    monkeypatch.setattr(parquet, "BLOCK_CELLS", 2**13)
    frame = pd.DataFrame({"x": np.arange(80_000.0), "y": 'two\n\n"lines"' + "." * 200})
    layout = read_training(write_file(frame[:5].to_csv(index=False)), "y").layout
    path = write_file(frame.to_parquet() if as_parquet else frame.to_csv(index=False))
    row_count = 0
    tracemalloc.start()
    for chunk in read_chunks(path, layout, identifier="y"):
        assert_array_equal(chunk.columns["x"], row_count + np.arange(len(chunk.identifiers)))
        assert set(chunk.identifiers) == {frame.y[0]}
        row_count += len(chunk.identifiers)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert row_count == len(frame)
    assert peak_bytes < 200 * len(frame) / 2


def test_size_limits_are_enforced(write_file, monkeypatch):
    def assert_rejected(content, message):
        with pytest.raises(TableError, match=message):
            read_training(write_file(content), "y")

    assert_rejected("y" + ",x" * limits.MAX_COLUMNS, "20,000 columns")
    assert_rejected("x,y\n" + "a" * 3_000_000, "bytes in a row")
    assert_rejected("x,y\n" + "a" * limits.MAX_ROW_BYTES + ",b\n", "bytes in a row")
    assert_rejected(make_workbook(s=[["x", "y"], *[[]] * 9000, {"XFD": 1}]), "cells in a sheet")
    monkeypatch.setattr(limits, "MIN_DECOMPRESSION_LIMIT", 2**20)
    assert_rejected(gzip.compress(b"0" * 2**23), "decompresses to over")
    with zipfile.ZipFile(bomb := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", b" " * 2**23)
    assert_rejected(bomb.getvalue(), "decompresses to over")
    monkeypatch.setattr(limits, "MAX_TRAINING_CELLS", 8)
    assert_rejected(REFERENCE_CSV, "cells for training")
    assert_rejected(pd.read_csv(io.StringIO(REFERENCE_CSV)).to_parquet(), "cells for training")


def test_corrupt_layout_is_rejected(write_file):
    stored = read_training(write_file(REFERENCE_CSV), "y").layout.to_dict()
    for corrupt_entry in (
        None,
        {},
        *({**stored, key: invalid_value} for key in stored for invalid_value in (3, [3], {"size": 3})),
    ):
        with pytest.raises(TableError, match="corrupt"):
            Layout.from_dict(corrupt_entry, {"town": ColumnType("category")})


@pytest.mark.parametrize(
    ("last_cell", "missing", "expected"),
    [
        ("2024-03-01T10:30:00.25", [], "2024-03-01T10:30:00.25"),
        ("13/02/03", [], "2003-02-13"),
        ("NA", [], "NaT"),
        ("", [], "NaT"),
        ("1900-01-01", ["1900-01-01"], "NaT"),
    ],
)
def test_cell_after_head_of_iso_dates_is_parsed(write_file, last_cell, missing, expected):
    table = read_training(write_file(make_column_csv(["2024-01-02"] * 150 + [last_cell])), "y", missing=missing)
    assert_array_equal(table.columns["x"][-2:], np.array(["2024-01-02", expected], "M8[us]"), strict=True)


@pytest.mark.parametrize("name", ["Customer No", "ROWID", "x"])
def test_row_counter_is_ignored_with_diagnostic_regardless_of_name(write_file, name):
    table = read_training(write_file(f"{name},z,y\n" + "".join(f"{row},1,{row % 2}\n" for row in range(60))), "y")
    assert name not in table.columns
    assert "numbers the records" in table.notes[0]


@pytest.mark.parametrize("step", [1, -1])
def test_row_numbers_of_sorted_file_are_ignored_unless_declared_or_alone(write_file, step):
    noise = np.random.default_rng(0).normal(size=(90, 2))
    labels = (np.arange(90) // 30)[::step]
    rows = [f"{row + 1},{noise[row, 0]},{noise[row, 1] + 2 * label},{label}\n" for row, label in enumerate(labels)]
    path = write_file("Id,noise,petal,y\n" + "".join(rows))
    table = read_training(path, "y")
    assert list(table.columns) == ["noise", "petal"]
    assert "'Id', which numbers the records" in table.notes[0]
    assert "Id" in read_training(path, "y", types={"Id": "number"}).columns
    assert "Id" in read_training(path, "y", ignore=["petal", "noise"]).columns


def test_missing_date_marker_applies_to_parquet(write_file):
    frame = pd.DataFrame({"x": pd.to_datetime(["1900-01-01", "2024-01-02"]), "y": ["a", "b"]})
    path = write_file(frame.to_parquet())
    table = read_training(path, "y", missing=["1900-01-01"])
    for result in (table, *read_chunks(path, table.layout)):
        assert result.columns["x"].tolist() == [None, dt.datetime(2024, 1, 2)]


def test_comma_in_column_name_is_not_detected_as_separator(write_file):
    assert read_training(write_file("size, cm;y\n1,5;a\n2,5;b\n"), "y").columns["size, cm"].tolist() == [1.5, 2.5]


def test_marker_after_head_of_float_column_is_missing(write_file):
    assert_array_equal(
        read_training(write_file(make_column_csv([0.5] * 150 + ["NA"])), "y").columns["x"][-2:], [0.5, NAN]
    )


def test_numeric_missing_markers_do_not_apply_to_text(write_file):
    columns = read_training(write_file("n,t,y\n1,None,a\nNone,,b\n2,it's,a\nit's,-,b\n"), "y", missing=["it's"]).columns
    assert_array_equal(columns["n"], [1, NAN, 2, NAN])
    assert columns["t"].tolist() == ["None", None, None, "-"]


@pytest.mark.parametrize("as_parquet", [False, True])
def test_high_cardinality_values_stay_aligned_across_batches(write_file, monkeypatch, as_parquet):
    monkeypatch.setattr(parquet, "BLOCK_CELLS", 9000)
    monkeypatch.setattr("optiboost.tables.file_input._CHUNK_SIZE", 1000)
    monkeypatch.setattr(delimited, "_BATCH_BYTES", 1)  # Most values then come after the first batch.
    categories = np.array([None, *(f"v{index}" for index in range(3000))])
    values = np.random.default_rng(0).choice(categories, 8000).tolist()
    frame = pd.DataFrame({"file_row_number": values, "tie": ["bee", "Bee", "Sea", "sea"] * 2000, "y": "k"})
    path = write_file(frame.to_parquet() if as_parquet else frame.to_csv(index=False))
    table = read_training(path, "y")
    assert table.columns["file_row_number"].tolist() == values
    assert table.layout.categories["tie"] == ["bee", "sea"]
    assert [cell for chunk in read_chunks(path, table.layout) for cell in chunk.columns["file_row_number"]] == values


def replace_zip_members(content, **replacements):
    """Return the workbook `content` with each member whose name contains a key of `replacements` replaced."""
    with (
        zipfile.ZipFile(io.BytesIO(content)) as source_archive,
        zipfile.ZipFile(result := io.BytesIO(), "w", 8) as output_archive,
    ):
        for name in {*source_archive.namelist(), "xl/sharedStrings.xml"}:
            output_archive.writestr(
                name,
                next((replacements[substring] for substring in replacements if substring in name), None)
                or source_archive.read(name),
            )
    return result.getvalue()


def make_workbook_from_xml(rows, texts=("x", "y")):
    shared_strings = "".join(f"<si><t>{text}</t></si>" for text in texts)
    sheet = f"<worksheet><sheetData>{rows}</sheetData></worksheet>"
    return replace_zip_members(make_workbook(s=[]), sheet1=sheet, sharedStrings=f"<sst>{shared_strings}</sst>")


X_CELL, Y_CELL, ONE_CELL = '<c t="s"><v>0</v></c>', '<c t="s"><v>1</v></c>', "<c><v>1</v></c>"


def test_cells_without_references_are_read(write_file):
    table = read_training(
        write_file(make_workbook_from_xml(f"<row>{X_CELL}{Y_CELL}</row><row>{ONE_CELL}{Y_CELL}</row>")), "y"
    )
    assert (table.columns["x"].tolist(), table.labels.tolist()) == ([1], ["y"])


@pytest.mark.parametrize("row_xml", ['<row r="9000">', "<row/>" * 9000 + "<row>"], ids=["numbered", "counted"])
def test_unreferenced_cell_beyond_sheet_limit_is_rejected(write_file, row_xml):
    with pytest.raises(TableError, match="cells in a sheet"):
        read_training(
            write_file(make_workbook_from_xml(f"<row>{X_CELL}{Y_CELL}</row>{row_xml}{'<c/>' * 9000}{ONE_CELL}</row>")),
            "y",
        )


def test_repeated_long_string_exceeds_decompression_limit(write_file):
    def make_parquet(column, **options):
        table = pa.table({"x": column, "y": np.arange(len(column)) % 2})
        pq.write_table(table, content := io.BytesIO(), compression="zstd", store_schema=False, **options)
        return content.getvalue()

    long_text = "a" * 30_000
    for content in (
        make_workbook_from_xml(f"<row>{X_CELL}{Y_CELL}</row>" * 5000, [long_text, "y"]),
        make_parquet(pa.DictionaryArray.from_arrays([0] * 5000, [long_text])),
        make_parquet([long_text] * 3000, use_dictionary=False, column_encoding={"x": "DELTA_BYTE_ARRAY"}),
    ):
        with pytest.raises(TableError, match="decompresses to over"):
            read_training(write_file(content), "y")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("word", ["±", "½", "£ a", "ÉTÉ", "Ñandú", "it’s", "−x", "東京 a", "😀 a"])
def test_encoding_detection_is_independent_of_content(write_file, monkeypatch, word, encoding):
    content = f"x,y\n{word},a\n".encode(encoding, "replace")
    for chunk_size in (4, 8, 12, 2**18):
        monkeypatch.setattr("optiboost.tables.file_input._CHUNK_SIZE", chunk_size)
        assert read_training(write_file(content), "y").columns["x"].tolist() == [content.decode(encoding)[4:-3]]


def test_other_code_page_is_rejected_unless_specified(write_file):
    path = write_file("x,y\nМосква,a\n".encode("cp1251"))
    with pytest.raises(TableError, match="gives 'Ìîñêâà'; pass --encoding"):
        read_training(path, "y")
    assert read_training(path, "y", FileOptions(encoding="cp1251")).columns["x"].tolist() == ["Москва"]


@pytest.mark.parametrize("separator", [",", "\t", "^", "§"])
def test_quoted_cells_parse_across_chunk_boundaries(write_file, monkeypatch, separator):
    monkeypatch.setattr("optiboost.tables.file_input._CHUNK_SIZE", 16)
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 200)
    fragments = ["a", '"', "\n", "\n\n", separator, f'{separator} "', f"\n{separator}\n", "é"]
    rows = [
        ["<" + "".join(cell) + ">" for cell in row] for row in np.random.default_rng(0).choice(fragments, (300, 2, 3))
    ]
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([["x", "y"], *rows])
    path = write_file(text.getvalue().replace("\r\n", f'\n\n5" pipe{separator}b\n'))
    cells = read_cells(path, FileOptions(header=True, separator=separator), ["y"])
    parsed_rows = list(map(list, zip(*cells.columns, strict=True)))
    assert parsed_rows[1::2] == rows
    assert parsed_rows[::2] == [['5" pipe', "b"]] * 301


def test_short_row_error_counts_rows_across_batches(write_file, monkeypatch):
    monkeypatch.setattr("optiboost.tables.file_input._CHUNK_SIZE", 1000)
    monkeypatch.setattr(delimited, "_BATCH_BYTES", 1)
    with pytest.raises(TableError, match="data row 9,001 has fewer"):
        read_training(write_file("x,y\n" + "1,a\n\n" * 9000 + "1\n"), "y")


@pytest.mark.parametrize(
    ("cell", "arrow_type", "text"),
    [
        (1.0, pa.float64(), "1.0"),
        (0.1, pa.float32(), "0.1"),
        (2**63 + 1, pa.uint64(), "9223372036854775809"),
        (True, pa.bool_(), "true"),
        (Decimal("1.10"), pa.decimal128(5, 2), "1.10"),
        (dt.date(2024, 1, 2), pa.date32(), "2024-01-02"),
        (dt.datetime(2024, 1, 2, 3, 4), pa.timestamp("ns"), "2024-01-02 03:04:00"),
        (dt.time(3, 4), pa.time64("ns"), "03:04:00"),
        (bytes(16), pa.uuid(), "00000000-0000-0000-0000-000000000000"),
        (None, pa.null(), ""),
    ],
)
def test_parquet_identifiers_convert_to_strings_with_nested_column(write_file, cell, arrow_type, text):
    table = pa.table({"nested": [{"a": [1], "b": "c"}] * 2, "id": pa.array([cell, None], arrow_type), "x": [1, 2]})
    pq.write_table(table, content := io.BytesIO(), row_group_size=1)
    layout = read_training(write_file("x,y\n1,a\n"), "y").layout
    (chunk,) = read_chunks(write_file(content.getvalue()), layout, identifier="id")
    assert chunk.identifiers.tolist() == [text, ""]
    assert chunk.columns["x"].tolist() == [1, 2]

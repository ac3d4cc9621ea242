"""The export of a review keeps the pool's cells, and never lets them run as formulas."""

import datetime
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import rispy
from python_calamine import CalamineWorkbook
from review_session import read_strings

from optiboost import PoolFile, ReviewProject

TEXTS = ["=1+1", "007", "#N/A", "1-2", "Zoë, 你好", "two\nlines", "a\x07bell", "_x0041_", "x" * 32_767]


def create_project(pool_path, **parameters):
    parameters = parameters or {"max_error": 0.1}
    project = ReviewProject(PoolFile(pool_path, "label"), pool_path.with_name("labels.csv"), **parameters)
    project.update()
    return project


def create_text_project(directory, texts):
    labels = np.resize(["=yes", "01"], len(texts))
    frame = pd.DataFrame({"=note": texts, "size": np.arange(len(texts)) % 3, "label": labels})
    frame.to_csv(directory / "pool.csv", index=False)
    return create_project(directory / "pool.csv"), labels.tolist()


def test_text_stays_text_in_every_format(tmp_path):
    project, labels = create_text_project(tmp_path, TEXTS)
    for suffix in ("csv", "xlsx", "parquet"):
        project.export(tmp_path / f"out.{suffix}")

    table = pq.read_table(tmp_path / "out.parquet").to_pydict()
    assert (table["=note"], table["label"]) == (TEXTS, labels)
    worksheet = CalamineWorkbook.from_path(tmp_path / "out.xlsx").get_sheet_by_index(0, load_merged_cells=False)
    header, *rows = worksheet.to_python()
    assert header == list(table) == ["=note", "size", "label", "optiboost_source", "optiboost_confidence"]
    assert rows == [list(row) for row in zip(*table.values(), strict=True)]
    worksheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert {cell.data_type for row in worksheet.iter_rows(max_col=4) for cell in row} == {"s"}
    frame = read_strings(tmp_path / "out.csv")
    assert frame["'=note"].tolist() == ["'=1+1", *TEXTS[1:]]
    assert set(frame.label) == {"'=yes", "01"}


def test_overlong_cell_is_rejected_and_not_truncated(tmp_path):
    project, _ = create_text_project(tmp_path, ["short", "x" * 32_768, "short", "short"])
    with pytest.raises(ValueError, match="data row 2 of column '=note' is longer"):
        project.export(tmp_path / "out.xlsx")
    assert not (tmp_path / "out.xlsx").exists()


def test_parquet_pool_keeps_its_types(tmp_path):
    days = [datetime.date(2024, 1, day) for day in (3, 1, 2)]
    table = pa.table({"label": [1, None, 0], "day": days, "count": pa.array([5, None, 2], pa.int8())})
    pq.write_table(table, tmp_path / "pool.parquet")
    create_project(tmp_path / "pool.parquet").export(tmp_path / "out.parquet")
    exported = pq.read_table(tmp_path / "out.parquet")
    assert exported.select(["day", "count"]).equals(table.select(["day", "count"]))
    assert exported["label"].to_pylist()[::2] == ["1", "0"]


def test_rows_without_a_prediction_have_no_label(tmp_path):
    pd.DataFrame({"size": [1.5, 0.5, 2.5]}).to_csv(tmp_path / "pool.csv", index=False)
    project = create_project(tmp_path / "pool.csv")
    read_workbook = partial(pd.read_excel, engine="openpyxl")
    for suffix, read in {"csv": pd.read_csv, "xlsx": read_workbook, "parquet": pd.read_parquet}.items():
        project.export(tmp_path / f"out.{suffix}")
        frame = read(tmp_path / f"out.{suffix}")
        assert frame.optiboost_source.tolist() == ["none"] * 3
        assert frame[["label", "optiboost_confidence"]].isna().all(axis=None)


def test_ris_records_are_copied_with_a_note(tmp_path):
    records = [
        f"TY  - JOUR\nTI  - Trial {index} of a {topic} drug\nN1  - my note\nZZ  - Zoë\nER  - \n"
        for index, topic in enumerate(["heart", "skin"] * 5)
    ]
    (tmp_path / "pool.ris").write_text("\n".join(records), "utf-8")
    project = create_project(tmp_path / "pool.ris", positive_class="in\nER  -", min_recall=0.9)
    rows = project.add_batch(2).rows
    sheet = read_strings(tmp_path / "labels.csv")
    sheet.assign(label=["in\nER  -", "out"]).to_csv(tmp_path / "labels.csv", index=False)
    project.update()
    (tmp_path / "next").mkdir()
    export_path = tmp_path / "next" / "out.ris"
    project.export(export_path)

    lines = export_path.read_text("utf-8").splitlines()
    assert [line for line in lines if line and "[optiboost" not in line] == "".join(records).splitlines()
    notes = [entry["notes"] for entry in rispy.load(export_path, encoding="utf-8")]
    assert notes[rows[0]] == ["my note", "[optiboost: label=in ER -; source=person; confidence=1]"]
    assert sum("label=out; source=model" in note for _, note in notes) == 8

    second_project = create_project(export_path)
    second_project.add_batch(10)
    assert "source=" not in (tmp_path / "next" / "labels.csv").read_text("utf-8")
    second_project.export(tmp_path / "second.ris")
    assert (tmp_path / "second.ris").read_text("utf-8").count("[optiboost") == 10


def test_only_a_ris_pool_is_exported_as_ris(tmp_path):
    project, _ = create_text_project(tmp_path, ["a", "b", "a", "b"])
    with pytest.raises(ValueError, match="only a RIS pool"):
        project.export(tmp_path / "out.ris")

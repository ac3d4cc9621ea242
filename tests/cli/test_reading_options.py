"""The options that control how a file is parsed reach the reader."""

import pandas as pd
import pytest
from command_line import FAST_OPTIONS, make_customers, run_cli, save_csv, train_model_file


@pytest.mark.parametrize(("options", "expected_count"), [((), 1), (("--keep-case",), 2)])
def test_keep_case_distinguishes_levels_that_differ_only_in_case(tmp_path, options, expected_count):
    frame = pd.DataFrame({"plan": ["plus", "PLUS", "basic"] * 40, "left": ["no", "yes", "no"] * 40})
    model_path = train_model_file(frame, tmp_path, *options)
    rows = run_cli("predict", model_path, tmp_path / "train.csv").rows
    assert len({row["prediction"] for row in rows[:2]}) == expected_count


@pytest.mark.parametrize(("separator", "argument"), [("~", "~"), ("\t", "tab"), (" ", "space")])
def test_separator_gives_the_same_predictions_as_a_comma(tmp_path, separator, argument):
    frame = make_customers(120, 0).drop(columns="name")
    expected = run_cli("predict", train_model_file(frame, tmp_path), tmp_path / "train.csv").rows
    data_path, model_path = save_csv(frame, tmp_path / "data.txt", sep=separator), tmp_path / "separated.model"
    assert (
        run_cli("train", data_path, "-t", "left", "-o", model_path, "--separator", argument, *FAST_OPTIONS).exit_code
        == 0
    )
    assert run_cli("predict", model_path, data_path, "--separator", argument).rows == expected


def test_labels_encoding_decodes_the_label_sheet(tmp_path):
    frame = make_customers(700, 0, ("нет", "да"))
    pool_path, sheet_path = save_csv(frame.drop(columns="left"), tmp_path / "pool.csv"), tmp_path / "labels.csv"
    command = ("label", pool_path, "-t", "left", "--labels", sheet_path, "--jobs", 1)
    assert run_cli(*command).exit_code == 0
    sheet = pd.read_csv(sheet_path, dtype=str)
    save_csv(sheet.assign(left=sheet["name"].map(frame.set_index("name")["left"])), sheet_path, encoding="koi8_r")
    result = run_cli(*command, "--rows", 0, "--labels-encoding", "koi8_r", "--output", tmp_path / "model")
    assert result.exit_code == 0, result.stderr
    assert {row["prediction"] for row in run_cli("predict", tmp_path / "model", pool_path).rows} == {"нет", "да"}

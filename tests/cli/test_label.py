"""End-to-end tests of `optiboost label`, with simulated spreadsheet edits."""

import json
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pytest
from command_line import run_cli

import optiboost
from optiboost.labelling.learner import ActiveLearner
from optiboost.labelling.sheet import snapshot as sheet_module

KEY_COLUMN = "optiboost_key"


class LabellingSession:
    """A pool file, its sheet, and a labelling oracle that looks up each row by name."""

    def __init__(self, directory, n_rows=700, classes=("no", "yes")):
        rng = np.random.default_rng(0)
        self.frame = pd.DataFrame(
            {
                "name": [f"Zoë {row}" for row in range(n_rows)],
                "spend": rng.normal(50, 15, n_rows).round(2),
                "plan": rng.choice(["basic", "plus; extra", "=1+1"], n_rows),
            }
        )
        self.label_by_name = dict(
            zip(self.frame.name, np.array(classes)[(self.frame.spend > 50).astype(int)], strict=True)
        )
        self.pool_path = directory / "pool.csv"
        self.sheet_path = directory / "labels.csv"
        self.frame.to_csv(self.pool_path, index=False)

    def run_label(self, *options, rows=20):
        return run_cli(
            "label", self.pool_path, "-t", "left", "--labels", self.sheet_path, "--rows", rows, "--jobs", 1, *options
        )

    def run_json(self, *options, rows=20):
        result = self.run_label("--json", *options, rows=rows)
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    def run_expecting_error(self, *options):
        before = self.sheet_path.read_bytes()
        result = self.run_label(*options)
        assert result.exit_code != 0
        assert self.sheet_path.read_bytes() == before
        return result.stderr

    def read_sheet(self, **options):
        reader = partial(pd.read_excel, engine="openpyxl") if self.sheet_path.suffix == ".xlsx" else pd.read_csv
        return reader(self.sheet_path, dtype=str, keep_default_na=False, **options)

    def fill_labels(self, **options):
        rows = self.read_sheet(**options)
        return rows.assign(left=rows.left.where(rows.left != "", rows.name.map(self.label_by_name)))

    def write_sheet(self, rows, **options):
        rows.to_csv(self.sheet_path, index=False, **options)


@pytest.fixture
def session(tmp_path):
    """A session whose first batch is labelled in the sheet but not yet read by the command."""
    session = LabellingSession(tmp_path)
    session.run_json()
    session.write_sheet(session.fill_labels())
    return session


def test_labelling_loop_supports_different_sheet_format_per_round(tmp_path):
    session = LabellingSession(tmp_path, classes=("0", "1"))
    assert session.run_json("--budget", 150)["added"] == 20
    assert session.read_sheet().columns.tolist() == [KEY_COLUMN, "left", "name", "spend", "plan"]
    assert set(session.read_sheet().left) == {""}
    assert "'=1+1" in set(session.read_sheet().plan)

    def format_as_floats(rows, decimal_separator):
        numbers = rows[["left", "spend"]].map(
            lambda cell: f"{float(cell.replace(',', '.')):.2f}".replace(".", decimal_separator)
        )
        return rows.assign(**numbers)

    def save_as_workbook(rows):
        session.sheet_path = session.sheet_path.with_suffix(".xlsx")
        rows.astype({"left": float}).to_excel(session.sheet_path, index=False, startrow=1, startcol=1)

    def save_with_title(rows):
        session.sheet_path = session.sheet_path.with_suffix(".csv")
        session.sheet_path.write_text("My labels\n\n" + rows.to_csv(index=False).rstrip(), "utf-8")

    german_csv_options = {"sep": ";", "encoding": "cp1252"}
    utf16_options = {"sep": "\t", "encoding": "utf-16"}
    formats = [
        (lambda rows: session.write_sheet(rows.sort_values("name")), {}),
        (lambda rows: session.write_sheet(format_as_floats(rows, ","), **german_csv_options), german_csv_options),
        (
            lambda rows: session.write_sheet(format_as_floats(rows, ".").iloc[::-1, ::-1], **utf16_options),
            utf16_options,
        ),
        (
            lambda rows: session.write_sheet(
                rows.drop(columns="plan").assign(remark="a, b"), quoting=1, lineterminator="\r"
            ),
            {},
        ),
        (save_as_workbook, {"header": 1, "usecols": "B:F"}),
        (save_with_title, {"skiprows": 2}),
    ]
    read_options = {}
    for round_number, (save, next_read_options) in enumerate(formats, 1):
        labelled_rows = session.fill_labels(**read_options)
        save(labelled_rows)
        read_options = next_read_options
        before = session.read_sheet(**read_options)
        results = session.run_json()
        after = session.read_sheet(**read_options)
        assert results["labels"] == len(before) == 20 * round_number
        assert results["classes"] == before.name.map(session.label_by_name).value_counts().to_dict()
        assert after[: len(before)].equals(before)
        assert after.left[len(before) :].tolist() == [""] * 20
        assert after.name.is_unique
        assert set(after.name) <= set(session.label_by_name)

    session.write_sheet(session.fill_labels(**read_options))
    assert session.run_json()["added"] == 10
    session.write_sheet(session.fill_labels())
    model_path = tmp_path / "model"
    result = session.run_label("--output", model_path)
    assert "budget is spent" in result.stdout
    assert "random validation rows" in result.stdout
    assert "Progress" in result.stdout

    results = session.run_json()
    labels = session.frame.name.map(session.label_by_name).where(session.frame.name.isin(session.read_sheet().name))
    learner = ActiveLearner(budget=150).fit(session.frame[["spend", "plan"]], labels)
    assert results["bound"] == pytest.approx(learner.certificate().bound)
    progress = optiboost.load(model_path).metadata_["labelling"]["progress"]
    assert [entry["labels"] for entry in progress] == [20, 40, 60, 80, 100, 120, 140, 150]
    assert progress[-1]["bound"] == results["bound"] < 0.3
    assert str(optiboost.load(model_path).certificate()) in result.stdout

    test_path = tmp_path / "test.csv"
    session.frame.assign(left=session.frame.name.map(session.label_by_name)).to_csv(test_path, index=False)
    predicted = [row["prediction"] for row in run_cli("predict", model_path, session.pool_path).rows]
    assert np.mean(predicted == session.frame.name.map(session.label_by_name)) > 0.97
    for command in (
        ["evaluate", model_path, test_path],
        ["explain", model_path, test_path],
        ["report", model_path, test_path],
        ["export", model_path],
    ):
        result = run_cli(*command, *(["-o", tmp_path / f"{command[0]}.out"] if command[0] != "evaluate" else []))
        assert result.exit_code == 0, result.stderr


def test_rerun_without_new_labels_adds_no_rows(tmp_path):
    session = LabellingSession(tmp_path)
    session.run_json()
    before = session.sheet_path.read_bytes()
    assert "20 new rows without a label" in session.run_label().stdout
    assert session.sheet_path.read_bytes() == before
    assert session.run_json(rows=30)["added"] == 10


def test_skipped_rows_are_not_added_again(session: LabellingSession):
    rows = session.read_sheet()
    rows.loc[:7, "left"] = ["", "?"] * 4
    session.write_sheet(rows)
    assert session.run_json()["labels"] == 12
    assert len(session.read_sheet()) == session.read_sheet().name.nunique() == 40


def test_pool_labels_are_counted_and_not_queried(tmp_path):
    session = LabellingSession(tmp_path)
    labelled_names = session.frame.name[:60]
    session.frame.assign(left=labelled_names.map(session.label_by_name)).to_csv(session.pool_path, index=False)
    assert session.run_json()["labels"] == 60
    assert not set(labelled_names) & set(session.read_sheet().name)
    assert session.read_sheet().columns.tolist() == [KEY_COLUMN, "left", "name", "spend", "plan"]


def test_new_workbook_has_only_text_cells(tmp_path):
    session = LabellingSession(tmp_path)
    session.sheet_path = tmp_path / "labels.xlsx"
    session.run_json()
    cells = [
        cell for row in openpyxl.load_workbook(session.sheet_path).active.iter_rows() for cell in row if cell.value
    ]
    assert {cell.data_type for cell in cells} == {"s"}
    assert "=1+1" in {cell.value for cell in cells}


def test_typo_is_rejected_until_confirmed_as_class(session: LabellingSession):
    rows = session.read_sheet()
    rows.loc[rows.left.eq("yes").idxmax(), "left"] = "yse"
    rows.loc[rows.left.eq("no").idxmax(), "left"] = " NO "
    session.write_sheet(rows)
    assert "did you mean 'yes'?" in session.run_expecting_error()
    assert list(session.run_json("--class", "yse", rows=0)["classes"]) == ["no", "yes", "yse"]
    assert list(session.run_json(rows=0)["classes"]) == ["no", "yes", "yse"]


def test_class_named_like_missing_marker_is_preserved_in_evaluate(tmp_path):
    session = LabellingSession(tmp_path, classes=("NA", "EU"))
    session.run_json()
    session.write_sheet(session.fill_labels())
    assert "skipped?" in session.run_expecting_error()
    session.run_json("--class", "NA", "-o", tmp_path / "model", rows=0)
    assert json.loads(run_cli("evaluate", tmp_path / "model", session.sheet_path, "--json").stdout)["rows"] == 20


@pytest.mark.parametrize("has_log", [True, False])
@pytest.mark.parametrize(
    "modify",
    [lambda frame: frame[::-1], lambda frame: frame[:-1], lambda frame: frame.replace({"spend": {frame.spend[5]: 1}})],
    ids=["sorted", "shorter", "edited"],
)
def test_modified_pool_is_rejected(session: LabellingSession, modify, has_log):
    if not has_log:
        session.sheet_path.with_suffix(".optiboost.json").unlink()
    modify(session.frame).to_csv(session.pool_path, index=False)
    assert "so use the original pool" in session.run_expecting_error()


def test_pool_is_accepted_after_format_or_option_change(session: LabellingSession):
    session.frame.to_csv(session.pool_path, index=False, sep=";", decimal=",")
    assert session.run_json(rows=0)["labels"] == 20
    assert session.run_json("--ignore", "plan", rows=0)["labels"] == 20


def test_pool_supports_dates_units_and_missing_values(tmp_path):
    session = LabellingSession(tmp_path)
    days = pd.date_range("2024-01-01", periods=700).strftime("%d/%m/%Y")
    session.frame.assign(day=days, spend=session.frame.spend.map("{} kg".format), plan=session.frame.plan[::2]).to_csv(
        session.pool_path, index=False
    )
    session.run_json(rows=60)
    assert session.read_sheet().spend.str.endswith(" kg").all()
    session.write_sheet(session.fill_labels())
    session.run_json("-o", tmp_path / "model")
    predicted = [row["prediction"] for row in run_cli("predict", tmp_path / "model", session.pool_path).rows]
    assert np.mean(predicted == session.frame.name.map(session.label_by_name)) > 0.85


def test_group_option_sets_bound_unit_and_cannot_change(tmp_path):
    session = LabellingSession(tmp_path)
    session.frame.assign(household=session.frame.index // 3).to_csv(session.pool_path, index=False)
    session.run_json("--group", "household")
    session.write_sheet(session.fill_labels())
    assert "a random row of a new group" in session.run_label("--group", "household", rows=0).stdout
    assert "--group" in session.run_expecting_error()


def test_project_resumes_without_label_log(session: LabellingSession):
    session.sheet_path = session.sheet_path.rename(session.sheet_path.with_name("from a colleague.csv"))
    assert session.run_json()["labels"] == 20


def test_seed_and_certificate_budget_cannot_change(session: LabellingSession):
    bound = session.run_json(rows=0)["bound"]
    assert "--seed 0" in session.run_expecting_error("--seed", 1)
    assert session.run_json("--budget", 20)["bound"] == bound


def test_deleted_labelled_rows_are_restored(session: LabellingSession):
    labelled_rows = session.read_sheet()
    session.run_json(rows=0)
    session.write_sheet(labelled_rows[:5])
    assert "restored 15 labelled rows" in session.run_label(rows=0).stderr
    assert session.read_sheet().equals(labelled_rows)
    session.sheet_path.unlink()
    session.run_json(rows=0)
    assert session.read_sheet().equals(labelled_rows)


def test_corrections_are_accepted_but_sorted_label_column_is_rejected(session: LabellingSession):
    labelled_rows = session.read_sheet()
    session.run_json(rows=0)
    session.write_sheet(labelled_rows.assign(left=sorted(labelled_rows.left)))
    assert "sorted alone" in session.run_expecting_error()
    labelled_rows.loc[0, "left"] = ""
    session.write_sheet(labelled_rows)
    assert session.run_json(rows=0)["labels"] == 19
    session.write_sheet(labelled_rows.replace({"left": {"yes": "gone"}}))
    assert list(session.run_json(rows=0)["classes"]) == ["gone", "no"]
    session.write_sheet(labelled_rows.assign(left=sorted(labelled_rows.left)))
    assert session.run_json("--accept-changes", rows=0)["labels"] == 19


def test_labels_corrupted_by_encoding_are_restored_from_log(tmp_path):
    session = LabellingSession(tmp_path, classes=("нет", "да"))
    session.run_json()
    session.write_sheet(session.fill_labels())
    classes = session.run_json(rows=0)["classes"]
    session.write_sheet(session.read_sheet(), encoding="cp1252", errors="replace")
    assert session.run_json()["classes"] == classes
    session.write_sheet(session.fill_labels(encoding="cp1252"), encoding="cp1252", errors="replace")
    assert "corrupt it" in session.run_expecting_error()


@pytest.mark.parametrize("lock_name", [".~lock.labels.csv#", "~$labels.csv"])
def test_locked_sheet_is_not_modified(session: LabellingSession, lock_name):
    session.sheet_path.with_name(lock_name).touch()
    assert "is open in a spreadsheet" in session.run_expecting_error()
    assert session.run_json(rows=0)["labels"] == 20


def test_concurrently_saved_sheet_is_not_overwritten(session: LabellingSession, monkeypatch):
    corrected = session.read_sheet().assign(remark="saved meanwhile")
    suggest = ActiveLearner.suggest
    monkeypatch.setattr(
        ActiveLearner, "suggest", lambda *arguments: (session.write_sheet(corrected), suggest(*arguments))[1]
    )
    assert "was saved during this run" in session.run_label().stderr
    assert session.read_sheet().equals(corrected)


def test_failed_write_leaves_sheet_unchanged(session: LabellingSession, monkeypatch):
    read = sheet_module._read_content
    calls = iter([read, None])

    def fail_while_writing(path):
        if next(calls) is None:
            raise OSError(28, "No space left on device")
        return read(path)

    monkeypatch.setattr(sheet_module, "_read_content", fail_while_writing)
    assert "No space" in session.run_expecting_error()
    assert {path.name for path in session.sheet_path.parent.iterdir()} == {
        "pool.csv",
        "labels.csv",
        "labels.optiboost.json",
    }


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda rows: rows.drop(columns=KEY_COLUMN), "a sheet that this command wrote"),
        (lambda rows: rows.drop(columns="left"), "the same --target"),
        (lambda rows: rows.replace(rows[KEY_COLUMN][3], ""), "is empty"),
        (lambda rows: rows.replace(rows[KEY_COLUMN][3], "b1r1-bbbbbb"), "not a key of this pool"),
        (lambda rows: pd.concat([rows, rows[:1].assign(left="other")]), "is duplicated"),
    ],
)
def test_corrupt_sheet_is_reported_and_not_modified(session: LabellingSession, corrupt, message):
    session.write_sheet(corrupt(session.read_sheet()))
    assert message in session.run_expecting_error()


def test_output_cannot_overwrite_sheet_or_pool(session: LabellingSession):
    assert "would overwrite the labels" in session.run_expecting_error("--output", session.sheet_path)
    assert "also an input" in session.run_expecting_error("--output", session.pool_path)
    session.sheet_path = session.pool_path
    assert "--labels" in session.run_expecting_error()

"""End-to-end tests of reviews with `optiboost label`."""

import html
import shutil
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from review_session import KEY_COLUMN, ReviewSession, make_items, read_strings

from optiboost import PoolFile, ReviewProject
from optiboost.labelling.sheet.snapshot import Sheet

OPTIONS = ("--max-error", 0.03, "--seed", 0, "--rows", 30)


def load_review(session):
    project = ReviewProject(PoolFile(session.pool_path, "label"), session.sheet_path)
    project.update()
    return project.review_


@pytest.fixture
def session(tmp_path):
    """A review whose first batch is in the sheet, without labels."""
    session = ReviewSession(tmp_path, *make_items(300))
    session.run_json(*OPTIONS)
    return session


@pytest.fixture
def sampling_session(session):
    """A review with some evidence, whose pending batch is a random sample."""
    result = session.run_until(lambda result: result["error_bound"] < 100, *OPTIONS)
    assert result["status"] == "added"
    return session


def test_pool_is_labelled_to_its_export_and_report(tmp_path):
    frame, y_true = make_items(600)
    y_true = np.where(frame["size"] > 0.8, "<b>big", y_true)
    session = ReviewSession(tmp_path, frame, y_true)
    session.run_json("--max-error", 0.03, "--classes", "yes, no,<b>big", "--seed", 0)
    result = session.run_until_complete()  # The settings are stored.
    output = session.run("--export", tmp_path / "out.csv", "--report", tmp_path / "out.html").stdout

    exported = read_strings(tmp_path / "out.csv")
    assert exported.iloc[:, :3].equals(read_strings(session.pool_path))
    assert (exported.label != y_true).sum() <= result["error_bound"] <= 18
    is_manual = exported.optiboost_source == "person"
    assert set(exported.name[is_manual]) == set(session.read_sheet().name)
    assert is_manual.sum() == result["label_count"] < 400
    assert set(exported.optiboost_source[~is_manual]) == {"model"}
    assert ((exported.optiboost_confidence.astype(float) == 1) == is_manual).all()
    for label, count in result["class_counts"].items():
        assert count["low"] <= (y_true == label).sum() <= count["high"]
    sentence = f"With probability at least 95%, at most {result['error_bound']} of the 600 labels"
    page = (tmp_path / "out.html").read_text("utf-8")
    assert sentence in output
    assert page.count(sentence) == 2  # The headline and the methods paragraph.
    assert f"{is_manual.sum()} records received a manual label" in page
    assert "<b>" not in page
    assert html.escape("<b>big") in page


def test_screening_finds_the_class_and_exports_it(tmp_path):
    frame, y_true = make_items(500, positive_fraction=0.12)
    session = ReviewSession(tmp_path, frame, y_true)
    result = session.run_until_complete("--find", "yes", "--min-recall", 0.9, "--seed", 0)
    output = session.run("--export", tmp_path / "out.xlsx", "--report", tmp_path / "out.html").stdout

    exported = pd.read_excel(tmp_path / "out.xlsx", engine="openpyxl")
    is_found = exported.label == "yes"
    assert set(exported.optiboost_source[is_found]) == {"person"}
    assert is_found.sum() == result["found_count"]
    assert is_found.sum() / (y_true == "yes").sum() >= result["certificate"]["bound"] >= 0.9
    assert result["label_count"] < 400
    assert f"{is_found.sum()} found, and at most {result['error_bound']} not found" in output
    assert "We screened 500 records" in (tmp_path / "out.html").read_text("utf-8")


def test_suggestions_are_verified_without_being_shown(tmp_path):
    rng = np.random.default_rng(0)
    frame, y_true = make_items(800)
    confidence = rng.choice([0.6, 0.99], 800, p=[0.1, 0.9])
    is_wrong = rng.random(800) > confidence
    suggested = np.where(is_wrong ^ (y_true == "yes"), "YES", "no")
    session = ReviewSession(tmp_path, frame[["name"]].assign(llm=suggested, score=confidence), y_true)
    session.run_json("--max-error", 0.03, "--suggested", "llm", "--confidence", "score", "--seed", 0)
    result = session.run_until_complete("--export", tmp_path / "out.parquet")

    assert list(session.read_sheet()) == [KEY_COLUMN, "label", "name"]
    exported = pd.read_parquet(tmp_path / "out.parquet")
    assert (exported.label.str.lower() != y_true).sum() <= result["error_bound"] <= 24
    is_kept = exported.optiboost_source == "suggestion"
    assert is_kept.sum() > 400
    assert (exported.label == suggested)[is_kept].all()
    assert result["suggestion_error"]["low"] <= is_wrong.mean() <= result["suggestion_error"]["high"]
    assert "Suggestions  an estimated" in session.run().stdout


def test_half_filled_batch_stays_pending_without_penalty(sampling_session: ReviewSession):
    session = sampling_session
    before = session.run_json()
    session.fill_labels(limit=3)
    after = session.run_json()
    assert (after["status"], after["added"], after["pending"]) == ("pending", 0, before["pending"] - 3)
    assert after["skipped_count"] == 0
    assert after["error_bound"] <= before["error_bound"]
    rows = session.read_sheet()
    session.write_labels(dict.fromkeys(rows.index[rows.label == ""], "?"))
    assert session.run_json("--rows", 0)["skipped_count"] == after["pending"]


def test_round_is_logged_before_it_is_shown(session: ReviewSession, monkeypatch):
    session.fill_labels()
    with monkeypatch.context() as patch:
        patch.setattr(Sheet, "append_rows", Mock(side_effect=OSError("disk failure")))
        assert "disk failure" in session.run_expecting_error("--rows", 17)
    logged_round = load_review(session).get_log()[-1]
    assert logged_round["type"] == "round"
    session.run_json("--rows", 99)
    assert set(session.read_sheet().name[30:]) == set(session.frame.name[logged_round["rows"]])


def test_deleted_rows_are_restored_and_not_redrawn(sampling_session: ReviewSession):
    session = sampling_session
    before = session.read_sheet()
    session.sheet_path.unlink()
    session.run_json()
    assert sorted(session.read_sheet().to_numpy().tolist()) == sorted(before.to_numpy().tolist())


def test_corrections_keep_every_answer(session: ReviewSession):
    session.fill_labels()
    session.run_json()
    rows = session.read_sheet()
    corrected = {"yes": "no", "no": "yes"}[rows.label[0]]
    session.write_labels({0: corrected, 1: "", 2: rows.label[2].upper()})
    assert "1 label removed" in session.run_json()["stderr"]
    review = load_review(session)
    pool_rows = [session.frame.name.tolist().index(name) for name in rows.name[:2]]
    assert [review.get_answers()[row] for row in pool_rows] == [corrected, None]
    answers = [entry["rows"] for entry in review.get_log() if entry["type"] == "answers"]
    assert (len(answers[0]), answers[1:]) == (30, [pool_rows])


def test_pool_labels_count_and_an_export_keeps_only_manual_labels(tmp_path):
    frame, y_true = make_items(200)
    session = ReviewSession(tmp_path, frame.assign(label=np.where(frame.index < 40, y_true, "")), y_true)
    assert session.run_json(*OPTIONS)["label_count"] == 40
    assert not set(session.read_sheet().name) & set(frame.name[:40])
    session.fill_labels()
    label_count = session.run_json("--export", tmp_path / "out.csv")["label_count"]
    session.pool_path, session.sheet_path = tmp_path / "out.csv", tmp_path / "second.csv"
    assert session.run_json(*OPTIONS)["label_count"] == label_count < 200
    assert list(session.read_sheet()) == [KEY_COLUMN, "label", *frame]


def test_appended_rows_keep_the_evidence(sampling_session: ReviewSession):
    session = sampling_session
    before = session.run_json()
    frame, y_true = make_items(210, seed=1)
    session.append_rows(frame.assign(colour="Red"), y_true)
    after = session.run_json()  # The most frequent variant of "red" has changed.
    assert after["row_count"] == 510
    assert after["error_bound"] == before["error_bound"] + 210
    assert not after["is_restarted"]
    assert session.run_until_complete()["error_bound"] <= 15


@pytest.mark.parametrize("column", ["size", "name"])
def test_edited_pool_is_rejected(session: ReviewSession, column):
    session.frame.assign(**{column: session.frame[column][::-1].to_numpy()}).to_csv(session.pool_path, index=False)
    assert "Only appending rows is allowed" in session.run_expecting_error()
    session.log_path.unlink()
    assert "matched no row" in session.run_expecting_error(*OPTIONS)


@pytest.mark.parametrize("is_rolled_back", [False, True])
def test_lost_log_keeps_labels_and_restarts_evidence(session: ReviewSession, tmp_path, is_rolled_back):
    shutil.copy(session.log_path, tmp_path / "backup")
    label_count = session.run_until(lambda result: result["error_bound"] < 100, *OPTIONS)["label_count"]
    session.log_path.unlink()
    assert "belongs to a review" in session.run_expecting_error()
    if is_rolled_back:
        shutil.copy(tmp_path / "backup", session.log_path)
    session.append_rows(*make_items(10, seed=1))
    result = session.run_json(*OPTIONS, "--rows", 0)
    assert "restarts with a new seed" in result["stderr"]
    assert (result["label_count"], result["error_bound"]) == (label_count, 310 - label_count)
    assert load_review(session).seed_ != 0
    assert session.run_until_complete(*OPTIONS)["is_restarted"]
    assert session.read_sheet().name.is_unique


def test_corrupt_log_is_reported(session: ReviewSession):
    session.log_path.write_bytes(b"not a database" * 100)
    assert "is corrupt; move it away" in session.run_expecting_error()


def test_unreachable_target_is_reported_and_can_be_relaxed(tmp_path):
    session = ReviewSession(tmp_path, *make_items(40))
    session.run_json("--max-error", 0.05, "--seed", 0)
    session.fill_labels()
    session.write_labels(dict.fromkeys(range(8), "?"))
    result = session.run_until(lambda result: result["status"] == "pool_exhausted")
    assert not result["forecast"]["is_reachable"]
    assert "the skipped rows (8) prevent the target" in session.run().stdout
    session.write_labels(session.read_sheet().name[:6].map(session.label_by_name).to_dict())
    assert session.run_json()["is_complete"]
    assert not session.run_json("--max-error", 0.01)["is_complete"]
    assert "changed --max-error from 0.01 to 0.2" in session.run("--max-error", 0.2).stderr


def test_expensive_target_is_reported_with_a_laxer_one(session: ReviewSession):
    session.fill_labels()
    output = session.run("--max-error", 0.002).stdout
    assert "(an estimate, not a bound). This target costs most of the pool" in output
    assert "--max-error 0.004 would need about" in output


def test_conflicting_settings_are_rejected(session: ReviewSession):
    for options, message in {
        ("-t", "other"): "--target 'label', not 'other'",
        ("--find", "yes", "--min-recall", 0.9): "--max-error 0.03, not --min-recall; no --find",
        ("--seed", 1): "--seed 0, not 1",
        ("--delta", 0.1): "--delta 0.05, not 0.1",
        ("--suggested", "colour"): "no --suggested",
        ("--ignore", "size"): "no --ignore",
        ("--classes", "yes,no"): "no --classes",
        ("--text-model", "name"): "no --text-model",
        ("--budget", 100): "--budget does not apply to a review",
    }.items():
        assert message in session.run_expecting_error(*options)


def test_first_run_rejects_invalid_options(tmp_path):
    frame, y_true = make_items(50)
    session = ReviewSession(tmp_path, frame.assign(score=7, label=""), y_true)
    for options, message in {
        ("--find", "yes"): "--find with --min-recall",
        ("--max-error", 0.1, "--find", "yes"): "either --max-error",
        ("--export", tmp_path / "out.csv"): "--export needs --max-error",
        ("--max-error", 0.1, "--confidence", "size"): "--confidence needs --suggested",
        ("--max-error", 0.1, "--suggested", "label"): "both name the column 'label'",
        ("--max-error", 0.1, "--suggested", "colour", "--confidence", "score"): "data row 1 has 7",
        ("--find", "maybe", "--min-recall", 0.9, "--classes", "yes,no"): "'maybe' (--find) is not one of the classes",
        ("--find", "green", "--min-recall", 0.9, "--suggested", "colour"): "not among the existing labels",
        ("--max-error", 0.1, "--classes", "yes,YES"): "are the same",
    }.items():
        result = session.run(*options)
        assert result.exit_code != 0
        assert message in result.stderr
        assert not session.log_path.exists()
    session.run_json()
    assert "was not started as a review" in session.run_expecting_error(*OPTIONS)


@pytest.mark.parametrize("options", [OPTIONS, ()], ids=["review", "training"])
def test_declared_classes_are_enforced_and_can_be_extended(tmp_path, options):
    session = ReviewSession(tmp_path, *make_items(100))
    (tmp_path / "classes.txt").write_text("yes: a small item\n\nno\n")
    session.run_json(*options, "--classes-file", tmp_path / "classes.txt")
    session.write_labels({0: "Yes", 1: "maybe"})
    assert "is not one of the classes 'yes', 'no'" in session.run_expecting_error("--classes", "yes,no")
    session.run_json("--classes", "yes,no,maybe")


def test_synonym_or_typo_of_the_positive_class_is_questioned(tmp_path):
    session = ReviewSession(tmp_path, *make_items(100))
    session.run_json("--find", "include", "--min-recall", 0.9)
    session.write_labels(dict.fromkeys(range(5), "inclde"))
    assert "did you mean 'include'?" in session.run_expecting_error()
    session.write_labels(dict.fromkeys(range(5), "yes") | {5: "no"})
    assert "would all count as negative" in session.run_expecting_error()
    session.write_labels(dict.fromkeys(range(5), "Include") | {6: "off topic"})
    assert session.run_json("--class", "off topic", "--class", "no")["found_count"] == 5


def test_outputs_never_overwrite_the_project(session: ReviewSession, tmp_path):
    (tmp_path / "link.csv").hardlink_to(session.log_path)
    for option in ("--export", "--report"):
        for path in (session.pool_path, session.sheet_path, session.log_path, tmp_path / "link.csv"):
            before = path.read_bytes()
            assert "overwrit" in session.run_expecting_error(option, path)
            assert path.read_bytes() == before
    assert "must end in" in session.run_expecting_error("--export", tmp_path / "out.txt")


def test_features_are_computed_once(session: ReviewSession, monkeypatch):
    monkeypatch.setattr("optiboost.labelling.review.features._compute_features", None)
    session.fill_labels()
    assert session.run_json()["status"] == "added"


def test_concurrent_run_cannot_discard_a_round(session: ReviewSession):
    session.fill_labels()
    project = ReviewProject(PoolFile(session.pool_path, "label"), session.sheet_path)
    project.update()
    session.run_json()
    with pytest.raises(ValueError, match="another run changed"):
        project.add_batch(5)
    assert not session.run_json()["is_restarted"]


def test_column_options_and_types_are_stored(tmp_path):
    frame, y_true = make_items(60)
    session = ReviewSession(tmp_path, frame.assign(code=np.resize(["a1", "7"], 60)), y_true)
    session.run_json(*OPTIONS, "--ignore", "colour", "--missing", "unclear")
    session.write_labels({0: "unclear"})
    session.frame["colour"] = "edited"
    # With repeated values, `name` would be inferred as a feature instead of an identifier.
    session.append_rows(frame.assign(size=frame["size"] / 2, code="7"), y_true)
    result = session.run_json()
    assert (result["row_count"], result["skipped_count"]) == (120, 1)


def test_workbook_sheet_that_is_open_gets_no_rows_but_its_labels_count(tmp_path):
    session = ReviewSession(tmp_path, *make_items(100))
    session.sheet_path = tmp_path / "labels.xlsx"
    session.run_json(*OPTIONS)
    rows = pd.read_excel(session.sheet_path, engine="openpyxl")
    rows.assign(label=rows.name.map(session.label_by_name)).to_excel(session.sheet_path, index=False, engine="openpyxl")
    (tmp_path / "~$labels.xlsx").touch()
    result = session.run()
    assert "30 of 100 rows labelled" in result.stdout
    assert "is open in a spreadsheet" in result.stderr
    (tmp_path / "~$labels.xlsx").unlink()
    assert session.run_json()["status"] == "added"

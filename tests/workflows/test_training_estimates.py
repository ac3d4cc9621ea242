"""Tests of the metrics and bounds of `train` and `predict`: out-of-bag rows, unlabelled rows, groups and time."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from command_line import FAST_OPTIONS, make_customers, run_cli, save_csv, train_model_file
from sklearn import metrics

import optiboost
from optiboost import OptimalBoostClassifier, Tree
from optiboost.reporting import charts

FEATURES = ["months", "plan", "spend"]


def make_unique_customers(n_rows, seed, **options):
    """Return a customer table without duplicate rows."""
    return make_customers(n_rows, seed, **options).assign(
        spend=np.random.default_rng(seed + 100).random(n_rows).round(6)
    )


def make_visits(n_people, seed):
    """Return five rows per person, with a random label that is constant per person."""
    rng = np.random.default_rng(seed)
    person = np.arange(n_people).repeat(5)
    return pd.DataFrame(
        {
            "person": [f"p{seed}x{number}" for number in person],
            "height": (rng.normal(size=n_people)[person] + rng.normal(0, 1e-4, len(person))).round(6),
            "left": rng.choice(["no", "yes"], n_people)[person],
        }
    )


TRAIN, UNSEEN = make_unique_customers(400, 0), make_unique_customers(600, 1)


def fit_reference(X, y, **arguments):
    return OptimalBoostClassifier(Tree(3), 3, n_estimators=6, random_state=0).fit(X, y, **arguments)


def run_train(frame, *options):
    result = run_cli("train", save_csv(frame, "train.csv"), "-t", "left", "-o", "m", "--json", *FAST_OPTIONS, *options)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout), result.stderr


@pytest.fixture(autouse=True)
def in_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def skip_chart_rendering(monkeypatch):
    """For tests that read only a report's text, since drawing takes most of its time."""
    monkeypatch.setattr(charts, "render_chart", lambda title, caption, display: charts.Chart(title, caption, ""))


@pytest.fixture(scope="module")
def reference_model():
    return fit_reference(TRAIN[FEATURES], TRAIN["left"])


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    return train_model_file(TRAIN, tmp_path_factory.mktemp("model"))


@pytest.mark.parametrize("labels", [("no", "yes"), ("2", "9", "10")])
def test_train_oob_metrics_match_scikit_learn(labels):
    frame = make_unique_customers(400, 0, labels=labels)
    results, _ = run_train(frame)
    estimator = fit_reference(frame[FEATURES], frame["left"])
    is_oob = ~np.isnan(estimator.oob_decision_function_[:, 0])
    y, probabilities = frame["left"].to_numpy(object)[is_oob], estimator.oob_decision_function_[is_oob]
    predicted = estimator.classes_[probabilities.argmax(axis=1)]
    assert results["left_out_error"] == pytest.approx(np.mean(predicted != y))
    assert results["left_out_interval"] == list(estimator.oob_interval(0.05))
    assert results["log_loss"] == pytest.approx(metrics.log_loss(y, probabilities))
    for label, scores in zip(estimator.classes_, probabilities.T, strict=True):
        assert results["by_class"][label] == pytest.approx(
            {
                "rows": np.sum(y == label),
                "precision": metrics.precision_score(y == label, predicted == label),
                "recall": metrics.recall_score(y == label, predicted == label),
                "roc_auc": metrics.roc_auc_score(y == label, scores),
                "average_precision": metrics.average_precision_score(y == label, scores),
            }
        )


@pytest.mark.parametrize(("n_inline_rows", "n_file_rows"), [(600, 0), (0, 600), (200, 400), (200, 600)])
@pytest.mark.usefixtures("skip_chart_rendering")
def test_unlabelled_rows_count_once_across_sources(reference_model, n_inline_rows, n_file_rows):
    options = ("--unlabelled", save_csv(UNSEEN.tail(n_file_rows)[FEATURES], "new.csv")) if n_file_rows else ()
    results, _ = run_train(pd.concat([TRAIN, UNSEEN.head(n_inline_rows).assign(left="")]), *options)
    expected = reference_model.certificate(X=UNSEEN[FEATURES])
    assert results["unlabelled_rows"] == 600
    assert results["certificate"]["bound"] == pytest.approx(expected.bound)
    assert expected.bound < reference_model.certificate().bound
    loaded = optiboost.load("m")
    assert loaded.certificate().bound == results["certificate"]["bound"]
    assert "disagreements" not in json.dumps(loaded.metadata_)
    page = run_cli("report", "m", "--delta", 0.1, "-o", "-").stdout.replace("&#39;", "'")
    assert str(reference_model.certificate(0.1, X=UNSEEN[FEATURES])) in page


def test_training_rows_do_not_tighten_the_bound(reference_model):
    results, stderr = run_train(TRAIN, "--unlabelled", save_csv(TRAIN[::-1], "again.csv"))
    assert (results["unlabelled_rows"], results["certificate"]["bound"]) == (0, reference_model.certificate().bound)
    assert "duplicates of training rows" in stderr


def test_bound_above_baseline_is_not_printed():
    imbalanced_frame = TRAIN.assign(left=np.where(TRAIN["spend"].rank() % 20 == 0, "yes", "no"))
    results, _ = run_train(imbalanced_frame)
    assert results["certificate"]["bound"] > results["baseline_error"]
    assert not results["certificate_beats_baseline"]
    text = run_cli("train", "train.csv", "-t", "left", *FAST_OPTIONS).stdout
    assert "--unlabelled FILE), would tighten" in text
    assert "at most" not in text + run_cli("predict", "m", save_csv(UNSEEN, "new.csv")).stderr


def test_predict_reports_the_bound_from_its_rows(model_path, reference_model, monkeypatch):
    monkeypatch.setattr("optiboost.workflows.inputs._MAX_CHUNK_CELLS", 140)
    result = run_cli("predict", model_path, save_csv(UNSEEN, "new.csv"), "--delta", 0.1)
    assert str(reference_model.certificate(0.1, X=UNSEEN[FEATURES])) in result.stderr
    assert [row["prediction"] for row in result.rows] == reference_model.predict(UNSEEN[FEATURES]).tolist()
    assert "at most" not in run_cli("predict", model_path, "new.csv", "--threshold", 0.5).stderr


def test_training_rows_are_recognised_in_any_order(model_path):
    save_csv(TRAIN.sample(frac=1, random_state=0), "again.csv")
    stderr = run_cli("predict", model_path, "again.csv").stderr
    assert "no bound" in stderr
    assert "at most" not in stderr
    result = run_cli("evaluate", model_path, "again.csv", "--json", "--allow-training-rows")
    assert json.loads(result.stdout)["training_rows"]


def test_predict_bound_uses_constant_memory(model_path, monkeypatch):
    from optiboost.serialization.table_model import TableModel
    from optiboost.workflows.unlabelled import create_prediction_counter

    monkeypatch.setattr("optiboost.model.unlabelled._MAX_INSPECTED_ROWS", 1000)
    loaded = TableModel.load(model_path, 1)
    table = loaded.fitted.encoder.transform(UNSEEN[FEATURES])
    counter = create_prediction_counter(loaded)
    loaded.predict_table(table, counter)
    tracemalloc.start()
    for _ in range(300):
        loaded.predict_table(table, counter)
    allocated_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert allocated_bytes < 300 * len(UNSEEN)


@pytest.mark.filterwarnings("default::optiboost.RelatedRowsWarning")
@pytest.mark.usefixtures("skip_chart_rendering")
def test_undeclared_groups_are_inferred():
    results, stderr = run_train(make_visits(150, 0))
    assert results["left_out_error"] > 0.35
    assert results["certificate"]["bound"] > 0.5
    assert results["rows_look_related"]
    assert "150 groups" in stderr
    assert "150, inferred" in run_cli("train", "train.csv", "-t", "left", *FAST_OPTIONS).stdout


def test_group_metrics_match_python_api_and_bound_uses_only_unseen_groups():
    people, unseen_people = make_visits(150, 0), make_visits(80, 1)
    seen_people = people.head(100).assign(height=0.5)
    results, stderr = run_train(
        people, "--group", "person", "--unlabelled", save_csv(pd.concat([seen_people, unseen_people]), "new.csv")
    )
    estimator = fit_reference(people[["height"]], people["left"], groups=people["person"])
    assert list(results["columns"]) == ["height"]
    assert results["left_out_error"] == 1 - estimator.oob_score_ > 0.35
    assert results["unlabelled_rows"] == 80
    assert (
        results["certificate"]["bound"]
        == estimator.certificate(X=unseen_people[["height"]], groups=unseen_people["person"]).bound
    )
    assert "excludes 100" in stderr
    assert "bound" not in run_cli("predict", "m", "new.csv").stderr

    evaluation = json.loads(run_cli("evaluate", "m", save_csv(unseen_people, "new.csv"), "--json").stdout)
    assert evaluation["independent_rows"] == pytest.approx(80, rel=0.1)
    assert "unrelated" in run_cli("evaluate", "m", save_csv(unseen_people.drop(columns="person"), "new.csv")).stderr


@pytest.mark.filterwarnings("default::optiboost.RelatedRowsWarning")
def test_duplicate_rows_do_not_bias_metrics():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.random((150, 8)), columns=list("abcdefgh")).assign(left=rng.choice(["no", "yes"], 150))
    duplicates = noise.loc[noise.index.repeat(10)]
    results, _ = run_train(pd.concat([duplicates, duplicates.assign(left="")]))
    assert results["left_out_error"] > 0.35
    assert results["roc_auc"] < 0.65
    assert results["unlabelled_rows"] == 0


@pytest.mark.parametrize("options", [(), ("--time", "months")])
@pytest.mark.usefixtures("skip_chart_rendering")
def test_training_on_labelling_sheet_suppresses_metrics(options):
    sheet_frame = TRAIN.assign(optiboost_key=[f"b1r{row}-abcdef" for row in range(len(TRAIN))])
    results, _ = run_train(sheet_frame, *options)
    assert (results["left_out_error"], results["roc_auc"], results["certificate"]["bound"]) == (None, None, None)
    assert not results["latest"]
    assert optiboost.load("m").score(UNSEEN[FEATURES], UNSEEN["left"]) > 0.7
    assert "not drawn at random" in run_cli("report", "m", "-o", "-").stdout
    assert "suppressed" in run_cli("train", "train.csv", "-t", "left", *FAST_OPTIONS, *options).stdout


def test_time_split_evaluates_latest_rows_without_certificate():
    day = np.random.default_rng(7).permutation(400) // 4
    flipped = TRAIN["left"].map({"no": "yes", "yes": "no"})
    frame = TRAIN.assign(day=np.datetime64("2024-01-01") + day, left=TRAIN["left"].where(day < 75, flipped))
    results, _ = run_train(frame, "--time", "day", "--ignore", "day")
    train_frame, test_frame = frame[day < 75], frame[day >= 75]
    expected = 1 - fit_reference(train_frame[FEATURES], train_frame["left"]).score(
        test_frame[FEATURES], test_frame["left"]
    )
    assert (results["latest"]["rows"], results["latest"]["error"]) == (100, pytest.approx(expected))
    assert expected > 0.7
    assert (results["left_out_error"], results["certificate"]["bound"]) == (None, None)

    loaded = optiboost.load("m")
    assert (
        loaded.predict(UNSEEN[FEATURES]) == fit_reference(frame[FEATURES], frame["left"]).predict(UNSEEN[FEATURES])
    ).all()
    assert loaded.certificate().bound is None
    assert loaded.certificate(X=UNSEEN[FEATURES]).bound is None
    assert "bound" not in run_cli("predict", "m", save_csv(UNSEEN, "new.csv")).stderr
    assert f"wrong on {expected:.1%} of the latest 100 rows" in run_cli("report", "m", "-o", "-").stdout


def test_class_unseen_before_test_period_counts_as_misclassified():
    frame = TRAIN.assign(week=np.arange(400) // 10, left=[*TRAIN["left"][:380], *["moved"] * 20])
    frame.loc[0, "week"] = None
    results, stderr = run_train(frame, "--time", "week")
    assert results["latest"]["unknown_label_rows"] == 20 < results["latest"]["wrong"]
    assert (results["rows"], len(results["classes"])) == (400, 3)
    assert "1 row without" in stderr
    assert "ROC curve" in run_cli("report", "m", "-o", "-").stdout


@pytest.mark.filterwarnings("default::optiboost.RelatedRowsWarning")
@pytest.mark.usefixtures("skip_chart_rendering")
def test_time_split_warns_about_related_rows():
    people = make_visits(100, 0).assign(visit=np.arange(500) % 5)
    results, _ = run_train(people, "--time", "visit")
    assert results["latest"]["error"] < 0.3  # The error on new people is 0.5.
    assert results["rows_look_related"]
    assert "far worse on rows that are unrelated to all earlier rows" in run_cli("report", "m", "-o", "-").stdout
    assert (
        "unrelated to earlier ones"
        in run_cli("train", "train.csv", "-t", "left", "--time", "visit", *FAST_OPTIONS).stdout
    )

    results, _ = run_train(TRAIN.assign(week=np.arange(400) // 10), "--time", "week")
    assert not results["rows_look_related"]
    assert "related" not in run_cli("report", "m", "-o", "-").stdout.split("</style>")[1]


def test_time_split_with_groups_evaluates_only_unseen_groups():
    people = make_visits(100, 0).assign(week=(np.arange(500) + 2) // 25)
    results, stderr = run_train(people, "--time", "week", "--group", "person")
    assert results["latest"]["rows"] == 125
    assert results["latest"]["independent_rows"] < 50
    assert "2 rows whose group" in stderr


@pytest.mark.parametrize(
    ("options", "exit_code", "message"),
    [
        ("--group persn", 1, "did you mean 'person'"),
        ("--group sparse", 1, "no value in 1 labelled row"),
        ("--group person --unlabelled heights.csv --ignore visit --ignore same --ignore sparse", 1, "needs the column"),
        ("--unlabelled heights.csv", 1, "no column"),
        ("--unlabelled train.csv", 2, "another file"),
        ("--unlabelled heights.csv -o heights.csv", 1, "is also an input"),
        ("--unlabelled heights.csv --time visit", 2, "--time gives none"),
        ("--time person", 1, "neither dates nor numbers"),
        ("--time same", 1, "two different times"),
        ("--time visit --group person", 1, "pass only --time"),
        ("--text-model anywhere", 1, "no column was read as text"),
    ],
)
@pytest.mark.filterwarnings("default::optiboost.RelatedRowsWarning")
def test_invalid_train_options_report_cause(options, exit_code, message):
    people = make_visits(30, 0).assign(visit=np.arange(150) % 5, same=1, sparse=[None, *["a"] * 149])
    save_csv(people[["height"]], "heights.csv")
    result = run_cli("train", save_csv(people, "train.csv"), "-t", "left", *FAST_OPTIONS, *options.split())
    assert (result.exit_code, result.stdout) == (exit_code, "")
    assert message in result.stderr.splitlines()[-1]

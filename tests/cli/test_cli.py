"""Tests of the commands against the Python API, scikit-learn and SciPy."""

import json
import os
import re
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from clusters import start_local_client
from command_line import FAST_OPTIONS, make_customers, run_cli, save_csv, train_model_file
from numpy.testing import assert_allclose, assert_array_equal
from optional_dependencies import import_onnxruntime
from scipy.stats import binomtest
from sklearn import metrics

import optiboost
from optiboost import OptimalBoostClassifier, Tree
from optiboost.tables import delimited

TRAIN, TEST, FEATURES = make_customers(200, 0), make_customers(80, 1), ["months", "plan"]
COMMAND = [sys.executable, "-m", "optiboost"]


def fit_reference(X, y):
    return OptimalBoostClassifier(Tree(3), 3, n_estimators=6, random_state=0).fit(X, y)


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    return train_model_file(TRAIN, tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def reference_model():
    return fit_reference(TRAIN[FEATURES], TRAIN["left"])


@pytest.fixture(autouse=True)
def in_directory_with_test_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_csv(TEST, "test.csv")


def get_column(rows, name, convert=str):
    return [convert(row[name]) for row in rows]


def test_train_matches_python_api_and_reports_unsaved_model(reference_model):
    save_csv(pd.concat([TRAIN, TEST.head(3).assign(left="")]), "train.csv")
    result = run_cli("train", "train.csv", "-t", "left", "--json", *FAST_OPTIONS)
    results = json.loads(result.stdout)
    assert (results["rows"], results["skipped_rows"]) == (200, 3)
    assert results["columns"] == {"months": "number", "plan": "category"}
    assert results["classes"] == TRAIN["left"].value_counts().to_dict()
    assert results["left_out_error"] == 1 - reference_model.oob_score_
    assert results["baseline_error"] == pytest.approx(TRAIN["left"].value_counts(normalize=True).min())
    assert results["certificate"]["bound"] == reference_model.certificate().bound
    assert "skipped 3 rows" in result.stderr
    assert "nothing was saved" in result.stderr
    assert sorted(os.listdir()) == ["test.csv", "train.csv"]


def test_options_set_estimator_parameters(tmp_path):
    flags = "--learner stump --sampling partition --nu 0.1 --step adaboost --weight-cap none --seed 7"
    parameters = optiboost.load(
        train_model_file(TRAIN, tmp_path, *flags.split(), "--class-weight", "balanced")
    ).get_params()
    assert list(map(repr, parameters["estimator"])) == ["Tree()", "Stump()"]
    names = ("sampling", "nu", "step", "weight_cap", "random_state", "class_weight", "n_voters", "n_estimators")
    assert [parameters[name] for name in names] == ["partition", 0.1, "adaboost", None, 7, "balanced", 3, 6]


def test_predict_matches_columns_by_name_across_chunks(model_path, reference_model, monkeypatch):
    monkeypatch.setattr("optiboost.workflows.inputs._MAX_CHUNK_CELLS", 14)
    save_csv(TEST.iloc[:, ::-1].assign(plan=TEST["plan"].str.upper()), "new.csv", sep=";")
    rows = run_cli("predict", model_path, "new.csv", "--id", "name").rows
    assert list(rows[0]) == ["name", "prediction", "probability_no", "probability_yes"]
    assert get_column(rows, "name") == TEST["name"].tolist()
    assert get_column(rows, "prediction") == reference_model.predict(TEST[FEATURES]).tolist()
    assert_array_equal(get_column(rows, "probability_yes", float), reference_model.predict_proba(TEST[FEATURES])[:, 1])


@pytest.mark.parametrize(("options", "positive"), [((), "yes"), (("--positive", "NO"), "no")])
def test_predict_applies_threshold_to_positive_class(model_path, options, positive):
    result = run_cli("predict", model_path, "test.csv", "--threshold", 0.9, *options)
    is_positive = [p >= 0.9 for p in get_column(result.rows, f"probability_{positive}", float)]
    assert [label == positive for label in get_column(result.rows, "prediction")] == is_positive
    assert result.rows != run_cli("predict", model_path, "test.csv").rows
    assert "certificate does not cover" in result.stderr


@pytest.mark.parametrize("chunk_size", [1, 2**18])
def test_predict_preserves_order_of_all_missing_rows(model_path, reference_model, monkeypatch, chunk_size):
    monkeypatch.setattr("optiboost.tables.file_input._CHUNK_SIZE", chunk_size)
    monkeypatch.setattr("optiboost.tables.dialect.HEAD_ROWS", 2)
    monkeypatch.setattr(delimited, "HEAD_ROWS", 2)
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", chunk_size)
    Path("gaps.csv").write_text("months,plan\n1,basic\n,\n,\n\n47,plus\n,\n,\n")
    result = run_cli("predict", model_path, "gaps.csv")
    X = pd.DataFrame({"months": [1, None, None, 47], "plan": ["basic", None, None, "plus"]})
    assert_array_equal(get_column(result.rows, "probability_yes", float), reference_model.predict_proba(X)[:, 1])
    assert "kept 2 rows" in result.stderr
    assert "skipped 3 empty rows" in result.stderr


def test_single_column_file_preserves_missing_values(tmp_path):
    x = [1, 2, 3, np.nan, np.nan, np.nan] * 10
    path = train_model_file(pd.DataFrame({"x": x, "left": np.where(np.isnan(x), "gone", "there")}), tmp_path)
    Path("x.csv").write_text('x\n1\n\n2\n""\n\n')
    assert get_column(run_cli("predict", path, "x.csv").rows, "prediction") == ["there", "gone", "there", "gone"]


def test_predict_on_empty_table_writes_header(model_path):
    Path("none.csv").write_text("months,plan\n")
    assert run_cli("predict", model_path, "none.csv").stdout == "prediction,probability_no,probability_yes\n"


def test_numeric_labels_sort_numerically_and_keep_formatting(tmp_path):
    frame = make_customers(200, 0, ("2", "007", "10"))
    rows = run_cli("predict", train_model_file(frame, tmp_path), "test.csv").rows
    assert list(rows[0]) == ["prediction", "probability_2", "probability_007", "probability_10"]
    estimator = fit_reference(frame[FEATURES], frame["left"])
    assert get_column(rows, "prediction") == estimator.predict(TEST[FEATURES]).tolist()
    assert_array_equal(get_column(rows, "probability_2", float), estimator.predict_proba(TEST[FEATURES])[:, 2])


def test_formulas_are_escaped_unless_no_escape(tmp_path):
    path = train_model_file(make_customers(200, 0, ("=1+1", "-")), tmp_path)
    assert set(get_column(run_cli("predict", path, "test.csv").rows, "prediction")) == {"'=1+1", "-"}
    assert set(get_column(run_cli("predict", path, "test.csv", "--no-escape").rows, "prediction")) == {"=1+1", "-"}


def test_model_file_omits_values_that_occur_once(tmp_path):
    frame = TRAIN.assign(town=["Oslo"] * 199 + ["Loneville"])
    path = train_model_file(frame, tmp_path)
    assert optiboost.load(path).feature_names_in_.tolist() == [*FEATURES, "town"]
    with zipfile.ZipFile(path) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert [word in content for word in (b"Oslo", b"Person", b"Loneville")] == [True, False, False]


@pytest.mark.parametrize("labels", [("no", "yes"), ("a", "b", "c")])
def test_evaluate_agrees_with_scikit_learn(tmp_path, labels):
    path, test_data = train_model_file(make_customers(200, 0, labels), tmp_path), make_customers(150, 1, labels)
    results = json.loads(run_cli("evaluate", path, save_csv(test_data, "test.csv"), "--json").stdout)
    estimator, y = optiboost.load(path), test_data["left"].to_numpy(object)
    predicted, proba = estimator.predict(test_data[FEATURES]), estimator.predict_proba(test_data[FEATURES])
    assert results["error"] == pytest.approx(1 - metrics.accuracy_score(y, predicted))
    assert_allclose(results["error_interval"], binomtest(results["wrong"], 150).proportion_ci())
    assert results["confusion"] == metrics.confusion_matrix(y, predicted).tolist()
    assert results["log_loss"] == pytest.approx(metrics.log_loss(y, proba))
    scores = proba[:, 1] if len(labels) == 2 else proba
    assert results["roc_auc"] == pytest.approx(metrics.roc_auc_score(y, scores, multi_class="ovr"))
    for name, score in (("precision", metrics.precision_score), ("recall", metrics.recall_score)):
        assert_allclose(get_column(results["classes"].values(), name, float), score(y, predicted, average=None))
    assert not results["training_rows"]


@pytest.mark.parametrize(("options", "positive"), [((), "yes"), (("--positive", "NO"), "no")])
def test_evaluate_with_threshold_matches_predict(tmp_path, options, positive):
    model_path, frame = train_model_file(make_customers(200, 0), tmp_path), make_customers(150, 1)
    test_path = save_csv(frame, tmp_path / "test.csv")
    rows = run_cli("predict", model_path, test_path, "--threshold", 0.15, *options).rows
    y_pred = [row["prediction"] for row in rows]
    scores = [float(row[f"probability_{positive}"]) for row in rows]
    results = json.loads(run_cli("evaluate", model_path, test_path, "--threshold", 0.15, "--json", *options).stdout)
    assert (results["threshold"], results["positive"]) == (0.15, positive)
    assert results["confusion"] == metrics.confusion_matrix(frame["left"], y_pred).tolist()
    assert results["confusion"] != json.loads(run_cli("evaluate", model_path, test_path, "--json").stdout)["confusion"]
    expected = metrics.average_precision_score(frame["left"], scores, pos_label=positive)
    assert results["average_precision"] == pytest.approx(expected)


@pytest.mark.parametrize("option", [("--threshold", 0.2), ("--positive", "a")])
def test_binary_options_reject_multiclass_model(tmp_path, option):
    model_path = train_model_file(make_customers(200, 0, ("a", "b", "c")), tmp_path)
    result = run_cli("evaluate", model_path, tmp_path / "train.csv", *option)
    assert (result.exit_code, result.stdout) == (1, "")
    assert f"{option[0]} needs two classes" in result.stderr


def test_evaluate_counts_unknown_labels_as_misclassified(model_path):
    Path("odd.csv").write_text("months,plan,left\n0,basic,NO\n1,basic,maybe\n2,plus,\n")
    result = run_cli("evaluate", model_path, "odd.csv", "--json")
    results = json.loads(result.stdout)
    keys = ("rows", "wrong", "unknown_label_rows", "skipped_rows", "roc_auc")
    assert [results[key] for key in keys] == [2, 1, 1, 1, None]
    assert "'maybe'" in result.stderr


def test_evaluate_recognises_the_training_rows(model_path, monkeypatch):
    monkeypatch.setattr("optiboost.workflows.inputs._MAX_CHUNK_CELLS", 100)
    result = run_cli("evaluate", model_path, save_csv(TRAIN, "again.csv", sep="\t"), "--allow-training-rows")
    assert "metrics are optimistic" in result.stderr


def test_evaluate_lists_top_confusions_for_many_classes(tmp_path):
    labels = [f"k{number:02}" for number in range(40)]
    path, test_data = (
        train_model_file(make_customers(600, 0, labels), tmp_path),
        save_csv(make_customers(300, 1, labels), "test.csv"),
    )
    confusion = np.array(json.loads(run_cli("evaluate", path, test_data, "--json").stdout)["confusion"])
    lines = run_cli("evaluate", path, test_data).stdout.splitlines()
    np.fill_diagonal(confusion, 0)
    assert [int(line.split()[-1]) for line in lines[-20:]] == sorted(confusion.flat)[::-1][:20]


def test_explain_gives_importances_and_values_that_sum_to_the_margin(model_path, reference_model):
    importances = {row["column"]: float(row["importance"]) for row in run_cli("explain", model_path).rows}
    assert importances == dict(zip(FEATURES, reference_model.feature_importances_, strict=True))
    for label, options in (("yes", ()), ("no", ("--class", "no"))):
        rows = run_cli("explain", model_path, "test.csv", *options).rows
        total = np.sum([get_column(rows, name, float) for name in ("base", "shap_months", "shap_plan")], axis=0)
        assert_allclose(total, reference_model.margins(TEST[FEATURES], [label] * len(TEST)), atol=1e-9)
        assert_allclose(get_column(rows, "score", float), total, atol=1e-12)


def test_multiclass_explain_defaults_to_predicted_class(tmp_path):
    path = train_model_file(make_customers(200, 0, ("2", "9", "10")), tmp_path)
    rows, estimator = run_cli("explain", path, "test.csv").rows, optiboost.load(path)
    assert get_column(rows, "explained_class") == estimator.predict(TEST[FEATURES]).tolist()
    values, class_indices = (
        estimator.explain(TEST[FEATURES]).values,
        estimator.predict_proba(TEST[FEATURES]).argmax(axis=1),
    )
    assert_allclose(get_column(rows, "shap_months", float), values[np.arange(len(TEST)), 0, class_indices])


def test_onnx_export_matches_predict(tmp_path):
    path = train_model_file(TRAIN, tmp_path, "--ignore", "plan")
    assert run_cli("export", path, "-o", "m.onnx").exit_code == 0
    session = import_onnxruntime().InferenceSession("m.onnx")
    labels, _ = session.run(None, {session.get_inputs()[0].name: TEST[["months"]].to_numpy(float)})
    assert labels.tolist() == get_column(run_cli("predict", path, "test.csv").rows, "prediction")


def test_commands_accept_model_fitted_on_data_frame():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"kind": rng.choice(["a", "A", " b", "?"], 120), "flag": rng.random(120) < 0.5})
    X["when"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(99, size=120), "D")
    y = X["kind"].isin(["A", "?"]) * 8 + X["flag"] * 2 + (X["when"] > "2024-03-01")
    (estimator := fit_reference(X, y)).save("m")
    rows = run_cli("predict", "m", save_csv(X.assign(y=y), "x.csv")).rows
    assert_array_equal(get_column(rows, "probability_10", float), estimator.predict_proba(X)[:, 6])
    assert "--target" in run_cli("evaluate", "m", "x.csv").stderr
    results = json.loads(run_cli("evaluate", "m", "x.csv", "-t", "y", "--allow-training-rows", "--json").stdout)
    assert results["error"] == pytest.approx(1 - estimator.score(X, y))


def test_commands_accept_model_fitted_on_array():
    X = np.random.default_rng(0).normal(size=(100, 2)).round(2)
    y = (X[:, 0] > 0) * 1.0
    (estimator := fit_reference(X, y)).save("m")
    frame = pd.DataFrame({"y": y.astype(int), "a": X[:, 0], "b": X[:, 1]})
    rows = run_cli("predict", "m", save_csv(frame[["a", "b"]], "x.csv", header=False)).rows
    assert get_column(rows, "prediction", float) == estimator.predict(X).tolist()
    assert "--header" in run_cli("predict", "m", save_csv(frame[["a", "b"]], "x.csv")).stderr
    for header, options in ((False, ["-t", "1"]), (True, ["-t", "y", "--header"])):
        result = run_cli(
            "evaluate", "m", save_csv(frame, "x.csv", header=header), "--allow-training-rows", "--json", *options
        )
        assert json.loads(result.stdout)["error"] == pytest.approx(1 - estimator.score(X, y))


@pytest.mark.slow
def test_dask_training_matches_local_training(model_path, tmp_path):
    with start_local_client(1, processes=False, protocol="tcp") as client:
        dask_model_path = train_model_file(TRAIN, tmp_path, "--scheduler", client.scheduler.address)
    assert run_cli("predict", dask_model_path, "test.csv").rows == run_cli("predict", model_path, "test.csv").rows


@pytest.mark.parametrize(
    ("line", "exit_code", "message"),
    [
        ("train test.csv -t lef", 1, "did you mean 'left'"),
        ("train absent.csv -t left", 1, "absent.csv: No such file"),
        ("train test.csv", 2, "--target"),
        ("train test.csv -t left --type plan", 2, "COLUMN=category"),
        ("train test.csv -t left --max-depth 2", 2, "--learner tree"),
        ("train test.csv -t left --gamma nan", 2, "not a number"),
        ("train test.csv -t lef -o ./test.csv", 1, "is also an input"),
        ("train test.csv -t lef -o nowhere/m", 1, "does not exist"),
        ("train test.csv -t lef -o .", 1, "is a directory"),
        ("train odd.csv -t price", 1, "regression"),
        ("train odd.csv -t count", 1, "regression"),
        ("train odd.csv -t same", 1, "at least two"),
        ("predict absent test.csv", 1, "absent"),
        ("predict test.csv MODEL", 1, "model"),
        ("predict MODEL odd.csv", 1, "no column 'months'"),
        ("predict MODEL test.csv -o MODEL", 1, "is also an input"),
        ("predict MODEL test.csv --threshold 0.2 --positive maybe", 1, "'no', 'yes'"),
        ("evaluate MODEL test.csv -t plan", 1, "the model's are 'no', 'yes'"),
        ("explain MODEL --id name", 2, "need DATA"),
        ("predcit", 2, "predict"),
    ],
)
def test_user_error_prints_one_line(model_path, line, exit_code, message):
    save_csv(pd.DataFrame({"price": np.arange(1001) % 3 / 2, "count": np.arange(1001) ** 2, "same": "x"}), "odd.csv")
    result = run_cli(*(model_path if word == "MODEL" else word for word in line.split()))
    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (exit_code, "", 1)
    assert message in result.stderr


def test_float_labels_can_be_declared_categorical(tmp_path):
    path = train_model_file(make_customers(200, 0, ("0.5", "1.5")), tmp_path, "--type", "left=category")
    assert optiboost.load(path).classes_.tolist() == ["0.5", "1.5"]


def test_failed_command_preserves_existing_output(model_path, monkeypatch):
    monkeypatch.setattr("optiboost.tables.file_input._CHUNK_SIZE", 64)
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 64)
    Path("late.csv").write_text("months,plan\n" + "1,plus\n" * 150 + "many,plus\n")
    Path("out.csv").write_text("old")
    assert "data row 151" in run_cli("predict", model_path, "late.csv", "-o", "out.csv").stderr
    assert Path("out.csv").read_text() == "old"
    assert sorted(os.listdir()) == ["late.csv", "out.csv", "test.csv"]


def test_missing_extra_prints_install_command(model_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert 'pip install ".[plots]"' in run_cli("report", model_path, "-o", "page.html").stderr


def test_blank_and_padded_text_parses_identically_in_python_and_csv():
    X = pd.DataFrame({"t": ["", None, "a", " a", "b", "b"] * 20, "n": 0})
    y = [0, 0, 1, 1, 2, 2] * 20
    optiboost.AdaBoostClassifier(Tree(3)).fit(X, y).save("m")
    assert get_column(run_cli("predict", "m", save_csv(X, "new.csv")).rows, "prediction", int) == y


def test_numeric_header_requires_header_option():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)))
    optiboost.AdaBoostClassifier().fit(X, X[0] > 0).save("m")
    assert "pass --header or --no-header" in run_cli("predict", "m", save_csv(X, "new.csv")).stderr
    assert len(run_cli("predict", "m", "new.csv", "--header").rows) == 30
    assert len(run_cli("predict", "m", "new.csv", "--no-header").rows) == 31


def test_help_does_not_import_heavy_dependencies():
    completed = subprocess.run([sys.executable, "-Ximporttime", "-m", "optiboost", "--help"], capture_output=True)
    assert b"optiboost train" in completed.stdout
    assert b"click" in completed.stderr
    assert not re.search(rb"numpy|sklearn|numba|pyarrow", completed.stderr)


@pytest.mark.slow
def test_saved_model_commands_do_not_import_scikit_learn():
    assert run_cli("train", "test.csv", "-t", "left", "-o", "m", "--voters", "3", "--rounds", "2").exit_code == 0
    lines = [
        "predict m test.csv",
        "evaluate m test.csv --allow-training-rows",
        "explain m test.csv",
        "export m -o x",
        "report m test.csv -o x",
    ]
    script = f"""
import sys
from optiboost.cli import optiboost
for line in {lines}:
    optiboost.main(line.split(), standalone_mode=False)
    assert "sklearn" not in sys.modules and "pandas" not in sys.modules, line
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_broken_pipe_exits_silently(model_path):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "predict", model_path, "-"], **pipes) as process:
        process.stdin.write(b"months,plan\n" + b"1,plus\n" * 20_000)
        process.stdin.close()
        assert process.stdout.readline().startswith(b"prediction,")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 1)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_exits_silently_and_removes_temporary_files(tmp_path, signal_number):
    with subprocess.Popen(
        [*COMMAND, "train", "-", "-t", "y"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # Background jobs ignore it.
    ) as process:
        process.stdin.write(b"1,a\n" * 2**19)  # Exceeds the pipe buffer, so it returns only once the command reads.
        process.stdin.flush()
        assert list(tmp_path.glob("optiboost-*"))
        process.send_signal(signal_number)
        _, stderr = process.communicate()
    assert (stderr.strip(), process.returncode) == (b"", 128 + signal_number)
    assert not list(tmp_path.glob("optiboost-*"))

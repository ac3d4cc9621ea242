"""Tests of the file workflows from Python, against the estimator and scikit-learn."""

from contextlib import nullcontext

import numpy as np
import pytest
from command_line import make_customers, save_csv
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import confusion_matrix

import optiboost
from optiboost import OptimalBoostClassifier, Tree, workflows

FEATURES = ["months", "plan", "spend"]
TRAIN, TEST = (
    make_customers(300, seed).assign(spend=np.random.default_rng(seed + 100).random(300).round(6)) for seed in (0, 1)
)


def make_estimator():
    return OptimalBoostClassifier(Tree(3), 3, n_estimators=6, random_state=0)


@pytest.fixture(scope="module")
def reference_model():
    return make_estimator().fit(TRAIN[FEATURES], TRAIN["left"])


@pytest.fixture(scope="module")
def data_path(tmp_path_factory):
    return save_csv(TEST, tmp_path_factory.mktemp("workflows") / "test.csv")


@pytest.fixture(scope="module")
def model_path(data_path):
    result = workflows.train_file(save_csv(TRAIN, data_path.with_name("train.csv")), "left", make_estimator())
    result.save(data_path.with_name("m"))
    return data_path.with_name("m")


def test_train_file_attaches_unlabelled_rows_to_the_estimator(tmp_path, data_path, reference_model, caplog, capsys):
    estimator = make_estimator()
    result = workflows.train_file(save_csv(TRAIN, tmp_path / "train.csv"), "left", estimator, unlabelled=data_path)
    result.save(tmp_path / "m")
    expected = reference_model.certificate(X=TEST[FEATURES])
    assert result.certificate == result.estimator.certificate() == optiboost.load(tmp_path / "m").certificate()
    assert result.certificate.bound == pytest.approx(expected.bound)
    assert result.metrics.error == pytest.approx(1 - reference_model.oob_score_)
    assert not hasattr(estimator, "classes_")
    assert "'name'" in caplog.text
    assert capsys.readouterr().out == ""


def test_predict_file_reports_progress_and_certificate(model_path, data_path, reference_model):
    messages, row_counts = [], []
    monitor = workflows.Monitor(messages.append, lambda title: nullcontext(row_counts.append))
    table = workflows.predict_file(model_path, data_path, identifier="name", monitor=monitor)
    columns = table.read_columns()
    assert_array_equal(columns["name"], TEST["name"])
    assert_array_equal(columns["probability_yes"], reference_model.predict_proba(TEST[FEATURES])[:, 1])
    assert table.certificate == reference_model.certificate(X=TEST[FEATURES])
    assert str(table.certificate) in messages[-1]
    assert sum(row_counts) == len(TEST)
    with pytest.raises(ValueError, match="already been read"):
        table.read_columns()


def test_evaluate_and_explain_match_the_estimator(model_path, data_path, reference_model):
    expected = confusion_matrix(TEST["left"], reference_model.predict(TEST[FEATURES]))
    assert workflows.evaluate_file(model_path, data_path).metrics.confusion == expected.tolist()
    scores = workflows.explain_file(model_path, data_path).read_columns()["score"]
    assert_allclose(scores, reference_model.margins(TEST[FEATURES], ["yes"] * len(TEST)), atol=1e-9)


@pytest.mark.parametrize("arguments", [{"delta": 0}, {"threshold": 50}, {"positive": "yes"}])
def test_invalid_arguments_are_rejected(model_path, data_path, arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        workflows.predict_file(model_path, data_path, **arguments)

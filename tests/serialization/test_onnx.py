"""The exported ONNX graph is compared with the model's predictions."""

import json
import sys

import numpy as np
import onnx
import pandas as pd
import pytest
from fitted_models import MODEL_CASES, get_fitted_model, make_numeric_data
from optional_dependencies import import_onnxruntime
from sklearn.naive_bayes import GaussianNB

from optiboost import AdaBoostStarClassifier, OptimalBoostClassifier, Tree

onnxruntime = import_onnxruntime()


def create_session(model):
    exported = model.to_onnx()
    onnx.checker.check_model(exported, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(exported.SerializeToString(), options)


def build_input_feed(X):
    if isinstance(X, np.ndarray):
        return {"X": X}
    inputs = {}
    for name, column in X.items():
        if column.dtype.kind == "M":
            column = (column - pd.Timestamp(0)).dt.total_seconds()
        inputs[name] = (column if column.dtype.kind == "f" else column.fillna("")).to_numpy()[:, None]
    return inputs


def assert_onnx_matches_model(model, X):
    labels, probabilities = create_session(model).run(None, build_input_feed(X))
    assert labels.tolist() == model.predict(X).tolist()
    np.testing.assert_allclose(probabilities, model.predict_proba(X), atol=1e-9, rtol=0, strict=True)


def append_permuted_rows(X):
    rng = np.random.default_rng(0)
    if isinstance(X, np.ndarray):
        return np.vstack([X, rng.permuted(X, axis=0)])
    return pd.concat([X, pd.DataFrame({name: rng.permutation(column) for name, column in X.items()})])


@pytest.mark.parametrize("name", MODEL_CASES)
def test_runtime_gives_the_same_labels_and_probabilities(name):
    model, X = get_fitted_model(name)
    assert_onnx_matches_model(model, append_permuted_rows(X))
    assert_onnx_matches_model(model, X[:1])


@pytest.mark.parametrize("name", ["default on a frame", "fourier", "even vote"])
@pytest.mark.filterwarnings("ignore::optiboost.ColumnWarning")
def test_onnx_matches_on_unseen_categories_and_extreme_values(name):
    model, X = get_fitted_model(name)
    assert_onnx_matches_model(model, X.assign(tree="yew", label=np.resize([1e300, -1e300, 0.0], len(X))))


@pytest.mark.filterwarnings("ignore::optiboost.ColumnWarning")
def test_onnx_matches_on_unseen_codes_and_negative_zero():
    model, X = get_fitted_model("many categories")
    assert_onnx_matches_model(model, np.column_stack([X[:, 0] + 0.25 * (X[:, 2] > 0.5), -X[:, 1], X[:, 2]]))


def test_value_equal_to_threshold_goes_left():
    model, _ = get_fitted_model("large values")
    threshold = model._fitted.ensemble.voters.components[0].hypotheses.threshold[0]
    X = np.array([[threshold], [np.nextafter(threshold, np.inf)]])
    assert create_session(model).run(None, {"X": X})[0].tolist() == [False, True]


@pytest.mark.parametrize("n_categories", [5, 31, 33, 70])
def test_onnx_matches_on_deep_categorical_trees(n_categories):
    rng = np.random.default_rng(n_categories)
    X, y = rng.integers(n_categories, size=(1500, 4)).astype(float), rng.integers(3, size=1500)
    X[rng.random(X.shape) < 0.05] = np.nan
    model = AdaBoostStarClassifier(Tree(16), n_estimators=3, categorical_features=[0, 1, 2], random_state=0)
    assert_onnx_matches_model(model.fit(X, y), append_permuted_rows(X))


def test_graph_declares_inputs_outputs_and_metadata():
    session = create_session(get_fitted_model("default")[0])
    assert [(i.name, i.type, i.shape) for i in session.get_inputs()] == [("X", "tensor(double)", ["N", 4])]
    assert [node_arg.name for node_arg in session.get_outputs()] == ["label", "probabilities"]
    model, X = get_fitted_model("default on a frame")
    session = create_session(model)
    assert [node_arg.name for node_arg in session.get_inputs()] == list(X)
    assert [node_arg.name for node_arg in session.get_outputs()] == ["label_", "probabilities"]
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == ["007", "no", "yes"]


@pytest.mark.parametrize("point", [-1, 0.5, 20, np.nan])
def test_finite_class_graph_rejects_out_of_domain_points(point):
    with pytest.raises(Exception, match="out of data bounds"):
        create_session(get_fitted_model("finite")[0]).run(None, {"X": np.array([[point]], float)})


def test_custom_learners_are_rejected():
    X, y = make_numeric_data()
    model = OptimalBoostClassifier(GaussianNB(), 3, n_estimators=1, random_state=0).fit(np.nan_to_num(X), y)
    with pytest.raises(ValueError, match="built-in weak learners"):
        model.to_onnx()


def test_missing_extra_error_names_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=r"pip install .*\[onnx\]"):
        get_fitted_model("adaboost")[0].to_onnx()

"""Contract tests for all built-in weak learners, parametrized over the registry."""

import inspect
import pickle
from functools import cache

import numpy as np
import pytest
from fitted_models import make_frame_data
from model_assertions import assert_deep_equal, assert_same_model
from optional_dependencies import import_onnxruntime
from serialization_helpers import find_optiboost_globals, get_array_views, read_model_file, write_model_file
from sklearn.base import clone

import optiboost
from optiboost import ModelFileError, OptimalBoostClassifier
from optiboost.learners.registry import LEARNERS, get_learner_class

pytestmark = pytest.mark.parametrize("name", LEARNERS)

# Keys of integer arrays that are not indices, and therefore have no upper bound.
COUNT_KEYS = {"n_rows"}


def uses_point_indices(name):
    return "H" in inspect.signature(get_learner_class(name)).parameters


@cache
def fit_example_model(name):
    """Return a fitted model, and test rows with their labels."""
    rng = np.random.default_rng(0)
    if uses_point_indices(name):
        X = rng.integers(20, size=(400, 1)).astype(float)
        y = X[:, 0] > 9
        learner = get_learner_class(name)(np.where(np.arange(20) > np.arange(20)[:, None], 1, -1))
        categories = "auto"
    else:
        X = np.column_stack([rng.normal(size=(400, 2)), rng.integers(4, size=400)])
        y = X[:, 0] + 2 * (X[:, 2] % 2) > 1
        X[::11, 1] = np.nan
        learner = get_learner_class(name)()
        categories = [2]
    model = OptimalBoostClassifier(learner, 3, n_estimators=8, categorical_features=categories, random_state=0)
    return model.fit(X[:300], y[:300]), X[300:], y[300:]


def test_learner_is_public_and_accurate(name):
    model, X, y = fit_example_model(name)
    assert getattr(optiboost, name) is get_learner_class(name)
    assert model.score(X, y) > 0.85
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert_deep_equal(clone(model.estimator), model.estimator)


def test_learner_round_trips_through_model_file(name, tmp_path):
    model, X, _ = fit_example_model(name)
    model.save(tmp_path / "model")
    loaded = optiboost.load(tmp_path / "model")
    assert_deep_equal(loaded.estimator, model.estimator)
    assert_same_model(loaded, model)
    assert_same_model(loaded, model, X)


def test_learner_is_pickled_under_public_name(name):
    model, _, _ = fit_example_model(name)
    content = pickle.dumps(model)
    assert find_optiboost_globals(content) == {"optiboost.OptimalBoostClassifier", f"optiboost.{name}"}
    assert_same_model(pickle.loads(content), model)


def test_onnx_export_matches_predictions(name):
    onnxruntime = import_onnxruntime()
    model, X, _ = fit_example_model(name)
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    inputs = session.get_inputs()
    columns = [X] if len(inputs) == 1 else np.hsplit(X, len(inputs))
    feed = {
        model_input.name: column.astype(int).astype(str) if "string" in model_input.type else column
        for model_input, column in zip(inputs, columns, strict=True)
    }
    labels, probabilities = session.run(None, feed)
    np.testing.assert_array_equal(labels, model.predict(X))
    np.testing.assert_allclose(probabilities, model.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("with_background", [False, True])
def test_shap_values_sum_to_margins(name, with_background):
    model, X, _ = fit_example_model(name)
    explanation = model.explain(X[:5], X[5:25] if with_background else None)
    margins = model.margins(X[:5], [True] * 5)
    np.testing.assert_allclose(explanation.base_values + explanation.values.sum(axis=1), margins, atol=1e-6)


@pytest.mark.filterwarnings("ignore::optiboost.ColumnWarning")
def test_learner_round_trips_with_all_column_types(name, tmp_path):
    if uses_point_indices(name):
        pytest.skip("This learner accepts only one column of point indices.")
    X, y = make_frame_data(3)
    X["remark"] = [f"parcel {row} came today, and the answer to it was {label}" for row, label in enumerate(y)]
    model = OptimalBoostClassifier(get_learner_class(name)(), 3, n_estimators=2, random_state=0).fit(X, y)
    model.save(tmp_path / "model")
    content = pickle.dumps(model)
    assert find_optiboost_globals(content) == {"optiboost.OptimalBoostClassifier", f"optiboost.{name}"}
    for loaded in (optiboost.load(tmp_path / "model"), pickle.loads(content)):
        assert_same_model(loaded, model)
        assert_same_model(loaded, model, X)
        assert loaded.explain(X[:2]).values.shape == (2, X.shape[1], 3)


def get_first_hypotheses_entry(manifest):
    return manifest["ensemble"]["families"][0]["parts"][0]


def make_corrupt_arrays(array, key):
    """Return copies of `array` with an invalid first value."""
    if array.dtype.kind == "i":
        values = [-100] if key in COUNT_KEYS else [-100, 100]
    else:
        values = [np.nan] if array.dtype.kind == "f" else []
    return [np.concatenate([[value], array[1:]]) for value in values if array.size]


def test_load_rejects_invalid_array_values(name, tmp_path):
    path = tmp_path / "model"
    fit_example_model(name)[0].save(path)
    manifest, buffer = read_model_file(path)
    array_indices = {
        key: array_index
        for key, array_index in get_first_hypotheses_entry(manifest).items()
        if type(array_index) is int
    }
    assert len(array_indices) > 3
    accepted = []
    for key, array_index in array_indices.items():
        for corrupt_array in make_corrupt_arrays(get_array_views(manifest, buffer)[array_index], key):
            corrupt_buffer = buffer.copy()
            get_array_views(manifest, corrupt_buffer)[array_index][:] = corrupt_array
            write_model_file(path, manifest, corrupt_buffer)
            try:
                optiboost.load(path)
            except ModelFileError:
                continue
            accepted.append((key, corrupt_array[0]))
    assert accepted == []


def test_load_rejects_invalid_array_shapes(name, tmp_path):
    path = tmp_path / "model"
    fit_example_model(name)[0].save(path)
    manifest, buffer = read_model_file(path)
    for key, array_index in list(get_first_hypotheses_entry(manifest).items()):
        if type(array_index) is not int or not get_array_views(manifest, buffer)[array_index].size:
            continue
        dtype, shape = manifest["arrays"][array_index]
        empty_layout = [dtype, [0, *shape[1:]]]
        get_first_hypotheses_entry(manifest)[key] = len(manifest["arrays"])
        write_model_file(path, manifest | {"arrays": [*manifest["arrays"], empty_layout]}, buffer)
        get_first_hypotheses_entry(manifest)[key] = array_index
        with pytest.raises(ModelFileError, match="is corrupt"):
            optiboost.load(path)

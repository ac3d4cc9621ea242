"""An ONNX graph either normalizes its input as the model does, or fails."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from optional_dependencies import import_onnxruntime

from optiboost import AdaBoostClassifier, Linear, OptimalBoostClassifier, Tree

CATEGORIES = ["basic", "Café (plus)", "07", "Na", "other"]


def export_model(model):
    session = import_onnxruntime().InferenceSession(model.to_onnx().SerializeToString())
    return lambda cells, dtype=object: session.run(
        None, {session.get_inputs()[0].name: np.array(cells, dtype)[:, None]}
    )[1]


@pytest.fixture(scope="module")
def category_model():
    return AdaBoostClassifier(Tree(6), n_estimators=1).fit({"x": [*CATEGORIES, None] * 5}, [*range(6)] * 5)


def test_common_category_variants_match_model(category_model):
    cells = ["BASIC", "Basic", "café (plus)", "Cafe\u0301 (plus)", "7", "7.0", "NA", "na", "unknown", ""]
    assert_allclose(export_model(category_model)(cells), category_model.predict_proba({"x": cells}), atol=1e-9)


@pytest.mark.parametrize("cell", ["bAsic", " basic", "basic\u00a0", "CAFÉ  (plus)", "007", "7.00"])
def test_other_category_variants_fail(category_model, cell):
    assert category_model.predict({"x": [cell]})[0] < 3
    with pytest.raises(Exception, match="column 'x' has a category in a non-canonical"):
        export_model(category_model)(["basic", cell])


def test_many_categories_fit_in_regex_memory_limit(capfd):
    categories = [f"Ünï Kategorie {index} 名" for index in range(600)]
    predict_proba = export_model(AdaBoostClassifier(n_estimators=1).fit({"x": categories * 20}, [0, 1] * 6000))
    predict_proba([categories[0], "unknown"])
    with pytest.raises(Exception, match="non-canonical"):
        predict_proba([f" {categories[99]}"])
    assert "out of memory" not in capfd.readouterr().err


def test_float32_category_matches_model():
    model = AdaBoostClassifier(Tree(3), categorical_features=[0]).fit([[0.1], [0.2], [np.nan]] * 5, [0, 1, 2] * 5)
    assert export_model(model)(np.float32([0.1, 0.2, 0.3]), float).argmax(axis=1).tolist() == [0, 1, 2]


@pytest.mark.parametrize("X", [[[1.0], [2.0]], {"x": ["08:00", "09:00"]}])
def test_onnx_graph_rejects_infinity(X):
    predict_proba = export_model(AdaBoostClassifier().fit(X, [0, 1]))
    with pytest.raises(Exception, match="the input contains infinity"):
        predict_proba([1.0, -np.inf], float)


def test_full_width_letters_and_missing_markers_match_model():
    texts = [f"{('null pointer', 'late parcel')[row % 2]} number {row}" for row in range(60)]
    model = OptimalBoostClassifier(Linear(), random_state=0).fit(texts, np.arange(60) % 2)
    cells = ["\uff30\uff41\uff52\uff43\uff45\uff4c", "null", " NULL ", "null pointer"]
    assert_allclose(export_model(model)(cells), model.predict_proba(cells), atol=1e-6)

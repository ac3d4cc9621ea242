"""SHAP values are compared with their definition: a sum over every subset of the columns."""

import itertools
import math

import numpy as np
import pytest
from fitted_models import MODEL_CASES, get_fitted_model, make_numeric_data
from scipy import sparse
from sklearn.naive_bayes import GaussianNB

from optiboost import AdaBoostClassifier, OptimalBoostClassifier, Tree
from optiboost.data.table import Table

TREE_CASES = ["all stumps", "even vote", "many categories", "deep", "adaboost trees", "missing is the signal"]


def convert_to_outputs(model, mean_scores):
    return mean_scores[..., 1] - mean_scores[..., 0] if model.n_classes_ == 2 else mean_scores[..., : model.n_classes_]


def compute_outputs(model, rows):
    table = Table(rows, model._fitted.encoder.categorical_mask)
    return convert_to_outputs(model, model._fitted.ensemble.voters.predict_with_scores(table)[1])


def encode_rows(model, X):
    return model._encode_input(X).to_dense()


def sum_by_input_column(model, values):
    """Sum `values` by input column. The learners see a date's calendar features as separate columns."""
    encoder = model._fitted.encoder
    return np.array([values[encoder.source_columns == column].sum(axis=0) for column in range(encoder.n_columns)])


def compute_shapley_values(evaluate_coalition, n_features):
    subsets = list(itertools.product([False, True], repeat=n_features))
    coalition_values = {subset: evaluate_coalition(np.array(subset)) for subset in subsets}
    return np.array(
        [
            sum(
                (coalition_values[(*coalition[:j], True, *coalition[j + 1 :])] - coalition_values[coalition])
                / (n_features * math.comb(n_features - 1, sum(coalition)))
                for coalition in subsets
                if not coalition[j]
            )
            for j in range(n_features)
        ]
    )


def compute_interventional_shap(model, row, background):
    values = compute_shapley_values(
        lambda coalition_mask: compute_outputs(model, np.where(coalition_mask, row, background)).mean(axis=0), len(row)
    )
    return sum_by_input_column(model, values)


def compute_path_dependent_shap(model, row):
    voters = model._fitted.ensemble.voters

    def compute_expected_score(forest, root, node, coalition_mask):
        column, left = forest.feature[node], root + forest.left[node]
        if column < 0:
            return np.eye(voters.n_classes)[forest.label[node]]
        if not coalition_mask[column]:
            total = sum(
                forest.n_rows[child] * compute_expected_score(forest, root, child, coalition_mask)
                for child in (left, left + 1)
                if forest.n_rows[child]
            )
            return total / forest.n_rows[node]
        members = forest.members[forest.set_starts[node] : forest.set_starts[node + 1]]
        if np.isnan(row[column]):
            return compute_expected_score(forest, root, left + forest.missing_right[node], coalition_mask)
        goes_right = row[column] in members if len(members) else row[column] > forest.threshold[node]
        return compute_expected_score(forest, root, left + goes_right, coalition_mask)

    def evaluate_coalition(coalition_mask):
        total = sum(
            weight * compute_expected_score(component.hypotheses, root, root, coalition_mask)
            for component in voters.components
            for root, weight in zip(component.hypotheses.roots, component.weights, strict=True)
        )
        return convert_to_outputs(model, total / voters.n_voters)

    return sum_by_input_column(model, compute_shapley_values(evaluate_coalition, len(row)))


@pytest.mark.parametrize("with_background", [False, True])
@pytest.mark.parametrize("name", MODEL_CASES)
def test_values_sum_to_the_mean_margin(name, with_background):
    model, X = get_fitted_model(name)
    result = model.explain(X[:12], X[-3:] if with_background else None, n_permutations=2)
    assert result.values.shape[:2] == (12, X.shape[1])
    expected = compute_outputs(model, encode_rows(model, X[:12]))
    np.testing.assert_allclose(result.values.sum(axis=1) + result.base_values, expected, atol=1e-12)
    if with_background:
        expected = compute_outputs(model, encode_rows(model, X[-3:])).mean(axis=0)
        np.testing.assert_allclose(result.base_values[0], expected, atol=1e-12)


def test_binary_values_sum_to_margins_output():
    model, X = get_fitted_model("default")
    result = model.explain(X[:9])
    np.testing.assert_allclose(result.values.sum(axis=1) + result.base_values, model.margins(X[:9], [1] * 9))


@pytest.mark.parametrize("name", TREE_CASES)
def test_trees_are_exact_without_a_background(name):
    model, X = get_fitted_model(name)
    result = model.explain(X)
    for row in (0, 17, -1):
        np.testing.assert_allclose(
            result.values[row], compute_path_dependent_shap(model, encode_rows(model, X)[row]), atol=1e-12
        )


@pytest.mark.parametrize("name", [*TREE_CASES, "finite"])
def test_trees_are_exact_with_a_background(name):
    model, X = get_fitted_model(name)
    result = model.explain(X[:5], X[-12:])
    background = encode_rows(model, X[-12:])
    for values, row in zip(result.values, encode_rows(model, X[:5]), strict=True):
        np.testing.assert_allclose(values, compute_interventional_shap(model, row, background), atol=1e-12)


@pytest.mark.parametrize("name", ["many categories", "deep"])
def test_background_spanning_several_bitsets_is_exact(name):
    model, X = get_fitted_model(name)
    result = model.explain(X[:3], X[-150:], max_background=None)
    background = encode_rows(model, X[-150:])
    for values, row in zip(result.values, result.data, strict=True):
        np.testing.assert_allclose(values, compute_interventional_shap(model, row, background), atol=1e-12)


def test_importances_are_normalised_absolute_values():
    model, X = get_fitted_model("deep")
    result = model.explain(X[:9])
    expected = [np.abs(result.values[:, j]).sum() / np.abs(result.values).sum() for j in range(4)]
    np.testing.assert_allclose(result.importances, expected)


def test_long_paths_match_the_shap_package():
    import shap

    rng = np.random.default_rng(0)
    X, y = rng.integers(30, size=(1000, 25)).astype(float), rng.integers(2, size=1000)
    model = AdaBoostClassifier(Tree(16), n_estimators=1, random_state=0).fit(X, y)
    tree = model.estimators_[0].tree_
    assert tree.max_depth == 16
    shap_tree = {
        "children_left": tree.children_left,
        "children_right": tree.children_right,
        "children_default": tree.children_left,
        "features": tree.feature,
        "thresholds": tree.threshold,
        "values": 2.0 * tree.value.argmax(axis=2) - 1,
        "node_sample_weight": tree.n_node_samples.astype(float),
    }
    expected = shap.TreeExplainer({"trees": [shap_tree]}).shap_values(X[:20], check_additivity=False)
    np.testing.assert_allclose(model.explain(X[:20]).values, expected, atol=1e-10)


@pytest.mark.parametrize("name", ["fourier", "partition"])
def test_sampled_values_converge_to_exact_values(name):
    model, X = get_fitted_model(name)
    result = model.explain(X[:3], X[-2:], n_permutations=4000)
    background = encode_rows(model, X[-2:])
    exact = np.array([compute_interventional_shap(model, row, background) for row in encode_rows(model, X[:3])])
    assert np.abs(exact).max() > 0.1
    np.testing.assert_allclose(result.values, exact, atol=0.01)


def test_custom_learners_are_sampled_against_background():
    X, y = make_numeric_data(3)
    X = np.nan_to_num(X)
    model = OptimalBoostClassifier(GaussianNB(), 1, n_estimators=2, random_state=0).fit(X, y)
    with pytest.raises(ValueError, match="as background"):
        model.explain(X)
    exact = np.array([compute_interventional_shap(model, row, X[-3:]) for row in X[:3]])
    assert np.abs(exact).max() > 0.1
    np.testing.assert_allclose(model.explain(X[:3], X[-3:], n_permutations=6000).values, exact, atol=0.015)


def test_values_depend_on_the_seed_and_not_on_other_rows():
    model, X = get_fitted_model("fourier")
    batch_values = model.explain(X[:20]).values
    np.testing.assert_allclose(model.explain(X[7:8]).values[0], batch_values[7], atol=1e-12)
    np.testing.assert_array_equal(model.explain(X[:20]).values, batch_values)
    assert np.abs(model.explain(X[:20], random_state=1).values - batch_values).max() > 1e-4


def test_unused_column_has_zero_values():
    model, X = get_fitted_model("default on a frame")
    result = model.explain(X[:5])
    assert result.values[:, :4].any()
    assert not result.values[:, result.feature_names.index("id")].any()


@pytest.mark.parametrize("name", ["partition", "deep"])
def test_sparse_input_and_n_jobs_do_not_change_values(name, monkeypatch):
    model, X = get_fitted_model(name)
    X = np.nan_to_num(X[:30])
    expected = model.explain(X, X[:3]).values
    monkeypatch.setattr(model, "n_jobs", 2)
    result = model.explain(sparse.csc_array(X), sparse.csr_array(X[:3]))
    np.testing.assert_allclose(result.values, expected, atol=1e-12)


def test_large_background_is_subsampled():
    model, X = get_fitted_model("adaboost")
    scores = compute_outputs(model, X)
    assert np.isclose(model.explain(X[:1], X, max_background=1).base_values[0], scores).any()
    assert model.explain(X[:1], X, max_background=None).base_values[0] == pytest.approx(scores.mean())


@pytest.mark.parametrize("option", [{"n_permutations": 0}, {"max_background": 0}, {"random_state": -1}])
def test_invalid_option_error_names_option(option):
    model, X = get_fitted_model("adaboost")
    with pytest.raises(ValueError, match=next(iter(option))):
        model.explain(X, **option)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["even vote", "adaboost trees"])
def test_shap_plots_display_column_and_category_names(name):
    import matplotlib.pyplot as plt
    import shap

    plt.switch_backend("agg")
    model, X = get_fitted_model(name)
    X = X.dropna()[:10]
    result = model.explain(X).to_shap()
    result = result if model.n_classes_ == 2 else result[:, :, "yes"]
    axes = shap.plots.waterfall(result[0], show=False)
    tick_text = " ".join(label.get_text() for subplot in axes.figure.axes for label in subplot.get_yticklabels())
    assert f"{X.tree.iloc[0]} = tree" in tick_text
    plt.close("all")
    for plot in (shap.plots.beeswarm, shap.plots.bar):
        assert "size, [cm]" in [label.get_text() for label in plot(result, show=False).get_yticklabels()]
        plt.close("all")

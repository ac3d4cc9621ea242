"""`model.compress`."""

import pickle
from functools import cache

import numpy as np
import pytest
from optional_dependencies import import_onnxruntime
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeClassifier

import optiboost
from optiboost import AdaBoostClassifier, AdaBoostStarClassifier, OptimalBoostClassifier, Stump, Tree
from optiboost.model.compression import sample_weights

X = np.random.default_rng(0).normal(size=(700, 4))
Y_BINARY, Y_MULTICLASS = np.where(X.sum(axis=1) > 0, "yes", "no"), np.digitize(X[:, :3].sum(axis=1), [-0.7, 0.7])
X_TRAIN, X_TEST = X[:200], X[200:]
MODELS = {
    "stumps": (OptimalBoostClassifier(Stump(), 6, n_estimators=60), Y_BINARY),
    "mixture": (OptimalBoostClassifier([Stump(), Tree(2)], 3, n_estimators=30), Y_MULTICLASS),
    "default": (OptimalBoostClassifier(n_voters=3, n_estimators=9), Y_BINARY),
    "partition": (OptimalBoostClassifier(Stump(), 3, n_estimators=30, sampling="partition"), Y_BINARY),
    "star": (AdaBoostStarClassifier(n_estimators=60), Y_BINARY),
    "adaboost": (AdaBoostClassifier(n_estimators=40), Y_MULTICLASS),
}


@cache
def get_fitted_model(name):
    model, y = MODELS[name]
    return clone(model).set_params(random_state=0).fit(X_TRAIN, y[:200])


@pytest.fixture(scope="module")
def stump_model():
    return get_fitted_model("stumps")


@pytest.mark.parametrize("method", ["sample", "truncate"])
@pytest.mark.parametrize("name", MODELS)
def test_compressed_model_is_smaller_reports_accurately_and_saves(name, method, tmp_path):
    model, y = get_fitted_model(name), MODELS[name][1]
    original_probabilities = model.predict_proba(X_TEST)
    compressed = model.compress(X_TEST, 7, method=method)
    report = compressed.compression_
    assert type(compressed) is type(model)
    assert report.disagreement == np.mean(compressed.predict(X_TEST) != model.predict(X_TEST))
    assert report.hypotheses_before == sum(len(voter.weights) for voter in model.voters_)
    assert report.hypotheses_after == sum(len(voter.edges) for voter in compressed.voters_)
    assert max(len(run.weights) for voter in compressed.voters_ for _, run in voter.runs) <= 7
    assert (model.predict_proba(X_TEST) == original_probabilities).all()
    assert (compressed.classes_[compressed.predict_proba(X_TEST).argmax(axis=1)] == compressed.predict(X_TEST)).all()
    assert "compressed" in compressed.certificate().basis
    assert compressed.certificate().bound is None
    assert not hasattr(compressed, "oob_score_")
    assert 1 - compressed.score(X_TEST, y[200:]) < compressed.certificate(X=X_TEST, y=y[200:]).bound < 1
    model.save(tmp_path / "large")
    compressed.save(tmp_path / "small")
    assert (tmp_path / "small").stat().st_size < (tmp_path / "large").stat().st_size
    assert (optiboost.load(tmp_path / "small").predict_proba(X_TEST) == compressed.predict_proba(X_TEST)).all()


def test_compressed_model_exports_to_onnx(stump_model):
    runtime = import_onnxruntime()
    compressed = stump_model.compress(X_TEST, 9)
    session = runtime.InferenceSession(compressed.to_onnx().SerializeToString())
    assert (session.run(None, {session.get_inputs()[0].name: X_TEST})[0] == compressed.predict(X_TEST)).all()


@pytest.mark.parametrize("max_hypotheses", [1, 2, 7, 19])
def test_sampled_weights_are_sparse_and_unbiased(max_hypotheses):
    rng = np.random.default_rng(max_hypotheses)
    weights = rng.dirichlet(np.full(20, 0.5))
    sampled_weights = np.array([sample_weights(weights, max_hypotheses, rng) for _ in range(2000)])
    assert np.count_nonzero(sampled_weights, axis=1).max() <= max_hypotheses
    assert sampled_weights.sum(axis=1) == pytest.approx(1)
    assert sampled_weights.mean(axis=0) == pytest.approx(weights, abs=0.04 / max_hypotheses)


def test_sampled_scores_satisfy_hoeffding_bound():
    rng, max_hypotheses, mu = np.random.default_rng(0), 100, 0.2
    weights, H = rng.dirichlet(np.ones(1000)), rng.choice([-1, 1], (1000, 50))
    score_changes = np.array([(sample_weights(weights, max_hypotheses, rng) - weights) @ H for _ in range(500)])
    assert 0 < (np.abs(score_changes) >= mu).mean(axis=0).max() <= 2 * np.exp(-(mu**2) * max_hypotheses / 2)


@pytest.mark.parametrize("estimator", [None, DecisionTreeClassifier(max_depth=1, ccp_alpha=1e-9)])
def test_history_matches_retained_hypotheses(estimator):
    model = AdaBoostClassifier(estimator, n_estimators=20, random_state=0).fit(X_TRAIN, Y_BINARY[:200])
    compressed = model.compress(X_TEST, 7, method="sample")
    n_retained = len(compressed.estimators_)
    weights = compressed.estimator_weights_[:n_retained]
    weighted_votes = weights @ [
        np.where(tree.predict(X_TEST) == Y_BINARY[200:], 1, -1) for tree in compressed.estimators_
    ]
    assert compressed.margins(X_TEST, Y_BINARY[200:]) == pytest.approx(weighted_votes / weights.sum())
    for tree, error in zip(compressed.estimators_, compressed.estimator_errors_, strict=False):
        original = model.estimators_[model.estimator_errors_.tolist().index(error)]
        assert (tree.predict(X_TEST) == original.predict(X_TEST)).all()


@pytest.mark.parametrize("max_hypotheses", [5, 57])
@pytest.mark.parametrize("method", ["sample", "truncate"])
def test_min_margin_stays_a_lower_bound(max_hypotheses, method):
    compressed = get_fitted_model("star").compress(X_TEST, max_hypotheses, method=method)
    assert compressed.voters_[0].min_margin <= compressed.margins(X_TRAIN, Y_BINARY[:200]).min()


def test_truncation_equals_fitting_fewer_rounds(stump_model):
    fewer_rounds_model = clone(stump_model).set_params(n_estimators=11).fit(X_TRAIN, Y_BINARY[:200])
    compressed = stump_model.compress(X_TEST, 11, method="truncate")
    assert compressed.margins(X_TEST, Y_BINARY[200:]) == pytest.approx(
        fewer_rounds_model.margins(X_TEST, Y_BINARY[200:])
    )


@pytest.mark.parametrize("max_hypotheses", [5, 59])
def test_auto_method_minimises_disagreement(stump_model, max_hypotheses):
    auto_report, *method_reports = (
        stump_model.compress(X_TEST, max_hypotheses, method=name).compression_
        for name in ("auto", "sample", "truncate")
    )
    assert auto_report == min(method_reports, key=lambda report: report.disagreement)


@pytest.mark.parametrize("name", ["stumps", "star"])
@pytest.mark.parametrize("method", ["sample", "truncate"])
def test_compression_does_not_make_the_model_overconfident(name, method):
    model = get_fitted_model(name)
    compressed = model.compress(X_TEST, 11, method=method)
    original_probabilities = model.predict_proba(X_TEST)[
        np.arange(500), compressed.predict_proba(X_TEST).argmax(axis=1)
    ]
    assert compressed.predict_proba(X_TEST).max(axis=1).mean() == pytest.approx(original_probabilities.mean(), abs=0.04)


def test_auto_size_satisfies_max_disagreement(stump_model):
    loose, tight = (stump_model.compress(X_TEST, max_disagreement=limit) for limit in (0.15, 0.05))
    assert loose.compression_.disagreement <= 0.15
    assert tight.compression_.disagreement <= 0.05
    assert loose.compression_.n_estimators < tight.compression_.n_estimators < 60
    fixed_size_model = stump_model.compress(X_TEST, tight.compression_.n_estimators)
    assert (fixed_size_model.predict_proba(X_TEST) == tight.predict_proba(X_TEST)).all()
    first, second = (stump_model.compress(X_TEST, 5, method="sample", random_state=seed) for seed in (0, 1))
    assert (first.predict(X_TEST) != second.predict(X_TEST)).any()


@pytest.mark.parametrize("y", [X[:200, 0] > 0, Y_BINARY[:200]])
def test_retaining_all_hypotheses_warns_and_preserves_probabilities(y):
    model = AdaBoostStarClassifier(n_estimators=10).fit(X_TRAIN, y)
    with pytest.warns(UserWarning, match="kept every hypothesis"):
        compressed = model.compress(X_TEST, 10)
    assert compressed.predict_proba(X_TEST) == pytest.approx(model.predict_proba(X_TEST))


def test_report_is_pickled_and_cleared_by_refit(stump_model):
    compressed = stump_model.compress(X_TEST, 5)
    assert not hasattr(stump_model, "compression_")
    assert pickle.loads(pickle.dumps(compressed)).compression_ == compressed.compression_
    with pytest.raises(ValueError, match="compressed"):
        compressed.set_params(warm_start=True, n_voters=9).fit(X_TRAIN, Y_BINARY[:200])
    assert not hasattr(compressed.set_params(warm_start=False).fit(X_TRAIN, Y_BINARY[:200]), "compression_")


def test_invalid_input_error_names_cause(stump_model):
    with pytest.raises(NotFittedError):
        AdaBoostClassifier().compress(X_TEST)
    with pytest.raises(ValueError, match="n_estimators"):
        stump_model.compress(X_TEST, 0)
    with pytest.raises(ValueError, match="max_disagreement"):
        stump_model.compress(X_TEST, max_disagreement=5)
    with pytest.raises(ValueError, match="at least 100"):
        stump_model.compress(X_TEST[:10])
    with pytest.raises(ValueError, match="features"):
        stump_model.compress(X_TEST[:, :2])

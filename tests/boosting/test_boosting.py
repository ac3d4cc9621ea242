"""The boosting loop and the stumps, against the literal algorithms and a linear program."""

import math
import warnings

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from synthetic import make_dataset, make_random_weights

from optiboost import (
    AdaBoostStarClassifier,
    FiniteClass,
    OptimalBoostClassifier,
    RandomFeatures,
    Stump,
    Tree,
    WeakLearningWarning,
)

EXACT_STUMP = Stump(max_bins=None)


def make_signed_problem(n_rows, **options):
    X, y = make_dataset(n_rows, **options)
    return X, 2 * y - 1, make_random_weights(n_rows, options.get("seed", 0))


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize(
    ("parameters", "reference_parameters"),
    [({}, {}), ({"nu": 0.05},) * 2, ({"nu": 0.9},) * 2, ({"step": "adaboost"},) * 2, ({"weight_cap": 2}, {"cap": 2})],
)
def test_single_voter_matches_algorithm_a1(parameters, reference_parameters, missing):
    X, y, D = make_signed_problem(90, missing=missing)
    f = reference.fit_adaboost_star(X, y, 20, D, **reference_parameters)
    model = AdaBoostStarClassifier(EXACT_STUMP, 20, **parameters).fit(X, y, D)
    (voter,) = model.voters_
    assert_allclose(voter.edges, f.edges, atol=1e-8)
    assert_allclose(voter.weights, f.weights, atol=1e-8)
    assert voter.min_margin == pytest.approx((y * f(X)).min(), abs=1e-8)
    assert voter.stop_reason == "max_rounds"
    new_X, new_y, _ = make_signed_problem(200, seed=1, missing=missing)
    assert_allclose(model.margins(new_X, new_y), new_y * f(new_X), atol=1e-8)


@pytest.mark.parametrize(("n_rows", "n_columns"), [(22, 2), (37, 4)])
def test_all_voters_match_algorithm_2(n_rows, n_columns):
    X, y, D = make_signed_problem(n_rows, n_columns=n_columns)
    voters, predict = reference.fit_optimal_learner(X, y, 0.04, D)
    model = OptimalBoostClassifier(EXACT_STUMP, "all", gamma=0.04, shuffle=False).fit(X, y, D)
    for voter, f, rows in zip(model.voters_, voters, reference.generate_sub_samples(range(n_rows)), strict=True):
        assert voter.rows.tolist() == sorted(rows)
        assert_allclose(voter.weights, f.weights, atol=1e-5)
        assert voter.stop_reason == ("perfect" if f.edges == [1] else "margin_reached")
        assert voter.min_margin >= 0.02
    new_X = make_signed_problem(300, n_columns=n_columns, seed=1)[0]
    assert_array_equal(model.predict(new_X), predict(new_X))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("sampling", ["hanneke", "bootstrap"])
def test_batched_and_single_stumps_maximise_edge(seed, sampling):
    rng = np.random.default_rng(seed)
    n_rows = 400 if seed == 0 else rng.integers(25, 70)  # The first needs more than 256 bins.
    X, y, D = make_signed_problem(n_rows, n_columns=1 + seed % 7, seed=seed, missing=(seed % 3) * 0.2, noise=1.5)
    X = X.round(1) if seed % 2 else X
    model = OptimalBoostClassifier(EXACT_STUMP, 2 + 2 * seed, sampling=sampling, n_estimators=4, random_state=seed)
    for voter in model.fit(X, y, D).voters_[::4]:
        rows = voter.rows
        expected = reference.compute_star_edges(
            reference.evaluate_all_stumps(X[rows]) * y[rows], D[rows], len(voter.edges)
        )
        assert_allclose(voter.edges, expected, atol=2e-6)
        single_voter_model = AdaBoostStarClassifier(EXACT_STUMP, 4).fit(X[rows], y[rows], D[rows])
        assert_allclose(single_voter_model.voters_[0].edges, expected, atol=1e-8)


@pytest.mark.parametrize("learner", [Stump(), Stump(4), EXACT_STUMP, Tree(3, max_bins=8), Tree(3, splitter="random")])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_stored_hypotheses_reproduce_training_margin(learner, n_classes):
    X, y = make_dataset(500, 5, n_classes, missing=0.15)
    model = OptimalBoostClassifier(learner, 1, n_estimators=15, random_state=0).fit(X, y)
    (voter,) = model.voters_
    assert model.margins(X[voter.rows], y[voter.rows]).min() == pytest.approx(voter.min_margin)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("n_classes", "missing"), [(3, 0), (4, 0.2)])
def test_multiclass_stumps_maximise_edge_on_pairs(n_classes, missing, layout):
    X, y = make_dataset(60, 12, n_classes, missing=missing)
    X[np.random.default_rng(0).random(X.shape) < 0.9] = 0
    D = make_random_weights(60)
    outcomes = reference.compute_pair_outcomes(reference.predict_all_multiclass_stumps(X, n_classes), y, n_classes)
    edges = AdaBoostStarClassifier(EXACT_STUMP, 10).fit(layout(X), y, D).voters_[0].edges
    # Pairs of one row start equal, so stumps tie. Each round's weights therefore come from the model so far.
    sums = np.zeros(outcomes.shape[1])
    for rounds, edge in enumerate(edges, 1):
        weights = D.repeat(n_classes - 1) * np.exp(-sums)
        assert edge == pytest.approx((outcomes @ weights).max() / weights.sum())
        model = AdaBoostStarClassifier(EXACT_STUMP, rounds).fit(layout(X), y, D)
        scores = model.voters_[0].scores(layout(X)) * model.voters_[0].weights.sum()
        is_true_class = y[:, None] == np.arange(n_classes)
        sums = (scores[is_true_class][:, None] - scores)[~is_true_class]
    assert len(edges) == 10


@pytest.mark.parametrize(("seed", "n_classes"), [(0, 2), (1, 2), (2, 2), (3, 3)])
def test_margin_is_within_nu_of_linear_program_optimum(seed, n_classes):
    X, y = make_dataset(20, 3, n_classes, seed)
    outcomes = reference.compute_pair_outcomes(reference.predict_all_multiclass_stumps(X, n_classes), y, n_classes)
    max_margin, nu = reference.solve_max_margin(outcomes), 0.06
    rounds = math.floor(2 * math.log(outcomes.shape[1]) / nu**2) + 1
    model = AdaBoostStarClassifier(EXACT_STUMP, rounds, nu=nu).fit(X, y)
    margin, min_edge = model.margins(X, y).min(), model.voters_[0].edges.min()
    assert max_margin - nu <= min_edge - nu + 1e-9 < margin <= max_margin + 1e-9


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("nu", ["auto", 0.1])
def test_weight_of_small_margins_satisfies_exponential_bound(seed, nu):
    X, y = make_dataset(60, seed=seed, noise=0.3)
    learner = [Stump(), Tree(2), Tree(3, splitter="random"), Tree(2, max_features=1)][seed % 4]
    D = make_random_weights(60, seed) ** 3
    for rounds in (3, 30, 200):
        model = AdaBoostStarClassifier(learner, rounds, nu=nu, random_state=seed).fit(X, y, D)
        edges = model.voters_[0].edges
        min_edges = np.minimum.accumulate(edges)
        rho = min_edges / 2 if nu == "auto" else min_edges - nu
        assert D[model.margins(X, y) <= rho[-1]].sum() / D.sum() <= math.exp(-((edges - rho) ** 2).sum() / 2)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("step", ["star", "adaboost"])
def test_feasible_gamma_reaches_target_margin(seed, step):
    X, y, _ = make_signed_problem(30, seed=seed)
    gamma = reference.solve_max_margin(reference.evaluate_all_stumps(X) * y) / 2
    with warnings.catch_warnings(action="error"):
        model = AdaBoostStarClassifier(EXACT_STUMP, gamma=gamma, step=step).fit(X, y)
    assert model.voters_[0].stop_reason == "margin_reached"
    assert model.margins(X, y).min() >= gamma / 2


def test_automatic_nu_margin_exceeds_half_min_edge():
    X, y, _ = make_signed_problem(16)
    max_margin = reference.solve_max_margin(reference.evaluate_all_stumps(X) * y)
    model = AdaBoostStarClassifier(EXACT_STUMP, math.floor(8 * math.log(16) / max_margin**2) + 1).fit(X, y)
    assert model.margins(X, y).min() > model.voters_[0].edges.min() / 2 >= max_margin / 2 - 1e-9


def test_infeasible_gamma_warns_once_after_theoretical_round_count():
    X, y, _ = make_signed_problem(64, noise=3)
    with pytest.warns(WeakLearningWarning, match="assumption failed: 9 of 9 voters") as caught:
        model = OptimalBoostClassifier(EXACT_STUMP, 9, gamma=0.45, random_state=0).fit(X, y)
    assert [warning.filename for warning in caught] == [__file__]
    for voter in model.voters_:
        assert len(voter.edges) == math.floor(2 * math.log(len(voter.rows)) / 0.45**2) + 1


def test_finite_class_selects_max_edge_hypothesis():
    rng = np.random.default_rng(0)
    H, points = rng.choice([-1, 1], (40, 30)), rng.integers(30, size=80)
    y, D = np.sign(H[:5].sum(axis=0))[points], make_random_weights(80)
    model = OptimalBoostClassifier(FiniteClass(H), 6, n_estimators=12, random_state=0).fit(points[:, None], y, D)
    for voter in model.voters_:
        outcomes = (H[:, points] * y)[:, voter.rows]
        assert_allclose(voter.edges, reference.compute_star_edges(outcomes, D[voter.rows], 12), atol=1e-9)


def test_hypothesis_that_misclassifies_every_row_is_negated():
    X, y = np.arange(4)[:, None], np.array([1, -1, 1, 1])
    model = AdaBoostStarClassifier(FiniteClass([-y])).fit(X, y)
    assert_array_equal(model.margins(X, y), 1)
    assert (model.voters_[0].stop_reason, model.voters_[0].edges.tolist()) == ("perfect", [-1])


def test_misclassified_row_with_tiny_weight_prevents_perfect_stop():
    X, y = np.arange(6.0)[:, None], [0, 0, 0, 1, 1, 0]
    (voter,) = AdaBoostStarClassifier(n_estimators=5).fit(X, y, [1, 1, 1, 1, 1, 1e-40]).voters_
    assert voter.stop_reason == "max_rounds"
    assert np.isfinite(voter.weights).all()


@pytest.mark.parametrize("learner", [Stump(), Tree(2), Tree(3)])
@pytest.mark.parametrize("n_classes", [6, 20])
def test_many_classes_do_not_stall(learner, n_classes):
    X = np.arange(10.0 * n_classes)[:, None]
    y = X[:, 0] // 10
    assert AdaBoostStarClassifier(learner).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(("depth", "n_classes"), [(1, 16), (2, 40)])
def test_trees_with_fewer_leaves_than_classes_learn_them_all(depth, n_classes):
    y = np.arange(2000) % n_classes
    X = y[:, None] + np.random.default_rng(0).normal(0, 0.05, (2000, 1))
    model = AdaBoostStarClassifier(Tree(depth), random_state=0).fit(X[:1500], y[:1500])
    assert model.score(X[1500:], y[1500:]) > 0.9


@pytest.mark.parametrize("cap", [None, 2.0])
@pytest.mark.parametrize(("learner", "n_classes"), [(Tree(2), 3), (Tree(3), 25), (RandomFeatures(16), 4)])
def test_edges_on_pairs_match_reference_weights(learner, n_classes, cap):
    X, y = make_dataset(200, 4, n_classes, noise=0.1)
    D, is_true_class = make_random_weights(200) ** 3, y[:, None] == np.arange(n_classes)
    model = AdaBoostStarClassifier(learner, 60, weight_cap=cap, random_state=0).fit(X, y, D)
    (voter,), (component,) = model.voters_, model._model.ensemble.voters.components
    initial, sums = D.repeat(n_classes - 1) / D.sum() / (n_classes - 1), 0.0
    for t, (edge, step) in enumerate(zip(voter.edges, voter.weights, strict=True)):
        scores = np.zeros((1, n_classes, 200))
        component.hypotheses.select(np.array([t])).add_scores(
            model._encode_input(X), np.zeros(1, np.int64), np.ones(1), scores
        )
        outcomes = (scores[0].T[is_true_class][:, None] - scores[0].T)[~is_true_class]
        weights = initial * np.exp(-sums) / (initial * np.exp(-sums)).sum()
        weights = weights if cap is None else reference.cap_weights(weights, cap * initial)
        assert edge == pytest.approx(weights @ outcomes, abs=1e-5)
        sums = sums + step * outcomes
    assert len(voter.edges) > 5
    assert voter.min_margin == pytest.approx(model.margins(X, y).min(), abs=1e-5)


@pytest.mark.parametrize("parameters", [{"n_estimators": 3}, {"weight_cap": 1.05}], ids=str)
def test_warning_names_limiting_parameter_when_all_edges_suffice(parameters):
    X, y, _ = make_signed_problem(16)
    gamma = 0.45 * reference.solve_max_margin(reference.evaluate_all_stumps(X) * y)
    with pytest.warns(WeakLearningWarning, match=f"Every edge was at least.*{next(iter(parameters))}=") as caught:
        AdaBoostStarClassifier(EXACT_STUMP, gamma=gamma, **parameters).fit(X, y)
    assert "assumption failed" not in str(caught[0].message)

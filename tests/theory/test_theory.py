"""Rates, best margins, the hard instance and the adversary."""

import math
from itertools import product

import numpy as np
import pytest

from optiboost import AdaBoostStarClassifier, FiniteClass, OptimalBoostClassifier, Stump, theory


def draw_signs(seed, *shape):
    return np.random.default_rng(seed).choice([-1, 1], shape)


def test_sample_sizes_have_their_closed_forms():
    assert theory.optimal_sample_size(2, 0.25, 0.1, 0.05, constant=3) == 1050  # 3·(32 + 2.996)/0.1
    assert theory.adaboost_sample_size(2, 0.25, 0.1, 0.05, constant=1) == 5203  # (32·ln 40·ln 80 + 2.996)/0.1


@pytest.mark.parametrize("epsilon", [0.3, 0.01])
def test_optimal_sample_size_is_minimal_for_target_error(epsilon):
    m = theory.optimal_sample_size(5, 0.1, epsilon, 0.05, constant=2)
    error_at_m, error_below_m = (theory.optimal_error(5, 0.1, n, 0.05, constant=2) for n in (m, m - 1))
    assert error_at_m <= epsilon < error_below_m


def test_voters_needed_meet_hoeffding_and_grow_slower_than_sub_samples():
    assert [theory.n_sub_samples(m) for m in (3, 16, 1000, 100_000)] == [1, 9, 243, 19_683]
    for m, delta in [(100, 0.3), (10**7, 0.01)]:
        n_triples = theory.voters_needed(m, delta) / 3
        assert 0.9 * delta / m < math.exp(-2 * n_triples * (0.5 - 0.46) ** 2) <= delta / m
    assert theory.voters_needed(10**7, 0.01) < theory.n_sub_samples(10**7) / 10


@pytest.mark.parametrize("rule", [{}, {"nu": 0.1}, {"step": "adaboost"}])
def test_rounds_needed_reach_margin_against_adversary(rule):
    instance, gamma = theory.hard_instance(12, 12, 0.1, 200, random_state=0), 0.1
    rounds = theory.rounds_needed(12, gamma, **rule)
    model = AdaBoostStarClassifier(theory.Adversary(instance, gamma), rounds, **rule)
    model.fit(instance.points, instance.concept)
    assert model.margins(instance.points, instance.concept).min() > (gamma / 2 if "step" in rule else gamma)


@pytest.mark.parametrize("seed", range(7))
def test_best_margin_is_proved_by_its_voter_and_its_weighting(seed):
    H, y = draw_signs(seed, 10 * 3**seed, 15), draw_signs(seed + 9, 15)
    best = theory.best_margin(H, y)
    for weights in (best.voter, best.hardest):
        assert weights.min() >= 0
        assert weights.sum() == pytest.approx(1)
    assert (y * (best.voter @ H)).min() == pytest.approx(best.margin)
    assert (H @ (y * best.hardest)).max() == pytest.approx(best.margin, abs=1e-7)


@pytest.mark.parametrize(
    ("X", "y", "margin"),
    [
        ([[0], [1], [2]], [1, 1, -1], 1),
        ([[0], [1], [2]], [1, -1, 1], 1 / 3),
        ([[0, 0], [0, 1], [1, 0], [1, 1]], [1, -1, -1, 1], 0),
    ],
)
def test_best_margin_of_stumps_in_known_cases(X, y, margin):
    best = theory.best_margin(theory.all_stumps(X), y)
    assert (best.margin, best.gamma, best.hardest.sum()) == pytest.approx((margin, margin / 2, 1), abs=1e-9)


def test_best_margin_lies_between_boosted_margin_and_min_edge():
    X = np.random.default_rng(0).normal(size=(30, 3))
    y = np.sign(X.sum(axis=1))
    (voter,) = AdaBoostStarClassifier(Stump(max_bins=None), 200).fit(X, y).voters_
    assert 0 < voter.min_margin <= theory.best_margin(theory.all_stumps(X), y).margin <= voter.edges.min()


@pytest.mark.parametrize("seed", range(4))
def test_hard_instance_meets_the_weak_learning_condition(seed):
    gamma, rng = 0.08, np.random.default_rng(seed)  # About half of all labellings fail at this γ.
    instance = theory.hard_instance(20, 24, gamma, 100, random_state=seed)
    best = theory.best_margin(instance.H, instance.concept)
    assert (instance.concept * (best.voter @ instance.H)).min() >= 2 * gamma
    for weights in [best.hardest, instance.probabilities, *rng.dirichlet(np.full(24, 0.3), 50)]:
        assert ((instance.concept != instance.H) @ weights).min() <= 0.5 - gamma + 1e-9


def test_concepts_are_drawn_uniformly_from_the_learnable_labellings():
    H, rng = np.array([[1, 1, -1], [1, -1, 1], [-1, 1, 1]]), np.random.default_rng(0)
    draws = np.array([theory.draw_concept(H, 0.15, rng) for _ in range(100)])
    concepts, counts = np.unique(draws, axis=0, return_counts=True)
    assert concepts.tolist() == [[-1, 1, 1], [1, -1, 1], [1, 1, -1], [1, 1, 1]]
    assert counts.min() >= 12


def test_sampler_and_exact_error_follow_the_hard_distribution():
    instance = theory.hard_instance(5, 4, 0.1, 50, random_state=0)
    assert instance.probabilities == pytest.approx([0.85, 0.05, 0.05, 0.05])
    X, y = instance.sample(20_000, 0)
    assert np.bincount(X[:, 0]) / 20_000 == pytest.approx(instance.probabilities, abs=0.01)
    assert (y == instance.concept[X[:, 0]]).all()
    assert instance.error(instance.concept * [-1, 1, 1, -1]) == pytest.approx(0.9)


def test_error_floor_equals_mean_lookup_table_error():
    u, m, total = 3, 4, 0.0
    probabilities = theory.hard_distribution(u, m)
    for concept, draws in product(product([-1, 1], repeat=u), product(range(u), repeat=m)):
        instance, X = theory.Instance(np.ones((1, u)), np.array(concept), probabilities), np.array(draws)
        total += probabilities[X].prod() / 2**u * instance.error(instance.lookup_table(X, instance.concept[X]))
    assert theory.error_floor(u, m) == pytest.approx(total)


def test_optimal_learner_error_matches_error_floor():
    errors = []
    for seed in range(20):
        instance = theory.hard_instance(40, 64, 0.03, 256, random_state=seed)
        model = OptimalBoostClassifier(FiniteClass(instance.H), "all", gamma=0.03, random_state=seed)
        errors.append(instance.error(model.fit(*instance.sample(40, seed + 100))))
    assert np.mean(errors) == pytest.approx(theory.error_floor(64, 40), rel=0.12)


def test_learnable_prefixes_match_a_plain_scan():
    H, y, gammas = draw_signs(0, 40, 30), draw_signs(1, 30), [0.02, 0.1, 0.2, 0.49]
    prefix_gammas = np.array([theory.best_margin(H[:, :u], y[:u]).gamma for u in range(1, 31)])
    assert theory.learnable_prefixes(H, y, gammas) == [(prefix_gammas >= gamma).sum() for gamma in gammas]
    assert theory.learnable_prefixes(y[None], y, [0.4]) == [30]
    assert theory.learnable_prefixes(-y[None], y, [0.4]) == [0]


def test_few_labellings_are_learnable_past_the_capacity_bound():
    H = draw_signs(0, 8, 12)
    assert 11 < theory.capacity_bound(8, 0.35) < 12
    labellings = np.array(list(product([-1, 1], repeat=12)))
    assert ((labellings @ H.T).max(axis=1) / 12 >= 0.7).mean() < 0.5


@pytest.mark.parametrize("gamma", [0.05, 0.15, 0.49])
def test_adversary_returns_the_worst_hypothesis_that_has_the_edge(gamma):
    instance = theory.adversarial_instance(40, 4, 300, anchored=False, random_state=0)
    adversary, H = theory.Adversary(instance, gamma, 4), instance.H
    for seed in range(10):
        X, y = instance.sample(50, seed)
        weights = np.random.default_rng(seed).dirichlet(np.ones(50))
        edges = H[:, X[:, 0]] @ (weights * y)
        targets = np.setdiff1d(np.arange(40), X)[:4]
        error_counts = (H[:, targets] != instance.concept[targets]).sum(axis=1)
        expected = np.where(edges >= 2 * gamma, error_counts, -1) if edges.max() >= 2 * gamma else edges
        assert (adversary.learn(X, y, weights).predict(instance.points) == H[expected.argmax()]).all()


def test_anchor_preserves_edge_on_large_instance():
    margins = {}
    for anchored in (True, False):
        instance = theory.adversarial_instance(200, 4, 200, anchored=anchored, random_state=0)
        margins[anchored] = theory.best_margin(instance.H, instance.concept).margin
    assert margins[False] < 0.02
    assert margins[True] > 0.07


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.optimal_sample_size(2, 0.5, 0.1, 0.1, constant=1), "'gamma'"),
        (lambda: theory.adaboost_sample_size(2, 0.1, 0, 0.1, constant=1), "'epsilon'"),
        (lambda: theory.rounds_needed(10, 0.1, nu=0.2), "nu may be at most"),
        (lambda: theory.best_margin([[1, -1]], [0, 1]), r"y must be .* \+1 and -1"),
        (lambda: theory.best_margin([[1, -1]], [1]), "y has 1 labels"),
        (lambda: theory.all_stumps([[np.nan]]), "none missing"),
        (lambda: theory.all_stumps(np.arange(10_000)[:, None]), "limit"),
        (lambda: theory.hard_instance(10, 256), "at least 64"),
        (lambda: theory.hard_instance(10, 30, 0.4, 10), "Lower gamma"),
        (lambda: theory.adversarial_instance(10**8), "limit"),
        (lambda: theory.Adversary(theory.adversarial_instance(16, 2, 5), 0.1, anchor=5), "anchor"),
        (lambda: theory.adversarial_instance(16).error([1, 1]), "16 points"),
    ],
)
def test_invalid_input_raises_descriptive_error(call, message):
    with pytest.raises(ValueError, match=message):
        call()

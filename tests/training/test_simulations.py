"""Simulations with a known true error: each bound fails in at most δ of the runs, unless leakage is injected."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom

from optiboost import OptimalBoostClassifier, Tree
from optiboost.sampling.plans import SubSamples

# A drift warning, false or not, can only raise a bound, and the simulations count the bounds that result.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::optiboost.DriftWarning")]

DELTA = 0.2
N_POINTS = 60
POINTS = np.arange(N_POINTS)[:, None]


def draw_sample(rng, n_draws, n_classes, noise, is_grouped):
    """Draw rows of a point and a noise column. A group repeats one draw; large groups are more often noisy."""
    points = rng.integers(N_POINTS, size=n_draws)
    is_noisy = rng.random(n_draws) < noise
    labels = np.where(is_noisy, rng.integers(n_classes, size=n_draws), points // 10 % n_classes)
    rows = np.column_stack([points, rng.random(n_draws)])
    sizes = rng.integers(1, 3 + 6 * is_noisy) if is_grouped else np.ones(n_draws, int)
    groups = np.arange(n_draws).repeat(sizes)
    return rows[groups], labels[groups], groups


def simulate_failure_rates(learner, n_classes, noise, is_grouped=False, declare_groups=True, n_runs=25, **parameters):
    """Return the failure rates of the bound, the bound with unlabelled rows and the interval, and the mean bounds."""
    failures, bounds = [], []
    for seed in range(n_runs):
        rng = np.random.default_rng(seed)
        X, y, groups = draw_sample(rng, 400, n_classes, noise, is_grouped)
        unlabelled, _, unlabelled_groups = draw_sample(rng, 1500, n_classes, noise, is_grouped)
        unlabelled_groups += groups.max() + 1
        if not declare_groups:
            groups, unlabelled_groups = np.arange(len(groups)), None
        model = OptimalBoostClassifier(learner, n_estimators=3, random_state=seed, n_jobs=1, **parameters)
        model.fit(X, y, groups=groups)
        grid = np.column_stack([POINTS.repeat(50), rng.random(50 * N_POINTS)])
        misclassified = model.predict(grid) != grid[:, 0] // 10 % n_classes
        error = (1 - noise) * misclassified.mean() + noise * (1 - 1 / n_classes)
        voters = model._model.ensemble.voters
        voter_group_predictions = [
            voters.select_voter_group(index, voter_group.voters).predict_classes(model._encode_input(grid), 1)
            for index, voter_group in enumerate(model._model.ensemble.plan.get_voter_groups())
        ]
        voter_group_misclassified = np.array(voter_group_predictions) != grid[:, 0] // 10 % n_classes
        voter_group_error = (1 - noise) * voter_group_misclassified.mean() + noise * (1 - 1 / n_classes)
        run_bounds = [
            model.certificate(DELTA).bound,
            model.certificate(DELTA, unlabelled, groups=unlabelled_groups).bound,
        ]
        low, high = model.oob_interval(DELTA)
        failures.append([error > run_bounds[0], error > run_bounds[1], not low <= voter_group_error <= high])
        bounds.append(run_bounds)
    return np.mean(failures, axis=0), np.mean(bounds, axis=0)


@pytest.mark.parametrize(
    ("learner", "n_classes", "noise", "parameters"),
    [
        (None, 2, 0.3, {"n_runs": 40}),
        (Tree(5), 4, 0.2, {"n_voters": 3}),
        ([Tree(2), Tree(5)], 2, 0.0, {"n_voters": 9}),
        ([Tree(2), Tree(5)], 3, 0.1, {"sampling": "partition", "n_voters": 3}),
    ],
    ids=["default", "three voters", "flat vote", "partition"],
)
def test_bounds_hold_for_independent_rows(learner, n_classes, noise, parameters):
    failures, bounds = simulate_failure_rates(learner, n_classes, noise, **parameters)
    assert failures[:2].max() <= DELTA
    # The interval has no slack, so its miss rate is near δ, and only a significant excess is a failure.
    run_count = parameters.get("n_runs", 25)
    assert round(failures[2] * run_count) <= binom.ppf(0.95, run_count, DELTA)
    assert bounds.max() < 0.6


def test_bounds_hold_for_groups_of_unequal_size():
    failures, bounds = simulate_failure_rates(Tree(None), 2, 0.3, is_grouped=True, n_voters=3)
    assert failures[:2].max() <= DELTA
    assert bounds.max() < 0.6


def test_oob_interval_covers_voter_group_error():
    failures, _ = simulate_failure_rates(Tree(4), 2, 0.3, n_voters=9, n_runs=160)
    assert failures[2] <= DELTA


def test_simulation_detects_groups_declared_independent():
    failures, _ = simulate_failure_rates(
        Tree(None), 2, 0.6, is_grouped=True, declare_groups=False, n_voters=3, n_runs=10
    )
    assert failures.min() > 0.5


@pytest.mark.parametrize(
    ("learner", "noise", "parameters"),
    # The factor 2 in a flat vote's bound can hide the leak unless the noise is high.
    [(None, 0.6, {}), (Tree(None), 0.6, {"n_voters": 3}), (Tree(None), 0.9, {"n_voters": 9})],
    ids=["default", "three voters", "flat vote"],
)
def test_simulation_detects_injected_leakage(learner, noise, parameters, monkeypatch):
    get_voter_groups = SubSamples.get_voter_groups

    def get_leaking_voter_groups(plan):
        first, second, third = get_voter_groups(plan)
        return [replace(first, oob_range=second.oob_range), replace(second, oob_range=third.oob_range), third]

    monkeypatch.setattr(SubSamples, "get_voter_groups", get_leaking_voter_groups)
    monkeypatch.setattr("optiboost.training.out_of_bag._compute_oob_mask", lambda *_: None)
    failures, _ = simulate_failure_rates(learner, 2, noise, n_runs=10, **parameters)
    assert failures.min() > 0.5

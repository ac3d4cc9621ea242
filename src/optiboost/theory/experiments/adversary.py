"""Measure whether an adversarial weak learner exposes the extra logarithmic factor in AdaBoost's error."""

import math
import warnings
from collections.abc import Sequence
from typing import Literal

import numpy as np

from optiboost.estimators.margin import WeakLearningWarning
from optiboost.estimators.star import AdaBoostStarClassifier
from optiboost.sampling.plans import Bootstraps, FullSample, Partition, RandomSubSamples, SamplingPlan
from optiboost.theory import Adversary, adversarial_instance, rows_leaving_unseen
from optiboost.theory.experiments.results import Panel, Results, derive_seed, iter_cases
from optiboost.theory.instances import check_matrix_size

PANEL = Panel(
    "Against an adversarial weak learner",
    x="u",
    y="m_times_error",
    series="learner",
    x_label="points u, with m = u·ln(u/r) rows",
    y_label="m × error (flat or falling is optimal)",
    references={"all_targets_wrong": "r·ln(u/r): r points wrong"},
)


def compute_majority_vote(
    adversary: Adversary, X: np.ndarray, plan: SamplingPlan, step: Literal["star", "adaboost"]
) -> tuple[np.ndarray, float]:
    """Return the majority vote of the plan's voters on every point, and the minimum edge over all their rounds.

    Each voter is boosted on its distinct points, weighted by their counts. That gives the same voter as
    `OptimalBoostClassifier` on the rows themselves, at a fraction of the cost.
    """
    instance = adversary.instance
    min_edge = 1.0
    vote_sums = np.zeros(len(instance.concept))
    for voter_index in range(plan.n_voters):
        points, counts = np.unique(X[plan.get_voter_units(voter_index)], return_counts=True)
        model = AdaBoostStarClassifier(adversary, gamma=adversary.gamma, step=step, n_jobs=1, verbose=False)
        with warnings.catch_warnings(action="ignore", category=WeakLearningWarning):
            model.fit(points[:, None], instance.concept[points], counts)
        (fitted_voter,) = model.voters_
        labels = instance.concept.copy()
        min_edge = fitted_voter.edges.min(initial=min_edge)
        if fitted_voter.min_margin <= 0 or min_edge < 2 * adversary.gamma - 1e-9:
            raise ValueError(
                f"On {len(labels):,} points the adversary is no weak learner for gamma={adversary.gamma}. "
                "Lower gamma or the number of points, add hypotheses, or keep the anchor."
            )
        # The margin is positive, so the voter classifies its training points correctly.
        unseen_points = np.delete(instance.points, points, axis=0)
        if len(unseen_points):
            labels[unseen_points[:, 0]] = model.predict(unseen_points)
        vote_sums += labels
    return np.sign(vote_sums), float(min_edge)


def run_experiment(
    *,
    points: Sequence[int],
    gamma: float,
    unseen: int,
    hypotheses: int,
    voters: int,
    anchor: bool,
    repeats: int,
    seed: int,
) -> Results:
    check_matrix_size(hypotheses, max(points))
    if voters % 2 == 0:
        raise ValueError(f"The number of voters must be odd, so that no vote is tied. Got {voters}.")
    if min(points) < 2 * unseen or rows_leaving_unseen(min(points), unseen) < 100:
        raise ValueError(f"{min(points)} points are too few to leave {unseen} unseen with at least 100 rows.")
    rows = []
    for repeat, u in iter_cases("adversary", range(repeats), points):
        case_seed = derive_seed(seed, repeat, u)
        m = rows_leaving_unseen(u, unseen)
        rng = np.random.default_rng(case_seed)
        instance = adversarial_instance(u, unseen, hypotheses, anchored=anchor, random_state=rng)
        adversary = Adversary(instance, gamma, unseen, 0 if anchor else None)
        X, _ = instance.sample(m, rng)
        learners: dict[str, tuple[SamplingPlan, Literal["star", "adaboost"]]] = {
            "AdaBoost": (FullSample(m, 1), "adaboost"),
            "AdaBoost*": (FullSample(m, 1), "star"),
            "optimal": (RandomSubSamples(m, voters, case_seed), "star"),
            "partition": (Partition(m, 5), "star"),
            "bootstrap": (Bootstraps(m, voters, case_seed, m), "star"),
        }
        for name, (plan, step) in learners.items():
            labels, min_edge = compute_majority_vote(adversary, X, plan, step)
            error = instance.error(labels)
            rows.append(
                {
                    "learner": name,
                    "u": u,
                    "m": m,
                    "repeat": repeat,
                    "error": error,
                    "m_times_error": m * error,
                    "all_targets_wrong": unseen * math.log(u / unseen),
                    "unseen": u - len(np.unique(X)),
                    "least_edge": min_edge,
                }
            )
    return Results(rows, [PANEL])

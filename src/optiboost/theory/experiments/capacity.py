"""How many points with random labels a random class can learn weakly, against ln|H|/γ²."""

import math
from collections.abc import Sequence

import numpy as np

from optiboost.theory import capacity_bound, learnable_prefixes
from optiboost.theory.experiments.results import Panel, Results, derive_seed, iter_cases
from optiboost.theory.instances import draw_random_signs
from optiboost.theory.margins import check_program_size

PANELS = [
    Panel(
        "Capacity against the advantage",
        x="gamma",
        y="u",
        series="hypotheses",
        series_label="|H| = {}",
        x_label="advantage γ",
        y_label="largest weakly learnable u",
        log_axes="xy",
        references={"predicted": "ln(2|H|)/(2γ²)"},
    ),
    Panel(
        "Capacity against the size of H",
        x="hypotheses",
        y="u",
        series="gamma",
        series_label="γ = {}",
        x_label="hypotheses |H|",
        y_label="largest weakly learnable u",
        log_axes="xy",
        references={"predicted": "ln(2|H|)/(2γ²)"},
    ),
]


def _compute_max_points(n_hypotheses: int, gamma: float) -> int:
    """Return a point count at which almost no labelling is learnable, by Hoeffding's inequality or Wendel's theorem."""
    return min(
        math.ceil(capacity_bound(n_hypotheses * 10**9, gamma)), n_hypotheses + 10 * math.isqrt(n_hypotheses) + 50
    )


def run_experiment(*, gammas: Sequence[float], hypotheses: Sequence[int], repeats: int, seed: int) -> Results:
    check_program_size(max(hypotheses), _compute_max_points(max(hypotheses), min(gammas)))
    rows = []
    for repeat, n_hypotheses in iter_cases("capacity", range(repeats), hypotheses):
        # Drawn point by point, so that a smaller γ only adds points.
        rng = np.random.default_rng(derive_seed(seed, repeat, n_hypotheses))
        signs = draw_random_signs(_compute_max_points(n_hypotheses, min(gammas)), n_hypotheses + 1, rng).T
        rows += [
            {
                "hypotheses": n_hypotheses,
                "gamma": gamma,
                "repeat": repeat,
                "u": u,
                "predicted": capacity_bound(n_hypotheses, gamma),
            }
            for gamma, u in zip(gammas, learnable_prefixes(signs[1:], signs[0], gammas), strict=True)
        ]
    return Results(rows, PANELS)

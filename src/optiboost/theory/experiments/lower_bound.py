"""Compare each learner's error with the lower bound on Appendix B's instance."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from optiboost.estimators.optimal import OptimalBoostClassifier
from optiboost.estimators.star import AdaBoostStarClassifier
from optiboost.learners.finite.learner import FiniteClass
from optiboost.theory import Instance, error_floor, hard_distribution, hard_instance
from optiboost.theory.experiments.results import Panel, Results, derive_seed, iter_cases

_ERROR_PANEL = Panel(
    "Error on the hard instance",
    x="m",
    y="error",
    series="learner",
    x_label="rows m",
    y_label="exact error",
    log_axes="xy",
    references={"floor": "floor"},
)
PANELS = [
    _ERROR_PANEL,
    replace(
        _ERROR_PANEL,
        title="The same, times m",
        y="m_times_error",
        y_label="m × error",
        log_axes="x",
        references={"m_times_floor": "floor"},
    ),
]


def _measure_errors(instance: Instance, m: int, gamma: float, n_voters: int, seed: int) -> dict[str, float]:
    X, y = instance.sample(m, seed)
    learner = FiniteClass(instance.H)
    common_params: dict[str, Any] = {"gamma": gamma, "random_state": seed, "verbose": False}
    models = {
        "AdaBoost": AdaBoostStarClassifier(learner, step="adaboost", **common_params),
        "AdaBoost*": AdaBoostStarClassifier(learner, **common_params),
        "optimal": OptimalBoostClassifier(learner, n_voters, **common_params),
        "partition": OptimalBoostClassifier(learner, 5, sampling="partition", **common_params),
        "bootstrap": OptimalBoostClassifier(learner, n_voters, sampling="bootstrap", **common_params),
    }
    errors = {name: instance.error(model.fit(X, y)) for name, model in models.items()}
    return errors | {"lookup table": instance.error(instance.lookup_table(X, y))}


def run_experiment(
    *, sizes: Sequence[int], points: int, gamma: float, hypotheses: int, voters: int, repeats: int, seed: int
) -> Results:
    if 4 * min(sizes) < points:
        raise ValueError(f"Each size must be at least a quarter of the {points} points. Got {min(sizes)}.")
    rows = []
    for (repeat,) in iter_cases("lower-bound", range(repeats)):
        base_instance = hard_instance(min(sizes), points, gamma, hypotheses, random_state=derive_seed(seed, repeat))
        for m in sizes:
            instance = replace(base_instance, probabilities=hard_distribution(points, m))
            floor = error_floor(points, m)
            rows += [
                {
                    "learner": name,
                    "m": m,
                    "repeat": repeat,
                    "error": error,
                    "floor": floor,
                    "m_times_error": m * error,
                    "m_times_floor": m * floor,
                }
                for name, error in _measure_errors(instance, m, gamma, voters, derive_seed(seed, repeat, m)).items()
            ]
    return Results(rows, PANELS)

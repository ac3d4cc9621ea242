"""Test error against the number of voters, after Høgsgaard, Larsen and Mathiasen (NeurIPS 2024)."""

from collections.abc import Sequence
from typing import Any

from optiboost.estimators.optimal import OptimalBoostClassifier
from optiboost.estimators.star import AdaBoostStarClassifier
from optiboost.learners.tree.learner import Stump
from optiboost.theory.experiments.labelled_table import LabelledTable
from optiboost.theory.experiments.results import Panel, Results, derive_seed, iter_cases

PANEL = Panel(
    "Votes of AdaBoost on stumps",
    x="voters",
    y="error",
    series="learner",
    x_label="voters",
    y_label="test error",
    log_axes="",
)
_BOOTSTRAP_FRACTION = 0.95


def _measure_errors(
    learner: Any, train: LabelledTable, test: LabelledTable, voter_counts: Sequence[int], **settings: object
) -> list[float]:
    if learner == "one AdaBoost":
        single_model = AdaBoostStarClassifier(Stump()).set_params(**settings).fit(train.columns, train.labels)
        return [test.compute_test_metrics(single_model)["error"]] * len(voter_counts)
    # A warm start adds only the new voters. A partition cannot use it, since its parts depend on the voter count.
    model = OptimalBoostClassifier(
        Stump(), sampling=learner, max_samples=_BOOTSTRAP_FRACTION, warm_start=learner != "partition"
    ).set_params(**settings)
    errors = {}
    for n_voters in sorted(voter_counts):
        model.set_params(n_voters=n_voters).fit(train.columns, train.labels, groups=train.groups)
        errors[n_voters] = test.compute_test_metrics(model)["error"]
    return [errors[n_voters] for n_voters in voter_counts]


def run_experiment(
    table: LabelledTable, *, voters: Sequence[int], rounds: int, rows: int, repeats: int, seed: int
) -> Results:
    measurements = []
    for repeat, learner in iter_cases("voters", range(repeats), ["one AdaBoost", "hanneke", "partition", "bootstrap"]):
        train, test = table.split_train_test(rows, seed, repeat)
        settings = {"n_estimators": rounds, "step": "adaboost", "verbose": False}
        errors = _measure_errors(learner, train, test, voters, random_state=derive_seed(seed, repeat, 1), **settings)
        measurements += [
            {"learner": learner, "voters": k, "m": len(train), "repeat": repeat, "error": error}
            for k, error in zip(voters, errors, strict=True)
        ]
    return Results(measurements, [PANEL])

"""Test error against the number of labels, for rows that `ActiveLearner` queries and for random rows."""

from dataclasses import replace

import numpy as np

from optiboost.estimators.optimal import OptimalBoostClassifier
from optiboost.labelling.learner import ActiveLearner
from optiboost.theory.experiments.labelled_table import LabelledTable
from optiboost.theory.experiments.results import Panel, Results, Row, derive_seed, iter_cases

_ERROR_PANEL = Panel(
    "Does choosing the rows save labels?",
    x="labels",
    y="error",
    series="rows",
    series_label="{} rows",
    x_label="labels, validation rows included",
    y_label="test error",
    log_axes="",
)
PANELS = [_ERROR_PANEL, replace(_ERROR_PANEL, title="Ranking (higher is better)", y="roc_auc", y_label="ROC AUC")]


def _evaluate_active_sampling(
    pool: LabelledTable, test: LabelledTable, label_counts: list[int], delta: float, seed: int
) -> list[Row]:
    labels = np.full(len(pool), None)
    learner = ActiveLearner(OptimalBoostClassifier(verbose=False), label_counts[-1], seed).fit(
        pool.columns, labels, pool.groups
    )
    measurements = []
    for batch_size in np.diff(label_counts, prepend=0).tolist():
        batch = learner.suggest(batch_size)
        labels[batch] = pool.labels[batch]
        learner.fit(pool.columns, labels, pool.groups)
        measurements.append(test.compute_test_metrics(learner) | {"certificate": learner.certificate(delta).bound})
    return measurements


def _evaluate_random_sampling(
    pool: LabelledTable, test: LabelledTable, label_counts: list[int], seed: int
) -> list[Row]:
    if pool.groups is not None:  # A split lists each group's rows together, so a prefix would be no sample of rows.
        pool = pool.select_rows(np.random.default_rng(seed).permutation(len(pool)))
    return [
        test.compute_test_metrics(pool.select_rows(slice(n_labels)).fit_default_model(seed))
        for n_labels in label_counts
    ]


def run_experiment(
    table: LabelledTable, *, budget: int, batch: int, delta: float, rows: int, repeats: int, seed: int
) -> Results:
    max_labels = min(budget, table.count_training_rows(rows, seed, repeats))
    label_counts = [*range(batch, max_labels, batch), max_labels]
    measurements = []
    for repeat, strategy in iter_cases("labelling", range(repeats), ["chosen", "random"]):
        pool, test = table.split_train_test(rows, seed, repeat)
        model_seed = derive_seed(seed, repeat, 1)
        if strategy == "chosen":
            curve = _evaluate_active_sampling(pool, test, label_counts, delta, model_seed)
        else:
            curve = _evaluate_random_sampling(pool, test, label_counts, model_seed)
        for n_labels, metrics in zip(label_counts, curve, strict=True):
            measurements.append({"rows": strategy, "labels": n_labels, "repeat": repeat} | metrics)
    return Results(measurements, PANELS)

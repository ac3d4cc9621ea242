"""The default model's error, certificate, log loss and ROC AUC as it gets more labels."""

from dataclasses import replace

from optiboost.theory.experiments.labelled_table import LabelledTable
from optiboost.theory.experiments.results import Panel, Results, derive_seed, iter_cases

_ERROR_PANEL = Panel(
    "Would more labels help?", x="m", y="error", series="measure", x_label="labelled rows for training", y_label="error"
)
_TEST_METRIC_PANEL = replace(_ERROR_PANEL, row_filter={"measure": "test error"}, series_label="test rows")
PANELS = [
    _ERROR_PANEL,
    replace(_TEST_METRIC_PANEL, title="Probabilities (lower is better)", y="log_loss", y_label="log loss"),
    replace(_TEST_METRIC_PANEL, title="Ranking (higher is better)", y="roc_auc", y_label="ROC AUC"),
]
_MIN_LABELS = 16


def run_experiment(table: LabelledTable, *, steps: int, delta: float, rows: int, repeats: int, seed: int) -> Results:
    n_train = table.count_training_rows(rows, seed, repeats)
    sizes = [n_train >> halvings for halvings in range(min(steps, n_train.bit_length()))][::-1]
    measurements = []
    for repeat, m in iter_cases("learning-curve", range(repeats), [m for m in sizes if m >= _MIN_LABELS]):
        train, test = table.split_train_test(rows, seed, repeat)
        model = train.select_rows(slice(m)).fit_default_model(derive_seed(seed, repeat, m))
        bound = model.certificate(delta).bound if len(model.classes_) > 1 else None
        measurements.append({"measure": "test error", "m": m, "repeat": repeat} | test.compute_test_metrics(model))
        measurements.append({"measure": "certificate", "m": m, "repeat": repeat, "error": bound})
    return Results(measurements, PANELS)

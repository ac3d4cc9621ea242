"""Measure the default model's size, its two-thread speedup, and its prediction time relative to CatBoost's."""

import argparse
import tempfile
from pathlib import Path

from catboost import CatBoostClassifier

from benchmarks.common import format_duration, make_table, measure_min_times, print_header, print_row
from optiboost import OptimalBoostClassifier
from optiboost.learners.tree.hypotheses import Forest

SHAPES = [(2000, 8, 2), (2000, 30, 2), (2000, 200, 2), (2000, 30, 26), (50_000, 28, 2)]


def count_nodes(model):
    collections = (weighted.hypotheses for weighted in model._model.ensemble.voters.components)
    return sum(len(hypotheses.feature) for hypotheses in collections if isinstance(hypotheses, Forest))


def format_file_size(model):
    with tempfile.TemporaryDirectory() as directory:
        model.save(Path(directory, "model"))
        return f"{Path(directory, 'model').stat().st_size / 1e6:.1f} MB"


def measure_shape(n_rows, n_columns, n_classes, with_baseline):
    X, y = make_table(n_rows, n_columns, n_classes)
    X_test, _ = make_table(20_000, n_columns, n_classes, seed=1)
    one_thread_model, two_thread_model = (OptimalBoostClassifier(n_jobs=n_jobs, random_state=0) for n_jobs in (1, 2))
    two_thread_model.fit(X[:300], y[:300]).predict_proba(X_test[:2000])  # Compiles the kernels.
    fit_times = measure_min_times(
        {"one": lambda: one_thread_model.fit(X, y), "two": lambda: two_thread_model.fit(X, y)}, seconds=0, min_repeats=1
    )
    calls = {
        "one": lambda: one_thread_model.predict_proba(X_test),
        "two": lambda: two_thread_model.predict_proba(X_test),
    }
    if with_baseline:
        baseline = CatBoostClassifier(thread_count=2, random_seed=0, verbose=0, allow_writing_files=False).fit(X, y)
        calls["baseline"] = lambda: baseline.predict_proba(X_test, thread_count=2)
    predict_times = measure_min_times(calls, seconds=0)
    single_row_seconds = measure_min_times({"two": lambda: two_thread_model.predict_proba(X_test[:1])}, seconds=0.1)[
        "two"
    ]
    print_row(
        f"{n_rows:,} × {n_columns}",
        n_classes,
        format_duration(fit_times["two"]),
        f"{fit_times['one'] / fit_times['two']:.2f}×",
        f"{count_nodes(two_thread_model):,}",
        format_file_size(two_thread_model),
        format_duration(single_row_seconds),
        format_duration(predict_times["one"]),
        format_duration(predict_times["two"]),
        f"{predict_times['two'] / predict_times['baseline']:.1f}×" if with_baseline else "",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-catboost", action="store_true", help="its fits take most of the time")
    arguments = parser.parse_args()
    prediction_titles = "One row", "20,000 rows, one core", "Two cores", "Over CatBoost's time"
    print_header("Table", "Classes", "Fit", "Two threads", "Nodes", "File", *prediction_titles)
    for shape in SHAPES:
        measure_shape(*shape, with_baseline=not arguments.no_catboost)


if __name__ == "__main__":
    main()

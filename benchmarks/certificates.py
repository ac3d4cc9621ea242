"""How tight the default model's certificates are, and how often its interval covers the test error.

It uses each table of 4,000 rows or more. The model is fitted on a few of its rows, and up to 4,000 others serve both
as the unlabelled rows and as the test set. Each bound is compared with that from holding out a quarter of the labels.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.common import print_header, print_row
from optiboost import OptimalBoostClassifier

DELTA = 0.05
TEST_ROWS = 4000


def compute_expected_holdout_bound(error, n_rows):
    """Return the expectation of the exact binomial bound on `n_rows` holdout rows with true error `error`."""
    error_counts = np.arange(n_rows + 1)
    bounds = np.nan_to_num(stats.beta.ppf(1 - DELTA, error_counts + 1, n_rows - error_counts), nan=1.0)
    return np.average(bounds, weights=stats.binom.pmf(error_counts, n_rows, error))


def evaluate_certificate(table, n_labels, seed):
    table = table.sample(frac=1, random_state=seed)
    y = table.pop("target")
    test = slice(n_labels, n_labels + TEST_ROWS)
    model = OptimalBoostClassifier(random_state=seed).fit(table[:n_labels], y[:n_labels])
    if model.certificate().bound is None:
        return {"labels": n_labels, "suppressed": 1.0}
    start = time.perf_counter()
    error = 1 - model.score(table[test], y[test])
    score_end = time.perf_counter()
    unlabelled_bound = model.certificate(DELTA, X=table[test]).bound
    certificate_end = time.perf_counter()
    training_rows = slice(n_labels * 3 // 4)
    holdout_model = OptimalBoostClassifier(random_state=seed).fit(table[training_rows], y[training_rows])
    holdout_bound = compute_expected_holdout_bound(1 - holdout_model.score(table[test], y[test]), n_labels // 4)
    low, high = model.oob_interval(DELTA)
    return {
        "labels": n_labels,
        "suppressed": 0.0,
        "alone": np.log(model.certificate(DELTA).bound / holdout_bound),
        "with rows": np.log(unlabelled_bound / holdout_bound),
        "time": np.log((certificate_end - score_end) / (score_end - start)),
        "too low": float(min(unlabelled_bound, model.certificate(DELTA).bound) < error),
        "covered": float(low <= error <= high),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", type=Path, nargs="+", help="of Parquet files with the label in `target`")
    parser.add_argument("--labels", type=int, nargs="+", default=[100, 400, 2000])
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    runs = []
    for path in sorted(path for directory in arguments.directories for path in directory.glob("*.parquet")):
        table = pd.read_parquet(path)
        if len(table) >= 4000:
            runs += [
                evaluate_certificate(table, n, seed) for n in arguments.labels for seed in range(arguments.repeats)
            ]
    titles = ["With unlabelled rows", "Without", "Bound below the test error", "Interval covers it", "No bound"]
    print_header("Labels", "Runs", *titles, "Time over `predict`'s")
    for n_labels, label_runs in pd.DataFrame(runs).groupby("labels"):
        means = label_runs.mean()
        ratios = (f"{np.exp(means[name]):.2f}" for name in ("with rows", "alone"))
        rates = (f"{means[name]:.1%}" for name in ("too low", "covered", "suppressed"))
        print_row(f"{n_labels:,}", len(label_runs), *ratios, *rates, f"{np.exp(means['time']):.2f}")


if __name__ == "__main__":
    main()

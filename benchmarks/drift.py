"""Measure the false alarms and the detection limits of the drift check and of the sketch of the training rows.

Usage: python benchmarks/drift.py [TABLE.parquet ...]

Each table needs a column "target". Without tables, it measures the detection limits on synthetic rows. No model is
fitted, so predictions are not compared.
"""

import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from optiboost.data.encoding import Encoder
from optiboost.leakage.chunked_table import InMemoryTable
from optiboost.leakage.drift import DriftCounter
from optiboost.leakage.row_hashes import hash_rows
from optiboost.training.row_summaries import summarise_training_rows


class TrainingRows:
    def __init__(self, X):
        self.encoder, table = Encoder.fit(X, text_features="auto")
        self.summaries = summarise_training_rows(
            self.encoder, table, np.ones(len(table), bool), hash_rows(table), None, None
        )

    def check_rows(self, X):
        """Return whether `X` is reported to have drifted, and whether it is reported to overlap."""
        table = self.encoder.transform(X)
        counter = DriftCounter(self.summaries.distribution, self.encoder, np.empty(0))
        counter.add_rows(table)
        has_overlap = self.summaries.row_sketch.has_overlap(InMemoryTable(table), hash_rows(table))
        return counter.compare_rows().has_drift, has_overlap


def measure_tables(paths):
    totals = Counter()
    for path in paths:
        X = pd.read_parquet(path).drop(columns="target")
        counts = Counter()
        for seed, n_rows in enumerate((300, 1000, 5000)):
            shuffled = X.sample(frac=1, random_state=seed)
            n_training = min(n_rows, len(X) // 2)
            training, new = shuffled[:n_training], shuffled[n_training:]
            training_rows = TrainingRows(training)
            for batch in (new[:50], new[-300:], new[:5000]):
                has_drift, has_overlap = training_rows.check_rows(batch)
                counts.update(batches=1, false_drift=int(has_drift), false_overlap=int(has_overlap))
            subset = training[: 3 * n_training // 4].round(6)
            counts.update(subsets=1, missed_subsets=int(not training_rows.check_rows(subset)[1]))
        if counts["false_drift"] or counts["false_overlap"] or counts["missed_subsets"]:
            print(Path(path).stem, len(X), dict(counts))
        totals.update(counts)
    print(len(paths), "tables:", dict(totals))


def measure_limits(n_runs=20):
    """Print the smallest change of each type that is detected in at least 90% of the runs."""
    rng = np.random.default_rng(0)
    for n_rows in (100, 300, 3000, 30_000):
        tables = [rng.normal(size=(n_rows, 10)) for _ in range(n_runs)]
        runs = [(X, TrainingRows(X), rng.normal(size=(1000, 10))) for X in tables]
        counts = [count for count in (25, 50, 75, 100, 150, 200, 300, 500, 750, 1000) if count <= n_rows]
        changes = {
            "shift of a column, in standard deviations": (
                0,
                (0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1),
                lambda _, new, shift: new + shift * np.eye(10)[0],
            ),
            "fraction of a column emptied": (
                0,
                (0.01, 0.02, 0.03, 0.05, 0.1, 0.15, 0.2),
                lambda _, new, rate: np.where(np.outer(np.arange(1000) < 1000 * rate, np.eye(10)[0]), np.nan, new),
            ),
            "training rows alone": (1, counts, lambda X, _, count: X[:count]),
            "training rows among 1,000": (1, counts, lambda X, new, count: np.vstack([X[:count], new[count:]])),
            "decimals kept in 75% of the rows": (1, range(7), lambda X, _, digits: X[: 3 * len(X) // 4].round(digits)),
        }
        for name, (result_index, sizes, create_rows) in changes.items():
            detected_sizes = (
                size
                for size in sizes
                if np.mean([rows.check_rows(create_rows(X, new, size))[result_index] for X, rows, new in runs]) >= 0.9
            )
            print(f"{n_rows:,} training rows, {name}: {next(detected_sizes, 'not detected')}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1:]:
        measure_tables(sys.argv[1:])
    else:
        measure_limits()

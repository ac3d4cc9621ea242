"""Data, timing and printing for the benchmarks."""

import math
import time

import numpy as np


def make_table(n_rows, n_columns, n_classes=2, seed=0):
    """Continuous columns, so that every bin is used, and noisy labels that depend on them non-linearly."""
    concept_rng, sample_rng = np.random.default_rng(n_columns), np.random.default_rng(seed)
    X = sample_rng.standard_normal((n_rows, n_columns))
    n_informative = min(n_columns, 20)
    hidden = np.tanh(
        X[:, :n_informative]
        @ (concept_rng.standard_normal((n_informative, 12)) * (concept_rng.random((n_informative, 12)) < 0.25))
    )
    scores = (hidden + hidden * np.roll(hidden, 1, axis=1)) @ concept_rng.standard_normal((12, n_classes))
    return X, (scores + sample_rng.gumbel(size=scores.shape)).argmax(axis=1)


def measure_min_times(calls, seconds=1.0, min_repeats=2):
    """Return each call's minimum time. The calls are interleaved, so that system noise affects all of them."""
    min_times, total_seconds, n_repeats = dict.fromkeys(calls, math.inf), 0.0, 0
    while n_repeats < min_repeats or total_seconds < seconds:
        for name, call in calls.items():
            start = time.perf_counter()
            call()
            elapsed = time.perf_counter() - start
            min_times[name], total_seconds = min(min_times[name], elapsed), total_seconds + elapsed
        n_repeats += 1
    return min_times


def format_duration(seconds):
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*titles):
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))

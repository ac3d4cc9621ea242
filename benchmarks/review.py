"""The labels, batch latency and memory of whole reviews, on synthetic pools. Each runs in a process of its own."""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.common import format_duration, make_table, print_header, print_row
from optiboost import Review


def make_numeric_pool(row_count, class_count):
    """The labels are noisy, so the review needs many of them, which makes its refits slow."""
    return *make_table(row_count, 20, class_count), {"max_error": 0.1}


def make_abstract_pool(row_count):
    """Titles of 12 and abstracts of 220 words, with Zipf frequencies. One row in twenty is on a rare topic."""
    rng = np.random.default_rng(0)
    words = np.array(["".join(rng.choice(list("abcdeghilmnoprstu"), rng.integers(3, 11))) for _ in range(30_000)])
    y = rng.random(row_count) < 0.05
    frequencies = 1 / np.arange(1, len(words) + 1)
    indices = rng.choice(len(words), (row_count, 232), p=frequencies / frequencies.sum())
    is_topical = rng.random(indices.shape) < np.where(y, 0.03, 0.003)[:, None]
    indices[is_topical] = rng.integers(500, 560, is_topical.sum())
    X = {
        "title": [" ".join(row) for row in words[indices[:, :12]]],
        "abstract": [" ".join(row) for row in words[indices[:, 12:]]],
    }
    return X, y, {"positive_class": True, "min_recall": 0.95}


POOLS = {
    "20,000 × 20, 2 classes": lambda: make_numeric_pool(20_000, 2),
    "20,000 × 20, 10 classes": lambda: make_numeric_pool(20_000, 10),
    "5,000 abstracts": lambda: make_abstract_pool(5_000),
    "1,000,000 × 20, 2 classes": lambda: make_numeric_pool(1_000_000, 2),
}


def measure_review(name, max_labels, clock):
    X, y, target = POOLS[name]()
    start = clock()
    review = Review(X, random_state=0, **target)
    setup_seconds, batch_seconds = clock() - start, []
    while not review.is_complete and (label_count := review.is_manual_.sum()) < max_labels:
        start = clock()
        indices = review.get_next_batch(None if len(y) < 100_000 else max(100, label_count))
        review.add_labels(indices, y[indices])
        review.certificate()
        batch_seconds.append(clock() - start)
    with tempfile.TemporaryDirectory() as directory:
        review.save(Path(directory) / "review")
        start = clock()
        Review.load(Path(directory) / "review", X).certificate()
        resume_seconds = clock() - start
    durations = (setup_seconds, np.median(batch_seconds), max(batch_seconds), resume_seconds)
    peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux reports kilobytes.
    return f"{review.is_manual_.sum():,}", *map(format_duration, durations), f"{peak_megabytes:,.0f} MB"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pools", nargs="+", choices=POOLS, default=list(POOLS))
    parser.add_argument("--max-labels", type=int, default=20_000, help="stop a review at this many labels")
    parser.add_argument("--cpu-time", action="store_true", help="report CPU time, for a machine with other load")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    print_header("Pool", "Labels", "Setup", "Median batch", "Slowest batch", "Resume", "Peak process memory")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as executor:
        for name in arguments.pools:
            print_row(name, *executor.submit(measure_review, name, arguments.max_labels, clock).result())


if __name__ == "__main__":
    main()

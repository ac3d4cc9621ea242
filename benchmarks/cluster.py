"""Compare a local Dask cluster with threads, and fit a table that exceeds a worker's memory."""

import argparse
import math
import os
import time
from contextlib import contextmanager

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

from benchmarks.common import format_duration, make_table, print_header, print_row
from benchmarks.scale import format_megabytes, track_peak_rss
from optiboost import OptimalBoostClassifier, Tree
from optiboost.dask import DaskOptimalBoostClassifier

N_COLUMNS, N_VOTERS, LEARNER = 28, 18, Tree(6)
SETTINGS = {"random_state": 0, "verbose": False}
BLOCK_ROWS = 50_000


@contextmanager
def start_two_workers(memory_limit=0):
    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": memory_limit, "silence_logs": 40}
    with LocalCluster(host="127.0.0.1", dashboard_address=None, **options) as cluster, Client(cluster) as client:
        # Every worker loads the kernels.
        DaskOptimalBoostClassifier(LEARNER, n_estimators=2, **SETTINGS).fit(*make_table(20_000, N_COLUMNS))
        yield client


def time_call(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def estimate_rounds(seconds, X, y):
    """Estimate the number of rounds at which a two-thread fit takes `seconds`."""
    short_seconds, long_seconds = (
        time_call(OptimalBoostClassifier(LEARNER, N_VOTERS, n_estimators=n, n_jobs=2, **SETTINGS).fit, X, y)[0]
        for n in (1, 6)
    )
    return max(2, round(5 * (seconds - short_seconds) / max(long_seconds - short_seconds, long_seconds / 4)))


def compare_with_threads(n_rows, seconds):
    X, y = make_table(n_rows, N_COLUMNS)
    OptimalBoostClassifier(LEARNER, n_estimators=2, **SETTINGS).fit(X[:500], y[:500])
    settings = {"n_estimators": estimate_rounds(seconds, X, y), "n_jobs": 2, **SETTINGS}
    thread_seconds, local = time_call(OptimalBoostClassifier(LEARNER, N_VOTERS, **settings).fit, X, y)
    with start_two_workers():
        worker_seconds, remote = time_call(DaskOptimalBoostClassifier(LEARNER, N_VOTERS, **settings).fit, X, y)
    is_identical = np.array_equal(remote.predict_proba(X[:5000]), local.predict_proba(X[:5000]))
    print_header("Rows", "Voters × rounds", "Two threads", "Two workers", "Ratio", "Same probabilities")
    times = format_duration(thread_seconds), format_duration(worker_seconds), f"{worker_seconds / thread_seconds:.2f}"
    print_row(f"{n_rows:,}", f"{N_VOTERS} × {settings['n_estimators']}", *times, "yes" if is_identical else "NO")


def measure_oversized_table(memory_limit):
    blocks = [
        dask.delayed(make_table, nout=2)(BLOCK_ROWS, N_COLUMNS, seed=1 + block_index)
        for block_index in range(math.ceil(2 * memory_limit / (BLOCK_ROWS * N_COLUMNS * 8)))
    ]
    X = da.concatenate([da.from_delayed(block[0], (BLOCK_ROWS, N_COLUMNS), float) for block in blocks])
    y = da.concatenate([da.from_delayed(block[1], (BLOCK_ROWS,), int) for block in blocks])
    model = DaskOptimalBoostClassifier(LEARNER, sampling="partition", n_estimators=10, **SETTINGS)
    with (
        start_two_workers(memory_limit) as client,
        track_peak_rss([None, *client.run(os.getpid).values()], 0.02) as peaks,
    ):
        initial_rss = peaks[0]
        seconds, _ = time_call(model.fit, X, y)
    titles = ("Worker's limit", "Partitions", "Time", "Worker's peak", "Rise in client and scheduler", "Test accuracy")
    print_header("Rows", "Table", *titles)
    print_row(
        f"{len(X):,}",
        *map(format_megabytes, (X.nbytes, memory_limit)),
        len(model.voters_),
        format_duration(seconds),
        *map(format_megabytes, (max(peaks[1:]), peaks[0] - initial_rss)),
        f"{model.score(*make_table(20_000, N_COLUMNS)):.3f}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=300_000)
    parser.add_argument("--seconds", type=float, default=60, help="the length of the fit; 0 skips it")
    parser.add_argument("--memory-limit", type=int, default=800, help="of a worker, in MB; 0 skips that fit")
    arguments = parser.parse_args()
    if arguments.seconds:
        compare_with_threads(arguments.rows, arguments.seconds)
    if arguments.memory_limit:
        measure_oversized_table(arguments.memory_limit * 10**6)


if __name__ == "__main__":
    main()

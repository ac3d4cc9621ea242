"""Compare time and peak memory with LightGBM's, as rows, columns, classes and voters grow.

Each fit runs in a fresh process on two threads, after a tiny warm-up fit. Memory is the peak increase in
resident set size during `fit`, so it excludes the input and includes the model. LightGBM boosts as many rounds
as all our voters together, with trees of the same depth; with several classes it grows a tree for each.
"""

import argparse
import multiprocessing
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import psutil

from benchmarks.common import format_duration, make_table, print_header, print_row

N_THREADS = 2
DEPTH = 6
N_ROUNDS = 6


class Case(NamedTuple):
    rows: int
    columns: int = 28
    classes: int = 2
    voters: int = 9


@contextmanager
def track_peak_rss(pids, interval=0.002):
    """Yield a list that is updated in place with each process's peak resident set size."""
    processes = [psutil.Process(pid) for pid in pids]
    stop_event = threading.Event()
    peaks = [process.memory_info().rss for process in processes]

    def poll_rss():
        while not stop_event.wait(interval):
            peaks[:] = map(max, peaks, [process.memory_info().rss for process in processes], strict=True)

    polling_thread = threading.Thread(target=poll_rss)
    polling_thread.start()
    try:
        yield peaks
    finally:
        stop_event.set()
        polling_thread.join()


def format_megabytes(n_bytes):
    return f"{n_bytes / 1e6:,.0f} MB"


def make_model(name, case):
    if name == "LightGBM":
        from lightgbm import LGBMClassifier

        tree_params = {"n_estimators": case.voters * N_ROUNDS, "max_depth": DEPTH, "num_leaves": 2**DEPTH}
        return LGBMClassifier(**tree_params, n_jobs=N_THREADS, random_state=0, verbose=-1)
    from optiboost import OptimalBoostClassifier, Stump, Tree

    common_params = {"n_jobs": N_THREADS, "random_state": 0, "verbose": False}
    if name == "default":
        return OptimalBoostClassifier(**common_params)
    return OptimalBoostClassifier(
        Stump() if name == "stumps" else Tree(DEPTH), case.voters, n_estimators=N_ROUNDS, **common_params
    )


def measure_fit(name, case):
    model = make_model(name, case)
    model.fit(*make_table(500, case.columns, case.classes))
    X, y = make_table(case.rows, case.columns, case.classes)
    with track_peak_rss([None]) as peaks:
        initial_rss = peaks[0]
        start = time.perf_counter()
        model.fit(X, y)
        seconds = time.perf_counter() - start
    return seconds, peaks[0] - initial_rss


def measure_in_subprocess(name, case):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure_fit, name, case).result()


def compare_with_lightgbm(case):
    seconds, rss_increase = measure_in_subprocess("trees", case)
    baseline_seconds, baseline_rss_increase = measure_in_subprocess("LightGBM", case)
    sizes = map(format_megabytes, (case.rows * case.columns * 8, rss_increase, baseline_rss_increase))
    print_row(*(f"{number:,}" for number in case), format_duration(seconds), format_duration(baseline_seconds), *sizes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000, 10_000_000])
    rows = parser.parse_args().rows
    base_case = Case(rows[0])
    for name in ("trees", "stumps", "default"):  # Compile here: the memory it frees would hide a fit's increase.
        make_model(name, base_case).fit(*make_table(500, base_case.columns))
    titles = "Time", "LightGBM's time", "Input", "Memory beyond the input", "LightGBM's memory"
    print_header(*map(str.title, Case._fields), *titles)
    for case in map(Case, rows):
        compare_with_lightgbm(case)
    for field in ("columns", "classes", "voters"):
        compare_with_lightgbm(base_case._replace(**{field: 10 * getattr(base_case, field)}))
    print_header("Weak learner", "Rows", "Time", "Input", "Memory beyond the input")
    case = Case(rows[min(1, len(rows) - 1)])
    for name in ("stumps", "default"):
        seconds, rss_increase = measure_in_subprocess(name, case)
        print_row(
            name,
            f"{case.rows:,}",
            format_duration(seconds),
            *map(format_megabytes, (case.rows * case.columns * 8, rss_increase)),
        )


if __name__ == "__main__":
    main()

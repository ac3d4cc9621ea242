"""Time a fit and prediction with an empty kernel cache, relative to the same script with a warm cache."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from benchmarks.common import print_header, print_row

SCRIPT = """
from benchmarks.common import make_table
from optiboost import OptimalBoostClassifier

X, y = make_table(1000, 20)
OptimalBoostClassifier(random_state=0, n_jobs={n_jobs}).fit(X, y).predict(X)
"""
CASES = {"Two cores": (2, {}), "One core": (1, {}), "Two cores, untested Numba": (2, {"OPTIBOOST_PUBLIC_NUMBA": "1"})}


def time_script(n_jobs, environment):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", SCRIPT.format(n_jobs=n_jobs)], env=os.environ | environment, check=True)
    return time.perf_counter() - start


def time_cold_and_warm_runs(n_jobs, environment):
    with tempfile.TemporaryDirectory() as cache_directory:
        return [time_script(n_jobs, environment | {"NUMBA_CACHE_DIR": cache_directory}) for _ in range(2)]


def main(n_repeats=3):
    time_script(2, {})  # pip compiles Python's own bytecode when it installs, so that is not counted.
    print_header("Default fit and predict", "First run", "Second run", "Ratio")
    for title, case in CASES.items():
        times = [time_cold_and_warm_runs(*case) for _ in range(n_repeats)]
        cold_seconds, warm_seconds = map(statistics.median, zip(*times, strict=True))
        print_row(title, f"{cold_seconds:.1f} s", f"{warm_seconds:.1f} s", f"{cold_seconds / warm_seconds:.1f}×")


if __name__ == "__main__":
    main()

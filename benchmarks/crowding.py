"""Measure the CPU time of a fit on one core with thread oversubscription. It needs Linux."""

import os
import time

from benchmarks.common import format_duration, make_table, print_header, print_row
from optiboost import AdaBoostClassifier, OptimalBoostClassifier, Tree


def measure_cpu_seconds(model, X, y):
    start = time.process_time()
    model.fit(X, y)
    return time.process_time() - start


def main():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    X, y = make_table(20_000, 28)
    print_header("Model", "`n_jobs=1`", "`n_jobs=4`", "Ratio")
    for model in (AdaBoostClassifier(Tree(6)), OptimalBoostClassifier(Tree(6), 2, n_estimators=20)):
        model.set_params(random_state=0)
        one_thread_seconds, four_thread_seconds = (
            min(measure_cpu_seconds(model.set_params(n_jobs=n), X, y) for _ in range(3)) for n in (1, 4)
        )
        print_row(
            type(model).__name__,
            format_duration(one_thread_seconds),
            format_duration(four_thread_seconds),
            f"{four_thread_seconds / one_thread_seconds:.2f}",
        )


if __name__ == "__main__":
    main()

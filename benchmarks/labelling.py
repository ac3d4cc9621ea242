"""Test error with queried and with random labels, and the time and memory of a round on a large pool."""

import argparse
import time
import tracemalloc

import numpy as np
from sklearn.datasets import load_digits, make_moons

from benchmarks.common import format_duration, make_table, print_header, print_row
from optiboost import ActiveLearner, OptimalBoostClassifier

BUDGET = 500
BATCH_SIZE = 100


def generate_tables(seed):
    rng = np.random.default_rng(seed)
    X, y = load_digits(return_X_y=True)
    order = rng.permutation(len(y))
    yield "Digits", X[order], y[order]
    yield "Two moons", *make_moons(9000, noise=0.2, random_state=seed)
    yield "Noisy labels", *make_table(9000, 20, seed=seed)
    X = rng.standard_normal((30_000, 8))
    yield "A class of 1%", X, (np.linalg.norm(X[:, :2] - 1.8, axis=1) < 0.6).astype(int)


def run_active_learning(X, y_true, seed):
    y = np.full(len(X), np.nan)
    learner = ActiveLearner(budget=BUDGET, random_state=seed).fit(X, y)
    for _ in range(BUDGET // BATCH_SIZE):
        rows = learner.suggest(BATCH_SIZE)
        y[rows] = y_true[rows]
        learner.fit(X, y)
    return learner, y


def measure_accuracy(n_seeds):
    results = {}
    for seed in range(n_seeds):
        for name, X, y in generate_tables(seed):
            pool = slice(2 * len(y) // 3)
            test = slice(pool.stop, None)
            learner, _ = run_active_learning(X[pool], y[pool], seed)
            random_baseline = OptimalBoostClassifier(random_state=seed).fit(X[:BUDGET], y[:BUDGET])
            errors = [1 - model.score(X[test], y[test]) for model in (random_baseline, learner)]
            results.setdefault(name, []).append([*errors, learner.certificate().bound])
    print_header("Table", f"Error, {BUDGET} random labels", f"Error, {BUDGET} chosen labels", "Certificate")
    for name, metrics in results.items():
        print_row(name, *(f"{mean:.2%}" for mean in np.mean(metrics, axis=0)))


def run_labelling_round(X, y):
    learner = ActiveLearner(budget=BUDGET).fit(X, y)
    learner.certificate()
    learner.suggest(BATCH_SIZE)


def measure_speed(sizes):
    print_header("Pool, of 20 columns", f"A round at {BUDGET} labels", "CPU time", "Memory besides the pool")
    for n_rows in sizes:
        X, y_true = make_table(n_rows, 20)
        _, y = run_active_learning(X, y_true, 0)
        run_labelling_round(X, y)  # Loads the kernels.
        start = time.perf_counter()
        cpu_start = time.process_time()
        run_labelling_round(X, y)
        times = [time.perf_counter() - start, time.process_time() - cpu_start]
        tracemalloc.start()
        run_labelling_round(X, y)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        print_row(f"{n_rows:,} rows", *map(format_duration, times), f"{peak / 2**20:.0f} MiB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="repeats behind each error; 0 skips that table")
    parser.add_argument("--rows", type=int, nargs="*", default=[100_000, 1_000_000], help="sizes of the timed pools")
    arguments = parser.parse_args()
    if arguments.seeds:
        measure_accuracy(arguments.seeds)
    if arguments.rows:
        measure_speed(arguments.rows)


if __name__ == "__main__":
    main()

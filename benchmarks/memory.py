"""Compare the RSS increase during a warmed-up fit of 100 trees with LightGBM's. Each runs in a fresh process."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

from benchmarks.common import make_table, print_header, print_row
from benchmarks.scale import track_peak_rss
from benchmarks.trees import N_COLUMNS, make_models


def measure_rss_increase(name, n_rows, depth):
    model = make_models(depth, 2)[name]
    model.fit(*make_table(300, N_COLUMNS))
    X, y = make_table(n_rows, N_COLUMNS)
    with track_peak_rss([None], interval=0.001) as peaks:
        initial_rss = peaks[0]
        model.fit(X, y)
    return peaks[0] - initial_rss


def main():
    print_header("Rows", "Depth", "optiboost", "LightGBM")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for n_rows in (3000, 20_000, 100_000, 500_000):
            for depth in (1, 6):
                increases = [
                    pool.submit(measure_rss_increase, name, n_rows, depth).result()
                    for name in ("optiboost", "lightgbm")
                ]
                print_row(f"{n_rows:,}", depth, *(f"{n_bytes / 1e6:.1f} MB" for n_bytes in increases))


if __name__ == "__main__":
    main()

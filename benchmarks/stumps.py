"""Time all of Sub-Sample's voters × 100 stumps, against the same stumps in LightGBM and scikit-learn.

optiboost's time is the full `fit`. The baselines are timed on a few voters' rows, LightGBM with its `Dataset` built.
"""

import argparse

import lightgbm
from sklearn.ensemble import AdaBoostClassifier

from benchmarks.common import format_duration, make_table, measure_min_times, print_header, print_row
from optiboost import OptimalBoostClassifier, Stump

N_ROUNDS = 100
LIGHTGBM_PARAMS = {"objective": "binary", "num_leaves": 2, "max_depth": 1, "num_threads": 1, "verbose": -1, "seed": 0}


def compare_with_baselines(n_rows, n_columns, two_threads):
    X, y = make_table(n_rows, n_columns)

    def fit_optiboost(n_jobs):
        model = OptimalBoostClassifier(Stump(), "all", n_estimators=N_ROUNDS, n_jobs=n_jobs, random_state=0)
        return model.fit(X, y)

    voters = fit_optiboost(1).voters_
    samples = [(X[voter.rows], y[voter.rows]) for voter in voters[:: len(voters) // 3]]
    datasets = [
        lightgbm.Dataset(*sample, params=LIGHTGBM_PARAMS, free_raw_data=False).construct() for sample in samples
    ]
    calls = {
        "optiboost": lambda: fit_optiboost(1),
        "lightgbm": lambda: [
            lightgbm.train(LIGHTGBM_PARAMS, data, N_ROUNDS, keep_training_booster=True) for data in datasets
        ],
        "sklearn": lambda: AdaBoostClassifier(n_estimators=N_ROUNDS // 10, random_state=0).fit(*samples[0]),
    }
    times = measure_min_times(
        calls | ({"two": lambda: fit_optiboost(2)} if two_threads else {}), seconds=2.0, min_repeats=1
    )
    seconds_per_stump = times["optiboost"] / sum(len(voter.weights) for voter in voters)
    print_row(
        f"{n_rows:,} × {n_columns}",
        f"{len(voters):,}",
        format_duration(times["optiboost"]),
        format_duration(seconds_per_stump),
        f"{times['lightgbm'] / (len(datasets) * N_ROUNDS) / seconds_per_stump:.1f}×",
        f"{times['sklearn'] / (N_ROUNDS // 10) / seconds_per_stump:,.0f}×",
        f"{times['optiboost'] / times['two']:.2f}×" if two_threads else "",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 4096, 10_000])
    parser.add_argument("--columns", type=int, nargs="+", default=[10, 30, 100])
    parser.add_argument("--one-thread", action="store_true")
    arguments = parser.parse_args()
    print_header("Table", "Voters", "Fit", "Per stump", "vs LightGBM", "vs scikit-learn", "Two threads")
    for n_rows in arguments.rows:
        for n_columns in arguments.columns:
            compare_with_baselines(n_rows, n_columns, not arguments.one_thread)


if __name__ == "__main__":
    main()

"""Compare `AdaBoostClassifier` with 100 trees on 28 columns with LightGBM, XGBoost and scikit-learn.

Each ratio is the faster baseline's time over optiboost's. Fits include binning. scikit-learn is timed on one core and
a few trees, and scaled.
"""

import argparse

import sklearn.ensemble
from lightgbm import LGBMClassifier
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from benchmarks.common import format_duration, make_table, measure_min_times, print_header, print_row
from optiboost import AdaBoostClassifier

N_ROUNDS = 100
N_COLUMNS = 28


def make_models(depth, n_jobs):
    common_params = {"n_estimators": N_ROUNDS, "n_jobs": n_jobs, "random_state": 0}
    return {
        "optiboost": AdaBoostClassifier(DecisionTreeClassifier(max_depth=depth), **common_params),
        "lightgbm": LGBMClassifier(max_depth=depth, num_leaves=2**depth, verbose=-1, **common_params),
        "xgboost": XGBClassifier(max_depth=depth, **common_params),
    }


def format_speedup(times):
    return f"{min(times['lightgbm'], times['xgboost']) / times['optiboost']:.1f}×"


def estimate_sklearn_seconds(X, y, depth):
    rounds = max(1, 30_000 // len(X))
    model = sklearn.ensemble.AdaBoostClassifier(
        DecisionTreeClassifier(max_depth=depth), n_estimators=rounds, random_state=0
    )
    return measure_min_times({"fit": lambda: model.fit(X, y)}, seconds=0, min_repeats=1)["fit"] * N_ROUNDS / rounds


def compare_with_baselines(X, y, depth, n_jobs, sklearn_fit_seconds):
    fitted = make_models(depth, n_jobs)
    test = make_table(20_000, N_COLUMNS, seed=1)
    min_repeats = 1 if len(X) > 200_000 else 2
    fit_times = measure_min_times(
        {name: lambda m=model: m.fit(X, y) for name, model in fitted.items()}, min_repeats=min_repeats
    )
    assert len(fitted["optiboost"].estimators_) == N_ROUNDS
    batch_times = measure_min_times(
        {name: lambda m=model: m.predict(X) for name, model in fitted.items()}, 0.2, min_repeats=min_repeats
    )
    single_row_times = measure_min_times(
        {name: lambda m=model: m.predict(X[:1]) for name, model in fitted.items()}, 0.05
    )
    errors = " / ".join(f"{1 - model.score(*test):.1%}" for model in fitted.values())
    sklearn_speedup = f"{sklearn_fit_seconds / fit_times['optiboost']:,.0f}×" if sklearn_fit_seconds else ""
    fit_time = format_duration(fit_times["optiboost"])
    print_row(
        f"{len(X):,}",
        depth,
        n_jobs,
        fit_time,
        format_speedup(fit_times),
        sklearn_speedup,
        format_speedup(batch_times),
        format_speedup(single_row_times),
        errors,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[3000, 20_000, 100_000, 500_000])
    parser.add_argument("--depths", type=int, nargs="+", default=[1, 3, 6])
    parser.add_argument("--cores", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--no-sklearn", action="store_true")
    arguments = parser.parse_args()
    X, y = make_table(3000, N_COLUMNS)
    make_models(3, 2)["optiboost"].fit(X, y).predict(X)  # Compiles the kernels.
    titles = ("Our fit", "`fit`", "`fit` vs scikit-learn", "`predict`", "One row", "Error: ours / LightGBM / XGBoost")
    print_header("Rows", "Depth", "Cores", *titles)
    for n_rows in arguments.rows:
        X, y = make_table(n_rows, N_COLUMNS)
        for depth in arguments.depths:
            sklearn_fit_seconds = None if arguments.no_sklearn else estimate_sklearn_seconds(X, y, depth)
            for n_jobs in arguments.cores:
                compare_with_baselines(X, y, depth, n_jobs, sklearn_fit_seconds)


if __name__ == "__main__":
    main()

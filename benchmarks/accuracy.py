"""Compare the default `OptimalBoostClassifier` with other libraries' defaults, on a directory of tables.

Each Parquet or CSV file has its label in the column `target`. A model's score is the geometric mean, over
tables, of its error (plus 0.005) or log loss (plus 0.02) relative to LightGBM's. The offsets prevent tables on
which every model has almost no error from dominating the mean.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.ensemble import AdaBoostClassifier as SklearnAdaBoost
from sklearn.ensemble import ExtraTreesClassifier

from benchmarks.common import make_table, print_header, print_row
from optiboost import AdaBoostClassifier, OptimalBoostClassifier

METRIC_OFFSETS = pd.Series({"error": 0.005, "log loss": 0.02, "seconds": 0.0})


def get_text_columns(X):
    return X.select_dtypes(exclude=["number", "bool"]).columns.tolist()


def as_categories(X):
    return X.astype({name: "category" for name in get_text_columns(X)}).rename(columns=X.columns.get_loc)


def as_numbers(X):
    X = pd.get_dummies(X, dtype=float).astype(float)
    return X.fillna(X.median().fillna(0))


def make_catboost(X, n_classes, seed):
    text_names = get_text_columns(X)
    # The default takes minutes on multiclass data.
    multiclass_params = {"one_hot_max_size": 255} if n_classes > 2 else {}
    model = CatBoostClassifier(
        cat_features=text_names, random_seed=seed, verbose=0, allow_writing_files=False, **multiclass_params
    )
    return model, X.assign(**{name: X[name].astype(object).fillna("missing") for name in text_names})


MODELS = {
    "optiboost": lambda X, _, seed: (OptimalBoostClassifier(random_state=seed), X),
    "lightgbm": lambda X, _, seed: (LGBMClassifier(random_state=seed, verbose=-1), as_categories(X)),
    "catboost": make_catboost,
    "extra_trees": lambda X, _, seed: (ExtraTreesClassifier(300, n_jobs=-1, random_state=seed), as_numbers(X)),
    "adaboost": lambda X, _, seed: (AdaBoostClassifier(random_state=seed), as_numbers(X)),
    "sklearn_adaboost": lambda X, _, seed: (SklearnAdaBoost(random_state=seed), as_numbers(X)),
}


def compute_split_sizes(n_rows, regime):
    """Return the numbers of training rows, test rows and repeats."""
    if regime == "few":
        return min(2000, int(0.7 * n_rows)), min(4000, int(0.3 * n_rows)), 3 if n_rows >= 1500 else 5
    n_used_rows = min(n_rows, 125_000)
    return int(0.8 * n_used_rows), int(0.2 * n_used_rows), 1 if n_rows >= 10_000 else 0


def evaluate_table(path, arguments):
    X = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
    classes, y = np.unique(X.pop("target").to_numpy(), return_inverse=True)
    n_train, n_test, repeats = compute_split_sizes(len(y), arguments.regime)
    for seed in range(min(repeats, arguments.repeats)):
        rng = np.random.RandomState(seed)
        train, test, _ = np.split(rng.permutation(len(y)), [n_train, n_train + n_test])
        label_shifts = rng.randint(1, len(classes), n_train) * (rng.rand(n_train) < arguments.flip)
        for name in dict.fromkeys(["lightgbm", *arguments.models]):
            model, table = MODELS[name](X, len(classes), seed)
            start = time.perf_counter()
            model.fit(table.iloc[train], (y[train] + label_shifts) % len(classes))
            seconds, proba = time.perf_counter() - start, model.predict_proba(table.iloc[test])
            true_class_probabilities = (proba * (y[test, None] == model.classes_)).sum(axis=1)
            yield {
                "table": path.stem,
                "model": name,
                "error": np.mean(model.classes_[proba.argmax(axis=1)] != y[test]),
                "log loss": -np.log(true_class_probabilities.clip(1e-6)).mean(),
                "seconds": seconds,
            }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--regime", choices=["few", "all"], default="few", help="few: at most 2,000 labels")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["optiboost", "catboost"])
    parser.add_argument("--tables", nargs="+", help="file names without their suffix")
    parser.add_argument("--flip", type=float, default=0.0, help="fraction of training labels to corrupt")
    parser.add_argument("--repeats", type=int, default=5, help="maximum number of splits per table")
    parser.add_argument("--output", type=Path, help="write every measurement to this CSV file")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in arguments.models:  # Warm up, to exclude kernel loading from the first table's time.
        X, y = make_table(300, 5, 3)
        model, table = MODELS[name](pd.DataFrame(X), 3, 0)
        model.fit(table, y)
    paths = sorted(path for path in arguments.directory.iterdir() if path.suffix in (".parquet", ".csv"))
    paths = [path for path in paths if path.stem in (arguments.tables or [path.stem])]
    labelled_paths = [p for p in paths if p.suffix == ".parquet" or "target" in pd.read_csv(p, nrows=0)]
    results = pd.DataFrame([row for path in labelled_paths for row in evaluate_table(path, arguments)])
    if arguments.output:
        results.to_csv(arguments.output, index=False)
    means = results.groupby(["model", "table"])[METRIC_OFFSETS.index].mean() + METRIC_OFFSETS
    print_header("Model", "Error", "Log loss", "Fit time", "Tables with more error than LightGBM")
    for name in results["model"].unique():
        ratios = means.loc[name] / means.loc["lightgbm"]
        worse_ratios = ratios["error"][ratios["error"] > 1.005].sort_values(ascending=False)
        scores = (f"{score:.3f}" for score in np.exp(np.log(ratios).mean()))
        print_row(name, *scores, ", ".join(f"{table} {ratio:.2f}" for table, ratio in worse_ratios.items()))
    if {"optiboost", "catboost"} <= set(arguments.models):
        speedups = (means.loc["catboost", "seconds"] / means.loc["optiboost", "seconds"]).sort_values()
        slowest = ", ".join(f"{table} {speedup:.1f}×" for table, speedup in speedups[:3].items())
        print(f"\nThe default fits {np.exp(np.log(speedups).mean()):.1f}× as fast as CatBoost's. At worst: {slowest}.")


if __name__ == "__main__":
    main()

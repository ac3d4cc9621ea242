"""Time every library call on difficult table shapes, against the fastest baseline library with as many trees.

Each cell is optiboost's time, and in brackets its ratio to the fastest baseline's, so lower is better.
"""

import argparse
import itertools
import math
import pickle
import tempfile
import warnings
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier

import optiboost
from benchmarks.common import format_duration, make_table, measure_min_times, print_header, print_row
from optiboost import AdaBoostClassifier, AdaBoostStarClassifier, OptimalBoostClassifier, Tree

N_TREES, DEPTH, EXPLAINED_ROWS = 100, 4, 200


def make_sparse_table():
    rng = np.random.default_rng(0)
    X = sparse.csr_matrix(sparse.random_array((20_000, 5000), density=0.004, rng=rng))
    return X, (X @ rng.standard_normal(5000) > 0).astype(int), None


def make_text_table():
    X, y = make_table(50_000, 20)
    category_columns = {
        f"c{j}": "level " + pd.Series((X[:, j] * (2 + 2 * j)).astype(int)).astype(str) for j in range(16)
    }
    return pd.DataFrame(category_columns | {f"x{j}": X[:, j] for j in range(16, 20)}), y, None


TABLES = {
    "small": lambda: (*make_table(500, 10), None),
    "large": lambda: (*make_table(200_000, 28), None),
    "wide": lambda: (*make_table(1000, 5000), None),
    "sparse": make_sparse_table,
    "text": make_text_table,
    "100 classes": lambda: (*make_table(20_000, 28, 100), None),
    "weighted": lambda: (*make_table(50_000, 28), np.random.default_rng(0).lognormal(0, 3, 50_000)),
}


def take_head(X, n_rows):
    return X.iloc[:n_rows] if hasattr(X, "iloc") else X[:n_rows]


class OutputPaths(dict):
    """The latest path for each name. Every save uses a new path, since overwriting would measure the disk."""

    def __init__(self, directory):
        self.directory, self.counter = Path(tempfile.mkdtemp(dir=directory)), itertools.count()

    def create_path(self, name):
        self[name] = self.directory / f"{next(self.counter)}{name}"
        return self[name]


def make_optiboost_calls(X, y, weights, directory):
    tree, files = Tree(DEPTH), OutputPaths(directory)
    model, star_model = AdaBoostClassifier(tree, n_estimators=N_TREES), AdaBoostStarClassifier(tree, N_TREES)
    optimal_model, row = OptimalBoostClassifier(tree, 5, n_estimators=N_TREES // 5), take_head(X, 1)
    return {
        "AdaBoost fit": lambda: model.fit(X, y, weights),
        "AdaBoostStar fit": lambda: star_model.fit(X, y, weights),
        "OptimalBoost fit": lambda: optimal_model.fit(X, y, weights),
        "predict": lambda: model.predict(X),
        "predict_proba": lambda: optimal_model.predict_proba(X),
        "one row": lambda: optimal_model.predict_proba(row),
        "explain": lambda: model.explain(take_head(X, EXPLAINED_ROWS)),
        "importances": lambda: model.feature_importances_,
        "save": lambda: model.save(files.create_path("ours")),
        "load": lambda: optiboost.load(files["ours"]),
        "pickle": lambda: pickle.loads(pickle.dumps(model)),
        "margins": lambda: optimal_model.margins(X, y),
        "certificate": lambda: optimal_model.certificate(),
        "staged_predict": lambda: sum(1 for _ in model.staged_predict(X)),
        "compress": lambda: optimal_model.compress(take_head(X, 2000)),
        "to_onnx": lambda: optimal_model.to_onnx(),
    }


def make_baseline_calls(X, y, weights, directory):
    """Only CatBoost's trees are multiclass, like optiboost's. Baseline times include casting text to categories."""
    rounds = N_TREES if y.max() == 1 else math.ceil(N_TREES / (y.max() + 1))
    text_columns = X.select_dtypes(exclude="number").columns.tolist() if hasattr(X, "iloc") else []
    lightgbm_model = lightgbm.LGBMClassifier(n_estimators=rounds, max_depth=DEPTH, verbose=-1)
    xgboost_model = xgboost.XGBClassifier(n_estimators=rounds, max_depth=DEPTH, enable_categorical=True)
    catboost_model = catboost.CatBoostClassifier(
        N_TREES, depth=DEPTH, cat_features=text_columns, verbose=0, allow_writing_files=False
    )
    types, row = {name: pd.CategoricalDtype(X[name].unique()) for name in text_columns}, take_head(X, 1)

    def cast_categories(table):
        return table.astype(types) if types else table

    def bind_baselines(call, table=None):
        typed_calls = [
            lambda model=model: call(model, table if table is None else cast_categories(table))
            for model in (lightgbm_model, xgboost_model)
        ]
        return [*typed_calls, lambda: call(catboost_model, table)]

    explained_rows, files = take_head(X, EXPLAINED_ROWS), OutputPaths(directory)
    calls = {
        "fit": bind_baselines(lambda model, table: model.fit(table, y, sample_weight=weights), X),
        "predict": bind_baselines(lambda model, table: model.predict(table), X),
        "predict_proba": bind_baselines(lambda model, table: model.predict_proba(table), X),
        "one row": bind_baselines(lambda model, table: model.predict_proba(table), row),
        "explain": [
            lambda: lightgbm_model.predict(cast_categories(explained_rows), pred_contrib=True),
            lambda: xgboost_model.get_booster().predict(
                xgboost.DMatrix(cast_categories(explained_rows), enable_categorical=True), pred_contribs=True
            ),
            lambda: catboost_model.get_feature_importance(
                catboost.Pool(explained_rows, cat_features=text_columns), type="ShapValues"
            ),
        ],
        "importances": bind_baselines(lambda model, _: model.feature_importances_),
        "save": [
            lambda: lightgbm_model.booster_.save_model(files.create_path("light")),
            lambda: xgboost_model.save_model(files.create_path("x.ubj")),
            lambda: catboost_model.save_model(files.create_path("cat")),
        ],
        "load": [
            lambda: lightgbm.Booster(model_file=files["light"]),
            lambda: xgboost.Booster(model_file=files["x.ubj"]),
            lambda: catboost.CatBoostClassifier().load_model(files["cat"]),
        ],
        "pickle": bind_baselines(lambda model, _: pickle.loads(pickle.dumps(model))),
        "to_onnx": []
        if text_columns
        else [lambda: catboost_model.save_model(files.create_path("cat.onnx"), format="onnx")],
    }
    if y.max() == 1 and not (
        text_columns or sparse.issparse(X)
    ):  # The inputs on which scikit-learn has as many stages.
        staged = HistGradientBoostingClassifier(max_iter=N_TREES, max_depth=DEPTH, early_stopping=False)
        staged.fit(take_head(X, 1000), y[:1000])
        calls["staged_predict"] = [lambda: sum(1 for _ in staged.staged_predict(X))]
    return calls


def measure_best_time(call):
    """Return the minimum time of `call`. A fast call is repeated, which also excludes compilation."""
    first_seconds = measure_min_times({"call": call}, 0, 1)["call"]
    return first_seconds if first_seconds > 1 else measure_min_times({"call": call}, 0.03, 1)["call"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    warnings.filterwarnings("ignore", "Compression kept")
    names, cells, ratios = parser.parse_args().tables, {}, []
    with tempfile.TemporaryDirectory() as directory:
        for call in make_optiboost_calls(*TABLES["small"](), Path(directory)).values():
            call()
        for name in names:
            arguments = (*TABLES[name](), Path(directory))
            baseline_times = {
                title: min(map(measure_best_time, calls), default=None)
                for title, calls in make_baseline_calls(*arguments).items()
            }
            for title, call in make_optiboost_calls(*arguments).items():
                seconds, baseline_seconds = (
                    measure_best_time(call),
                    baseline_times.get("fit" if title.endswith("fit") else title),
                )
                cells.setdefault(title, []).append(
                    format_duration(seconds) + (f" ({seconds / baseline_seconds:.2f})" if baseline_seconds else "")
                )
                ratios += [(seconds / baseline_seconds, title, name)] if baseline_seconds else []
    print_header("Call", *names)
    for title, row in cells.items():
        print_row(title, *row)
    print("\nWorst: " + "; ".join(f"{call} on {name}, {ratio:.2f}" for ratio, call, name in sorted(ratios)[:-9:-1]))


if __name__ == "__main__":
    main()

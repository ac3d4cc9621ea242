"""Plots, explanations with a background, compression, ONNX, the theory functions and the experiments.

Each cell is optiboost's CPU time on one thread, and in brackets its ratio to the closest baseline's: lower is better.
"""

import argparse
import contextlib
import io
import math
import tempfile
import time
import warnings

import lightgbm
import numpy as np
import pandas as pd
import shap
from matplotlib.figure import Figure
from sklearn.calibration import CalibrationDisplay
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from threadpoolctl import threadpool_limits

from benchmarks.calls import DEPTH, N_TREES, TABLES, take_head
from benchmarks.common import format_duration, print_header, print_row
from optiboost import OptimalBoostClassifier, RandomFeatures, Tree, plots, theory
from optiboost.cli import optiboost

TABLE_NAMES = ["small", "large", "wide", "sparse", "text", "100 classes"]
TRAINING_ROWS, TRAINING_CELLS, EXPLAINED_ROWS, BACKGROUND_ROWS = 5000, 10**6, 20, 100
EXPERIMENTS = {
    "lower-bound": "--sizes 64 --points 128 --hypotheses 256 --gamma 0.02 --voters 3",
    "capacity": "--gammas 0.1,0.2 --hypotheses 64",
    "adversary": "--points 64 --voters 3",
    "voters": "--voters 3,5 --rounds 20",
    "learning-curve": "--steps 2 --rows 200",
    "sparsify": "--draws 36 --samples 100 --rounds 9",
}


def measure_cpu_time(call):
    """Return the minimum CPU time of at least two calls, which excludes imports and compilation."""
    times = []
    while sum(times) < 0.03 or len(times) < 2:
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def measure_cell(optiboost_call, baseline=None):
    seconds = measure_cpu_time(optiboost_call)
    return format_duration(seconds) + (f" ({seconds / measure_cpu_time(baseline):.2f})" if baseline else "")


def make_plot_call(display, *arguments, **options):
    return lambda: display.from_estimator(*arguments, ax=Figure().subplots(), **options)


def make_model_calls(X, y, _):
    """Return optiboost's calls, each with its baseline if any. LightGBM has as many trees, one per class per round."""
    n_rows = min(TRAINING_ROWS, TRAINING_CELLS // X.shape[1]) if isinstance(X, np.ndarray) else TRAINING_ROWS
    training, settings = (take_head(X, n_rows), y[:n_rows]), {"n_jobs": 1, "random_state": 0}
    model = OptimalBoostClassifier(Tree(DEPTH), 5, n_estimators=N_TREES // 5, **settings).fit(*training)
    fourier = OptimalBoostClassifier(RandomFeatures(128), 3, n_estimators=1, **settings).fit(*training)
    # The baseline's time includes encoding text. shap accepts neither categories nor sparse rows.
    text_columns = X.select_dtypes(exclude="number").columns if hasattr(X, "iloc") else []
    categories = {name: pd.Index(X[name].unique()) for name in text_columns}

    def encode_text(table):
        return (
            table.assign(**{name: categories[name].get_indexer(table[name]) for name in text_columns})
            if categories
            else table
        )

    def to_dense(table):
        return table.toarray() if hasattr(table, "toarray") else np.asarray(encode_text(table), float)

    is_binary, rows, background = y.max() == 1, take_head(X, EXPLAINED_ROWS), X[-BACKGROUND_ROWS:]
    rounds = N_TREES if is_binary else math.ceil(N_TREES / (y.max() + 1))
    lightgbm_model = lightgbm.LGBMClassifier(n_estimators=rounds, max_depth=DEPTH, verbose=-1, **settings)
    baseline = make_pipeline(FunctionTransformer(encode_text), lightgbm_model).fit(*training)
    return {
        "MarginDisplay": [make_plot_call(plots.MarginDisplay, model, X, y)],
        "MarginsByRoundDisplay": [make_plot_call(plots.MarginsByRoundDisplay, model, X, y)],
        "EdgesByRoundDisplay": [make_plot_call(plots.EdgesByRoundDisplay, model)],
        "CalibrationDisplay": [
            make_plot_call(plots.CalibrationDisplay, model, X, y),
            is_binary and make_plot_call(CalibrationDisplay, baseline, X, y, n_bins=10, strategy="quantile"),
        ],
        "ImportanceDisplay": [
            make_plot_call(plots.ImportanceDisplay, model),
            lambda: lightgbm.plot_importance(lightgbm_model, Figure().subplots(), max_num_features=20),
        ],
        "explain trees, with a background": [
            lambda: model.explain(rows, background),
            lambda: shap.TreeExplainer(lightgbm_model, to_dense(background)).shap_values(
                to_dense(rows), check_additivity=False
            ),
        ],
        "explain RandomFeatures": [lambda: fourier.explain(rows)],
        "explain RandomFeatures, two rows with a background": [lambda: fourier.explain(take_head(X, 2), background)],
        "compress": [lambda: model.compress(take_head(X, 20_000))],
        "to_onnx": [lambda: model.to_onnx().SerializeToString()],
    }


def make_theory_calls(u):
    """Return the theory calls on u points and 4u hypotheses."""
    rng, gamma = np.random.default_rng(0), 0.2 / math.sqrt(u)
    instance, margins = theory.adversarial_instance(u, 8, 4 * u, anchored=False, random_state=0), rng.random(10 * u)
    (X, y), table = instance.sample(u, 0), rng.random((u, 4))
    weights = np.full(u, 1 / u)
    return {
        "best_margin": lambda: theory.best_margin(instance.H, instance.concept),
        "best_margin of all_stumps": lambda: theory.best_margin(theory.all_stumps(table), instance.concept),
        "hard_instance": lambda: theory.hard_instance(u, u, gamma, 4 * u, random_state=0),
        "learnable_prefixes": lambda: theory.learnable_prefixes(instance.H, instance.concept, [5 * gamma]),
        "adversarial_instance": lambda: theory.adversarial_instance(u, 8, 4 * u),
        "Adversary.learn": lambda: theory.Adversary(instance, 0.05).learn(X, y, weights),
        "draw_sparse_voters": lambda: theory.draw_sparse_voters(weights, 4 * u, 1000),
        "sparse_voter_law": lambda: theory.sparse_voter_law(0.1, 4 * u),
        "sparse_loss": lambda: theory.sparse_loss(margins, 4 * u),
        "rounds_needed": lambda: theory.rounds_needed(u, gamma),
    }


def run_experiment(name):
    with tempfile.TemporaryDirectory() as directory, contextlib.redirect_stdout(io.StringIO()) as output:
        arguments = ["experiment", name, "--output", directory, "--repeats", "1", *EXPERIMENTS[name].split()]
        with contextlib.redirect_stderr(output):
            optiboost.main(arguments, standalone_mode=False)


def main(names=TABLE_NAMES):
    cells = {}
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        for name in names:
            for title, calls in make_model_calls(*TABLES[name]()).items():
                cells.setdefault(title, {})[name] = measure_cell(*calls)
        for name, u in {"small": 32, "large": 160}.items():
            for title, call in make_theory_calls(u).items() if name in names else ():
                cells.setdefault(title, {})[name] = measure_cell(call)
        for name in EXPERIMENTS if "small" in names else ():
            cells[f"experiment {name}"] = {"small": measure_cell(lambda name=name: run_experiment(name))}
    print_header("Call", *names)
    for title, row in cells.items():
        print_row(title, *(row.get(name, "") for name in names))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLE_NAMES, default=TABLE_NAMES)
    main(parser.parse_args().tables)

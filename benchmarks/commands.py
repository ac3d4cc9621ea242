"""Time start-up and each command in a fresh process, against an equivalent pandas and CatBoost script."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from benchmarks.calls import DEPTH, N_TREES, TABLES
from benchmarks.common import format_duration, make_table, measure_min_times, print_header, print_row

EXPLAINED_ROWS = 100
EQUAL_TREE_OPTIONS = (
    f"--learner tree --max-depth {DEPTH} --voters 5 --rounds {N_TREES // 5}",
    f"{N_TREES}, depth={DEPTH}, ",
)
# Each file's table, optiboost's options and the baseline's parameters. Files have no sparse form, and no weights.
FILES = {
    "small": (lambda: make_table(1000, 20), "", ""),
    "large": (lambda: make_table(50_000, 20), "", ""),
    **{name: (TABLES[name], *EQUAL_TREE_OPTIONS) for name in ("wide", "text", "100 classes")},
}


def build_commands(options, parameters):
    """Map each command's arguments to the equivalent baseline script."""

    def build_read_script(name):
        return (
            f"import pandas; X = pandas.read_csv('{name}'); y = X.pop('target'); "
            "text = X.select_dtypes(exclude='number').columns.tolist(); "
        )

    create_script = (
        f"import catboost; m = catboost.CatBoostClassifier({parameters}verbose=0, allow_writing_files=False); "
    )
    load_script = create_script + "m.load_model('baseline'); "
    probabilities = "p = pandas.DataFrame(m.predict_proba(X)); print(p.assign(label=p.idxmax(axis=1)).to_csv())"
    metrics = "from sklearn import metrics; print(metrics.classification_report(y, m.predict(X)))"
    shap_expression = "m.get_feature_importance(catboost.Pool(X, cat_features=text), type='ShapValues')"
    return {
        f"train all.csv --target target --output model {options}": (
            build_read_script("all.csv") + create_script + "m.fit(X, y, text).save_model('baseline')"
        ),
        "predict model all.csv": build_read_script("all.csv") + load_script + probabilities,
        "evaluate model all.csv": build_read_script("all.csv") + load_script + metrics,
        "explain model few.csv": (
            build_read_script("few.csv")
            + load_script
            + f"v = {shap_expression}; print(pandas.DataFrame(v[:, 0] if v.ndim > 2 else v).to_csv())"
        ),
        "export model --output model.onnx": load_script + "m.save_model('baseline.onnx', format='onnx')",
        "report model all.csv --output report.html": None,
    }


def write_files(directory, X, y):
    table = pd.DataFrame(X).add_prefix("x").round(4).assign(target=y)
    text_columns = table.select_dtypes(exclude="number").columns
    table[text_columns] = "level " + table[text_columns]
    table.to_csv(Path(directory, "all.csv"), index=False)
    table.head(EXPLAINED_ROWS).to_csv(Path(directory, "few.csv"), index=False)
    return len(text_columns) > 0


def main():
    with tempfile.TemporaryDirectory() as directory:

        def run_python(*arguments, **environment):
            options = {"cwd": directory, "capture_output": True, "check": True, "env": os.environ | environment}
            return subprocess.run([sys.executable, *arguments], **options)

        def compare_times(optiboost_arguments, script):
            calls = {"optiboost": lambda: run_python(*optiboost_arguments)} | (
                {"baseline": lambda: run_python("-c", script)} if script else {}
            )
            times = measure_min_times(calls, seconds=5, min_repeats=1 + (not script))
            ratio = f" ({times['optiboost'] / times['baseline']:.2f})" if script else ""
            return format_duration(times["optiboost"]) + ratio

        write_files(directory, *FILES["small"][0]())
        train, start = ("-m", "optiboost", "train", "all.csv", "--target", "target"), time.perf_counter()
        run_python(*train, NUMBA_CACHE_DIR=f"{directory}/empty")
        print_header("Start-up", "Time")
        print_row("The first `train` on small, compilation included", format_duration(time.perf_counter() - start))
        run_python(*train)
        estimator = "from optiboost import OptimalBoostClassifier; OptimalBoostClassifier()"
        print_row("`import optiboost` and an estimator", compare_times(("-c", estimator), "import sklearn.ensemble"))
        print_row("`optiboost --help`", compare_times(("-m", "optiboost", "--help"), None))
        cells = {}
        for make_data, options, parameters in FILES.values():
            has_text = write_files(directory, *make_data()[:2])
            for command, script in build_commands(options, parameters).items():
                name, *_ = arguments = command.split()
                is_unsupported = name == "export" and has_text  # CatBoost cannot export categories.
                cells.setdefault(name, []).append(
                    compare_times(("-m", "optiboost", *arguments), None if is_unsupported else script)
                )
        print_header("Command", *FILES)
        for name, row in cells.items():
            print_row(f"`{name}`", *row)


if __name__ == "__main__":
    main()

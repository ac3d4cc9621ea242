"""Helpers that run the command line in-process on a small table."""

import contextlib
import csv
import io
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from optiboost.cli import main

FAST_OPTIONS = ("--learner", "tree", "--max-depth", "3", "--voters", "3", "--rounds", "6", "--jobs", "1")


class CliResult(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str

    @property
    def rows(self):
        assert self.exit_code == 0, self.stderr
        return list(csv.DictReader(io.StringIO(self.stdout)))


def run_cli(*arguments):
    stdout, stderr = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr), pytest.raises(SystemExit) as exit_info:
        main(list(map(str, arguments)))
    stdout.seek(0)
    return CliResult(exit_info.value.code, stdout.read(), stderr.getvalue())


def make_customers(n_rows, seed, labels=("no", "yes")):
    rng = np.random.default_rng(seed)
    months, plan = rng.integers(48, size=n_rows), rng.choice(["basic", "plus"], n_rows)
    score = months + 10 * (plan == "plus") + rng.normal(0, 6, n_rows)
    return pd.DataFrame(
        {
            "name": [f"Person {seed}x{row}" for row in range(n_rows)],
            "months": months,
            "plan": plan,
            "left": np.array(labels)[(score * len(labels) // 58).clip(0, len(labels) - 1).astype(int)],
        }
    )


def save_csv(frame, path, **options):
    frame.to_csv(path, index=False, **options)
    return path


def train_model_file(frame, directory, *options):
    result = run_cli(
        "train", save_csv(frame, directory / "train.csv"), "-t", "left", "-o", directory / "m", *FAST_OPTIONS, *options
    )
    assert result.exit_code == 0, result.stderr
    return directory / "m"

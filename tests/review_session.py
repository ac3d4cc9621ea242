"""A simulated labeller who runs `optiboost label` on a pool whose true labels are known."""

import json

import numpy as np
import pandas as pd
from command_line import run_cli

KEY_COLUMN = "optiboost_key"


def make_items(row_count, seed=0, positive_fraction=0.5):
    """Return a pool and its true labels, which a threshold on `size` determines."""
    rng = np.random.default_rng(seed)
    size = rng.random(row_count).round(5)
    names = [f"item{seed}x{row}" for row in range(row_count)]
    frame = pd.DataFrame({"name": names, "size": size, "colour": rng.choice(["red", "blue"], row_count)})
    return frame, np.where(size < positive_fraction, "yes", "no")


def read_strings(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


class ReviewSession:
    def __init__(self, directory, frame, y_true):
        self.pool_path, self.sheet_path = directory / "pool.csv", directory / "labels.csv"
        self.log_path = directory / "labels.optiboost.sqlite"
        self.label_by_name = {}
        self.frame = frame.iloc[:0]
        self.append_rows(frame, y_true)

    def append_rows(self, frame, y_true):
        self.label_by_name |= dict(zip(frame.name, y_true, strict=True))
        self.frame = pd.concat([self.frame, frame], ignore_index=True)
        self.frame.to_csv(self.pool_path, index=False)

    def run(self, *options):
        return run_cli("label", self.pool_path, "-t", "label", "--labels", self.sheet_path, "--jobs", 1, *options)

    def run_json(self, *options):
        result = self.run("--json", *options)
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout) | {"stderr": result.stderr}

    def run_expecting_error(self, *options):
        before = self.sheet_path.read_bytes()
        result = self.run(*options)
        assert result.exit_code != 0
        assert self.sheet_path.read_bytes() == before
        return result.stderr

    def read_sheet(self):
        return read_strings(self.sheet_path)

    def write_labels(self, labels):
        """Set the cells at the given sheet row indices."""
        rows = self.read_sheet()
        rows.loc[list(labels), "label"] = list(labels.values())
        rows.to_csv(self.sheet_path, index=False)

    def fill_labels(self, limit=None):
        rows = self.read_sheet()
        self.write_labels(rows.name[rows.label == ""][:limit].map(self.label_by_name).to_dict())

    def run_until(self, predicate, *options):
        for _ in range(40):
            if predicate(result := self.run_json(*options)):
                return result
            self.fill_labels()
        raise AssertionError(f"the condition was not reached: {result}")

    def run_until_complete(self, *options):
        return self.run_until(lambda result: result["is_complete"], *options)

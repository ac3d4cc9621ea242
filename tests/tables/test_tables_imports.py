"""The modules that reading and writing import, checked in subprocesses."""

import gzip
import subprocess
import sys

import pandas as pd

SCRIPT = """
import io, sys
from optiboost.tables import CsvWriter, read_chunks, read_training
for path in sys.argv[1:]:
    table = read_training(path, "y")
    for chunk in [table] if path == "-" else read_chunks(path, table.layout, target="y"):
        CsvWriter(io.StringIO(), list(chunk.columns)).write(list(chunk.columns.values()))
        print(len(chunk.labels))
print(*{"numba", "pandas", "pyarrow", "scipy", "sklearn"} & set(sys.modules))
"""


def run_script(*paths, stdin_bytes=b""):
    result = subprocess.run([sys.executable, "-c", SCRIPT, *paths], input=stdin_bytes, capture_output=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.decode().split()


def make_frame(n_repeats):
    timestamps = pd.to_datetime(["2024-01-02 03:04", None], utc=True)
    return pd.DataFrame({"x": [1.5, None], "t": [None, "crème" * 30], "when": timestamps, "y": ["a", "b"]}).iloc[
        [0, 1] * n_repeats
    ]


def test_small_tables_import_only_arrow(tmp_path):
    make_frame(2).drop(columns="when").to_excel(tmp_path / "t.xlsx", index=False, engine="openpyxl")
    stdin_bytes = gzip.compress(make_frame(3).to_csv(index=False).encode())
    assert run_script(tmp_path / "t.xlsx", "-", stdin_bytes=stdin_bytes) == ["4", "6", "pyarrow"]


def test_large_tables_import_only_arrow(tmp_path):
    make_frame(15_000).to_csv(tmp_path / "t.csv", index=False, na_rep="NA")
    make_frame(15_000).to_parquet(tmp_path / "t.parquet", index=False)
    assert run_script(tmp_path / "t.csv", tmp_path / "t.parquet") == ["30000", "30000", "pyarrow"]

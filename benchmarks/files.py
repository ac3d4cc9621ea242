"""Time reading and writing data files against pandas, in a running process and in a new one that includes imports."""

import bz2
import gzip
import io
import lzma
import subprocess
import sys
import tempfile
from compression import zstd
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.common import format_duration, make_table, measure_min_times, print_header, print_row
from optiboost.tables import CsvWriter, read_chunks, read_training


def make_numeric_frame(n_rows, n_columns):
    X, y = make_table(n_rows, n_columns)
    return pl.DataFrame(X.round(4)).with_columns(y=y)


def make_text_frame(n_rows, n_columns):
    rng = np.random.default_rng(0)
    category_counts = np.geomspace(2, 2000, n_columns).astype(int)
    columns = {
        f"t{i}": "value " + pl.Series(rng.integers(n, size=n_rows)).cast(str) for i, n in enumerate(category_counts)
    }
    return pl.DataFrame(columns).with_columns(y=rng.integers(2, size=n_rows))


FILES = [
    ("csv", make_numeric_frame, 1_000, 20),
    ("csv", make_numeric_frame, 50_000, 20),
    ("csv", make_numeric_frame, 500_000, 20),
    ("csv", make_numeric_frame, 500, 5_000),
    ("csv", make_text_frame, 500_000, 12),
    ("parquet", make_numeric_frame, 200_000, 20),
    ("parquet", make_text_frame, 100_000, 12),
]


def make_subprocess_call(code):
    return partial(subprocess.run, [sys.executable, "-c", code], check=True)


def time_reading(path, suffix):
    layout = read_training(path, "y").layout
    calls = {
        "train": lambda: read_training(path, "y"),
        "predict": lambda: sum(map(len, read_chunks(path, layout))),
        "pandas": lambda: getattr(pd, f"read_{suffix}")(path),
        "new": make_subprocess_call(f"import optiboost.tables; optiboost.tables.read_training({path!r}, 'y')"),
        "new pandas": make_subprocess_call(f"import pandas; pandas.read_{suffix}({path!r})"),
    }
    return measure_min_times(calls, seconds=1.5, min_repeats=1).values()


def make_abstracts(n_rows):
    rng = np.random.default_rng(0)
    words = np.array(["".join(letters) for letters in rng.choice(list("abcdefghilmnoprstu"), (5000, 6))], object)
    titles, abstracts = ([" ".join(row) for row in rng.choice(words, (n_rows, n_words))] for n_words in (10, 100))
    return pl.DataFrame({"title": titles, "abstract": abstracts, "y": rng.choice(["no", "yes"], n_rows)})


def format_records(template, frame):
    return "".join(template.format(*row) for row in frame.iter_rows()).encode()


SERIALIZERS = {
    "TSV without quoting": lambda frame: b"title\tabstract\ty\n" + format_records('"{}" in\t{}\t{}\n', frame),
    "JSON Lines": lambda frame: frame.write_ndjson().encode(),
    "RIS": partial(format_records, "TY  - JOUR\nTI  - {}\nAB  - {}\nZZ  - {}\nER  - \n\n"),
    "MEDLINE": partial(format_records, "PMID- 1\nTI  - {}\nAB  - {}\nZZ  - {}\n\n"),
    "CSV, gzip": lambda frame: gzip.compress(frame.write_csv().encode(), 1),
    "CSV, bzip2": lambda frame: bz2.compress(frame.write_csv().encode(), 1),
    "CSV, xz": lambda frame: lzma.compress(frame.write_csv().encode(), preset=0),
    "CSV, zstd": lambda frame: zstd.compress(frame.write_csv().encode()),
}


def print_scaling(directory):
    """Print the time to read abstracts for training in each format, at two sizes."""
    print_header("Format", "2,000 rows", "20,000 rows", "Ratio")
    frames = [make_abstracts(n_rows) for n_rows in (2_000, 20_000)]
    for name, serialize in SERIALIZERS.items():
        calls = {}
        for frame in frames:
            path = Path(directory, f"abstracts-{len(frame)}")
            path.write_bytes(serialize(frame))
            calls[path.name] = partial(read_training, path, "ZZ" if name in ("RIS", "MEDLINE") else "y")
        small_time, large_time = measure_min_times(calls, seconds=1.5, min_repeats=1).values()
        print_row(name, format_duration(small_time), format_duration(large_time), f"{large_time / small_time:.1f}")


def time_writing(n_rows):
    rng = np.random.default_rng(0)
    probabilities = rng.random(n_rows)
    labels = rng.choice(np.array(["no", "yes"], object), n_rows)
    columns = {"prediction": labels, "no": 1 - probabilities, "yes": probabilities}
    frame = pd.DataFrame(columns)
    calls = {
        "optiboost": lambda: CsvWriter(io.StringIO(), list(columns)).write(list(columns.values())),
        "pandas": lambda: frame.to_csv(io.StringIO(), index=False),
    }
    return measure_min_times(calls).values()


def main():
    print_header("File", "Training", "Prediction", "pandas", "Training, new process", "pandas, new process")
    with tempfile.TemporaryDirectory() as directory:
        for suffix, make_frame, n_rows, n_columns in FILES:
            path = str(Path(directory, f"table.{suffix}"))
            getattr(make_frame(n_rows, n_columns), f"write_{suffix}")(path)
            name = (
                f"Read {suffix}, {n_rows:,} × {n_columns:,}, "
                f"{'numbers' if make_frame is make_numeric_frame else 'text'}"
            )
            print_row(name, *map(format_duration, time_reading(path, suffix)))
    print_row("Write 100,000 predictions", "", *map(format_duration, time_writing(100_000)), "", "")
    with tempfile.TemporaryDirectory() as directory:
        print_scaling(directory)


if __name__ == "__main__":
    main()

"""Seeded property tests of the table reader: it returns the correct table or raises a `TableError`."""

import bz2
import csv
import datetime as dt
import gzip
import io
import os
import random
import re
from compression import zstd

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from table_files import make_workbook

from optiboost.tables import FileOptions, TableError, read_cells, read_chunks, read_training
from optiboost.tables.file_input import open_table

SEEDS = range(int(os.environ.get("OPTIBOOST_TABLE_SEEDS", "40")))
WORDS = ["red", "dark blue", "a,b", "c;d", 'say "hi"', "two\nlines", "crème", "=1+1", "#3", "None", "e|f"]
DATE_FORMATS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%Y-%m-%dT%H:%M:%SZ"]


def generate_table(rng):
    generators = [
        lambda: round(rng.gauss(0, 3000), n_digits),
        lambda: rng.choice(WORDS),
        lambda: dt.datetime(2020, 1, 1) + dt.timedelta(rng.randrange(2000)),
    ]
    row_count, n_digits = rng.choice([1, 3, 20, 130]), rng.choice([0, 1, 3])
    table = {}
    for index in range(rng.randint(1, 5)):
        generate_cell = rng.choice(generators)
        table[f"f{index}"] = [None if row and rng.random() < 0.1 else generate_cell() for row in range(row_count)]
        table[f"f{index}"][0] = "red" if generate_cell is generators[1] else table[f"f{index}"][0]
    return table | {"y": [rng.choice(["007", "yes", "no"]) for _ in range(row_count)]}


def serialize_table(table, rng):
    """Return `table` as bytes in a random format, and the `FileOptions` that resolve its ambiguities."""
    separator, decimal_separator, date_format = rng.choice(",;\t|"), rng.choice(".,"), rng.choice(DATE_FORMATS)
    missing_marker, padding, use_thousands_separator = (
        rng.choice(["", "?", "NA"]),
        rng.choice(["", " "]),
        rng.random() < 0.3,
    )

    def format_cell(value):
        if isinstance(value, float):
            text = f"{value:,}" if use_thousands_separator else repr(value)
            return text.translate({46: 44, 44: 46}) if decimal_separator == "," else text
        return value.strftime(date_format) if isinstance(value, dt.datetime) else value or missing_marker

    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=rng.choice(["\n", "\r\n"]))
    if rng.random() < 0.3:
        writer.writerow(["Report"] + [""] * rng.choice([0, len(table) - 1]))
    writer.writerow(table)
    for row in zip(*table.values(), strict=True):
        writer.writerow(padding + format_cell(value) + padding for value in row)
        if rng.random() < 0.05:
            writer.writerow([""] * rng.choice([0, len(table)]))
    content = text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    options = FileOptions(decimal=decimal_separator, date_order="mdy" if date_format.startswith("%m") else "dmy")
    return gzip.compress(content, mtime=0) if rng.random() < 0.2 else content, options


def assert_table_equal(expected, actual):
    assert list(actual.columns) == list(expected)[:-1]
    assert actual.labels.tolist() == expected["y"]
    for name, column in actual.columns.items():
        dtype = {float: float, str: object, dt.datetime: "datetime64[us]"}[type(expected[name][0])]
        assert_array_equal(column, np.array(expected[name], dtype), strict=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_format_round_trips_or_reports_ambiguity(seed, tmp_path):
    rng, path = random.Random(seed), tmp_path / "table"
    table = generate_table(rng)
    content, options = serialize_table(table, rng)
    path.write_bytes(content)
    training = read_training(path, "y", options)
    assert_table_equal(table, training)
    try:
        assert_table_equal(table, read_training(path, "y"))
    except TableError as error:
        assert "can be read in two ways" in str(error)
    content, options = serialize_table(table, rng)
    path.write_bytes(content)
    (chunk,) = read_chunks(path, training.layout, options, target="y")
    assert_table_equal(table, chunk)


@pytest.mark.parametrize("seed", SEEDS)
def test_corrupt_file_parses_or_raises_table_error(seed, tmp_path):
    rng, path = random.Random(seed), tmp_path / "table"
    table = generate_table(rng)
    frame = pd.DataFrame(table)
    frame.to_parquet(path)
    layout = read_training(path, "y").layout
    if seed % 4 == 0:
        frame.to_excel(path, index=False, engine="openpyxl")
    content = bytearray(path.read_bytes() if seed % 4 < 2 else serialize_table(table, rng)[0])
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(content) + 1)
        replacement = rng.choice([b'"', b"\n", b",", b"\0", b"\xff", b"9" * 30, b"", rng.randbytes(3)])
        content[start : start + rng.choice([0, len(replacement), len(replacement), 40])] = replacement
    path.write_bytes(content)
    for read in (lambda: [read_training(path, "y")], lambda: list(read_chunks(path, layout, target="y"))):
        try:
            for chunk in read():
                assert {len(column) for column in chunk.columns.values()} == {len(chunk.labels)}
        except TableError as error:
            assert len(str(error).splitlines()) == 1


TEXT_FRAGMENTS = [
    '"',
    '"',
    '""',
    ",",
    ", ",
    ";",
    "\t",
    "|",
    "\n",
    "\n\n",
    " ",
    "\\",
    "'",
    "é",
    "東京",
    "שלום",
    "😀",
    "\u2028",
]
TEXT_FRAGMENTS += ["word", "two words", "other", "text"] * 3


def generate_texts(rng, n_columns, excluded_characters):
    fragments = [text for text in TEXT_FRAGMENTS if not set(text) & set(excluded_characters)]
    fragments = rng.sample(fragments, rng.randint(2, len(fragments)))

    def generate_cell():
        parts = rng.choices(fragments, k=rng.randint(0, 4))
        parts.insert(rng.randint(0, len(parts)), f"w{rng.randrange(1000)}")
        return "".join(parts).strip()

    return [[generate_cell() for _ in range(n_columns)] for _ in range(rng.choice([1, 2, 5, 30, 130]))]


def serialize_texts(rng, file_format):
    """Return the names, rows and bytes of a random table, and the options that state its dialect."""
    names = ["title", "abstract", "keywords"][: rng.randint(1, 3)]
    separator = rng.choice(",;\t|") if len(names) > 1 else ","
    excluded_characters = {"unquoted": "\n" + separator * (len(names) > 1), "RIS": "\n", "MEDLINE": "\n"}
    rows = generate_texts(rng, len(names), excluded_characters.get(file_format, ""))
    frame = pd.DataFrame(rows, columns=names)
    options = {}
    if file_format in ("quoted", "unquoted"):
        options = {
            "separator": separator if len(names) > 1 else "none",
            "quoting": file_format == "quoted",
            "header": True,
        }
    if file_format == "Parquet":
        return names, rows, frame.to_parquet(), options
    if file_format == "xlsx":
        return names, rows, make_workbook(s=[names, *rows]), options
    if file_format == "quoted":
        text = frame.to_csv(index=False, sep=separator, quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    elif file_format == "unquoted":
        text = "".join(separator.join(row) + "\n" for row in [names, *rows])
    elif file_format == "JSON Lines":
        text = frame.to_json(orient="records", lines=True, force_ascii=rng.random() < 0.5)
    else:
        start, tags, end = (
            ("TY  - JOUR\n", "TI AB KW", "ER  - \n") if file_format == "RIS" else ("PMID- 1\n", "TI AB OT", "\n")
        )
        text = "".join(start + "".join(map("{}  - {}\n".format, tags.split(), row, strict=False)) + end for row in rows)
    content = text.replace("\n", rng.choice(["\n", "\r\n"])).encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))
    return names, rows, rng.choice([bytes, bytes, gzip.compress, bz2.compress, zstd.compress])(content), options


@pytest.mark.parametrize("file_format", ["quoted", "unquoted", "JSON Lines", "RIS", "MEDLINE", "Parquet", "xlsx"])
def test_awkward_text_round_trips_or_names_the_option(file_format, tmp_path):
    path = tmp_path / "table"
    n_rejected = 0
    for seed in SEEDS:
        names, rows, content, options = serialize_texts(random.Random(seed), file_format)
        path.write_bytes(content)

        def read_rows(expected_names, names=names, **options):
            cells = read_cells(path, FileOptions(**options), expected_names)
            return cells.names[: len(names)], list(map(list, zip(*cells.columns[: len(names)], strict=True)))

        assert read_rows([], **options) == (names, rows), seed
        for target in (names[-1], "absent"):
            try:
                actual = read_rows([target])
            except TableError as error:
                assert options, seed
                assert re.search("--no-quoting|--separator|--no-header", str(error)), seed
                n_rejected += 1
                continue
            if actual != (names, rows):
                assert options, seed
                # An unquoted file may be valid CSV, and a single column a table under a title.
                if actual[0] == names == ["title"] and all(cell[-1] in ",;|" for (cell,) in rows):
                    assert actual[1] == [[cell[:-1].strip()] for (cell,) in rows], seed  # A trailing separator.
                elif file_format == "quoted" or actual != read_rows([], **options | {"quoting": True}):
                    assert (len(names), target) == (1, "absent"), seed
                    with open_table(path, FileOptions(), [target], diagnostics := []):
                        assert "above the table" in diagnostics[0], seed
    assert n_rejected <= len(SEEDS) / 2

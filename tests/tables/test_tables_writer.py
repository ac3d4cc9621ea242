"""The CSV writer, checked by reading its output with the standard library."""

import csv
import io
import random

import numpy as np
import pytest

from optiboost.tables import CsvWriter


def write_and_read(header, *batches, **options):
    stream = io.StringIO(newline="")
    writer = CsvWriter(stream, header, **options)
    for columns in batches:
        writer.write(columns)
    return list(csv.reader(io.StringIO(stream.getvalue(), newline="")))


def test_formulas_are_escaped_with_one_message():
    formulas = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", "\r1", " =1", "＝1", "--"]
    non_formulas = ["+", "-", "-1", "+1.5e-3", "-0,5", "007", "a=b", "<=50K"]
    diagnostics = []
    rows = write_and_read(["=name"], [np.array(formulas, object)], [np.array(non_formulas)], note=diagnostics.append)
    assert [cell for (cell,) in rows] == ["'" + text for text in ["=name", *formulas]] + non_formulas
    assert len(diagnostics) == 1


def test_strings_and_floats_round_trip_without_escaping():
    rng = random.Random(0)
    texts = ["".join(rng.choices('a ,;"\r\n\t=é', k=rng.randrange(5))) for _ in range(500)]
    floats = np.random.default_rng(0).normal(size=500)
    _, *rows = write_and_read(["t", "f"], [np.array(texts, object), floats], escape_formulas=False)
    assert [(text, float(number)) for text, number in rows] == list(zip(texts, floats, strict=True))


def test_missing_values_keep_their_rows():
    assert write_and_read(["x"], [np.array([None, "a"])], [np.array([np.nan])]) == [["x"], [""], ["a"], [""]]


def test_unequal_column_lengths_are_rejected():
    with pytest.raises(ValueError, match="2 columns"):
        write_and_read(["a", "b"], [np.zeros(2), np.zeros(3)])

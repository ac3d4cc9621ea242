"""Detection of record numbers, such as `Id`, from a column's values alone.

A record number follows the order in which rows were collected, which often follows the label. New rows have new
numbers, so a model that learns from it fails on them while its out-of-bag error stays low. No label is read here.
"""

import math
from collections.abc import Iterable

import numpy as np

_MIN_ROWS = 20
_MIN_EXPECTED_TIES = 8.0  # Independent draws then have no tie with probability exp(-8).
_MAX_UNIFORM_DEVIATION = 0.1  # the Kolmogorov-Smirnov distance
_MAX_COLUMNS = 3  # More such columns are rank-transformed features.


def is_record_number(values: np.ndarray) -> bool:
    """Whether `values` are unique integers that are too dense, or too regularly ordered, to be independent draws."""
    if values.dtype.kind not in "fiu" or len(values) < _MIN_ROWS:
        return False
    values = values.astype(float, copy=False)
    if not (values == np.rint(values)).all() or np.abs(values).max() > 2**62:
        return False
    sorted_values = np.sort(values)
    gaps = np.diff(sorted_values).astype(np.int64)
    if not gaps.all():
        return False
    # The gaps between independent draws are locally exponential, so their median gives the draws per possible value.
    gaps //= np.gcd.reduce(gaps)
    median_gap = np.median(gaps)
    density = -math.log1p(-min(0.9, np.mean(gaps <= median_gap))) / (median_gap + 0.5)
    if len(values) * density / 2 >= _MIN_EXPECTED_TIES:
        return True
    is_monotonic = np.array_equal(values, sorted_values) or np.array_equal(values[::-1], sorted_values)
    quantiles = (sorted_values - sorted_values[0]) / np.ptp(sorted_values)
    return is_monotonic and bool(np.abs(quantiles - np.linspace(0, 1, len(values))).max() <= _MAX_UNIFORM_DEVIATION)


def find_record_numbers[Key](candidates: Iterable[tuple[Key, np.ndarray]], n_columns: int) -> list[Key]:
    """Return the keys of the record numbers among `candidates`, unless they are all of a table's `n_columns`."""
    keys = [key for key, values in candidates if is_record_number(values)]
    return keys if len(keys) <= min(_MAX_COLUMNS, n_columns - 1) else []

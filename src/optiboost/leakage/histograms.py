"""Coarse histograms of many columns at once, whose bin edges are no row's value."""

from dataclasses import dataclass

import numpy as np

from optiboost.runtime.chunks import make_chunk_slices

_QUANTILES = np.array([0.01, 0.03, 0.07, 0.15, 0.25, 0.37, 0.5, 0.63, 0.75, 0.85, 0.93, 0.97, 0.99])
N_EDGES = len(_QUANTILES) + 2  # with one edge beyond each end of the range


def _count_greater(values: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Count the `values` (columns × rows) that exceed each of their column's `thresholds`."""
    counts = np.zeros(thresholds.shape, np.int64)
    for columns in make_chunk_slices(len(values), values.shape[1] * thresholds.shape[1], 1 << 19):
        is_greater = values[columns, None, :] > thresholds[columns, :, None]
        counts[columns] = np.bitwise_count(np.packbits(is_greater, axis=2)).sum(axis=2)
    return counts


def _find_round_number(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Return a number with few binary digits in the middle half of each interval, or infinity if it has none."""
    step = np.exp2(np.floor(np.log2((upper - lower) / 2)))
    number = np.rint((lower / 2 + upper / 2) / step) * step
    return np.where((lower < number) & (number < upper), number, np.inf)


def _fit_edges(values: np.ndarray, categorical_mask: np.ndarray, min_tail_rows: int) -> np.ndarray:
    sorted_values = np.sort(values, axis=1)
    n_present = np.count_nonzero(values == values, axis=1, keepdims=True)

    def select_ranks(ranks: np.ndarray) -> np.ndarray:
        return np.take_along_axis(sorted_values, ranks.clip(0, values.shape[1] - 1), axis=1)

    first, last = np.full_like(n_present, min_tail_rows - 1), n_present - min_tail_rows
    low, high = select_ranks(first), select_ranks(last)
    quantiles = select_ranks((_QUANTILES * n_present).astype(np.intp).clip(first, last))
    next_values = select_ranks(n_present - _count_greater(values, quantiles))
    with np.errstate(all="ignore"):  # An empty or overflowing interval gives no edge.
        spread = np.where(high > low, high - low, np.where(high == 0, 1.0, np.abs(high)))
        edges = _find_round_number(
            np.hstack([low - spread, quantiles, high]),
            np.hstack([low, np.where(next_values > high, np.nan, next_values), high + spread]),
        )
    edges[(last < first)[:, 0]] = np.inf
    has_few_categories = categorical_mask & (select_ranks(n_present - 1)[:, 0] < N_EDGES - 1)
    edges[has_few_categories] = np.arange(N_EDGES) - 0.5
    edges[:, 1:][edges[:, 1:] == edges[:, :-1]] = np.inf
    return np.sort(edges, axis=1)


def count_values(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """For each column of `values` (columns × rows), count the values that are present, then those above each edge."""
    return _count_greater(values, np.hstack([np.full((len(edges), 1), -np.inf), edges]))


@dataclass(frozen=True)
class Histograms:
    """The cumulative counts of a sample of rows, by column."""

    edges: np.ndarray  # columns × N_EDGES, ascending and padded with infinity
    counts: np.ndarray  # the result of `count_values`
    n_rows: int

    @classmethod
    def from_values(cls, values: np.ndarray, categorical_mask: np.ndarray, min_tail_rows: int) -> Histograms:
        """Bin `values` (columns × rows). Values beyond the `min_tail_rows`-th from either end affect no edge."""
        edges = _fit_edges(values, categorical_mask, min_tail_rows)
        return cls(edges, count_values(values, edges), values.shape[1])

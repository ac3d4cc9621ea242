"""Selection of the inputs of a linear or Fourier model from its training rows."""

import numpy as np

from optiboost.data.table import MIN_CATEGORY_COUNT, Table
from optiboost.learners.toolkit.inputs import MISSING_CODE, NUMERIC_CODE, InputTransformer
from optiboost.runtime.chunks import make_chunk_slices

_MAX_SPARSE_COLUMNS = 2048
_MAX_CATEGORIES = 64
_SCALE_BITS = 5
_MIN_STD = 1e-300  # The reciprocal of a smaller value could overflow.
_INDICATOR_SCALE = 1.5  # Standardisation would inflate a rare indicator, so binary inputs are scaled by their range.


def _find_top_indices(values: np.ndarray, max_count: int) -> np.ndarray:
    """Return the indices of the `max_count` largest values, in ascending order."""
    return np.sort(np.argsort(-values, kind="stable")[:max_count])


def _select_numeric_columns(table: Table) -> np.ndarray:
    if not table.is_sparse:
        return np.flatnonzero(~table.categorical_mask)
    n_stored = np.bincount(table.values.tocsr().indices, minlength=table.values.shape[1])
    return _find_top_indices(n_stored, _MAX_SPARSE_COLUMNS)


def truncate_mantissa(values: np.ndarray) -> np.ndarray:
    """Keep `_SCALE_BITS` significant bits, so that a scale derived from one training value does not disclose it."""
    mantissas, exponents = np.frexp(values)
    return np.ldexp(np.trunc(np.ldexp(mantissas, _SCALE_BITS)), exponents - _SCALE_BITS)


def _fit_standardisation(x: np.ndarray, missing: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the indices, means and scales of the non-constant columns."""
    low = np.fmin.reduce(x)
    high = np.fmax.reduce(x)
    magnitude = np.fmax(np.fmax(-low, high), _MIN_STD)  # Dividing by it keeps every sum and square finite.
    scaled = np.where(missing, 0.0, x / magnitude)
    mean = scaled.sum(axis=0) / (~missing).sum(axis=0).clip(1)
    std = np.sqrt((np.where(missing, 0.0, scaled - mean) ** 2).mean(axis=0))
    is_binary = ((x == low) | (x == high) | missing).all(axis=0)
    # The exact range and mean of a column such as (0, 0, 0, salary) would disclose the salary.
    half_range = truncate_mantissa(high / 2 - low / 2) / magnitude
    std = np.where(is_binary, 2 * half_range / _INDICATOR_SCALE, std)
    has_precise_values = is_binary & (truncate_mantissa(high / 2 - low / 2) != high / 2 - low / 2)
    mean = np.where(has_precise_values, mean - np.fmod(mean, np.fmax(half_range / 512, _MIN_STD)), mean)
    nonconstant_columns = np.flatnonzero((high > low) & (std > _MIN_STD / magnitude))
    return (
        nonconstant_columns,
        (mean * magnitude)[nonconstant_columns],
        1 / std[nonconstant_columns] / magnitude[nonconstant_columns],
    )


def _find_frequent_categories(codes: np.ndarray) -> list[int]:
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp))
    return [
        category
        for category in _find_top_indices(counts, _MAX_CATEGORIES)
        if MIN_CATEGORY_COUNT <= counts[category] < len(codes)
    ]


def build_candidate_inputs(table: Table) -> InputTransformer:
    """Select non-constant numeric columns, missing-value indicators and frequent categories, without using labels."""
    columns = _select_numeric_columns(table)
    x = table.to_dense(columns=columns)
    missing = np.isnan(x)
    nonconstant_columns, means, scales = _fit_standardisation(x, missing)
    is_partly_missing = missing.any(axis=0) & ~missing.all(axis=0)
    indicators = [(column, MISSING_CODE) for column in columns[is_partly_missing]]
    for column in np.flatnonzero(table.categorical_mask):
        indicators += [(column, category) for category in _find_frequent_categories(table.values[:, column])]
    indicator_columns, codes = np.array(indicators, np.int32).reshape(-1, 2).T
    return InputTransformer(
        feature=np.append(columns[nonconstant_columns], indicator_columns).astype(np.int32),
        code=np.append(np.full(len(nonconstant_columns), NUMERIC_CODE), codes).astype(np.int32),
        mean=np.append(means, np.zeros(len(indicators))),
        scale=np.append(scales, np.where(codes == MISSING_CODE, 1.0, _INDICATOR_SCALE)),
    )


def select_relevant_inputs(
    inputs: InputTransformer, table: Table, targets: np.ndarray, max_count: int
) -> InputTransformer:
    """Select at most `max_count` inputs, by largest covariance with `targets` (rows × classes)."""
    if len(inputs) <= max_count:
        return inputs
    centred = targets - targets.mean(axis=0)
    relevance = np.empty(len(inputs))
    for chunk in make_chunk_slices(len(inputs), len(table)):
        covariances = centred.T @ inputs.select(chunk).transform(table)
        relevance[chunk] = (covariances**2).sum(axis=0)
    return inputs.select(_find_top_indices(relevance, max_count))

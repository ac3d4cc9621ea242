"""Encoding of the `groups` argument as integer group ids."""

import numpy as np
from numpy.typing import ArrayLike

from optiboost.data.labels import to_array_with_missing
from optiboost.data.normalization import is_missing


def renumber_by_first_occurrence(values: np.ndarray) -> np.ndarray:
    """Number the distinct `values` from 0 by first occurrence, so that the ids do not depend on their sort order."""
    _, first_indices, inverse = np.unique(values, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_indices))[inverse]


def encode_groups(groups: ArrayLike, n_rows: int) -> np.ndarray:
    """Validate `groups` and return each row's group id, starting at 0."""
    values = to_array_with_missing(groups)
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"groups needs one value for each of the {n_rows:,} rows, but its shape is {values.shape}.")
    values = values.ravel()
    if values.dtype == object:
        id_by_value: dict[object, int] = {}
        values = np.array([id_by_value.setdefault(value, len(id_by_value)) for value in values])
        missing_mask = np.array([is_missing(value) for value in id_by_value])[values]
    else:
        missing_mask = values != values
    if missing_mask.any():
        raise ValueError(
            f"groups has a missing value in row {missing_mask.argmax()}. "
            f"Use a unique value for a row that is in no group."
        )
    return renumber_by_first_occurrence(values)


def find_connected_groups(n_rows: int, first_rows: np.ndarray, second_rows: np.ndarray) -> np.ndarray:
    """Return the group ids of the finest grouping that joins each of `first_rows` with its `second_rows` entry."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    edges = coo_array((np.ones(len(first_rows)), (first_rows, second_rows)), (n_rows, n_rows))
    return renumber_by_first_occurrence(connected_components(edges, directed=False)[1])


def find_first_rows(keys: np.ndarray) -> np.ndarray:
    """Return, for each row, the index of the first row with the same key. NaN equals no key."""
    _, first_indices, inverse = np.unique(keys, return_index=True, return_inverse=True, equal_nan=False)
    return first_indices[inverse]

"""Encoding of labels as class indices."""

from numbers import Real
from typing import Any

import numpy as np

from optiboost.data.categories import UNKNOWN, match_labels
from optiboost.data.columns import Column, factorize_cells, is_pandas, to_object_array
from optiboost.data.normalization import is_missing, to_canonical_string
from optiboost.data.schema import ParseOptions
from optiboost.runtime import limits

_COLLECTION_TYPES = (list, tuple, set, dict, np.ndarray)
_MISSING_VALUE_STRINGS = ("nan", "NaN", "<NA>")  # The results of converting a missing value to a string.
_UNLABELLED_MARKERS = (-1, "-1", "-1.0", "None", "?", "NA", "N/A", "null", "NULL")


def reject_multiple_labels(y: Any) -> None:
    """Reject a collection as a row's label. A list of one-element rows is a column vector, which is accepted."""
    is_list = isinstance(y, list | tuple)
    cells = y if is_list else np.asarray(y)
    if not is_list and (cells.dtype != object or cells.ndim != 1):
        return
    cell_types = set(map(type, cells))
    is_collection = [issubclass(cell_type, _COLLECTION_TYPES) for cell_type in cell_types]
    if not any(is_collection) or (not is_list and cell_types == {tuple}):  # A tuple in an array is one hashable label.
        return
    lengths = {
        row: len(cell) for row, cell in enumerate(cells) if isinstance(cell, _COLLECTION_TYPES) and np.iterable(cell)
    }
    is_column_vector = is_list and all(is_collection) and cell_types.isdisjoint((set, dict))
    row = next(
        (row for row, length in lengths.items() if length != 1),
        None if is_column_vector else min(lengths, default=None),
    )
    if row is not None:
        raise ValueError(
            f"y should be a 1d array with one label per row, but row {row} is a collection of length {lengths[row]}. "
            "Multi-label classification is not supported: fit one classifier per label."
        )


def reject_unlabelled_markers(y: Any) -> None:
    """Reject a pool's label that probably denotes an unlabelled row. In a masked array, only the mask does."""
    if y is None or isinstance(y, np.ma.MaskedArray):
        return
    reject_multiple_labels(y)
    labels = set(np.asarray(y, object).ravel().tolist())
    present_labels = {label for label in labels if not is_missing(label) and label != ""}
    markers: tuple[object, ...] = _MISSING_VALUE_STRINGS
    # A pool has unlabelled rows, so if no label is missing, some other value is likely to denote them.
    if len(present_labels) == len(labels) and present_labels not in ({-1, 1}, {"-1", "1"}, {"-1", "+1"}):
        markers += _UNLABELLED_MARKERS
    for marker in markers:
        if marker in present_labels:
            raise ValueError(
                f"y contains {marker!r}, which may denote an unlabelled row or a class. Use None or NaN for unlabelled "
                f"rows. If {marker!r} is a class, pass numpy.ma.masked_array(y)."
            )


def to_array_with_missing(values: Any) -> np.ndarray:
    """Convert one value per row to an array in which missing values remain missing."""
    array = np.asarray(values)
    if np.ma.is_masked(values):
        return np.where(values.mask, np.array(None), array)
    if array.dtype.kind in "US" and isinstance(values, list | tuple):
        cells = np.asarray(values, object)
        return cells if any(map(is_missing, cells.flat)) else array  # NumPy coerces NaN among strings to "nan".
    return array


def _factorize_labels(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Validate `y` and return the distinct labels and each row's index among them."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    reject_multiple_labels(y)
    labels = to_array_with_missing(y)
    if labels.ndim != 1:
        from sklearn.utils.validation import column_or_1d  # Lazy, so that the report does not import scikit-learn.

        labels = column_or_1d(labels, warn=True)
    if len(labels) != n_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {n_rows}, y has {len(labels)}."
        )
    if labels.dtype == object:
        codes, values = factorize_cells(labels)
        unique_labels = to_object_array(values)
    else:
        unique_labels = np.unique(labels)
        codes = np.searchsorted(unique_labels, labels)
    if any(map(is_missing, unique_labels)):
        row = np.argmax(np.array([*map(is_missing, unique_labels)])[codes])
        raise ValueError(f"Input y contains NaN or another missing label, in row {row}. Remove such rows.")
    return unique_labels, codes


def encode_labels(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes and each row's class index."""
    classes, codes = _factorize_labels(y, n_rows)
    if classes.dtype == object and all(isinstance(label, Real | np.bool_) for label in classes):
        classes = np.array(classes.tolist())
    if classes.dtype.kind == "f" and np.isinf(classes).any():
        raise ValueError("Input y contains infinity.")
    if classes.dtype.kind == "c" or (classes.dtype.kind == "f" and (classes != np.floor(classes)).any()):
        raise ValueError(
            "Unknown label type: continuous. y has non-integer values, so this is probably a regression "
            "problem, and optiboost only classifies. If the values are classes, pass them as strings."
        )
    limits.check_class_count(len(classes), is_numeric=classes.dtype.kind in "iuf")
    try:
        order = np.argsort(classes)
    except TypeError:  # Labels of several types.
        order = np.argsort([f"{type(label).__name__} {label}" for label in classes])
    return classes[order], np.argsort(order).astype(np.int16)[codes]


def lookup_class_indices(y: Any, classes: np.ndarray, n_rows: int) -> np.ndarray:
    """Return each row's index in `classes`, or -1. A model trained on a file has string classes, so 1 matches "1"."""
    unique_labels, codes = _factorize_labels(y, n_rows)
    index_by_label = {label: index for index, label in enumerate(classes.tolist())}
    indices = np.array([index_by_label.get(label, UNKNOWN) for label in unique_labels.tolist()])
    if (indices == UNKNOWN).any():
        class_names = [to_canonical_string(label) for label in classes.tolist()]
        column = Column(to_object_array(unique_labels.tolist()), codes)
        fallback_indices = match_labels(column, class_names, ParseOptions())
        indices = np.where(indices == UNKNOWN, fallback_indices, indices)
    return indices[codes]


def is_permutation_of(index: Any, other: Any) -> bool:
    """Return whether two pandas indexes contain the same labels in different orders."""
    return len(index) == len(other) and not index.equals(other) and bool(index.isin(other).all())


def check_index_alignment(X: Any, **row_arguments: Any) -> None:
    """Raise if an argument's pandas index is a permutation of `X.index`, since rows are matched positionally."""
    for name, values in row_arguments.items():
        if (
            is_pandas(X)
            and (is_pandas(values, "Series") or is_pandas(values))
            and is_permutation_of(values.index, X.index)
        ):
            raise ValueError(
                f"{name} has the same index as X in another order. To pair the rows by index, pass "
                f"{name}.loc[X.index]. To pair them by position, pass {name}.to_numpy()."
            )

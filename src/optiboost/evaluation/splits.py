"""Train/test splits that keep related rows on one side: at random, or by time."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from optiboost.data.sample_groups import renumber_by_first_occurrence
from optiboost.runtime.validation import validate_parameter


class Split(NamedTuple):
    """The row indices of a training set and a test set.

    Attributes
    ----------
    train_indices, test_indices : ndarray of int
        Disjoint indices. A row may be in neither.
    """

    train_indices: np.ndarray
    test_indices: np.ndarray


def has_missing_values(values: np.ndarray) -> bool:
    """Return whether a 1-D array contains None or NaN."""
    return any(value is None or (isinstance(value, float) and math.isnan(value)) for value in values.tolist())


def encode_groups(groups: ArrayLike, n_rows: int) -> np.ndarray:
    """Validate a user's `groups`, and number them from 0."""
    groups = np.asarray(groups)
    if groups.shape != (n_rows,):
        raise ValueError(f"groups must have shape ({n_rows},), with one value per row; got {groups.shape}")
    if has_missing_values(groups):
        raise ValueError("groups has missing values; assign a unique value to each row that belongs to no group")
    return renumber_by_first_occurrence(groups)


def split_holdout(
    n_rows: int,
    test_fraction: float = 0.2,
    *,
    groups: ArrayLike | None = None,
    max_rows: int | None = None,
    random_state: int | None = None,
) -> Split:
    """Split rows at random. The indices are shuffled, with each group's rows adjacent.

    Parameters
    ----------
    n_rows : int
        The number of rows.
    test_fraction : float, default=0.2
        The fraction of the rows to test on, rounded to a group boundary.
    groups : array-like of shape (n_rows,), optional
        Equal for related rows. No group has rows in both sets.
    max_rows : int, optional
        Split a random sample of at most this many rows.
    random_state : int, optional
        The seed.

    Returns
    -------
    Split
        Neither set is empty.

    Examples
    --------
    >>> [len(indices) for indices in split_holdout(10, groups=list("aabbccddee"), random_state=0)]
    [8, 2]
    """
    validate_parameter("test_fraction", test_fraction, interval="(0, 1)")
    validate_parameter("max_rows", max_rows, None, minimum=2)
    group_ids = np.arange(n_rows) if groups is None else encode_groups(groups, n_rows)
    group_order = np.random.default_rng(random_state).permutation(group_ids.max(initial=-1) + 1)
    order = np.argsort(np.argsort(group_order)[group_ids], kind="stable")[:max_rows]
    boundaries = np.flatnonzero(np.diff(group_ids[order])) + 1
    if not len(boundaries):
        raise ValueError("a hold-out split needs at least two rows of different groups")
    n_test = boundaries[np.abs(boundaries - int(test_fraction * len(order))).argmin()]
    return Split(order[n_test:], order[:n_test])


def split_by_time(times: ArrayLike, test_fraction: float = 0.25, *, groups: ArrayLike | None = None) -> Split:
    """Test on the latest rows, and train on the earlier ones. Rows with equal times stay together.

    Parameters
    ----------
    times : array-like of shape (n_rows,)
        Numbers or `datetime64` values. A row with NaN or NaT is in neither set.
    test_fraction : float, default=0.25
        The approximate fraction of the rows to test on.
    groups : array-like of shape (n_rows,), optional
        Equal for related rows. A late row is in neither set if its group has training rows.

    Returns
    -------
    Split
        With `groups`, the test set may be empty.

    Examples
    --------
    >>> split_by_time([3, 1, 4, 2])
    Split(train_indices=array([0, 1, 3]), test_indices=array([2]))
    """
    validate_parameter("test_fraction", test_fraction, interval="(0, 1)")
    times = np.asarray(times)
    if times.ndim != 1 or times.dtype.kind not in "iufMm":
        raise ValueError(f"times must be a 1-D array of numbers or datetime64; got {times.ndim}-D {times.dtype}")
    distinct_times, counts = np.unique(times[~np.isnan(times)], return_counts=True)
    if len(distinct_times) < 2:
        raise ValueError(f"a time split needs at least two different times; got {len(distinct_times)}")
    test_fractions = 1 - counts.cumsum()[:-1] / counts.sum()
    last_train_time = distinct_times[np.abs(test_fractions - test_fraction).argmin()]
    train_indices = np.flatnonzero(times <= last_train_time)
    test_indices = np.flatnonzero(times > last_train_time)
    if groups is not None:
        group_ids = encode_groups(groups, len(times))
        test_indices = test_indices[~np.isin(group_ids[test_indices], group_ids[train_indices])]
    return Split(train_indices, test_indices)

"""The best margin that any voter has on a sample, by linear programming."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.optimize import linprog

MAX_CELLS = 20_000_000
_MAX_HYPOTHESES_PER_ROW = 32  # Above this, several small linear programs are faster than one large one.


@dataclass(frozen=True)
class BestMargin:
    """The best margin on a sample. By duality, it is also the largest edge under the hardest weighting of the rows.

    Attributes
    ----------
    margin : float
        The minimum y·f(x) of the best voter f.
    voter : ndarray of shape (n_hypotheses,)
        A weight for each hypothesis, which attains the margin.
    hardest : ndarray of shape (n_rows,)
        A weight for each row, under which no hypothesis has a larger edge.
    """

    margin: float
    voter: np.ndarray
    hardest: np.ndarray

    @property
    def gamma(self) -> float:
        """The advantage of an exact weak learner: half the margin. Boosting needs it to be positive."""
        return self.margin / 2


def _as_signs(name: str, values: ArrayLike, ndim: int) -> np.ndarray:
    values = np.asarray(values)
    if values.ndim != ndim or not values.size or not ((values == 1) | (values == -1)).all():
        raise ValueError(f"{name} must be a non-empty {'matrix' if ndim == 2 else 'vector'} of +1 and -1.")
    return values.astype(np.int8, copy=False)


def check_program_size(n_hypotheses: int, n_rows: int) -> None:
    """Raise ValueError if the linear program would exceed `MAX_CELLS`."""
    if n_hypotheses * n_rows > MAX_CELLS:
        raise ValueError(
            f"{n_hypotheses:,} hypotheses on {n_rows:,} rows exceed the solver's limit of {MAX_CELLS:,} "
            "cells. Fit AdaBoostStarClassifier instead: with an exact weak learner, the best margin lies "
            "between its voter's min_margin and its minimum edge."
        )


def best_margin(H: ArrayLike, y: ArrayLike) -> BestMargin:
    """Maximise the minimum y·f(x) over convex combinations f of the hypotheses in H.

    Parameters
    ----------
    H : array-like of shape (n_hypotheses, n_rows)
        Each hypothesis's label for each row, ±1.
    y : array-like of shape (n_rows,)
        The labels, ±1.

    Returns
    -------
    BestMargin

    Examples
    --------
    >>> H = [[-1, 1, 1], [1, -1, 1], [1, 1, -1]]
    >>> round(best_margin(H, [1, 1, 1]).margin, 3)
    0.333
    """
    H = _as_signs("H", H, 2)
    y = _as_signs("y", y, 1)
    n_hypotheses, n_rows = H.shape
    if len(y) != n_rows:
        raise ValueError(f"H has a column for each of {n_rows} rows, but y has {len(y)} labels.")
    check_program_size(n_hypotheses, n_rows)
    if n_hypotheses <= _MAX_HYPOTHESES_PER_ROW * n_rows:
        return _solve_margin_program(H, y)
    # Column generation: a hypothesis can improve the margin only if its edge under the hardest weighting exceeds it.
    active_mask = np.zeros(n_hypotheses, bool)
    best = BestMargin(-np.inf, np.empty(0), np.full(n_rows, 1 / n_rows))
    while True:
        edges = np.where(active_mask, -np.inf, np.einsum("jp,p", H, y * best.hardest))
        improving_indices = np.flatnonzero(edges > best.margin + 1e-9)
        if not len(improving_indices):
            return replace(best, voter=np.bincount(np.flatnonzero(active_mask), best.voter, n_hypotheses))
        sorted_indices = improving_indices[np.argsort(-edges[improving_indices])]
        active_mask[sorted_indices[: n_rows // 4 + 1]] = True
        best = _solve_margin_program(H[active_mask], y)


def _solve_margin_program(H: np.ndarray, y: np.ndarray) -> BestMargin:
    n_hypotheses, n_rows = H.shape
    # Minimising the maximum weight of incorrect votes, (1 − margin)/2, leaves half of the matrix zero.
    misclassified = sparse.csr_array((y != H).T, dtype=float)
    result = linprog(
        np.append(np.zeros(n_hypotheses), 1.0),
        A_ub=sparse.hstack([misclassified, -np.ones((n_rows, 1))]),
        b_ub=np.zeros(n_rows),
        A_eq=np.append(np.ones(n_hypotheses), 0.0)[None],
        b_eq=[1.0],
        method="highs-ipm",
    )
    if not result.success:
        raise ValueError(f"The linear program for the best margin failed: {result.message}")
    voter = result.x[:-1].clip(0)
    hardest_weights = (-result.ineqlin.marginals).clip(0)
    # If some voter has no incorrect votes, all weightings are equally hard and the duals may all be zero.
    hardest_weights = hardest_weights / hardest_weights.sum() if hardest_weights.any() else np.full(n_rows, 1 / n_rows)
    voter /= voter.sum()
    return BestMargin(float(1 - 2 * (misclassified @ voter).max()), voter, hardest_weights)


def all_stumps(X: ArrayLike) -> np.ndarray:
    """Enumerate every stump on the rows of X, with both signs and the two constants.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_columns)
        Numbers, with none missing.

    Returns
    -------
    ndarray of shape (n_stumps, n_rows)
        An H for `best_margin`.

    Examples
    --------
    >>> all_stumps([[0.0], [1.0]]).tolist()
    [[1, 1], [-1, 1], [-1, -1], [1, -1]]
    """
    X = np.asarray(X, float)
    if X.ndim != 2 or not X.size or np.isnan(X).any():
        raise ValueError("X must be a non-empty matrix of numbers, with none missing.")
    thresholds = [np.unique(column)[:-1] for column in X.T]
    check_program_size(2 * sum(map(len, thresholds)) + 2, len(X))
    splits = [column > column_thresholds[:, None] for column, column_thresholds in zip(X.T, thresholds, strict=True)]
    above = np.vstack([np.ones(len(X), bool), *splits])
    return np.where(np.vstack([above, ~above]), np.int8(1), np.int8(-1))

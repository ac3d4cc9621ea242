"""SHAP values by permutation sampling, for any hypotheses.

A path transforms a background row into the explained row one column at a time, and attributes each change in score to
that column. The attributions of every path therefore sum to the total difference, and only their allocation is sampled.
Each permutation is also applied in reverse (antithetic sampling), which makes pairwise interactions exact.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from optiboost.runtime.chunks import make_chunk_slices

_CHUNK_ELEMENT_COUNT = 1 << 18


class PathSteps(NamedTuple):
    """The concatenated steps of several paths. A path skips the columns in which its two endpoints are equal."""

    background_indices: np.ndarray  # the background row at which the step's path starts
    columns: np.ndarray  # the index in `features` of the column that the step changes
    is_first: np.ndarray  # whether the step starts a path

    def accumulate_changes(self, changes: np.ndarray) -> np.ndarray:
        """Return the cumulative sums of `changes` along the first axis (steps), restarting at each path."""
        sums = changes.cumsum(axis=0)
        path_offsets = (sums - changes)[self.is_first]
        return sums - path_offsets[self.is_first.cumsum() - 1]


class PermutationExplainer(ABC):
    """An `Explainer` that samples permutations. A subclass defines the row representation and scores the steps.

    Parameters
    ----------
    features : ndarray
        The distinct columns that the scores depend on.
    background_scores : ndarray, background rows × classes
    n_permutations : int
        The minimum number of paths per explained row. All rows use the same permutations.
    seed : tuple of int
    elements_per_step : int
        Approximate number of array elements that `score_steps` allocates per step.
    """

    def __init__(
        self,
        features: np.ndarray,
        background_scores: np.ndarray,
        n_permutations: int,
        seed: tuple[int, ...],
        elements_per_step: int,
    ) -> None:
        self.features = features
        self.base_values = background_scores.mean(axis=0)
        self._background_scores = background_scores
        self._max_steps = _CHUNK_ELEMENT_COUNT // elements_per_step
        n_background_rows = len(background_scores)
        n_pairs_per_row = -(-n_permutations // (2 * n_background_rows))
        permutations = (
            np.random.default_rng(seed).random((n_background_rows * n_pairs_per_row, len(features))).argsort(axis=1)
        )
        self._permutations = np.concatenate([permutations, permutations[:, ::-1]])
        self._background_indices = np.arange(len(self._permutations)) % n_background_rows

    @abstractmethod
    def find_differing_columns(self, row: np.ndarray) -> np.ndarray:
        """Return a mask (background rows × features) of the columns in which `row` differs from the background."""

    @abstractmethod
    def score_steps(self, row: np.ndarray, steps: PathSteps) -> np.ndarray:
        """Return the scores after each step, as steps × classes."""

    def _build_steps(self, difference_mask: np.ndarray, paths: slice) -> PathSteps:
        background_indices = self._background_indices[paths]
        permutations = self._permutations[paths]
        path_indices, step_indices = np.nonzero(difference_mask[background_indices[:, None], permutations])
        is_first = np.diff(path_indices, prepend=-1) > 0
        return PathSteps(background_indices[path_indices], permutations[path_indices, step_indices], is_first)

    def _compute_score_changes(self, row: np.ndarray, row_scores: np.ndarray, steps: PathSteps) -> np.ndarray:
        """Use the exact scores of each path's endpoints, so that the changes sum correctly despite rounding errors."""
        after = self.score_steps(row, steps)
        after[np.append(steps.is_first[1:], True)] = row_scores
        before = np.roll(after, 1, axis=0)
        before[steps.is_first] = self._background_scores[steps.background_indices[steps.is_first]]
        return after - before

    def attribute_scores(self, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Return the SHAP values (rows × features × classes) of `rows`, whose scores are `scores`."""
        values = np.zeros((len(rows), len(self.features), len(self.base_values)))
        for row, row_scores, row_values in zip(rows, scores, values, strict=True):
            difference_mask = self.find_differing_columns(row)
            max_path_length = difference_mask.sum(axis=1).max()
            for paths in make_chunk_slices(len(self._permutations), max_path_length, self._max_steps):
                steps = self._build_steps(difference_mask, paths)
                if len(steps.columns):
                    np.add.at(row_values, steps.columns, self._compute_score_changes(row, row_scores, steps))
        return values / len(self._permutations)

"""Model-agnostic SHAP explainers, which only evaluate the hypotheses' scores."""

from collections.abc import Callable

import numpy as np

from optiboost.data.table import Table
from optiboost.learners.toolkit.permutation_shap import PathSteps, PermutationExplainer
from optiboost.runtime.chunks import make_chunk_slices

ScoreFunction = Callable[[Table], np.ndarray]  # returns rows × classes


class BlackBoxExplainer(PermutationExplainer):
    """Evaluates the score function on every intermediate row of each permutation path."""

    def __init__(
        self, score_function: ScoreFunction, background: Table, n_permutations: int, seed: tuple[int, ...]
    ) -> None:
        self._score_function = score_function
        self._background = background
        self._background_rows = background.to_dense()
        n_columns = self._background_rows.shape[1]
        super().__init__(
            np.arange(n_columns), score_function(background), n_permutations, seed, elements_per_step=n_columns
        )

    def find_differing_columns(self, row: np.ndarray) -> np.ndarray:
        both_missing = np.isnan(row) & np.isnan(self._background_rows)
        return (row != self._background_rows) & ~both_missing

    def _to_table(self, rows: np.ndarray) -> Table:
        """Wrap `rows` in the background's container type, which the hypotheses are known to accept."""
        values = type(self._background.values)(rows) if self._background.is_sparse else rows
        return Table(values, self._background.categorical_mask)

    def score_steps(self, row: np.ndarray, steps: PathSteps) -> np.ndarray:
        step_indices = np.arange(len(steps.columns))
        path_indices = steps.is_first.cumsum() - 1
        changed_at = np.zeros((path_indices[-1] + 1, len(row)), np.intp)
        changed_at[path_indices, steps.columns] = step_indices
        scores = []
        for chunk in make_chunk_slices(len(step_indices), len(row), 1 << 21):
            has_changed = changed_at[path_indices[chunk]] <= step_indices[chunk, None]
            hybrid_rows = np.where(has_changed, row, self._background_rows[steps.background_indices[chunk]])
            scores.append(self._score_function(self._to_table(hybrid_rows)))
        return np.concatenate(scores)

    def compute_shap_values(self, table: Table) -> np.ndarray:
        return self.attribute_scores(table.to_dense(), self._score_function(table))


class SingleColumnExplainer:
    """With a single column, the SHAP value is exactly the score minus the base value."""

    def __init__(self, score_function: ScoreFunction, background: Table) -> None:
        self._score_function = score_function
        self.features = np.arange(1)
        self.base_values = score_function(background).mean(axis=0)

    def compute_shap_values(self, table: Table) -> np.ndarray:
        return (self._score_function(table) - self.base_values)[:, None]

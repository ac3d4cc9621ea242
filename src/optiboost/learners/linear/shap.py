"""SHAP values of linear models.

The logits are additive over the columns, but their softmax is not, so the attributions are sampled. Each step of a
path costs one addition per logit.
"""

import numpy as np
from scipy import sparse

from optiboost.data.table import Table
from optiboost.learners.linear.scorer import LinearScorer, get_unique_columns
from optiboost.learners.toolkit.design import Matrix
from optiboost.learners.toolkit.explainer import ExplainerSettings
from optiboost.learners.toolkit.permutation_shap import PathSteps, PermutationExplainer


class LinearExplainer(PermutationExplainer):
    """If `settings.background` is None, an absent column contributes its training mean to the logits."""

    def __init__(self, models: LinearScorer, weights: np.ndarray, settings: ExplainerSettings) -> None:
        self._models = models
        self._weights = weights
        self._n_classes = settings.n_classes
        self.features = get_unique_columns(models.blocks)
        if settings.background is None:
            self._background = self._compute_contributions(
                [means.T for means in models.split_by_block(models.means.astype(float))], 1
            )
        else:
            self._background = self._compute_table_contributions(settings.background)
        self._background_sums = self._background.sum(axis=1)
        scores = self._compute_scores(self._background_sums)
        super().__init__(self.features, scores, settings.n_permutations, settings.seed, models.intercepts.size)

    def _compute_table_contributions(self, table: Table) -> np.ndarray:
        return self._compute_contributions([block.transform(table) for block in self._models.blocks], len(table))

    def _compute_contributions(self, terms_by_block: list[Matrix], n_rows: int) -> np.ndarray:
        """Return each column's contribution to the logits, as rows × columns × (hypotheses · logits)."""
        sums = np.zeros((n_rows * len(self.features), self._models.intercepts.size))
        for block, terms, matrix in zip(
            self._models.blocks, terms_by_block, self._models.coefficient_matrices, strict=True
        ):
            entries = sparse.coo_array(terms)
            features = self.features.searchsorted(block.columns)[entries.col]
            flat_indices = entries.row * np.int64(len(self.features)) + features
            sums += sparse.coo_array((entries.data, (flat_indices, entries.col)), (len(sums), len(matrix))) @ matrix
        return sums.reshape(n_rows, len(self.features), sums.shape[1])

    def _compute_scores(self, sums: np.ndarray) -> np.ndarray:
        """Convert `sums`, rows × (hypotheses · logits), to rows × all classes of the model."""
        scores = np.zeros((len(sums), self._n_classes))
        scores[:, self._models.classes] = np.einsum("h,hkr->rk", self._weights, self._models.to_probabilities(sums.T))
        return scores

    def find_differing_columns(self, row: np.ndarray) -> np.ndarray:
        return (row != self._background).any(axis=2)

    def score_steps(self, row: np.ndarray, steps: PathSteps) -> np.ndarray:
        changes = row[steps.columns] - self._background[steps.background_indices, steps.columns]
        return self._compute_scores(self._background_sums[steps.background_indices] + steps.accumulate_changes(changes))

    def compute_shap_values(self, table: Table) -> np.ndarray:
        rows = self._compute_table_contributions(table)
        return self.attribute_scores(rows, self._compute_scores(rows.sum(axis=1)))

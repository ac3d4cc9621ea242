"""Sampled SHAP values of Fourier models.

Changing one column shifts each angle by an amount that does not depend on the other columns, so a step of a path needs
only that column's frequencies. Steps are scored in single precision, and a path's endpoints in double precision.
"""

import numpy as np

from optiboost.data.table import Table
from optiboost.learners.fourier.features import compute_features_from_cycles
from optiboost.learners.fourier.kernels import compute_path_cycles
from optiboost.learners.fourier.scorer import FourierScorer
from optiboost.learners.toolkit.explainer import ExplainerSettings
from optiboost.learners.toolkit.permutation_shap import PathSteps, PermutationExplainer


def _get_background_points(models: FourierScorer, background: Table | None) -> np.ndarray:
    if background is not None:
        return models.inputs.transform(background)
    if models.background is not None:
        return models.background.astype(float)
    return np.zeros((1, len(models.inputs)))  # Numeric inputs at their means, and all category indicators zero.


class FourierExplainer(PermutationExplainer):
    """If `settings.background` is None, the models' synthetic points are the background."""

    def __init__(self, models: FourierScorer, weights: np.ndarray, settings: ExplainerSettings) -> None:
        self._models = models
        self._weights = weights
        self._n_classes = settings.n_classes
        self._input_order = np.argsort(models.inputs.feature, kind="stable")
        features, starts = np.unique(models.inputs.feature[self._input_order], return_index=True)
        self._column_offsets = np.append(starts, len(models.inputs))

        frequencies = models.expand_frequencies()
        points = _get_background_points(models, settings.background)
        self._background = points.take(self._input_order, axis=1)
        self._background_cycles = (points @ frequencies).astype(np.float32)
        self._frequencies = frequencies[self._input_order].astype(np.float32)
        self._coefficients = models.get_scaled_coefficients().astype(np.float32)
        scores = self._sum_hypotheses(models.compute_probabilities(points))
        super().__init__(
            features, scores, settings.n_permutations, settings.seed, elements_per_step=models.n_frequencies
        )

    def _sum_hypotheses(self, probabilities: np.ndarray) -> np.ndarray:
        """Reduce `probabilities` (hypotheses × their classes × rows) to rows × all classes of the model."""
        scores = np.zeros((probabilities.shape[2], self._n_classes))
        scores[:, self._models.classes] = np.tensordot(self._weights, probabilities, axes=1).T
        return scores

    def find_differing_columns(self, row: np.ndarray) -> np.ndarray:
        return np.logical_or.reduceat(row != self._background, self._column_offsets[:-1], axis=1)

    def score_steps(self, row: np.ndarray, steps: PathSteps) -> np.ndarray:
        shifts = (row - self._background).astype(np.float32)
        cycles = np.empty((len(steps.columns), self._models.n_frequencies), np.float32)
        compute_path_cycles(self._background_cycles, shifts, self._frequencies, self._column_offsets, *steps, cycles)
        sums = self._coefficients @ compute_features_from_cycles(cycles).T
        return self._sum_hypotheses(self._models.to_probabilities(sums))

    def compute_point_shap_values(self, points: np.ndarray) -> np.ndarray:
        """Like `compute_shap_values`, for rows that are already transformed into inputs."""
        scores = self._sum_hypotheses(self._models.compute_probabilities(points))
        return self.attribute_scores(points.take(self._input_order, axis=1), scores)

    def compute_shap_values(self, table: Table) -> np.ndarray:
        return self.compute_point_shap_values(self._models.inputs.transform(table))

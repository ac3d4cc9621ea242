"""Fitted linear classifiers on random Fourier features."""

from contextlib import nullcontext
from typing import Any, Self

import numpy as np

from optiboost.data.encoding import Encoder
from optiboost.data.table import Table
from optiboost.learners.fourier.onnx import build_fourier_probabilities
from optiboost.learners.fourier.scorer import FourierScorer
from optiboost.learners.fourier.serialization import read_fourier_models, write_fourier_models
from optiboost.learners.hypotheses import Hypotheses
from optiboost.learners.toolkit.arrays import ArrayReader, ArrayWriter
from optiboost.learners.toolkit.explainer import Explainer, ExplainerSettings, sum_squared_shap_values
from optiboost.learners.toolkit.onnx_voters import build_voter_scores
from optiboost.runtime.blas import serial_blas
from optiboost.runtime.chunks import make_chunk_slices
from optiboost.runtime.onnx_graph import GraphBuilder

_CHUNK_ROW_COUNT = 2048


class FourierModels(FourierScorer, Hypotheses):
    """A `FourierScorer` with prediction, serialization, ONNX export and explanation."""

    prediction_cost = 60

    def add_scores(self, table: Table, voters: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
        classes = slice(None) if len(self.classes) == scores.shape[1] else self.classes
        with serial_blas if len(table) > 1 else nullcontext():  # For one row, limiting threads dominates the time.
            for chunk in make_chunk_slices(len(table), 1, _CHUNK_ROW_COUNT):
                probabilities = self.compute_probabilities(self.inputs.transform(table.select_rows(chunk)))
                probabilities *= weights[:, None, None]
                for voter, weighted in zip(voters.tolist(), probabilities, strict=True):
                    scores[voter, classes, chunk] += weighted

    def compute_importances(self, weights: np.ndarray, n_features: int) -> np.ndarray:
        """Use the mean squared derivative along each input, assuming uncorrelated features."""
        power = (self.coefficients.astype(float) ** 2).reshape(len(self), -1, self.n_frequencies).sum(axis=1)
        slopes = power @ (self.expand_frequencies() ** 2).T
        normalised_slopes = slopes / slopes.sum(axis=1, keepdims=True).clip(1e-300)
        return np.bincount(self.inputs.feature, weights @ normalised_slopes, n_features)

    def compute_shap_importances(self, weights: np.ndarray, n_features: int, n_classes: int) -> np.ndarray:
        from optiboost.learners.fourier.shap import FourierExplainer

        if self.background is None or not len(self.inputs):
            return super().compute_shap_importances(weights, n_features, n_classes)
        explainer = FourierExplainer(self, weights, ExplainerSettings(n_classes, None, n_permutations=2, seed=(0,)))
        values = explainer.compute_point_shap_values(self.background.astype(float))
        return np.bincount(explainer.features, sum_squared_shap_values(values), n_features)

    def to_arrays(self, writer: ArrayWriter) -> dict[str, Any]:
        return write_fourier_models(self, writer)

    @classmethod
    def from_arrays(cls, entry: dict[str, Any], reader: ArrayReader, encoder: Encoder, n_classes: int) -> Self:
        return read_fourier_models(cls, entry, reader, encoder, n_classes)

    def to_onnx(
        self, graph: GraphBuilder, table: str, voter_indices: np.ndarray, weights: np.ndarray, shape: tuple[int, ...]
    ) -> str:
        return build_voter_scores(
            graph, build_fourier_probabilities(graph, table, self), self.classes, voter_indices, weights, shape
        )

    def create_explainer(self, weights: np.ndarray, settings: ExplainerSettings) -> Explainer:
        from optiboost.learners.fourier.shap import FourierExplainer

        return FourierExplainer(self, weights, settings)

"""Fitted logistic regressions."""

from typing import Any, Self

import numpy as np

from optiboost.data.encoding import Encoder
from optiboost.data.table import Table
from optiboost.learners.hypotheses import Hypotheses
from optiboost.learners.linear.scorer import LinearScorer, get_unique_columns
from optiboost.learners.linear.serialization import read_linear_models, write_linear_models
from optiboost.learners.toolkit.arrays import ArrayReader, ArrayWriter
from optiboost.learners.toolkit.explainer import Explainer, ExplainerSettings
from optiboost.learners.toolkit.onnx_voters import build_voter_scores
from optiboost.runtime.onnx_graph import GraphBuilder


class LinearModels(LinearScorer, Hypotheses):
    """A `LinearScorer` with prediction, serialization, ONNX export and explanation."""

    @property
    def prediction_cost(self) -> int:  # type: ignore[override]
        return 1 + sum(block.prediction_cost for block in self.blocks) // len(self)

    def add_scores(self, table: Table, voters: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
        classes = slice(None) if len(self.classes) == scores.shape[1] else self.classes
        for voter, weighted in zip(
            voters.tolist(), weights[:, None, None] * self.compute_probabilities(table), strict=True
        ):
            scores[voter, classes] += weighted

    def compute_importances(self, weights: np.ndarray, n_features: int) -> np.ndarray:
        variance_fractions = self.variances / self.variances.sum(axis=1, keepdims=True).clip(1e-30)
        return np.bincount(get_unique_columns(self.blocks), weights @ variance_fractions, n_features)

    def to_arrays(self, writer: ArrayWriter) -> dict[str, Any]:
        return write_linear_models(self, writer)

    @classmethod
    def from_arrays(cls, entry: dict[str, Any], reader: ArrayReader, encoder: Encoder, n_classes: int) -> Self:
        return read_linear_models(cls, entry, reader, encoder, n_classes)

    def to_onnx(
        self, graph: GraphBuilder, table: str, voter_indices: np.ndarray, weights: np.ndarray, shape: tuple[int, ...]
    ) -> str:
        return build_voter_scores(
            graph, _build_probabilities(graph, table, self), self.classes, voter_indices, weights, shape
        )

    def create_explainer(self, weights: np.ndarray, settings: ExplainerSettings) -> Explainer:
        from optiboost.learners.linear.shap import LinearExplainer

        return LinearExplainer(self, weights, settings)


def _build_probabilities(graph: GraphBuilder, table: str, models: LinearScorer) -> str:
    """Build class probabilities, as rows × hypotheses × classes. float16 is upcast when the graph is loaded."""
    sums = [graph.repeat_for_rows(models.intercepts.ravel(), table)]
    for block, coefficients in zip(models.blocks, models.split_by_block(models.coefficients), strict=True):
        sums.append(block.to_onnx(graph, table, graph.cast(coefficients, float)))
    logits = graph("Reshape", graph.sum_values(sums), [0, *models.intercepts.shape])
    if len(models.classes) == 2:
        logits = graph("Mul", logits, [0.0, 1.0])
    return graph("Softmax", logits, axis=2)

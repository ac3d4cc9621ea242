"""Fitted trees and stumps."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from optiboost.data.encoding import Encoder
from optiboost.data.table import Table
from optiboost.learners.hypotheses import Hypotheses
from optiboost.learners.toolkit.arrays import ArrayReader, ArrayWriter
from optiboost.learners.toolkit.explainer import Explainer, ExplainerSettings
from optiboost.learners.tree.arrays import TreeArrays
from optiboost.learners.tree.bitmask_prediction import MIN_BITMASK_ROWS, BitmaskPredictor, should_use_bitmasks
from optiboost.learners.tree.onnx import add_forest_scores
from optiboost.learners.tree.serialization import read_forest, write_forest
from optiboost.learners.tree.traversal_prediction import TraversalPredictor
from optiboost.runtime.onnx_graph import GraphBuilder
from optiboost.runtime.pointers import as_read_only


class Forest(TreeArrays, Hypotheses):
    """`TreeArrays` with prediction, serialization, ONNX export and explanation."""

    def compute_importances(self, weights: np.ndarray, n_features: int) -> np.ndarray:
        return np.bincount(self.feature + 1, np.repeat(weights, self.sizes) * self.gain, n_features + 1)[1:]

    def compute_shap_importances(self, weights: np.ndarray, n_features: int, n_classes: int) -> np.ndarray:
        from optiboost.learners.tree.importances import compute_shap_importances

        return compute_shap_importances(self, weights, n_features, n_classes)

    @cached_property
    def _traversal_predictor(self) -> TraversalPredictor:
        return TraversalPredictor(self)

    @cached_property
    def _bitmask_predictor(self) -> BitmaskPredictor | None:
        return BitmaskPredictor(self) if should_use_bitmasks(self) else None

    def add_scores(self, table: Table, voters: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
        """Both predictors add the same numbers in the same order, so a row's scores do not depend on other rows."""
        bitmask_predictor = self._bitmask_predictor if len(table) >= MIN_BITMASK_ROWS and not table.is_sparse else None
        (bitmask_predictor or self._traversal_predictor).add_scores(
            table, as_read_only(voters), as_read_only(weights), scores
        )

    def to_arrays(self, writer: ArrayWriter) -> dict[str, Any]:
        return write_forest(self, writer)

    @classmethod
    def from_arrays(cls, entry: dict[str, Any], reader: ArrayReader, encoder: Encoder, n_classes: int) -> Self:
        return read_forest(cls, entry, reader, encoder, n_classes)

    def to_onnx(
        self, graph: GraphBuilder, table: str, voter_indices: np.ndarray, weights: np.ndarray, shape: tuple[int, ...]
    ) -> str:
        return add_forest_scores(graph, table, self, voter_indices, weights, *shape)

    def create_explainer(self, weights: np.ndarray, settings: ExplainerSettings) -> Explainer:
        from optiboost.learners.tree.shap import BackgroundExplainer, PathExplainer

        if settings.background is None:
            return PathExplainer(self, weights, settings.n_classes)
        background_scores = self.make_score_function(weights, settings.n_classes)(settings.background)
        return BackgroundExplainer(self, weights, settings.background, background_scores)

"""Hypotheses selected from a finite class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from optiboost.data.encoding import Encoder
from optiboost.data.table import Table
from optiboost.learners.hypotheses import Hypotheses
from optiboost.learners.toolkit.arrays import ArrayReader, ArrayWriter, check_condition
from optiboost.learners.toolkit.black_box import SingleColumnExplainer
from optiboost.learners.toolkit.explainer import Explainer, ExplainerSettings
from optiboost.runtime.onnx_graph import GraphBuilder


def get_point_indices(table: Table, n_points: int) -> np.ndarray:
    """Return the only column of `table`, after validating that it holds integers in [0, `n_points`)."""
    if table.values.shape[1:] != (1,) or table.categorical_mask.any():
        raise ValueError("FiniteClass requires X to be one numeric column of point indices.")
    points = table.to_dense()[:, 0]
    valid = (points >= 0) & (points < n_points) & (points == np.floor(points))
    if not valid.all():
        raise ValueError(f"FiniteClass requires integers from 0 to {n_points - 1} in X, got {points[~valid][0]:g}.")
    return points.astype(np.intp)


@dataclass(frozen=True)
class FiniteHypotheses(Hypotheses):
    """Rows of the matrix `FiniteClass.H`, possibly repeated."""

    positive_mask: np.ndarray  # bool, the class's hypotheses × points: whether it predicts the second class
    selected_indices: np.ndarray  # int64 row indices into `positive_mask`

    def __len__(self) -> int:
        return len(self.selected_indices)

    def select(self, indices: np.ndarray) -> Self:
        return type(self)(self.positive_mask, self.selected_indices[indices])

    @classmethod
    def concatenate(cls, collections: Sequence[Self]) -> Self:
        return cls(
            collections[0].positive_mask, np.concatenate([collection.selected_indices for collection in collections])
        )

    def add_scores(self, table: Table, voters: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
        from scipy import sparse

        points = get_point_indices(table, self.positive_mask.shape[1])
        unique_points, inverse = np.unique(points, return_inverse=True)
        hypothesis_weights = sparse.csr_array(
            (weights, (voters, self.selected_indices)), (len(scores), len(self.positive_mask))
        )
        positive_mask = self.positive_mask[:, unique_points]
        scores[:, 0] += (hypothesis_weights @ ~positive_mask)[:, inverse]
        scores[:, 1] += (hypothesis_weights @ positive_mask)[:, inverse]

    def compute_importances(self, weights: np.ndarray, n_features: int) -> np.ndarray:
        return np.array([weights.sum()])

    def _build_point_table(self) -> Table:
        return Table(np.arange(self.positive_mask.shape[1])[:, None], np.zeros(1, bool))

    def to_arrays(self, writer: ArrayWriter) -> dict[str, Any]:
        return {"positive": writer.add_shared(self.positive_mask), "chosen": writer.add(self.selected_indices)}

    @classmethod
    def from_arrays(cls, entry: dict[str, Any], reader: ArrayReader, encoder: Encoder, n_classes: int) -> Self:
        check_condition(
            encoder.n_encoded_columns == 1 and n_classes == 2, "a finite class needs one column and two classes"
        )
        positive_mask = reader.read_shared_mask(entry, "positive")
        selected_indices = reader.read_array(entry, "chosen", np.int64, min_value=0, max_value=len(positive_mask) - 1)
        return cls(positive_mask, selected_indices)

    def to_onnx(
        self, graph: GraphBuilder, table: str, voter_indices: np.ndarray, weights: np.ndarray, shape: tuple[int, ...]
    ) -> str:
        """Look up each point's scores. An invalid point becomes an out-of-bounds index, which the runtime rejects."""
        n_points = self.positive_mask.shape[1]
        scores = np.zeros((*shape, n_points))
        self.add_scores(self._build_point_table(), voter_indices, weights, scores)
        points = graph("Reshape", table, [-1])
        nearest = graph("Floor", graph("Clip", points, 0.0, float(n_points)))
        valid = graph("Equal", points, nearest)
        indices = graph.cast(graph("Where", valid, points, float(n_points)), np.int64)
        return graph("Gather", scores.transpose(2, 0, 1), indices)

    def create_explainer(self, weights: np.ndarray, settings: ExplainerSettings) -> Explainer:
        score_function = self.make_score_function(weights, settings.n_classes)
        return SingleColumnExplainer(score_function, settings.background or self._build_point_table())

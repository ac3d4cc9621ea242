"""Any learner's hypotheses, on a table that is extended by the principal components of its text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np

from optiboost.data.encoding import Encoder
from optiboost.data.table import Table
from optiboost.learners.hypotheses import Hypotheses
from optiboost.learners.registry import get_hypotheses_class, get_hypotheses_type_name
from optiboost.learners.text.components import TextComponents, append_components
from optiboost.learners.toolkit.arrays import ArrayReader, ArrayWriter, check_condition
from optiboost.learners.toolkit.explainer import Explainer, ExplainerSettings
from optiboost.learners.toolkit.terms import TermBlock
from optiboost.runtime.onnx_graph import GraphBuilder


@dataclass(frozen=True)
class TextHypotheses(Hypotheses):
    n_original_columns: int  # the number of columns before the components are appended
    components: tuple[TextComponents, ...]
    inner: Hypotheses

    @property
    def prediction_cost(self) -> int:  # type: ignore[override]
        return self.inner.prediction_cost + sum(block.prediction_cost for block in self.blocks) // len(self)

    @property
    def blocks(self) -> tuple[TermBlock, ...]:
        return tuple(projection.terms for projection in self.components)

    @property
    def _source_columns(self) -> np.ndarray:
        """The source column of each column of the extended table."""
        source_columns = [np.full(len(projection), projection.terms.column) for projection in self.components]
        return np.concatenate([np.arange(self.n_original_columns), *source_columns])

    def __len__(self) -> int:
        return len(self.inner)

    def select(self, indices: np.ndarray) -> Self:
        return replace(self, inner=self.inner.select(indices))

    @classmethod
    def concatenate(cls, collections: Sequence[Self]) -> Self:
        first = collections[0]
        return replace(first, inner=type(first.inner).concatenate([collection.inner for collection in collections]))

    def add_scores(self, table: Table, voters: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
        self.inner.add_scores(append_components(table, self.components), voters, weights, scores)

    def compute_importances(self, weights: np.ndarray, n_features: int) -> np.ndarray:
        return np.bincount(self._source_columns, self.inner.compute_importances(weights, len(self._source_columns)))

    def compute_shap_importances(self, weights: np.ndarray, n_features: int, n_classes: int) -> np.ndarray:
        return np.bincount(
            self._source_columns, self.inner.compute_shap_importances(weights, len(self._source_columns), n_classes)
        )

    def to_arrays(self, writer: ArrayWriter) -> dict[str, Any]:
        components = [projection.to_arrays(writer) for projection in self.components]
        return {
            "components": components,
            "inner": {"kind": get_hypotheses_type_name(self.inner)} | self.inner.to_arrays(writer),
        }

    @classmethod
    def from_arrays(
        cls, entry: dict[str, Any], reader: ArrayReader, encoder: Encoder, n_classes: int
    ) -> TextHypotheses:
        components = tuple(TextComponents.from_arrays(child, reader, encoder) for child in entry["components"])
        check_condition(
            len({projection.terms.cache_key for projection in components}) == len(components),
            "the text components have duplicates",
        )
        inner_class = get_hypotheses_class(entry["inner"]["kind"])
        check_condition(inner_class is not cls, "text hypotheses are nested")
        extended = cast(Encoder, _ExtendedEncoder(encoder, sum(map(len, components))))
        return cls(
            encoder.n_encoded_columns, components, inner_class.from_arrays(entry["inner"], reader, extended, n_classes)
        )

    def to_onnx(
        self, graph: GraphBuilder, table: str, voter_indices: np.ndarray, weights: np.ndarray, shape: tuple[int, ...]
    ) -> str:
        extended = graph("Concat", table, *(projection.to_onnx(graph, table) for projection in self.components), axis=1)
        return self.inner.to_onnx(graph, extended, voter_indices, weights, shape)

    def create_explainer(self, weights: np.ndarray, settings: ExplainerSettings) -> Explainer:
        if settings.background is not None:
            settings = settings._replace(background=append_components(settings.background, self.components))
        return _TextExplainer(self.inner.create_explainer(weights, settings), self.components, self._source_columns)


class _ExtendedEncoder:
    """The subset of `Encoder` that the inner hypotheses validate their columns against."""

    def __init__(self, encoder: Encoder, n_components: int) -> None:
        self.n_encoded_columns = encoder.n_encoded_columns + n_components
        self.n_columns = self.n_encoded_columns
        self.categories = encoder.categories
        self.text_columns = ()


class _TextExplainer:
    """Attributes the SHAP values of a text column's components to that column."""

    def __init__(self, inner: Explainer, components: tuple[TextComponents, ...], source_columns: np.ndarray) -> None:
        self._inner = inner
        self._components = components
        self.features, self._feature_indices = np.unique(source_columns[inner.features], return_inverse=True)
        self.base_values = inner.base_values

    def compute_shap_values(self, table: Table) -> np.ndarray:
        values = np.zeros((len(self.features), len(table), len(self.base_values)))
        np.add.at(
            values,
            self._feature_indices,
            self._inner.compute_shap_values(append_components(table, self._components)).swapaxes(0, 1),
        )
        return values.swapaxes(0, 1)

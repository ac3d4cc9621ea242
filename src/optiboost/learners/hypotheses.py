"""The interface of fitted hypotheses: prediction, serialization, ONNX export and explanation."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from optiboost.data.encoding import Encoder
from optiboost.data.table import Table
from optiboost.learners.toolkit.arrays import ArrayReader, ArrayWriter, make_pickle_required_error
from optiboost.learners.toolkit.black_box import BlackBoxExplainer
from optiboost.learners.toolkit.explainer import Explainer, ExplainerSettings
from optiboost.runtime.onnx_graph import GraphBuilder
from optiboost.runtime.pickling import PickleFieldsMixin


class Hypotheses(PickleFieldsMixin, ABC):
    """A collection of fitted hypotheses of one type. Each assigns a row a total score of 1, usually to a single class.

    A subclass must implement prediction, selection and concatenation. The defaults of the other methods either use
    its predictions or raise an error that names the unsupported operation.

    Attributes
    ----------
    prediction_cost : int
        Approximate prediction time of one hypothesis, relative to one tree.
    """

    prediction_cost = 1

    @property
    def is_mergeable(self) -> bool:
        """Whether prediction is faster after concatenation with other mergeable collections of the same type."""
        return False

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def select(self, indices: np.ndarray) -> Self:
        """Return the hypotheses at `indices`, in that order."""

    @classmethod
    @abstractmethod
    def concatenate(cls, collections: Sequence[Self]) -> Self:
        """Concatenate collections that one learner fitted for one voter group, or for which `is_mergeable` is true."""

    @abstractmethod
    def add_scores(self, table: Table, voters: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
        """Add weights[t] times hypothesis t's scores to scores[voters[t]], which is classes × rows."""

    def compute_importances(self, weights: np.ndarray, n_features: int) -> np.ndarray:
        """Return the weighted sum of the hypotheses' normalised feature importances."""
        raise AttributeError("This weak learner has no feature_importances_.")

    def compute_shap_importances(self, weights: np.ndarray, n_features: int, n_classes: int) -> np.ndarray:
        """Return values proportional to each column's mean squared SHAP value, on synthetic training rows.

        They describe the weighted sum, in which the noise fitted by individual hypotheses mostly cancels. Subclasses
        that cannot generate synthetic rows fall back to `compute_importances`.
        """
        return self.compute_importances(np.abs(weights), n_features)

    def to_arrays(self, writer: ArrayWriter) -> dict[str, Any]:
        """Add the arrays to `writer`, and return the manifest entry that references them."""
        raise make_pickle_required_error("the hypotheses of a weak learner that is not built in")

    @classmethod
    def from_arrays(cls, entry: dict[str, Any], reader: ArrayReader, encoder: Encoder, n_classes: int) -> Hypotheses:
        """Invert `to_arrays`. Implementations must validate every index, since the file may have been edited."""
        raise NotImplementedError

    def to_onnx(
        self, graph: GraphBuilder, table: str, voter_indices: np.ndarray, weights: np.ndarray, shape: tuple[int, ...]
    ) -> str:
        """Add nodes that compute the scores of `add_scores`, as rows × voters × classes. `shape` is (voters, classes).

        `table` is the name of the encoded rows in `graph`, and `voter_indices` holds the voter of each hypothesis.
        """
        raise ValueError("ONNX export supports only built-in weak learners, but this model uses a custom one.")

    def create_explainer(self, weights: np.ndarray, settings: ExplainerSettings) -> Explainer:
        """Create the explainer that computes SHAP values for the weighted sum of these hypotheses."""
        if settings.background is None:
            raise ValueError(
                "The 'background' parameter is required to explain a model whose weak learner is not built in. "
                "Pass a sample of the training rows as background."
            )
        score_function = self.make_score_function(weights, settings.n_classes)
        return BlackBoxExplainer(score_function, settings.background, settings.n_permutations, settings.seed)

    def make_score_function(self, weights: np.ndarray, n_classes: int) -> Callable[[Table], np.ndarray]:
        """Return a function that maps a table to the weighted sum of the hypotheses' scores, as rows × classes."""
        voter_indices = np.zeros(len(weights), np.int64)

        def compute_scores(table: Table) -> np.ndarray:
            scores = np.zeros((1, n_classes, len(table)))
            self.add_scores(table, voter_indices, weights, scores)
            return scores[0].T

        return compute_scores

"""The adapter that adds text support to any weak learner."""

from dataclasses import replace
from typing import Protocol, runtime_checkable

import numpy as np

from optiboost.data.table import Table
from optiboost.learners.base import Batch, HypothesisSearch, Learner, Weights
from optiboost.learners.hypotheses import Hypotheses
from optiboost.learners.text.components import TextComponents
from optiboost.learners.text.features import extend_sample
from optiboost.learners.text.hypotheses import TextHypotheses
from optiboost.text.embeddings import TextModel


@runtime_checkable
class _SupportsText(Protocol):
    def start_on_text(self, batch: Batch, text_model: TextModel | None) -> HypothesisSearch: ...


class _TextSearch(HypothesisSearch):
    def __init__(
        self, inner: HypothesisSearch, n_original_columns: int, components: tuple[TextComponents, ...]
    ) -> None:
        self._inner = inner
        self._n_original_columns = n_original_columns
        self._components = components

    def fit_round(self, weights: Weights, voters: np.ndarray) -> np.ndarray:
        return self._inner.fit_round(weights, voters)

    def get_hypotheses(self, voters: np.ndarray, rounds: np.ndarray) -> Hypotheses:
        return TextHypotheses(self._n_original_columns, self._components, self._inner.get_hypotheses(voters, rounds))

    def close(self) -> None:
        self._inner.close()


class TextLearner(Learner):
    """Appends each text column's principal components to a learner's input, unless it supports text natively."""

    def __init__(self, learner: Learner, text_model: TextModel | None = None) -> None:
        self.learner = learner
        self.text_model = text_model
        self.lanes = learner.lanes
        self.uses_spare_threads = learner.uses_spare_threads
        self.shares_work = learner.shares_work

    def start(self, batch: Batch) -> HypothesisSearch:
        if isinstance(self.learner, _SupportsText):
            return self.learner.start_on_text(batch, self.text_model)
        sample, components = extend_sample(batch.sample, self.text_model)
        search = self.learner.start(replace(batch, sample=sample))
        return _TextSearch(search, batch.sample.table.values.shape[1], components)

    def check(self, table: Table, n_classes: int) -> None:
        self.learner.check(table, n_classes)

    def batch_size(self, table: Table, n_rows: int, n_classes: int) -> int:
        return self.learner.batch_size(table, n_rows, n_classes)

    def needs_pairs(self, n_classes: int) -> bool:
        return self.learner.needs_pairs(n_classes)

    def default_rounds(self, n_classes: int) -> int:
        return self.learner.default_rounds(n_classes)

    def hypothesis_bytes(self, n_rows: int, n_classes: int) -> int:
        return self.learner.hypothesis_bytes(n_rows, n_classes)

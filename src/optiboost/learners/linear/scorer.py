"""The parameters and class probabilities of logistic regressions."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from optiboost.data.table import Table
from optiboost.learners.toolkit.terms import TermBlock
from optiboost.runtime.blas import serial_blas


@dataclass(frozen=True)
class LinearScorer:
    """Hypotheses that are linear in the same terms. The softmax of a hypothesis's logits gives its probabilities.

    With two classes there is one logit, and that of the first class is zero. Half precision keeps the model small;
    the coefficients are rounded before the edge is measured or any prediction is made.
    """

    blocks: tuple[TermBlock, ...]
    classes: np.ndarray  # int64 indices into `classes_`
    coefficients: np.ndarray  # float16, terms × hypotheses × logits
    intercepts: np.ndarray  # float64, hypotheses × logits
    means: np.ndarray  # float16, the training mean of each term
    variances: np.ndarray  # float32, hypotheses × unique columns: training variance of the contribution to the logits

    def __len__(self) -> int:
        return len(self.intercepts)

    def select(self, indices: np.ndarray) -> Self:
        return replace(
            self,
            coefficients=self.coefficients[:, indices],
            intercepts=self.intercepts[indices],
            variances=self.variances[indices],
        )

    @classmethod
    def concatenate(cls, collections: Sequence[Self]) -> Self:
        return replace(
            collections[0],
            coefficients=np.concatenate([models.coefficients for models in collections], axis=1),
            intercepts=np.vstack([models.intercepts for models in collections]),
            variances=np.vstack([models.variances for models in collections]),
        )

    def split_by_block(self, term_values: np.ndarray) -> list[np.ndarray]:
        """Split `term_values` into one matrix per block, with one row per term."""
        ends = np.cumsum([len(block.columns) for block in self.blocks], dtype=int)
        return [block.reshape(len(block), -1) for block in np.split(term_values, ends)[:-1]]

    @cached_property
    def coefficient_matrices(self) -> list[np.ndarray]:
        return [coefficients.astype(float) for coefficients in self.split_by_block(self.coefficients)]

    def compute_probabilities(self, table: Table) -> np.ndarray:
        """Return class probabilities, as hypotheses × classes × rows."""
        sums = np.zeros((len(table), self.intercepts.size))
        with serial_blas if len(table) > 1 else nullcontext():  # For one row, limiting threads dominates the time.
            for block, matrix in zip(self.blocks, self.coefficient_matrices, strict=True):
                sums += block.transform(table) @ matrix
        return self.to_probabilities(sums.T)

    def to_probabilities(self, sums: np.ndarray) -> np.ndarray:
        """Convert the weighted sums of terms, (hypotheses · logits) × rows, to class probabilities."""
        logits = np.zeros((len(self), len(self.classes), sums.shape[1]))
        logits[:, -self.intercepts.shape[1] :] = sums.reshape(*self.intercepts.shape, -1) + self.intercepts[..., None]
        logits -= logits.max(axis=1, keepdims=True)
        probabilities = np.exp(logits, out=logits)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities


def get_unique_columns(blocks: Sequence[TermBlock]) -> np.ndarray:
    return np.unique(np.concatenate([np.zeros(0, int), *(block.columns for block in blocks)]))

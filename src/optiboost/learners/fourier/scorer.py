"""The parameters and class probabilities of linear classifiers on random Fourier features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from optiboost.learners.fourier.features import compute_fourier_features
from optiboost.learners.fourier.kernels import compute_dot_products
from optiboost.learners.fourier.pairing import compute_paired_features, compute_paired_frequencies
from optiboost.learners.toolkit.inputs import InputTransformer
from optiboost.runtime.chunks import make_chunk_slices

MIN_CLASS_SCORE = 1e-12  # Added to every clipped score, so that their sum is never zero.
_CHUNK_ANGLE_COUNT = 1 << 16
_MAX_DOT_PRODUCTS = 6  # Above this, a matrix product is faster.


def to_float16(values: np.ndarray) -> np.ndarray:
    """Round `values` to finite float16, in C order."""
    return np.ascontiguousarray(values.clip(-6e4, 6e4), np.float16)


@dataclass(frozen=True)
class FourierScorer:
    """Hypotheses that are linear in the same Fourier features.

    A hypothesis's class probabilities are its scores, clipped to [0, 1] and normalised to sum to 1. Half precision
    keeps the model small; the parameters are rounded before the edge is measured or any prediction is made.

    Attributes
    ----------
    inputs : InputTransformer
    frequencies : ndarray of float16, inputs × base frequencies
        In cycles per unit of input. If `coefficients` covers more frequencies, those are the sums and differences
        of the base frequencies, as described in `optiboost.learners.fourier.pairing`.
    classes : ndarray of int64
        Indices in `classes_`.
    coefficients : ndarray of float16, hypotheses × classes × (2 · frequencies)
        Of the cosines and then the sines, to be divided by √frequencies.
    intercepts : ndarray of float64, hypotheses × classes
    background : ndarray of float16, points × inputs, or None
        Synthetic points that replace the training rows as the SHAP background.
    """

    inputs: InputTransformer
    frequencies: np.ndarray
    classes: np.ndarray
    coefficients: np.ndarray
    intercepts: np.ndarray
    background: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.intercepts)

    @property
    def n_frequencies(self) -> int:
        return self.coefficients.shape[2] // 2

    def select(self, indices: np.ndarray) -> Self:
        return replace(self, coefficients=self.coefficients[indices], intercepts=self.intercepts[indices])

    @classmethod
    def concatenate(cls, collections: Sequence[Self]) -> Self:
        coefficients = np.concatenate([models.coefficients for models in collections])
        intercepts = np.concatenate([models.intercepts for models in collections])
        return replace(collections[0], coefficients=coefficients, intercepts=intercepts)

    @cached_property
    def _is_antisymmetric(self) -> bool:
        """Whether there are two classes with opposite coefficients, so that one sum gives both scores."""
        return len(self.classes) == 2 and np.array_equal(self.coefficients[:, 0], -self.coefficients[:, 1])

    def get_scaled_coefficients(self) -> np.ndarray:
        """Return outputs × features as float64: one output per hypothesis and class, or one if antisymmetric."""
        coefficients = self.coefficients[:, 1] if self._is_antisymmetric else self.coefficients
        return coefficients.reshape(-1, 2 * self.n_frequencies).astype(float) / self.n_frequencies**0.5

    @cached_property
    def _float64_matrices(self) -> tuple[np.ndarray, np.ndarray]:
        """The base frequencies and the scaled coefficients, in double precision."""
        return self.frequencies.astype(float), self.get_scaled_coefficients()

    def expand_frequencies(self) -> np.ndarray:
        """Return inputs × all frequencies that `coefficients` covers, in double precision."""
        return compute_paired_frequencies(self.frequencies, self.n_frequencies)

    def to_probabilities(self, sums: np.ndarray) -> np.ndarray:
        """Map `sums` (outputs × rows: scaled coefficients times features) to hypotheses × classes × rows."""
        sums = sums.reshape(len(self), -1, sums.shape[1])
        if self._is_antisymmetric:
            sums = np.concatenate([-sums, sums], axis=1)
        probabilities = (sums + self.intercepts[..., None]).clip(0.0, 1.0) + MIN_CLASS_SCORE
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def compute_probabilities(self, points: np.ndarray) -> np.ndarray:
        """Return hypotheses × classes × rows for `points` (rows × inputs)."""
        base_frequencies, coefficients = self._float64_matrices
        sums = np.empty((len(points), len(coefficients)))
        for chunk in make_chunk_slices(len(points), self.n_frequencies, _CHUNK_ANGLE_COUNT):
            features = compute_paired_features(
                compute_fourier_features(points[chunk], base_frequencies), self.n_frequencies
            )
            if len(coefficients) <= _MAX_DOT_PRODUCTS:
                compute_dot_products(features, coefficients, sums[chunk])
            else:
                np.matmul(features, coefficients.T, out=sums[chunk])
        return self.to_probabilities(np.ascontiguousarray(sums.T))

"""The search that fits one Fourier model per voter and round."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from optiboost.learners.base import Batch, HypothesisSearch, Weights
from optiboost.learners.fourier.basis import FourierBasis
from optiboost.learners.fourier.hypotheses import FourierModels
from optiboost.learners.fourier.pairing import compute_paired_frequencies
from optiboost.learners.fourier.ridge import FourierDesignMatrix, RidgeSolution, RidgeSolver, create_ridge_solver
from optiboost.learners.fourier.scorer import to_float16
from optiboost.learners.fourier.training_rows import TrainingRows
from optiboost.runtime.blas import serial_blas
from optiboost.runtime.chunks import make_chunk_slices

_MIN_WEIGHT = 1e-6  # Relative to the mean weight. A smaller weight has a negligible effect on the fit.
_MIN_DOWNDATE_FRACTION = 0.7  # Of the voter group's weight. Below it, downdating is slow and loses precision.
_CHUNK_ROW_COUNT = 512


def _normalise_weights(weights: np.ndarray) -> np.ndarray:
    """Scale `weights` so that the nonzero ones have mean 1, and zero the negligible ones."""
    weights = weights / weights[weights > 0].mean()
    return np.where(weights > _MIN_WEIGHT, weights, 0.0)


class RidgeSearch(HypothesisSearch):
    """Solves and scores each voter in separate calls, so that results are bitwise independent of the batch."""

    def __init__(self, rows: TrainingRows, basis: FourierBasis, batch: Batch) -> None:
        self._rows = rows
        self._basis = basis
        self._sample = batch.sample
        self._predictions = np.zeros((*batch.membership_mask.shape, batch.sample.n_classes))
        self._models: list[list[FourierModels]] = [[] for _ in batch.seeds]
        weights = batch.sample.weights
        self._voter_group_weights = np.ones(len(rows.indices)) if weights is None else weights[rows.indices]

    @cached_property
    def _design(self) -> FourierDesignMatrix:
        frequencies = compute_paired_frequencies(self._basis.frequencies, self._basis.n_frequencies)
        return FourierDesignMatrix(self._rows.points, frequencies, self._sample.monitor)

    @cached_property
    def _shared_solver(self) -> RidgeSolver:
        return create_ridge_solver(
            self._design, self._rows.targets, _normalise_weights(self._voter_group_weights), self._basis.ridge_penalty
        )

    def _can_downdate(self, weights: np.ndarray, targets: np.ndarray) -> bool:
        """Return whether this is the voter group's problem with a few rows excluded, as in the first round."""
        included_mask = weights > 0
        voter_group_weights = self._voter_group_weights[included_mask]
        if voter_group_weights.sum() < _MIN_DOWNDATE_FRACTION * self._voter_group_weights.sum():
            return False
        same_weights = np.allclose(
            weights[included_mask] / weights.sum(), voter_group_weights / voter_group_weights.sum(), atol=0
        )
        return same_weights and np.abs(targets - self._rows.targets)[included_mask].max() < 1e-6

    def _solve(self, weights: np.ndarray) -> RidgeSolution:
        targets = self._rows.targets
        if weights.ndim == 2:  # With pair weights, the targets are each row's class rewards, normalised to sum to 1.
            class_rewards = weights
            weights = class_rewards.sum(axis=1)
            targets = (class_rewards / weights.clip(1e-300)[:, None]).astype(np.float32)
        if not weights.any():  # None of the voter's rows was selected for fitting.
            coefficients = np.zeros((2 * self._design.n_frequencies, targets.shape[1]))
            return RidgeSolution(coefficients, np.full(targets.shape[1], 1 / self._sample.n_classes))
        if self._can_downdate(weights, targets):
            return self._shared_solver.fit(excluded_rows=np.flatnonzero(weights == 0))
        solver = create_ridge_solver(self._design, targets, _normalise_weights(weights), self._basis.ridge_penalty)
        return solver.fit(excluded_rows=np.arange(0))

    def _build_model(self, solution: RidgeSolution) -> FourierModels:
        coefficients = to_float16(solution.coefficients.T)
        intercepts = solution.intercepts
        if self._sample.n_classes == 2:
            coefficients = np.vstack([-coefficients, coefficients])
            intercepts = np.append(1.0 - intercepts, intercepts)
        return FourierModels(
            inputs=self._rows.inputs,
            frequencies=self._basis.frequencies,
            classes=self._sample.classes,
            coefficients=coefficients[None],
            intercepts=intercepts[None],
            background=self._rows.background,
        )

    def _iter_feature_chunks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield indices into the sample with their features: first the rows used for fitting, then the others."""
        for chunk in make_chunk_slices(len(self._design), 1, _CHUNK_ROW_COUNT):
            yield self._rows.indices[chunk], self._design.get_features(chunk)
        remaining_indices = np.delete(np.arange(len(self._sample)), self._rows.indices)
        for chunk in make_chunk_slices(len(remaining_indices), 1, _CHUNK_ROW_COUNT):
            table = self._sample.table.select_rows(self._sample.rows[remaining_indices[chunk]])
            yield (
                remaining_indices[chunk],
                self._design.compute_features(self._rows.inputs.transform(table).astype(np.float32)),
            )

    def _predict(self, voters: np.ndarray) -> None:
        models = [self._models[voter][-1] for voter in voters]
        matrices = [model.get_scaled_coefficients().astype(np.float32) for model in models]
        for indices, features in self._iter_feature_chunks():
            for voter, model, coefficients in zip(voters, models, matrices, strict=True):
                self._predictions[voter, indices] = model.to_probabilities(coefficients @ features.T)[0].T

    def fit_round(self, weights: Weights, voters: np.ndarray) -> np.ndarray:
        with serial_blas:
            for voter in voters:
                self._sample.monitor.advance()
                solution = self._solve(weights.get_voter_weights(voter)[self._rows.indices])
                self._models[voter].append(self._build_model(solution))
            self._predict(voters)
        return self._predictions

    def get_hypotheses(self, voters: np.ndarray, rounds: np.ndarray) -> FourierModels:
        models = [self._models[voter][round_index] for voter, round_index in zip(voters, rounds, strict=True)]
        return FourierModels.concatenate(models)

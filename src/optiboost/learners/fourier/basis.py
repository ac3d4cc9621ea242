"""Selection of a voter group's frequencies and ridge penalty, using only its training rows."""

from dataclasses import dataclass

import numpy as np

from optiboost.learners.fourier.metric import compute_rms_distance, fit_metric
from optiboost.learners.fourier.pairing import N_BASE_FREQUENCIES
from optiboost.learners.fourier.scorer import to_float16
from optiboost.learners.fourier.training_rows import TrainingRows
from optiboost.learners.fourier.tuning import tune_hyperparameters

_MAX_METRIC_ROWS = 1500
_MAX_TUNING_ROWS = 450
_LARGE_SAMPLE_ROW_COUNT = 2600


@dataclass(frozen=True)
class FourierBasis:
    """The parameters that a voter group's Fourier models share.

    Attributes
    ----------
    frequencies : ndarray of float16, inputs × base frequencies
    n_frequencies : int
        If it exceeds the number of base frequencies, these are combined by pairing.
    ridge_penalty : float
    """

    frequencies: np.ndarray
    n_frequencies: int
    ridge_penalty: float


def draw_orthogonal_gaussians(n_inputs: int, n_vectors: int, rng: np.random.Generator) -> np.ndarray:
    """Draw inputs × `n_vectors` Gaussians in orthogonal blocks, which approximate the kernel better than i.i.d."""
    n_blocks = -(-n_vectors // n_inputs)
    blocks = np.linalg.qr(rng.standard_normal((n_blocks, n_inputs, min(n_inputs, n_vectors))))[0]
    directions = np.hstack(list(blocks))[:, :n_vectors]
    return directions * np.sqrt(rng.chisquare(n_inputs, n_vectors))


def _compute_max_frequencies(n_rows: int, n_inputs: int, n_classes: int) -> int:
    """Limit the frequencies by fit time for large samples, and otherwise by model size and prediction time."""
    fit_limit = N_BASE_FREQUENCIES * (3 if n_rows > _LARGE_SAMPLE_ROW_COUNT else 5)
    prediction_limit = 180_000 // (n_inputs + 6 * n_classes)
    return max(16, min(fit_limit, prediction_limit, 8 * n_rows, 150 * n_inputs))


def fit_basis(
    rows: TrainingRows,
    n_classes: int,
    *,
    n_frequencies: int | None,
    use_learned_metric: bool,
    bandwidth: float | None,
    ridge_penalty: float | None,
    seed: tuple[int, ...],
) -> FourierBasis:
    """Draw frequencies for a learned or Euclidean metric. Hyperparameters that are None are tuned on `rows`."""
    n_rows, n_inputs = rows.points.shape
    if not n_inputs:
        return FourierBasis(np.zeros((0, 1), np.float16), n_frequencies=1, ridge_penalty=1.0)
    metric = np.eye(n_inputs, dtype=np.float32)
    if use_learned_metric:
        # A metric can memorise labels, which would bias a voter's scores on the rows that it does not train on.
        shared_slice = slice(min(rows.n_shared_rows, _MAX_METRIC_ROWS))
        metric = fit_metric(rows.points[shared_slice], rows.targets[shared_slice])
    tuning_points = rows.points[:_MAX_TUNING_ROWS] @ metric
    distance = compute_rms_distance(tuning_points)
    max_frequencies = n_frequencies or _compute_max_frequencies(n_rows, n_inputs, n_classes)
    hyperparameters = tune_hyperparameters(
        tuning_points / distance, rows.targets[:_MAX_TUNING_ROWS], n_rows, max_frequencies, bandwidth, ridge_penalty
    )
    rng = np.random.default_rng(seed)
    n_pairings = round(hyperparameters.n_frequencies / N_BASE_FREQUENCIES)
    if n_frequencies is None and n_pairings > 1:
        n_frequencies = n_pairings * N_BASE_FREQUENCIES
        # The sum of a pair has variance 1.
        gaussians = draw_orthogonal_gaussians(n_inputs, N_BASE_FREQUENCIES, rng) / np.sqrt(2)
    else:
        n_frequencies = n_frequencies or hyperparameters.n_frequencies
        gaussians = draw_orthogonal_gaussians(n_inputs, n_frequencies, rng)
    frequencies = metric @ gaussians / (2 * np.pi * hyperparameters.bandwidth * distance)
    return FourierBasis(to_float16(frequencies), n_frequencies, hyperparameters.ridge_penalty)

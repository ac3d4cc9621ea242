"""Compression of voters, by sampling their hypotheses as in Appendix C or by truncating to the first rounds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from optiboost.data.table import Table
from optiboost.model.calibration import MAX_CALIBRATION_SCORES, Calibration, compute_log_softmax, compute_softmax
from optiboost.model.ensemble import BoostedLearner, BoostingHistory, Ensemble
from optiboost.model.fitted import CompressionReport, FittedModel
from optiboost.model.voters import Voters
from optiboost.runtime.chunks import make_chunk_slices

_Predictions = tuple[np.ndarray, np.ndarray]  # predicted classes and mean scores
_N_CHUNKS = 10  # Rows are predicted in chunks, to reject a size early once it exceeds the disagreement limit.
_MIN_CHUNK_ROWS = 256
_NO_CERTIFICATE_REASON = "the model was compressed, so its voters are not those that were measured on out-of-bag rows"


def sample_weights(weights: np.ndarray, max_hypotheses: int, rng: np.random.Generator) -> np.ndarray:
    """Sparsify positive weights to at most t = `max_hypotheses` non-zeros, preserving their sum and expectations.

    Large weights are retained and the others are sampled. The draws are independent and none exceeds 1/t of the sum,
    so by Hoeffding's inequality a score in [−1, 1] changes by μ or more with probability at most 2·exp(−μ²t/2).
    """
    order = np.argsort(-weights, kind="stable")
    suffix_sums = weights[order][::-1].cumsum()[::-1]
    # A weight is retained if it exceeds the remaining total divided by the remaining number of draws.
    n_retained = int(
        np.argmax(weights[order[:max_hypotheses]] * np.arange(max_hypotheses, 0, -1) <= suffix_sums[:max_hypotheses])
    )
    sampled_indices = np.sort(order[n_retained:])
    n_draws = max_hypotheses - n_retained
    cumulative_weights = weights[sampled_indices].cumsum()
    weight_per_draw = cumulative_weights[-1] / n_draws
    # Stratified sampling over consecutive rounds has a lower variance than sampling from all rounds.
    drawn_indices = np.searchsorted(
        cumulative_weights[:-1], (np.arange(n_draws) + rng.random(n_draws)) * weight_per_draw, side="right"
    )
    sampled_weights = weights.copy()
    sampled_weights[sampled_indices] = weight_per_draw * np.bincount(drawn_indices, minlength=len(sampled_indices))
    return sampled_weights


def truncate_weights(weights: np.ndarray, max_hypotheses: int, rng: np.random.Generator) -> np.ndarray:
    """Zero the weights after the first `max_hypotheses` rounds."""
    return np.where(np.arange(len(weights)) < max_hypotheses, weights, 0.0)


COMPRESSION_METHODS: dict[str, Callable[[np.ndarray, int, np.random.Generator], np.ndarray]] = {
    "sample": sample_weights,
    "truncate": truncate_weights,
}


def _compress_history(history: BoostingHistory, weights: np.ndarray) -> BoostingHistory:
    """Update `min_margin` to a lower bound: no margin changes by more than the L1 distance between the weights."""
    if weights is history.weights:
        return history
    l1_distance = float(np.abs(weights / weights.sum() - history.weights / history.weights.sum()).sum())
    retained_mask = weights > 0
    min_margin = max(-1.0, history.min_margin - l1_distance)
    return replace(history, errors=history.errors[retained_mask], weights=weights[retained_mask], min_margin=min_margin)


def _compress_learner(
    learner: BoostedLearner, max_hypotheses: int, method: str, rng: np.random.Generator
) -> BoostedLearner:
    weights_by_voter = [history.weights for history in learner.histories]
    weights_by_voter = [
        COMPRESSION_METHODS[method](weights, max_hypotheses, rng) if len(weights) > max_hypotheses else weights
        for weights in weights_by_voter
    ]
    normalised_weights = [weights / np.abs(weights).sum() for weights in weights_by_voter]
    components = []
    for component in learner.voters.components:
        component = replace(component, weights=component.flatten_voter_values(normalised_weights))
        components.append(component if component.weights.all() else component.select(np.flatnonzero(component.weights)))
    histories = tuple(map(_compress_history, learner.histories, weights_by_voter, strict=True))
    return BoostedLearner(Voters(learner.voters.offsets, tuple(components)), histories)


def compress_ensemble(ensemble: Ensemble, max_hypotheses: int, method: str, seed: int) -> Ensemble:
    """Keep at most `max_hypotheses` per weak learner and voter."""
    rng = np.random.default_rng([seed, max_hypotheses])
    learners = tuple(_compress_learner(learner, max_hypotheses, method, rng) for learner in ensemble.boosted_learners)
    return replace(ensemble, boosted_learners=learners, fingerprint=None)


def iter_candidate_sizes(ensemble: Ensemble) -> Iterator[int]:
    """Yield the sizes to try, up to the length of the longest boosting run."""
    histories = (history for learner in ensemble.boosted_learners for history in learner.histories)
    return iter_sizes_up_to(max(1, *(len(history.weights) for history in histories)))


def iter_sizes_up_to(max_rounds: int) -> Iterator[int]:
    """Yield odd sizes, so that equal weights cannot tie, a factor of about √2 apart, and then `max_rounds`."""
    size = 1
    while size < max_rounds:
        yield size
        size = max(size + 2, int(size * 2**0.5) | 1)
    yield max_rounds


def _rescale_calibration(calibration: Calibration, original: _Predictions, compressed: _Predictions) -> Calibration:
    """Fit one scale factor that restores the original probabilities. Fewer hypotheses give more extreme scores."""
    stride = -(-original[1].size // MAX_CALIBRATION_SCORES)
    original_logits, compressed_logits = (
        calibration.compute_logits(mean_scores[::stride], predicted_classes[::stride])
        for predicted_classes, mean_scores in (original, compressed)
    )
    if np.allclose(original_logits, compressed_logits):
        return calibration
    target_probabilities = compute_softmax(original_logits)
    result = minimize_scalar(
        lambda factor: -(target_probabilities * compute_log_softmax(factor * compressed_logits)).sum(),
        bounds=(0.01, 2.0),
    )
    return calibration.scale_logits(float(result.x))


def _predict_within_disagreement(
    voters: Voters, table: Table, predicted_classes: np.ndarray, disagreement_limit: float, n_jobs: int | None
) -> _Predictions | None:
    """Return None as soon as the fraction that differs from `predicted_classes` exceeds `disagreement_limit`."""
    predictions = []
    n_disagreements = 0
    for chunk in make_chunk_slices(len(table), 1, max(_MIN_CHUNK_ROWS, len(table) // _N_CHUNKS)):
        predictions.append(voters.predict_with_scores(table.select_rows(chunk), n_jobs))
        n_disagreements += int(np.count_nonzero(predictions[-1][0] != predicted_classes[chunk]))
        if n_disagreements / len(table) > disagreement_limit:
            return None
    new_classes, mean_scores = map(np.concatenate, zip(*predictions, strict=True))
    return new_classes, mean_scores


def compress_model(
    fitted: FittedModel,
    table: Table,
    sizes: Iterable[int],
    methods: Sequence[str],
    max_disagreement: float,
    seed: int,
    n_jobs: int | None,
) -> FittedModel:
    """Compress to the first of `sizes` at which the best method is within `max_disagreement`, or else the last."""
    voters = fitted.ensemble.voters
    table = table.to_row_major()
    sizes = list(sizes)
    original = voters.predict_with_scores(table, n_jobs)
    candidates = []
    for size in sizes:
        disagreement_limit = 1.0 if size == sizes[-1] else max_disagreement
        for method in methods:
            ensemble = compress_ensemble(fitted.ensemble, size, method, seed)
            if predictions := _predict_within_disagreement(
                ensemble.voters, table, original[0], disagreement_limit, n_jobs
            ):
                candidates.append((float(np.mean(predictions[0] != original[0])), method, ensemble, predictions))
        if candidates:
            break
    disagreement, method, ensemble, predictions = min(candidates, key=lambda candidate: candidate[0])
    report = CompressionReport(
        method, size, voters.n_hypotheses, ensemble.voters.n_hypotheses, disagreement, len(table)
    )
    calibration = _rescale_calibration(ensemble.calibration, original, predictions)
    evidence = fitted.evidence.invalidate(_NO_CERTIFICATE_REASON)
    return replace(fitted, ensemble=replace(ensemble, calibration=calibration), evidence=evidence, compression=report)

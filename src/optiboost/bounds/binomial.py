"""Confidence bounds and intervals for a rate. SciPy is imported lazily, since prediction needs no bound."""

import math

import numpy as np

_MAX_RATE = 1 - 1e-12


def compute_clopper_pearson_upper(n_errors: float, n_rows: float, delta: float) -> float:
    """Return the exact binomial bound: the true rate is above it with probability at most `delta`."""
    from scipy.special import betainccinv

    if n_errors >= n_rows:
        return 1.0
    return float(betainccinv(n_errors + 1, n_rows - n_errors, delta))


def compute_binomial_interval(
    n_events: float, n_trials: float, delta: float, n_unknown: float = 0
) -> tuple[float, float]:
    """Return the exact two-sided (Clopper-Pearson) interval for a rate, with confidence 1 − `delta`.

    The counts may be fractional, for an effective sample size. `n_unknown` of the trials have no observed outcome,
    and count as events for the upper limit only. With no trials the interval is (0, 1).
    """
    low = 1 - compute_clopper_pearson_upper(n_trials - n_events, n_trials, delta / 2)
    return low, compute_clopper_pearson_upper(n_events + n_unknown, n_trials, delta / 2)


def invert_kl_upper(rate: float, max_divergence: float) -> float:
    """Return the largest p with kl(rate ‖ p) ≤ max_divergence."""
    from scipy.optimize import brentq
    from scipy.special import rel_entr

    def compute_excess_divergence(p: float) -> float:
        return rel_entr(rate, p) + rel_entr(1 - rate, 1 - p) - max_divergence

    if rate >= _MAX_RATE or compute_excess_divergence(_MAX_RATE) <= 0:
        return 1.0
    return brentq(compute_excess_divergence, rate, _MAX_RATE, xtol=1e-13) + 1e-12


def compute_upper_bound(rate: float, n_samples: int, delta: float, is_binary_loss: bool) -> float:
    """Bound the mean of `n_samples` independent losses in [0, 1]. Binary losses allow the exact binomial bound."""
    if is_binary_loss:
        return compute_clopper_pearson_upper(round(rate * n_samples), n_samples, delta)
    return invert_kl_upper(rate, -math.log(delta) / n_samples)


def average_over_groups(losses: np.ndarray, group_ids: np.ndarray | None) -> tuple[float, int]:
    """Return the mean over groups of each group's mean loss, and the number of groups. `group_ids` start at 0."""
    if group_ids is None:
        return float(losses.mean()), len(losses)
    group_means = np.bincount(group_ids, losses) / np.bincount(group_ids)
    return float(group_means.mean()), len(group_means)


def compute_effective_size(
    is_misclassified: np.ndarray, weights: np.ndarray, group_ids: np.ndarray | None = None
) -> float:
    """Return the number of independent, equally weighted rows that give the same variance. `weights` sum to 1."""
    effective_size = 1 / np.square(weights).sum()
    if group_ids is None:
        return float(effective_size)
    # Correlated errors within a group reduce the effective size, but each group counts as at least one row.
    min_size = 1 / np.square(np.bincount(group_ids, weights)).sum()
    error = weights[is_misclassified].sum()
    variance = np.square(np.bincount(group_ids, weights * (is_misclassified - error))).sum()
    if is_misclassified.all() or not variance:
        return float(min_size)
    return float(np.clip(error * (1 - error) / variance, min_size, effective_size))

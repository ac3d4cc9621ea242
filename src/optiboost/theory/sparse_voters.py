"""Appendix C: the sparse voter g ~ D_{f,t}, its exact law, and the lemmas' bounds.

g averages a random half of t hypotheses drawn by f's weights, and is 0 if that half is empty.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from optiboost.runtime.chunks import make_chunk_slices
from optiboost.runtime.validation import validate_parameter
from optiboost.theory.instances import Seed

MAX_EXACT_LAW_DRAWS = 4096  # The law has t²/2 terms.


def draw_sparse_voters(weights: ArrayLike, t: int, size: int = 1, random_state: Seed = None) -> np.ndarray:
    """Draw sparse voters g, independently.

    Parameters
    ----------
    weights : array-like of shape (n_hypotheses,)
        The voter f.
    t : int
        The number of hypotheses drawn.
    size : int, default=1
        The number of voters.
    random_state : int, Generator or None
        The seed.

    Returns
    -------
    ndarray of shape (size, n_hypotheses)
        Each hypothesis's weight in each voter. The voters' values are `result @ H`.

    Examples
    --------
    >>> draw_sparse_voters([0.5, 0.3, 0.2], t=40, size=2, random_state=0).shape
    (2, 3)
    """
    validate_parameter("t", t, minimum=1)
    validate_parameter("size", size, minimum=1)
    weights = np.asarray(weights, float)
    if weights.ndim != 1 or not (weights >= 0).all() or not 0 < weights.sum() < np.inf:
        raise ValueError("weights must be a vector of finite numbers, none negative and not all zero.")
    rng = np.random.default_rng(random_state)
    draw_counts = rng.multinomial(t, weights / weights.sum(), size)
    n_retained = rng.binomial(draw_counts, 0.5)
    return n_retained / n_retained.sum(axis=1, keepdims=True).clip(1)


def _to_positive_probability(name: str, values: ArrayLike) -> np.ndarray:
    values = np.asarray(values, float)
    if not values.size or not (np.abs(values) <= 1 + 1e-9).all():
        raise ValueError(f"{name} must be in [-1, 1]: divide the voter's weights by their sum.")
    return ((1 + values) / 2).clip(0, 1)


def _compute_binomial_pmf(k: Any, n: Any, probability: Any) -> np.ndarray:
    """Return the probability of k successes in n trials. scipy.stats is slower, both to run and to import."""
    log_factorials = gammaln(np.arange(np.max(n) + 1) + 1)
    log_success = np.log(np.maximum(probability, 1e-300))
    log_failure = np.log(np.maximum(1 - probability, 1e-300))
    return np.exp(
        log_factorials[n] - log_factorials[k] - log_factorials[n - k] + k * log_success + (n - k) * log_failure
    )


def sparse_voter_law(value: float, t: int) -> tuple[np.ndarray, np.ndarray]:
    """The exact law of g(x).

    Parameters
    ----------
    value : float
        The value of f(x), in [-1, 1].
    t : int
        The number of hypotheses drawn.

    Returns
    -------
    values : ndarray
        The values that g(x) can take, some repeated.
    probabilities : ndarray
        The probability of each.

    Examples
    --------
    >>> values, probabilities = sparse_voter_law(0.5, t=20)
    >>> round(float(values @ probabilities), 3)
    0.5
    """
    validate_parameter("t", t, minimum=1)
    if t > MAX_EXACT_LAW_DRAWS:
        raise ValueError(f"The exact law is limited to t = {MAX_EXACT_LAW_DRAWS}; use draw_sparse_voters.")
    n_retained, n_positive = np.tril_indices(t + 1)
    probabilities = _compute_binomial_pmf(np.arange(t + 1), t, 0.5)[n_retained] * _compute_binomial_pmf(
        n_positive, n_retained, _to_positive_probability("value", value)
    )
    return (2 * n_positive - n_retained) / n_retained.clip(1), probabilities


def sparse_loss(margins: ArrayLike, t: int, probabilities: ArrayLike | None = None) -> float:
    """L^t(f) = Pr[y·g(x) ≤ 0], exactly.

    Parameters
    ----------
    margins : array-like of shape (n_rows,)
        Each row's y·f(x), in [-1, 1].
    t : int
        The number of hypotheses drawn.
    probabilities : array-like of shape (n_rows,), optional
        Each row's probability. By default all are equal.

    Returns
    -------
    float

    Examples
    --------
    >>> round(sparse_loss([1.0], t=2), 3)
    0.25
    """
    validate_parameter("t", t, minimum=1)
    correct_probabilities = _to_positive_probability("margins", margins).ravel()
    unique_probabilities, inverse = np.unique(correct_probabilities, return_inverse=True)
    # Each draw adds 1, 0 or −1 to the sum, distributed as Bernoulli(p) + Bernoulli(1/2) − 1 with p = Pr[correct].
    n_successes = np.arange(t + 1)
    reversed_cdf = _compute_binomial_pmf(n_successes, t, 0.5).cumsum()[::-1]
    losses = [
        _compute_binomial_pmf(n_successes, t, unique_probabilities[chunk, None]) @ reversed_cdf
        for chunk in make_chunk_slices(len(unique_probabilities), t)
    ]
    row_weights = None if probabilities is None else np.asarray(probabilities)
    row_losses = np.concatenate(losses)[inverse]
    return min(1.0, float(np.average(row_losses, weights=row_weights)))


def deviation_bound(mu: float, t: int) -> float:
    """Lemma 1: `Pr[|f(x) − g(x)| ≥ μ]` is at most this.

    Parameters
    ----------
    mu : float
        The deviation μ, above 0.
    t : int
        The number of hypotheses drawn.

    Returns
    -------
    float
        It may exceed 1.

    Examples
    --------
    >>> round(deviation_bound(0.5, t=1000), 3)
    0.002
    """
    validate_parameter("t", t, minimum=1)
    validate_parameter("mu", mu, interval="(0, inf)")
    return 5 * math.exp(-(mu**2) * t / 32)


def small_value_bound(mu: float, t: int) -> float:
    """Lemma 2, for μ ≥ 1/t: `Pr[|g(x)| ≤ μ]` is at most this.

    Parameters
    ----------
    mu : float
        The size μ.
    t : int
        The number of hypotheses drawn.

    Returns
    -------
    float
        It may exceed 1.

    Examples
    --------
    >>> small_value_bound(0.01, t=100)
    0.2
    """
    validate_parameter("t", t, minimum=1)
    validate_parameter("mu", mu, interval=f"[{1 / t}, inf)")
    return 2 * mu * math.sqrt(t)


def same_sign_bound(t: int) -> float:
    """Lemma C.1: where f(x) ≠ 0, Pr[sign g(x) = sign f(x)] is at least this.

    Parameters
    ----------
    t : int
        The number of hypotheses drawn.

    Returns
    -------
    float

    Examples
    --------
    >>> same_sign_bound(100)
    0.4
    """
    validate_parameter("t", t, minimum=1)
    return 0.5 - 1 / math.sqrt(t)


def error_bound(margins: ArrayLike, t: int, probabilities: ArrayLike | None = None) -> float:
    """Lemma 3, for t ≥ 36: the error of f is at most this, 3·L^t(f).

    Parameters
    ----------
    margins : array-like of shape (n_rows,)
        Each row's y·f(x), in [-1, 1].
    t : int
        The number of hypotheses drawn.
    probabilities : array-like of shape (n_rows,), optional
        Each row's probability. By default all are equal.

    Returns
    -------
    float

    Examples
    --------
    >>> round(error_bound([0.9, 0.5, -0.2], t=36), 2)
    0.85
    """
    validate_parameter("t", t, minimum=36)
    return 3 * sparse_loss(margins, t, probabilities)

"""Appendix B: the instance on which every learner errs on Ω(u/m), with u = Θ(d/γ²) points."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from functools import cache

import numpy as np

from optiboost.runtime.validation import validate_parameter
from optiboost.theory.instances import Instance, Seed, draw_random_signs
from optiboost.theory.margins import best_margin, check_program_size

_MAX_DRAWS = 20  # If half of all labellings are concepts, all draws fail with probability about 1e-6.


def hard_distribution(u: int, m: int) -> np.ndarray:
    """Return the distribution with probability 1/(4m) on each point but the first, which has the remainder.

    Parameters
    ----------
    u : int
        The number of points.
    m : int
        The number of rows, at least u/4.

    Returns
    -------
    ndarray of shape (u,)

    Examples
    --------
    >>> hard_distribution(3, m=2).tolist()
    [0.75, 0.125, 0.125]
    """
    validate_parameter("u", u, minimum=2)
    validate_parameter("m", m, minimum=math.ceil(u / 4))
    return np.append(1 - (u - 1) / (4 * m), np.full(u - 1, 1 / (4 * m)))


def draw_concept(H: np.ndarray, gamma: float, random_state: Seed = None) -> np.ndarray:
    """Draw uniformly from the labellings for which some voter over H has margin 2γ on every point.

    Parameters
    ----------
    H : ndarray of shape (n_hypotheses, n_points)
        Each hypothesis's label for each point, ±1.
    gamma : float
        The weak learner's advantage γ, in (0, 0.5). An edge is twice an advantage.
    random_state : int, Generator or None
        The seed.

    Returns
    -------
    ndarray of shape (n_points,)
        Labels, ±1.

    Raises
    ------
    ValueError
        If 20 random labellings all lack that margin.

    Examples
    --------
    >>> H = np.random.default_rng(0).choice([-1, 1], (64, 8))
    >>> best_margin(H, draw_concept(H, 0.05, random_state=0)).gamma >= 0.05
    True
    """
    validate_parameter("gamma", gamma, interval="(0, 0.5)")
    rng = np.random.default_rng(random_state)
    best_gamma = -1.0
    n_hypotheses, u = np.shape(H)
    for _ in range(_MAX_DRAWS):
        (labelling,) = draw_random_signs(1, u, rng)
        best_gamma = max(best_gamma, best_margin(H, labelling).gamma)
        if best_gamma >= gamma:
            return labelling
    raise ValueError(
        f"None of {_MAX_DRAWS} random labellings of {u} points is weakly learnable with gamma={gamma} from "
        f"{n_hypotheses} hypotheses; the best had gamma={best_gamma:.3g}. Lower gamma or the number of points, "
        "or add hypotheses."
    )


def hard_instance(
    m: int, u: int = 256, gamma: float = 0.025, n_hypotheses: int = 1024, *, random_state: Seed = None
) -> Instance:
    """Build an instance of random hypotheses, a concept verified to have margin 2γ, and the hard distribution.

    Parameters
    ----------
    m : int
        The number of rows, at least u/4.
    u : int, default=256
        The number of points.
    gamma : float, default=0.025
        The weak learner's advantage γ, in (0, 0.5). An edge is twice an advantage.
    n_hypotheses : int, default=1024
        The number of hypotheses.
    random_state : int, Generator or None
        The seed.

    Returns
    -------
    Instance

    Examples
    --------
    >>> hard_instance(m=20, u=16, n_hypotheses=64, random_state=0).H.shape
    (64, 16)
    """
    validate_parameter("n_hypotheses", n_hypotheses, minimum=1)
    validate_parameter("u", u, minimum=2)
    check_program_size(n_hypotheses, u)
    probabilities = hard_distribution(u, m)
    rng = np.random.default_rng(random_state)
    H = draw_random_signs(n_hypotheses, u, rng)
    return Instance(H, draw_concept(H, gamma, rng), probabilities)


def error_floor(u: int, m: int) -> float:
    """Half of the probability mass that m rows are expected to miss, about (u − 1)·e^(−1/4)/(8m).

    If every labelling is a concept, no learner's mean error is lower, and any that fits its sample has it.

    Parameters
    ----------
    u : int
        The number of points.
    m : int
        The number of rows, at least u/4.

    Returns
    -------
    float

    Examples
    --------
    >>> round(error_floor(128, 200), 3)
    0.062
    """
    probabilities = hard_distribution(u, m)
    return float((probabilities * (1 - probabilities) ** m).sum() / 2)


def capacity_bound(n_hypotheses: int, gamma: float) -> float:
    """ln(2|H|)/(2γ²). On more points, under half of all labellings have margin 2γ (Hoeffding).

    Parameters
    ----------
    n_hypotheses : int
        The number of hypotheses.
    gamma : float
        The weak learner's advantage γ, in (0, 0.5). An edge is twice an advantage.

    Returns
    -------
    float
        A number of points.

    Examples
    --------
    >>> round(capacity_bound(1024, 0.1))
    381
    """
    validate_parameter("n_hypotheses", n_hypotheses, minimum=1)
    validate_parameter("gamma", gamma, interval="(0, 0.5)")
    return math.log(2 * n_hypotheses) / (2 * gamma**2)


def learnable_prefixes(H: np.ndarray, labelling: np.ndarray, gammas: Sequence[float]) -> list[int]:
    """For each γ, the largest u such that the labelling has margin 2γ on the first u points.

    Parameters
    ----------
    H : ndarray of shape (n_hypotheses, n_points)
        Each hypothesis's label for each point, ±1.
    labelling : ndarray of shape (n_points,)
        Labels, ±1.
    gammas : sequence of float
        The advantages γ.

    Returns
    -------
    list of int

    Examples
    --------
    >>> learnable_prefixes(np.array([[1, 1, 1]]), np.array([1, 1, -1]), [0.1])
    [2]
    """

    @cache
    def compute_prefix_gamma(u: int) -> float:
        return best_margin(H[:, :u], labelling[:u]).gamma

    def find_longest_prefix(gamma: float) -> int:
        low = 0
        high = 1
        while (
            high <= len(labelling) and compute_prefix_gamma(high) >= gamma
        ):  # Doubling keeps the linear programs small.
            low = high
            high *= 2
        high = min(high, len(labelling) + 1)
        return low + bisect_left(range(low + 1, high), True, key=lambda u: compute_prefix_gamma(u) < gamma)

    return [find_longest_prefix(gamma) for gamma in gammas]

"""The numbers of rows, rounds and voters that the theorems require.

The theorems leave their constants open, so `constant` has no default: these are rates, not guarantees.
"""

import math

import numpy as np

from optiboost.boosting.rules import AdaBoostRule, StarRule
from optiboost.runtime.validation import validate_parameter
from optiboost.sampling.plans import compute_recursion_depth


def _validate_rate_parameters(d: float, gamma: float, delta: float, constant: float) -> None:
    validate_parameter("d", d, interval="[1, inf)")
    validate_parameter("gamma", gamma, interval="(0, 0.5)")
    validate_parameter("delta", delta, interval="(0, 1)")
    validate_parameter("constant", constant, interval="(0, inf)")


def optimal_error(d: float, gamma: float, m: int, delta: float, *, constant: float) -> float:
    """Theorem A.1's error after m rows: constant·(d/γ² + ln(1/δ))/m. It may exceed 1.

    Parameters
    ----------
    d : float
        The VC dimension of the hypotheses.
    gamma : float
        The weak learner's advantage γ, in (0, 0.5). An edge is twice an advantage.
    m : int
        The number of rows.
    delta : float
        The probability of failure, in (0, 1).
    constant : float
        The theorem's open constant.

    Returns
    -------
    float

    Examples
    --------
    >>> round(optimal_error(10, 0.1, 100_000, 0.05, constant=1), 4)
    0.01
    """
    _validate_rate_parameters(d, gamma, delta, constant)
    validate_parameter("m", m, minimum=1)
    return constant * (d / gamma**2 - math.log(delta)) / m


def optimal_sample_size(d: float, gamma: float, epsilon: float, delta: float, *, constant: float) -> int:
    """Rows for error ε: constant·(d/γ² + ln(1/δ))/ε. By Theorem B.1 no learner has a better rate.

    Parameters
    ----------
    d : float
        The VC dimension of the hypotheses.
    gamma : float
        The weak learner's advantage γ, in (0, 0.5). An edge is twice an advantage.
    epsilon : float
        The error, in (0, 1).
    delta : float
        The probability of failure, in (0, 1).
    constant : float
        The theorem's open constant.

    Returns
    -------
    int

    Examples
    --------
    >>> optimal_sample_size(10, 0.1, 0.01, 0.05, constant=1)
    100300
    """
    validate_parameter("epsilon", epsilon, interval="(0, 1)")
    return math.ceil(optimal_error(d, gamma, 1, delta, constant=constant) / epsilon)


def adaboost_sample_size(d: float, gamma: float, epsilon: float, delta: float, *, constant: float) -> int:
    """Rows for error ε by AdaBoost's margin bound: constant·(d·ln(1/(εγ))·ln(d/(εγ))/γ² + ln(1/δ))/ε.

    Parameters
    ----------
    d : float
        The VC dimension of the hypotheses.
    gamma : float
        The weak learner's advantage γ, in (0, 0.5). An edge is twice an advantage.
    epsilon : float
        The error, in (0, 1).
    delta : float
        The probability of failure, in (0, 1).
    constant : float
        The theorem's open constant.

    Returns
    -------
    int

    Examples
    --------
    >>> adaboost_sample_size(10, 0.1, 0.01, 0.05, constant=1)
    6362578
    """
    _validate_rate_parameters(d, gamma, delta, constant)
    validate_parameter("epsilon", epsilon, interval="(0, 1)")
    logarithms = math.log(1 / (epsilon * gamma)) * math.log(d / (epsilon * gamma))
    return math.ceil(constant * (d * logarithms / gamma**2 - math.log(delta)) / epsilon)


def rounds_needed(m: int, gamma: float, *, nu: float | str = "auto", step: str = "star") -> int:
    """The number of rounds on m rows, each with edge at least 2γ, after which all margins exceed γ/2.

    With AdaBoost*_ν they exceed 2γ − ν, or γ for `nu="auto"`.

    Parameters
    ----------
    m : int
        The number of rows.
    gamma : float
        The weak learner's advantage γ, in (0, 0.5). An edge is twice an advantage.
    nu : float or "auto", default="auto"
        The precision ν of AdaBoost*_ν, at most 1.5γ.
    step : {"star", "adaboost"}, default="star"
        The step rule.

    Returns
    -------
    int

    Examples
    --------
    >>> rounds_needed(1000, 0.1)
    1382
    """
    validate_parameter("m", m, minimum=1)
    validate_parameter("gamma", gamma, interval="(0, 0.5)")
    validate_parameter("nu", nu, "auto", interval="(0, 1)")
    validate_parameter("step", step, "star", "adaboost")
    if step == "star" and nu != "auto" and float(nu) > 1.5 * gamma:
        raise ValueError(f"With nu={nu} no number of rounds assures margin gamma/2; nu may be at most 1.5·gamma.")
    rule = StarRule(None if nu == "auto" else float(nu)) if step == "star" else AdaBoostRule()
    return int(rule.compute_required_rounds(np.array([m], float), gamma)[0])


def n_sub_samples(m: int) -> int:
    """The number of voters in Algorithm 2: about m^0.79.

    Parameters
    ----------
    m : int
        The number of rows.

    Returns
    -------
    int

    Examples
    --------
    >>> n_sub_samples(1000)
    243
    """
    validate_parameter("m", m, minimum=1)
    return 3 ** compute_recursion_depth(m)


def voters_needed(m: int, delta: float) -> int:
    """Voters, drawn in triples, that keep Theorem A.1's rate with probability 1 − 2δ: 3·⌈313·ln(m/δ)⌉.

    Where `n_sub_samples(m)` is smaller, `n_voters="all"` satisfies the theorem at a lower cost.

    Parameters
    ----------
    m : int
        The number of rows.
    delta : float
        The probability of failure, in (0, 1).

    Returns
    -------
    int

    Examples
    --------
    >>> voters_needed(1000, 0.05)
    9300
    """
    validate_parameter("m", m, minimum=1)
    validate_parameter("delta", delta, interval="(0, 1)")
    return 3 * math.ceil(313 * math.log(m / delta))

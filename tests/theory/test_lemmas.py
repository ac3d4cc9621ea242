"""Appendix C's lemmas, checked by enumeration at small t, by the exact law, and by sampling at large t."""

from collections import Counter
from fractions import Fraction
from itertools import compress, product

import numpy as np
import pytest

from optiboost import theory

WEIGHTS = np.array([0.5, 0.3, 0.2])
H = np.array(list(product([1, -1], repeat=3))).T  # f takes the values ±1, ±0.6, ±0.4 and 0.
VALUES = np.linspace(-1, 1, 11)


def enumerate_law(point, t):
    """Compute the law of g by enumerating every sequence of t hypotheses and every subset of it."""
    law = Counter()
    for draws in product(range(3), repeat=t):
        probability, values = WEIGHTS[list(draws)].prod() / 2**t, H[list(draws), point].tolist()
        for mask in product([0, 1], repeat=t):
            law[Fraction(sum(compress(values, mask)), max(1, sum(mask)))] += probability
    return np.array([float(g) for g in law]), np.array(list(law.values()))


def assert_lemmas_hold(f, t, g, outcome_probabilities, tolerance=0.0):
    for mu in (0.05, 0.2, 0.5, 1.0):
        assert outcome_probabilities[np.abs(f - g) >= mu - 1e-12].sum() <= theory.deviation_bound(mu, t) + tolerance
    for mu in np.array([1, 1.5, 2, 5, 20]) / t:
        assert outcome_probabilities[np.abs(g) <= mu + 1e-12].sum() <= theory.small_value_bound(mu, t) + tolerance
    if abs(f) > 1e-9:
        assert outcome_probabilities[g * f > 0].sum() >= theory.same_sign_bound(t) - tolerance


@pytest.mark.parametrize("t", [1, 2, 3, 5])
@pytest.mark.parametrize("point", [0, 1, 3, 5])
def test_law_loss_and_lemmas_against_enumeration(point, t):
    f, (g, outcome_probabilities) = WEIGHTS @ H[:, point], enumerate_law(point, t)
    values, probabilities = theory.sparse_voter_law(f, t)
    assert probabilities.sum() == pytest.approx(1)
    assert [probabilities[np.isclose(values, outcome)].sum() for outcome in g] == pytest.approx(outcome_probabilities)
    assert theory.sparse_loss([f], t) == pytest.approx(outcome_probabilities[g <= 0].sum())
    assert_lemmas_hold(f, t, g, outcome_probabilities)


def test_draws_follow_the_enumerated_law():
    draws = theory.draw_sparse_voters(10 * WEIGHTS, 3, 40_000, 0) @ H[:, 1]
    g, outcome_probabilities = enumerate_law(1, 3)
    assert [np.isclose(draws, outcome).mean() for outcome in g] == pytest.approx(outcome_probabilities, abs=0.01)


@pytest.mark.parametrize("t", [9, 36, 101, 400])
def test_lemmas_hold_under_the_exact_law(t):
    for f in [*VALUES, 0.001]:
        assert_lemmas_hold(f, t, *theory.sparse_voter_law(f, t))


@pytest.mark.parametrize("t", [2000, 20_000])
def test_lemmas_hold_under_sampling(t):
    assert max(theory.deviation_bound(0.2, t), theory.small_value_bound(5 / t, t)) < 0.5  # Neither is vacuous.
    g = (theory.draw_sparse_voters(WEIGHTS, t, 20_000, t) @ H).round(12)
    for f, draws in zip(WEIGHTS @ H, g.T, strict=True):
        assert_lemmas_hold(f, t, draws, np.full(20_000, 1 / 20_000), tolerance=0.005)
    assert (g <= 0).mean() == pytest.approx(theory.sparse_loss(WEIGHTS @ H, t), abs=0.005)


@pytest.mark.parametrize("t", [36, 37, 500])
def test_lemma_3_holds_on_every_single_row_and_so_for_every_distribution(t):
    for margin in [*VALUES, 0.0, -1e-9]:
        assert (margin <= 0) <= theory.error_bound([margin], t)
    assert theory.error_bound([-1, 1], t, [0.1, 0.9]) == pytest.approx(0.3)


def test_bounds_have_the_papers_constants():
    assert theory.deviation_bound(0.5, 128) == pytest.approx(5 / np.e)
    assert theory.small_value_bound(0.01, 100) == pytest.approx(0.2)
    assert theory.same_sign_bound(100) == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.small_value_bound(0.009, 100), "'mu'"),
        (lambda: theory.error_bound([0.1], 35), "at least 36"),
        (lambda: theory.sparse_loss([1.5], 10), "margins must be in"),
        (lambda: theory.sparse_voter_law(0.1, 10**6), "limited"),
        (lambda: theory.draw_sparse_voters([1, -1, 1], 5), "none negative"),
    ],
)
def test_lemma_rejects_arguments_outside_its_conditions(call, message):
    with pytest.raises(ValueError, match=message):
        call()

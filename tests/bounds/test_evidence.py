"""Evidence stays with the exact model that it was measured on."""

import pickle

import numpy as np
import pytest
from scipy.stats import beta, binomtest
from sklearn.datasets import make_moons

import optiboost
from optiboost import Certificate, OptimalBoostClassifier, Stump
from optiboost.bounds.binomial import compute_binomial_interval
from optiboost.bounds.error_bounds import Disagreements, ValidationCounts, ValidationEvidence
from optiboost.estimators.base import copy_with_evidence, get_evidence
from optiboost.model.vote import VotingRule

X, y = make_moons(400, noise=0.2, random_state=0)
VALIDATION = ValidationEvidence(
    (ValidationCounts(200, 10, 2, 1000, 15, "they are duplicates"),), 0.5, n_validation_rows=203, is_grouped=False
)


def fit_model(n_voters=6):
    return OptimalBoostClassifier(Stump(), n_voters, n_estimators=15, random_state=0).fit(X, y)


def fit_with_disagreements():
    model = fit_model()
    return copy_with_evidence(model, get_evidence(model).with_disagreements(Disagreements((0.01, 0.02, 0.03), 5000)))


def fit_with_validation():
    model = fit_model()
    return copy_with_evidence(model, get_evidence(model).invalidate("queried rows").with_validation(VALIDATION))


@pytest.mark.parametrize(("n_events", "n_trials"), [(0, 10), (3, 50), (50, 50)])
def test_binomial_interval_matches_scipy(n_events, n_trials):
    expected = binomtest(n_events, n_trials).proportion_ci(0.9)
    assert compute_binomial_interval(n_events, n_trials, 0.1) == pytest.approx(expected)


def test_unknown_outcomes_widen_only_the_upper_limit():
    expected = binomtest(3, 50).proportion_ci().low, binomtest(7, 50).proportion_ci().high
    assert compute_binomial_interval(3, 50, 0.05, n_unknown=4) == pytest.approx(expected)


def test_lower_bound_is_rounded_down():
    certificate = Certificate(0.95129, 0.05, "", "the pool", "recall", "lower")
    assert str(certificate).endswith("recall on the pool is at least 95.12%.")
    assert certificate.to_dict()["unit"] == certificate.unit == "the pool"


def test_validation_bound_is_error_plus_disagreement():
    certificate = fit_with_validation().certificate(0.1)
    assert certificate.bound == pytest.approx(beta.isf(0.045, 13, 188) + beta.isf(0.005, 16, 985))
    assert "2 blank checks counted as wrong; 3 checks did not count, since they are duplicates" in certificate.basis


@pytest.mark.parametrize("fit", [fit_with_disagreements, fit_with_validation])
def test_evidence_survives_saving_and_pickling(fit, tmp_path):
    model = fit()
    assert model.certificate().bound < fit_model().certificate().bound
    model.save(tmp_path / "a.model")
    for restored in optiboost.load(tmp_path / "a.model"), pickle.loads(pickle.dumps(model)):
        assert get_evidence(restored) == get_evidence(model)


@pytest.mark.parametrize("fit", [fit_with_disagreements, fit_with_validation])
def test_compression_and_refit_drop_evidence(fit):
    model = fit()
    assert model.compress(X, 1).certificate().bound is None
    assert model.fit(X, y).certificate() == fit_model().certificate()


def test_warm_start_drops_disagreements_only_if_it_adds_voters():
    model = fit_with_disagreements().set_params(warm_start=True)
    expected = model.certificate()
    assert model.fit(X, y).certificate() == expected
    expected_bound = fit_model(9).certificate(0.05 / 6).bound  # The k-th size spends δ/(k(k + 1)).
    assert model.set_params(n_voters=9).fit(X, y).certificate().bound == pytest.approx(expected_bound)


def test_warm_start_drops_validation_and_stays_invalidated():
    model = fit_with_validation().set_params(warm_start=True, n_voters=9).fit(X, y)
    assert model.certificate() == Certificate(None, 0.05, "queried rows")
    assert not hasattr(model, "oob_score_")


def test_invalidation_leaves_the_original_unchanged():
    model = fit_model()
    invalidated = copy_with_evidence(model, get_evidence(model).invalidate("drift"))
    assert not hasattr(invalidated, "oob_decision_function_")
    assert np.isfinite(model.oob_decision_function_).any()
    assert model.certificate().bound is not None


def test_inconsistent_evidence_is_rejected():
    model = fit_model()
    evidence = get_evidence(model)
    with pytest.raises(ValueError, match="must be invalidated"):
        copy_with_evidence(model, evidence, VotingRule())
    with pytest.raises(ValueError, match="invalidate first"):
        evidence.with_validation(VALIDATION)
    with pytest.raises(ValueError, match="disagreements need"):
        evidence.invalidate("drift").with_disagreements(Disagreements((0.0, 0.0, 0.0), 100))

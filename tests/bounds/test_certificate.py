"""Each bound is compared with its formula, computed from the public `voters_`."""

import math

import numpy as np
import pytest
from scipy.stats import beta, binom, entropy
from synthetic import make_dataset, make_small_mixture

import optiboost
from optiboost import AdaBoostStarClassifier, Certificate, OptimalBoostClassifier, Tree
from optiboost.bounds.binomial import invert_kl_upper

BLOCKS = np.arange(200, 800).reshape(3, -1)
X, y = make_dataset(800, noise=0.1)
UNLABELLED = make_dataset(3000, seed=1)[0]


def invert_kl_by_grid_search(rate, max_divergence):
    grid = np.linspace(rate, 1, 200_001)[:-1]
    return grid[entropy([[rate], [1 - rate]], [grid, 1 - grid]) <= max_divergence].max()


def compute_exact_upper_bound(is_misclassified, delta):
    return beta.ppf(1 - delta, is_misclassified.sum() + 1, len(is_misclassified) - is_misclassified.sum())


def get_oob_voters(model, block):
    return [voter for voter in model.voters_ if block[0] not in voter.rows]


def compute_flat_vote(voters, rows):
    counts = sum(np.eye(2)[voter.predict(rows)] for voter in voters)
    return (counts + np.mean([voter.scores(rows) for voter in voters], axis=0) / 2).argmax(axis=1)


def compute_calibrated_vote(model, voter_group_index, rows):
    scores = np.mean([voter.scores(rows) for voter in get_oob_voters(model, BLOCKS[voter_group_index])], axis=0)
    calibration = model._model.ensemble.voting_rule.calibrations[voter_group_index]
    return (
        calibration.linear * scores + calibration.logarithmic * np.log(scores + 0.01) + calibration.intercepts
    ).argmax(axis=1)


@pytest.fixture(scope="module")
def default_model():
    return OptimalBoostClassifier(shuffle=False, random_state=0).fit(X, y)


@pytest.mark.parametrize(("rate", "max_divergence"), [(0, 0.01), (0.1, 0.05), (0.5, 0.001), (0.9, 2)])
def test_kl_inverse_matches_grid_search(rate, max_divergence):
    assert invert_kl_upper(rate, max_divergence) == pytest.approx(
        invert_kl_by_grid_search(rate, max_divergence), abs=1e-5
    )


@pytest.mark.parametrize("mixed", [False, True])
def test_flat_vote_bound_is_twice_mean_voter_bound(mixed):
    model = make_small_mixture(n_voters=7, shuffle=False)
    model = (model if mixed else model.set_params(estimator=Tree(4))).fit(X, y)
    expected = 0
    for block in BLOCKS:
        errors = [np.mean(voter.predict(X[block]) != y[block]) for voter in get_oob_voters(model, block)]
        expected += 2 * len(errors) / 7 * invert_kl_by_grid_search(np.mean(errors), math.log(3 / 0.1) / 200)
    assert model.certificate(0.1).bound == pytest.approx(expected, abs=1e-4)
    assert expected < 1


def test_default_model_predicts_majority_of_three_voter_groups(default_model):
    votes = sum(compute_calibrated_vote(default_model, voter_group_index, UNLABELLED) for voter_group_index in range(3))
    assert 0 < np.mean(votes % 3 != 0) < 0.2
    assert (default_model.predict(UNLABELLED) == (votes >= 2)).all()


def test_default_bound_is_half_the_sum_of_voter_group_bounds(default_model):
    error_masks = [
        compute_calibrated_vote(default_model, voter_group_index, X[block]) != y[block]
        for voter_group_index, block in enumerate(BLOCKS)
    ]
    assert default_model.certificate(0.06).bound == pytest.approx(
        sum(compute_exact_upper_bound(error_mask, 0.02) for error_mask in error_masks) / 2
    )
    assert default_model.oob_score_ == pytest.approx(1 - np.mean(error_masks))


@pytest.mark.parametrize("flat", [False, True])
def test_unlabelled_bound_matches_formula(flat, default_model, tmp_path):
    model = make_small_mixture(n_voters=9, shuffle=False).fit(X, y) if flat else default_model
    bounds = []
    for voter_group_index, block in enumerate(BLOCKS):
        rows = np.vstack([X[block], UNLABELLED])
        votes = (
            compute_flat_vote(get_oob_voters(model, block), rows)
            if flat
            else compute_calibrated_vote(model, voter_group_index, rows)
        )
        is_misclassified, disagreement_mask = votes[:200] != y[block], votes[200:] != model.predict(UNLABELLED)
        bounds.append(
            compute_exact_upper_bound(is_misclassified, 0.3 * 0.05)
            + compute_exact_upper_bound(disagreement_mask, 0.05 / 30)
        )
    model.save(tmp_path / "model")
    for fitted_model in (model, optiboost.load(tmp_path / "model")):
        assert fitted_model.certificate(X=UNLABELLED).bound == pytest.approx(min(bounds))
    assert min(bounds) < model.certificate().bound


def test_groups_count_once_by_mean_error():
    sizes = np.random.default_rng(0).integers(1, 8, size=160)
    groups = np.arange(160).repeat(sizes)
    rows, labels = make_dataset(len(groups), noise=0.1)
    model = OptimalBoostClassifier(Tree(4), 3, n_estimators=5, shuffle=False).fit(rows, labels, groups=groups)
    expected = 0
    for block in np.arange(40, 160).reshape(3, -1):
        (voter,) = [voter for voter in model.voters_ if not np.isin(groups[voter.rows], block).any()]
        is_misclassified = voter.predict(rows) != labels
        expected += (
            invert_kl_by_grid_search(
                np.mean([is_misclassified[groups == group_id].mean() for group_id in block]), math.log(3 / 0.05) / 40
            )
            / 2
        )
    assert model.certificate().bound == pytest.approx(expected, abs=1e-4)
    assert "a random row of a new set of related rows" in str(model.certificate())


def test_holdout_bound_is_exact_binomial_bound():
    new_X, new_y = make_dataset(150, seed=1)
    model = AdaBoostStarClassifier().fit(*make_dataset(100))
    new_y[0] = 5  # A class that is absent from the training data counts as an error.
    bound = model.certificate(0.03, X=new_X, y=new_y).bound
    assert binom.cdf(np.sum(model.predict(new_X) != new_y), 150, bound) == pytest.approx(0.03)
    assert model.certificate(X=new_X, y=1 - model.predict(new_X)).bound == 1


def test_duplicate_holdout_rows_do_not_tighten_bound(default_model):
    new_X, new_y = make_dataset(60, seed=1)
    duplicated_certificate = default_model.certificate(X=np.tile(new_X, (10, 1)), y=np.tile(new_y, 10))
    assert duplicated_certificate.bound >= default_model.certificate(X=new_X, y=new_y).bound


@pytest.mark.parametrize(
    ("model", "n_rows", "reason"),
    [
        (AdaBoostStarClassifier(), 40, "single voter"),
        (make_small_mixture(), 3, "single voter"),
        (make_small_mixture(sampling="bootstrap"), 40, "bootstraps"),
        (make_small_mixture(class_weight={0: 0}), 40, "weight zero"),
    ],
)
@pytest.mark.parametrize("unlabelled", [None, UNLABELLED], ids=["alone", "unlabelled"])
def test_bound_is_none_when_unprovable(model, n_rows, reason, unlabelled):
    certificate = model.fit(*make_dataset(n_rows, n_classes=3)).certificate(X=unlabelled)
    assert certificate.bound is None
    assert reason in str(certificate)


@pytest.mark.parametrize(
    ("bound", "delta", "expected_text"),
    [
        (0.123401, 0.05, "at least 95%, this model's error rate on new rows is at most 12.35%."),
        (0.07, 0.001, "at least 99.9%, this model's error rate on new rows is at most 7%."),
        (0.5, 1e-13, "at least 1 − 1e-13,"),
        (0.5, 0.5, "at least 50%,"),
    ],
)
def test_certificate_text_rounds_conservatively(bound, delta, expected_text):
    assert expected_text in str(Certificate(bound, delta, "if so"))


def test_smaller_delta_gives_looser_bound(default_model):
    assert default_model.certificate(1e-13).bound < default_model.certificate(1e-30).bound < 1

"""The labelling loop of `Review`, for each kind of job and input."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from review_helpers import FirstColumnClassifier, make_pool, run_review
from scipy import sparse
from sentences import make_ticket_dataset
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

from optiboost import OptimalBoostClassifier, Review, Stump


def create_fast_review(X, **options):
    return Review(X, **{"max_error": 0.05, "estimator": FirstColumnClassifier(), "random_state": 0} | options)


def test_error_target_is_met_with_few_labels():
    X, y = make_pool(2_000)
    y = np.array(["low", "high"])[y]
    review = Review(X, max_error=0.03, random_state=0)
    assert (review.certificate().bound, review.labels_[0], review.source_[0]) == (1, None, "none")
    assert np.isnan(review.confidence_).all()
    asked = np.concatenate(run_review(review, y))

    certificate = review.certificate()
    assert review.is_complete
    assert np.mean(review.labels_ != y) <= certificate.bound <= 0.03
    assert (certificate.metric, certificate.direction, certificate.delta) == ("error rate", "upper", 0.05)
    assert sorted(asked) == np.flatnonzero(review.is_manual_).tolist()
    assert len(asked) < 450
    assert (review.source_ == np.where(review.is_manual_, "person", "model")).all()
    assert (review.confidence_[asked] == 1).all()
    assert np.mean(review.confidence_) == pytest.approx(np.mean(review.labels_ == y), abs=0.015)
    assert review.classes_.tolist() == ["high", "low"]
    for label, (estimate, low, high) in review.estimate_class_counts().items():
        assert low <= np.sum(y == label) <= high < low + 150
        assert estimate == pytest.approx(np.sum(y == label), abs=30)
    progress = review.progress_
    assert (progress[0].label_count, progress[0].bound) == (0, 1)
    assert (progress[-1].label_count, progress[-1].bound, progress[-1].remaining_count) == (
        len(asked),
        certificate.bound,
        0,
    )
    assert progress[len(progress) // 2].label_count + progress[len(progress) // 2].remaining_count == pytest.approx(
        len(asked), rel=0.5
    )


def test_recall_target_finds_positive_texts_first():
    X, topics = make_ticket_dataset(900)
    is_selected = (topics != 0) | (np.arange(900) < 300)
    X, y = {"message": X["message"][is_selected]}, topics[is_selected] == 0
    review = Review(X, positive_class=True, min_recall=0.9, random_state=0)
    asked = np.concatenate(run_review(review, y))

    certificate = review.certificate()
    assert (certificate.metric, certificate.direction) == ("recall", "lower")
    assert 0.9 <= certificate.bound <= y[asked].sum() / y.sum()
    assert y[asked[: int(1.5 * y.sum())]].sum() >= 0.9 * y.sum()
    assert len(asked) < 0.6 * len(y)
    assert not review.labels_[~review.is_manual_].any()
    counts = review.estimate_class_counts()
    assert counts[True].low <= y.sum() <= counts[True].high
    assert (counts[False].low, counts[False].high) == (len(y) - counts[True].high, len(y) - counts[True].low)


def test_recall_target_does_not_guess_among_other_classes():
    X, y = make_pool(threshold=1)
    y = np.where(y, "hit", np.where(X[:, 1] > 0, "a", "b"))
    review = Review(X, positive_class="hit", min_recall=0.8, estimator=FirstColumnClassifier(), random_state=0)
    run_review(review, y)
    assert set(review.labels_[~review.is_manual_]) == {None}
    assert all(low <= np.sum(y == label) <= high for label, (_, low, high) in review.estimate_class_counts().items())


def test_pool_without_positives_is_read_in_full():
    review = Review(make_pool(60)[0], positive_class=1, min_recall=0.9, random_state=0)
    assert review.certificate().bound == 0
    run_review(review, np.zeros(60))
    assert review.is_complete and review.is_manual_.all()


def test_single_class_pool_is_proven_from_a_sample():
    review = Review(make_pool(2_000)[0], max_error=0.05, random_state=0)
    run_review(review, np.full(2_000, "only"))
    assert review.is_complete and review.is_manual_.sum() < 250
    assert set(review.labels_) == {"only"}


def test_late_class_is_learned():
    X, y = make_pool(800, noise=0)
    labels = np.where((np.arange(800) < 40) & (X[:, 1] < 1), y, np.nan)
    y = np.where(X[:, 1] > 1, 2, y)
    review = Review(X, max_error=0.05, labels=labels, random_state=0)
    assert set(review.labels_) == {0, 1}
    run_review(review, y)
    assert np.mean(review.labels_[y == 2] == 2) > 0.8
    assert review.labels_.dtype.kind == "i"


@pytest.mark.parametrize(
    "convert",
    [
        sparse.csr_array,
        lambda X: pl.DataFrame({"a": X[:, 0], "constant": np.ones(len(X))}),
        lambda X: pd.DataFrame({"side": np.where(X[:, 0] > 0, "r", "l"), "gaps": np.where(X[:, 1] > 0, 1e30, np.nan)}),
    ],
)
def test_any_table_is_accepted(convert):
    X, y = make_pool(500, noise=0)
    review = Review(convert(X), max_error=0.1, random_state=0)
    run_review(review, y, 30)
    assert np.mean(review.labels_ != y) <= 0.1
    assert review.is_manual_.sum() < 200


@pytest.mark.parametrize(
    "estimator", [LogisticRegression(), LinearSVC(), OptimalBoostClassifier(Stump(), 1, n_estimators=2, n_jobs=1)]
)
def test_any_classifier_is_accepted(estimator):
    X, y = make_pool(500, noise=0)
    review = Review(X, max_error=0.1, estimator=estimator, random_state=0)
    run_review(review, y, 30)
    assert np.mean(review.labels_ != y) <= 0.1
    assert review.is_manual_.sum() < 200


def test_estimator_that_needs_more_labels_is_replaced_meanwhile():
    X, y = make_pool(200)
    review = Review(
        X,
        max_error=0.1,
        estimator=KNeighborsClassifier(25),
        labels=np.where(np.arange(200) < 20, y, np.nan),
        random_state=0,
    )
    with pytest.warns(UserWarning, match="built-in model replaces it.*n_neighbors"):
        assert np.mean(review.labels_ == y) > 0.7
    labels = np.where(np.arange(200) < 150, y, np.nan)
    with pytest.raises(ValueError, match="n_neighbors"):
        Review(X, max_error=0.1, estimator=KNeighborsClassifier(160), labels=labels).get_next_batch()


def test_mostly_distinct_classes_raise_no_warning():
    review = Review(make_pool(60)[0], max_error=0.1, labels=[*range(30), *[None] * 30], random_state=0)
    assert len(set(review.labels_[30:])) > 5  # A model was fitted, and warnings are errors.


@pytest.mark.parametrize("row_count", [1, 2, 7])
def test_zero_error_on_tiny_pool_labels_every_row(row_count):
    X, y = make_pool(row_count)
    review = Review(X, max_error=0, random_state=0)
    run_review(review, y)
    assert review.is_complete and (review.labels_ == y).all()


def test_batch_repeats_until_answered():
    X, y = make_pool()
    review = create_fast_review(X)
    batch = review.get_next_batch(12)
    assert len(batch) == 12
    assert (review.get_next_batch(30) == batch).all()
    review.add_labels(batch[:5], y[batch[:5]])
    assert (review.get_next_batch() == batch[5:]).all()
    review.add_labels(batch[5:], y[batch[5:]])
    assert not set(review.get_next_batch()) & set(batch)


def test_reading_results_does_not_change_later_batches():
    X, y = make_pool()
    review, batches = create_fast_review(X), []
    while len(indices := review.get_next_batch()):
        for rows in np.array_split(indices, 2):
            review.add_labels(rows, y[rows])
            _ = review.labels_, review.forecast(), review.estimate_class_counts()
        batches.append(indices.tolist())
    assert batches == run_review(create_fast_review(X), y)


def test_skips_count_as_errors_until_labelled():
    X, y = make_pool(200)
    review = create_fast_review(X)
    skipped = review.get_next_batch(15)
    review.add_labels(skipped, [None, np.nan, ""] * 5)
    assert not review.forecast().is_reachable
    assert "cannot be met" in str(review.forecast())
    assert not set(np.concatenate(run_review(review, y))) & set(skipped)
    assert not review.is_complete
    assert review.certificate().bound == 15 / 200
    assert np.flatnonzero(review.is_skipped_).tolist() == sorted(skipped)
    with pytest.raises(ValueError, match="15 skipped rows"):
        review.add_labels(review.get_next_batch(), [])
    review.add_labels(skipped[:5], y[skipped[:5]])
    assert review.is_complete


def test_correction_changes_output_and_keeps_penalty():
    X, y = make_pool(noise=0)
    review = create_fast_review(X)
    run_review(review, y)
    bound = review.certificate().bound
    entry = [entry for entry in review.get_log() if entry["type"] == "round" and entry["rows"]][-1]
    row = entry["rows"][np.argmin(entry["probabilities"])]
    review.add_labels([row], [1 - y[row]])
    raised_bound = review.certificate().bound
    assert review.labels_[row] == 1 - y[row]
    assert raised_bound > bound
    review.add_labels([row], [y[row]])
    assert review.labels_[row] == y[row]
    assert review.certificate().bound == raised_bound


def test_duplicates_are_asked_once():
    X, y = make_pool(150)
    originals = np.tile(np.arange(150), 4)
    review = create_fast_review(X[originals])
    asked = originals[np.concatenate(run_review(review, y[originals]))]
    assert len(set(asked)) == len(asked)
    assert (review.is_manual_ == np.isin(originals, asked)).all()
    assert "identical rows" in review.certificate().basis
    review.extend_pool(X[np.append(originals, asked[0])])
    assert review.is_manual_[-1] and review.labels_[-1] == y[asked[0]]


def test_recall_target_asks_duplicates_of_positives_only():
    X, y = make_pool(150, threshold=1)
    originals = np.tile(np.arange(150), 2)
    review = Review(X[originals], positive_class=1, min_recall=1, estimator=FirstColumnClassifier(), random_state=0)
    asked_rows = np.concatenate(run_review(review, y[originals], 50))
    asked = originals[asked_rows]
    assert (np.bincount(asked, minlength=150) == 1 + y)[asked].all()
    row = asked_rows[y[asked] == 0][0]
    review.add_labels([row], [1])
    assert review.labels_[(row + 150) % 300] == 1


@pytest.mark.parametrize(
    ("column", "options", "expected_count"),
    [
        (np.arange(100) % 20, {}, 1),
        (np.arange(100) % 20, {"merge_duplicates": True}, 5),
        (np.arange(100) % 50 + 0.5, {}, 1),
        ([f"the same long text {row % 20}" for row in range(100)], {}, 5),
        ([f"the same long text {row % 20}" for row in range(100)], {"merge_duplicates": False}, 1),
        ([f"the same long text {row % 4}" for row in range(100)], {}, 1),
        ([f"the same long text {row}" if row > 3 else None for row in range(100)], {}, 1),
    ],
)
def test_only_distinctive_rows_share_a_label(column, options, expected_count):
    review = Review({"cell": column}, max_error=0.1, **options)
    review.add_labels([0], ["a"])
    assert review.is_manual_.sum() == expected_count


def test_new_rows_catch_up_without_resampling_old_rows():
    X, y = make_pool(1_500, noise=0)
    review = create_fast_review(X[:1_000])
    run_review(review, y)
    review.extend_pool(X)
    assert not review.is_complete
    assert review.certificate().bound >= 500 / 1_500
    asked = np.concatenate(run_review(review, y))
    assert review.is_complete and len(review.labels_) == 1_500
    assert np.mean(asked >= 1_000) > 0.8
    with pytest.raises(ValueError, match="differ from the review's pool"):
        review.extend_pool(X[::-1])


def test_expensive_target_reports_laxer_cost():
    X, y = make_pool(1_000, noise=1)
    review = create_fast_review(X, max_error=0.04)
    run_review(review, y, 50, max_batches=4)
    forecast = review.forecast()
    assert forecast.is_expensive and "8% would need" in str(forecast)
    assert forecast.laxer_remaining_count == review.forecast(max_error=0.08).remaining_count < forecast.remaining_count
    review.set_target(max_error=0.08)
    assert len(np.concatenate(run_review(review, y))) == pytest.approx(forecast.laxer_remaining_count, rel=0.5)
    assert 0.04 < review.certificate().bound <= review.max_error == 0.08


def test_suggestions_work_with_many_classes_and_no_columns():
    rng = np.random.default_rng(0)
    y, confidence = rng.integers(1_000, size=4_000), rng.random(4_000) ** 0.15
    suggested = np.where(rng.random(4_000) < confidence, y, (y + 1) % 1_000)
    review = Review(
        np.empty((4_000, 0)),
        max_error=0.05,
        suggested_labels=suggested,
        suggested_confidence=confidence,
        random_state=0,
    )
    assert (review.labels_ == suggested).all() and set(review.source_) == {"suggestion"}
    run_review(review, y, 200)
    assert np.mean(review.labels_ != y) <= 0.05
    assert review.is_manual_.mean() < 0.55
    estimate, low, high = review.estimate_suggestion_error()
    assert low <= np.mean(suggested != y) <= high <= low + 0.05
    assert estimate == pytest.approx(np.mean(suggested != y), abs=0.02)


def test_model_learns_where_suggestions_err():
    X, y = make_pool(1_000, noise=0)
    suggested = np.where(X[:, 1] > 0.7, 1 - y, y).astype(float)
    suggested[:50] = np.nan
    review = Review(X, max_error=0.05, suggested_labels=suggested, random_state=0)
    run_review(review, y, 30)
    assert np.mean(review.labels_ != y) <= 0.05
    assert review.is_manual_.sum() < 400
    assert np.mean(review.source_[X[:, 1] > 0.7] == "model") > 0.4
    _, low, high = review.estimate_suggestion_error()
    assert low <= np.mean((suggested != y)[50:]) <= high


def test_suggestions_rank_first_screening_batch():
    X, y = make_pool(threshold=1.3)
    review = Review(X[:, 1:], positive_class=1, min_recall=0.9, suggested_labels=y, random_state=0)
    assert y[review.get_next_batch(20)].all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Exactly one of"),
        ({"max_error": 0.1, "min_recall": 0.9, "positive_class": 1}, "Exactly one of"),
        ({"max_error": 5}, "'max_error' parameter"),
        ({"min_recall": 0.9}, "must be passed together"),
        ({"max_error": 0.1, "delta": 1}, "'delta' parameter"),
        ({"max_error": 0.1, "labels": [1, 2]}, "labels must have 3 values"),
        ({"max_error": 0.1, "labels": [0.5, 1, 2]}, "cannot be fractions"),
        ({"max_error": 0.1, "labels": [1, "1", None]}, "already has the class"),
        ({"min_recall": 0.9, "positive_class": "yes", "labels": ["Yes", None, None]}, "already has the class 'yes'"),
        ({"max_error": 0.1, "classes": {"a": "first"}, "labels": ["a", "b", None]}, "'b', which is not one of"),
        ({"max_error": 0.1, "classes": ["a", "a"]}, "must be distinct"),
        ({"max_error": 0.1, "suggested_confidence": [1, 1, 1]}, "requires 'suggested_labels'"),
        ({"max_error": 0.1, "suggested_labels": [1, 1, 1], "suggested_confidence": [1, 90, 1]}, "row 1 has 90"),
        ({"max_error": 0.1, "estimator": "svm"}, "'estimator' parameter"),
        ({"max_error": 0.1, "text_model": "name"}, "no column of free text"),
    ],
)
def test_invalid_parameters_are_rejected(options, message):
    with pytest.raises(ValueError, match=message):
        Review(np.eye(3), **options)


@pytest.mark.parametrize(
    ("indices", "labels", "message"),
    [
        ([0, 3], ["a", "b"], "from 0 to 2"),
        ([-1], ["a"], "from 0 to 2"),
        ([1, 1], ["a", "b"], "more than once"),
        ([True, False, True], ["a", "b", "c"], "sequence of integers"),
        ([0, 1], ["a"], "must have 2 values"),
    ],
)
def test_invalid_answers_record_nothing(indices, labels, message):
    review = Review(np.eye(3), max_error=0.1)
    with pytest.raises(ValueError, match=message):
        review.add_labels(indices, labels)
    assert len(review.get_log()) == 1 and not len(review.classes_)


def test_added_classes_and_answers_survive_saving(tmp_path):
    X = np.arange(20.0)[:, None]
    review = Review(X, max_error=0.1, classes=["a", "b"], labels=["a", *[None] * 19], random_state=0)
    review.add_classes(["b", "c"])
    review.add_labels([3, 4], ["c", None])
    review.save(tmp_path / "review")
    loaded = Review.load(tmp_path / "review", X)
    assert loaded.get_answers() == {0: "a", 3: "c", 4: None}
    with pytest.raises(ValueError, match="not one of the 3 declared classes"):
        loaded.add_labels([5], ["d"])


def test_unlabelled_marker_in_labels_is_rejected():
    X = np.random.default_rng(0).normal(size=(100, 2))
    labels = np.full(len(X), -1)
    labels[:10] = X[:10, 0] > 0
    with pytest.raises(ValueError, match="-1, which may denote an unlabelled row"):
        Review(X, max_error=0.05, labels=labels)

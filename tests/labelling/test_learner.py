"""Tests of ActiveLearner's suggestions, and of edge cases in the pool."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

import optiboost
from optiboost import OptimalBoostClassifier, Tree
from optiboost.labelling.learner import ActiveLearner


def make_fast_learner(**parameters):
    return ActiveLearner(OptimalBoostClassifier(Tree(4), 3, n_estimators=8, n_jobs=1), **parameters)


def make_linear_dataset(n_rows, seed=0):
    X = np.random.default_rng(seed).normal(size=(n_rows, 3))
    return X, np.where(X[:, 0] + X[:, 1] > 0, "yes", "no").astype(object)


def label_batches(learner, X, y_true, batch_sizes, y=None, groups=None):
    y = np.full(len(y_true), None) if y is None else y.copy()
    learner.fit(X, y, groups)
    for batch_size in batch_sizes:
        rows = learner.suggest(batch_size)
        assert len(set(rows)) == batch_size
        assert pd.isna(y[rows]).all()
        y[rows] = y_true[rows]
        learner.fit(X, y, groups)
    return y


def test_queried_rows_give_lower_error_than_random_rows():
    X, y_true = make_linear_dataset(6000)
    learner = ActiveLearner(LogisticRegression(alpha=0.01))
    label_batches(learner, X[:3000], y_true[:3000], [20] * 5)
    random_sample_models = [
        LogisticRegression(alpha=0.01).fit(X[i : i + 100], y_true[i : i + 100]) for i in range(0, 1000, 100)
    ]
    random_error = np.mean([1 - model.score(X[3000:], y_true[3000:]) for model in random_sample_models])
    assert 1 - learner.score(X[3000:], y_true[3000:]) < random_error / 2


def test_exploration_finds_confidently_misclassified_region():
    X = np.random.default_rng(0).uniform(0, 3, (2000, 2))
    is_corner = (X > 2.3).all(axis=1)
    y_true = ((X[:, 0] > 1) ^ is_corner).astype(object)
    y = np.where((X[:, 0] < 2) & (np.arange(2000) < 100), y_true, None)
    learner = ActiveLearner().fit(X, y)
    assert is_corner[np.setdiff1d(learner.suggest(60), learner.reserve_)].any()


def test_results_depend_only_on_pool_labels_and_seed():
    X, y_true = make_linear_dataset(800)
    learner = make_fast_learner()
    y = label_batches(learner, X, y_true, [30, 30])
    for other_learner in (make_fast_learner().fit(X, y), pickle.loads(pickle.dumps(learner))):
        assert np.array_equal(other_learner.suggest(20), learner.suggest(20))
        assert np.array_equal(other_learner.predict_proba(X), learner.predict_proba(X))
        assert other_learner.certificate() == learner.certificate()
    assert b"optiboost.labelling" not in pickle.dumps(learner)
    assert set(make_fast_learner(random_state=1).fit(X).suggest(30)) != set(make_fast_learner().fit(X).suggest(30))


@pytest.mark.parametrize("n_rounds", [0, 2])
def test_holdout_rows_do_not_affect_suggestions(n_rounds):
    X, y_true = make_linear_dataset(800)
    frame = pd.DataFrame(X).add_prefix("x").assign(colour=np.where(X[:, 2] > 0, "red", "blue"))
    learner = ActiveLearner()
    y = label_batches(learner, frame, y_true, [30] * n_rounds)
    holdout_rows = learner.reserve_
    other_frame, other_y = frame.copy(), y.copy()
    other_frame.loc[holdout_rows, ["x0", "x1", "colour"]] = 100.0, np.nan, "green"
    other_y[learner.checks_] = "a new class"
    assert np.array_equal(ActiveLearner().fit(other_frame, other_y).suggest(40), learner.suggest(40))


def test_training_excludes_holdout_rows_after_validation_samples():
    X, y_true = make_linear_dataset(1000)
    learner = make_fast_learner()
    y = label_batches(learner, X, y_true, [50])
    y[learner.reserve_[len(learner.checks_) :]] = "a new class"
    other_learner = make_fast_learner().fit(X, y)
    assert np.array_equal(other_learner.predict_proba(X), learner.predict_proba(X))
    assert len(other_learner.training_rows_) == 50


@pytest.mark.parametrize(
    "convert",
    [pl.from_pandas, pa.Table.from_pandas, lambda frame: frame.to_dict("list"), lambda frame: frame.set_axis(frame.a)],
    ids=["polars", "arrow", "dict", "odd index"],
)
def test_suggestions_are_independent_of_container_type(convert):
    X, y_true = make_linear_dataset(400)
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1].round(), "colour": np.where(X[:, 2] > 0, "red", None)})
    expected = label_batches(make_fast_learner(), frame, y_true, [20, 20])
    assert np.array_equal(label_batches(make_fast_learner(), convert(frame), y_true, [20, 20]), expected)


@pytest.mark.parametrize("convert", [sparse.coo_array, sparse.csc_matrix, np.ndarray.tolist])
def test_pool_accepts_sparse_matrices_and_lists(convert):
    X, y_true = make_linear_dataset(600)
    learner = make_fast_learner()
    label_batches(learner, convert(X), y_true, [40, 40])
    assert learner.score(convert(X), y_true) > 0.85
    assert learner.certificate().bound < 1


@pytest.mark.parametrize(
    "convert",
    [
        list,
        lambda y: pd.Series(y, dtype="Int64"),
        lambda y: pl.Series(list(y)),
        lambda y: np.array([np.nan if label is None else label for label in y]),
        lambda y: np.ma.masked_equal([9 if label is None else label for label in y], 9),
    ],
    ids=["list", "pandas", "polars", "floats", "masked"],
)
def test_fit_accepts_all_missing_label_representations(convert):
    X, y_true = make_linear_dataset(400)
    learner = make_fast_learner()
    y = label_batches(learner, X, (y_true == "yes").astype(int).astype(object), [40])
    other_learner = make_fast_learner().fit(X, convert(y))
    assert other_learner.classes_.tolist() == [0, 1]
    assert np.array_equal(other_learner.suggest(10), learner.suggest(10))


@pytest.mark.filterwarnings("error")
def test_column_types_are_inferred_from_pool():
    X, y_true = make_linear_dataset(2000)
    children = np.random.default_rng(0).choice(["0", "1", "2", "3+"], 2000, p=[0.4, 0.3, 0.25, 0.05])
    pool = {"x": X[:, 0], "children": pl.Series(children)}
    y = np.where((children != "3+") & (np.arange(2000) < 40), y_true, None)
    learner = make_fast_learner().fit(pool, y)
    assert len(learner.suggest(30)) == 30
    assert len(learner.predict({"x": [0.0], "children": ["3+"]})) == 1


def test_learner_classifies_text_pool():
    rng = np.random.default_rng(0)
    filler = ["order", "the", "parcel", "was", "today", "my", "shop", "again", "box", "week", "driver", "door"]
    sentiment_words = rng.choice(["great", "lovely", "perfect", "broken", "awful", "late"], 900)
    X = pd.DataFrame(
        {"review": [" ".join([*rng.choice(filler, 7), sentiment_word]) for sentiment_word in sentiment_words]}
    )
    y_true = np.isin(sentiment_words, ["great", "lovely", "perfect"]).astype(object)
    learner = ActiveLearner()
    label_batches(learner, X[:600], y_true[:600], [10, 40, 30])
    assert np.mean(learner.predict(X[600:]) == y_true[600:]) > 0.9


def test_suggest_backfills_validation_samples_for_existing_labels():
    X, y_true = make_linear_dataset(2000)
    learner = make_fast_learner()
    y = np.where(np.arange(2000) < 200, y_true, None)
    initial_estimate = learner.fit(X, y).error_estimate()
    assert initial_estimate.n_blank > 25
    label_batches(learner, X, y_true, [50], y)
    assert learner.error_estimate().n_blank == 0
    assert learner.certificate().bound < 0.6


def test_learner_handles_single_initial_class_and_late_class():
    X, y_true = make_linear_dataset(1000)
    y_true[X[:, 2] > 1.5] = "late"
    learner = make_fast_learner()
    y = np.where((y_true == "no") & (np.arange(1000) < 60), y_true, None)
    assert learner.fit(X, y).predict(X[:2]).tolist() == ["no", "no"]
    assert learner.predict_proba(X[:2]).tolist() == [[1], [1]]
    with pytest.raises(NotFittedError, match="every label"):
        _ = learner.model_
    label_batches(learner, X, y_true, [40] * 3, y)
    assert learner.classes_.tolist() == ["late", "no", "yes"]
    assert learner.score(X, y_true) > 0.85


def test_rare_class_is_found_faster_than_by_random_sampling():
    X = np.random.default_rng(0).normal(size=(10_000, 4))
    y_true = (np.linalg.norm(X[:, :2] - 1.8, axis=1) < 0.6).astype(object)
    y = label_batches(ActiveLearner(), X, y_true, [50] * 4)
    assert y_true.mean() < 0.012
    assert np.equal(y, True).sum() > 10 * 200 * y_true.mean()


def test_skipped_rows_are_not_resuggested_and_count_as_validation_errors():
    X, y_true = make_linear_dataset(1000)
    learner = make_fast_learner(budget=100)
    y = label_batches(learner, X, y_true, [50, 50])
    fully_labelled_bound = learner.certificate().bound
    skipped = learner.checks_[:5]
    y[skipped] = None
    assert set(skipped) <= set(learner.fit(X, y).suggest(20))
    assert not set(skipped) & set(learner.suggest(20, skipped))
    assert learner.error_estimate().n_blank == 5
    assert learner.certificate().bound > fully_labelled_bound + 0.1


def test_duplicates_are_queried_once_and_do_not_bias_estimates():
    rng = np.random.default_rng(0)
    source_indices = np.tile(np.arange(150), 10)
    X = rng.normal(size=(150, 3))[source_indices]
    y_true = rng.integers(2, size=150)[source_indices].astype(object)
    learner = ActiveLearner(budget=175)
    y = label_batches(learner, X, y_true, [50, 50, 75])
    queried_rows = np.setdiff1d(np.flatnonzero(pd.notna(y)), learner.reserve_)
    assert len(set(source_indices[queried_rows])) == len(queried_rows)
    assert np.mean(learner.predict(X) == y_true) > 0.8  # The rows are memorised. The true error is 0.5.
    assert learner.certificate().bound > 0.5
    assert learner.error_estimate().high > 0.5
    assert "duplicates" in learner.certificate().basis


@pytest.mark.parametrize("is_declared", [True, False])
def test_grouped_rows_do_not_bias_estimates(is_declared):
    rng = np.random.default_rng(0)
    people = np.tile(np.arange(250), 8)
    X = pd.DataFrame({"person": [f"p{person}" for person in people], "height": rng.normal(size=250)[people]})
    X["pulse"] = rng.normal(size=len(X))
    y_true = rng.integers(2, size=250)[people].astype(object)  # Any model has error 0.5 on new people.
    learner = ActiveLearner(budget=600)
    label_batches(learner, X, y_true, [200] * 3, groups=X.person if is_declared else None)
    assert learner.certificate().bound > 0.5
    assert learner.error_estimate().high > 0.5
    if is_declared:
        queried_rows = np.setdiff1d(learner.training_rows_, learner.reserve_)
        assert len(set(people[learner.reserve_]) - set(people[queried_rows])) == len(learner.reserve_) == 50
        assert "new group" in str(learner.certificate())
    else:
        assert "column 'person'" in learner.certificate().basis


def test_job_titles_are_not_detected_as_entity_ids():
    rng = np.random.default_rng(0)
    popularity = 1 / np.arange(1, 601) ** 0.8
    job = rng.choice(600, 8000, p=popularity / popularity.sum())
    X = pd.DataFrame({"title": [f"officer of grade {number}" for number in job], "age": rng.normal(size=8000)})
    y_true = rng.integers(3, size=600)[job].astype(object)
    learner = make_fast_learner()
    label_batches(learner, X, y_true, [250])
    assert "'title'" not in learner.certificate().basis


def test_singleton_groups_do_not_change_holdout():
    X, _ = make_linear_dataset(300)
    assert np.array_equal(make_fast_learner().fit(X, groups=X[:, 0]).reserve_, make_fast_learner().fit(X).reserve_)


def test_identical_rows_with_noisy_labels_count_as_independent():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(3000, 3))
    y_true = (X[:, 0] ^ (rng.random(3000) < 0.1)).astype(object)
    learner = make_fast_learner(budget=300)
    label_batches(learner, X, y_true, [100] * 3)
    assert 0.1 < learner.certificate().bound < 0.35


@pytest.mark.parametrize("n_rows", [1, 4, 63])
def test_exhausted_pool_gives_empty_suggestion(n_rows):
    X, y_true = make_linear_dataset(n_rows)
    learner = make_fast_learner()
    y = label_batches(learner, X, y_true, [25] * (n_rows // 25) + [n_rows % 25])
    assert pd.notna(y).all()
    assert learner.suggest(25).tolist() == []
    assert len(learner.predict(X)) == n_rows


@pytest.mark.parametrize(
    ("n_rows", "groups"), [(1000, None), (400, None), (1000, np.arange(1000) // 2)], ids=["large", "small", "grouped"]
)
def test_model_has_learner_certificate_and_no_oob_score_after_saving(tmp_path, n_rows, groups):
    X, y_true = make_linear_dataset(n_rows)
    learner = make_fast_learner(budget=150)
    y = label_batches(learner, X, y_true, [75, 75], groups=groups)
    y[learner.checks_[0]] = None
    learner.fit(X, y, groups).model_.save(tmp_path / "m")
    assert learner.certificate().bound < 0.6
    for model in (learner.model_, optiboost.load(tmp_path / "m"), pickle.loads(pickle.dumps(learner)).model_):
        assert model.certificate() == learner.certificate()
        assert model.certificate(0.001) == learner.certificate(0.001)
        assert not hasattr(model, "oob_score_")
        assert np.array_equal(model.predict_proba(X), learner.predict_proba(X))


def test_model_has_no_certificate_without_validation_labels():
    X, y_true = make_linear_dataset(400)
    learner = make_fast_learner(check_share=0)
    label_batches(learner, X, y_true, [40])
    assert learner.model_.certificate().bound is None
    assert "chosen" in learner.model_.certificate().basis


def test_custom_query_strategy_selects_among_unlabelled_rows_outside_holdout():
    X, y_true = make_linear_dataset(400)
    calls = []

    def select_largest(model, candidates, n_rows, rng):
        calls.append((model, set(candidates[:, 0])))
        return np.argsort(-candidates[:, 2])[:n_rows]

    learner = make_fast_learner(query_strategy=select_largest)
    y = label_batches(learner, X, y_true, [25, 25])
    candidate_rows = np.setdiff1d(np.arange(400), learner.reserve_)
    expected_rows = candidate_rows[np.argsort(-X[candidate_rows, 2])]
    assert set(np.flatnonzero(pd.notna(y))) == {*expected_rows[:40], *learner.reserve_[:10]}
    assert calls[0] == (None, set(X[expected_rows, 0]))
    assert calls[1][1] == set(X[expected_rows[20:], 0])
    assert calls[1][0].certificate().bound is None  # The validation counts would reveal the holdout labels.


@pytest.mark.parametrize("indices", [[0, 0], [0], [0, 1, 2], [-1, 0], [0, 40], [0.0, 1.0], None])
def test_invalid_query_strategy_result_raises(indices):
    learner = ActiveLearner(query_strategy=lambda *arguments: indices).fit(make_linear_dataset(50)[0])
    with pytest.raises(ValueError, match="query_strategy must return 2 distinct indices from 0 to 39"):
        learner.suggest(2)


def test_probabilities_are_calibrated_for_the_population():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 3))
    y_true = (3 * X[:, 0] + rng.logistic(size=8000) > 0).astype(object)
    learner = ActiveLearner()
    label_batches(learner, X[:4000], y_true[:4000], [100] * 4)
    confidence = learner.predict_proba(X[4000:]).max(axis=1).mean()
    assert confidence == pytest.approx(np.mean(learner.predict(X[4000:]) == y_true[4000:]), abs=0.06)


def test_gain_distinguishes_helpful_from_redundant_labels():
    X, y_true = make_linear_dataset(3000)
    learner = ActiveLearner(LogisticRegression(alpha=0.01))
    y = label_batches(learner, X, y_true, [50] * 5)
    last_batch = learner.suggest(50)
    y[last_batch] = y_true[last_batch]
    assert learner.fit(X, y).gain(last_batch).verdict == "settled"
    assert learner.gain(y == "yes").verdict == "helped"
    assert learner.gain([]) is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X: ActiveLearner().suggest(5), "not fitted"),
        (lambda X: ActiveLearner().fit(X).predict(X), "no model yet"),
        (lambda X: ActiveLearner().fit(X, [1, 2]), "each of the pool's 50 rows"),
        (lambda X: ActiveLearner().fit(X, X[:, 0]), "continuous"),
        (lambda X: ActiveLearner(random_state=None).fit(X), "random_state"),
        (lambda X: ActiveLearner(budget=0).fit(X), "budget"),
        (lambda X: ActiveLearner(check_share=0.9).fit(X), "check_share"),
        (lambda X: ActiveLearner(query_strategy="margin").fit(X), "query_strategy"),
        (lambda X: ActiveLearner(Tree()).fit(X), "predict_proba"),
        (lambda X: ActiveLearner().fit(X).suggest(-1), "n_rows"),
        (lambda X: ActiveLearner().fit(X).suggest(5, [50]), "indices from 0 to 49"),
        (lambda X: ActiveLearner().fit(X).certificate(1), "delta"),
    ],
)
def test_invalid_input_raises_descriptive_error(call, message):
    with pytest.raises(ValueError, match=message):
        call(make_linear_dataset(50)[0])

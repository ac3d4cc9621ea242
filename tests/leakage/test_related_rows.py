"""Duplicate rows and repeated entities become groups, which keeps the out-of-bag metrics unbiased."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.stats import beta
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from synthetic import make_dataset, make_small_mixture

import optiboost
from benchmarks.related_rows import make_oversampled
from optiboost import OptimalBoostClassifier, RelatedRowsWarning
from optiboost.data.encoding import Encoder
from optiboost.leakage.detection import detect_leakage


def make_visit_data(n_people=600, seed=0, string_ids=True):
    """Generate seven rows per person. The label depends mostly on the person, and rarely varies between rows."""
    rng = np.random.default_rng(seed)
    person = np.arange(n_people).repeat(7) + 10_000 * seed
    risk = rng.normal(size=n_people).repeat(7)
    y = (risk + rng.normal(size=n_people).repeat(7) > 0) ^ (rng.random(len(person)) < 0.02)
    person_ids = [f"P{number}" for number in person] if string_ids else person
    return pd.DataFrame({"reading": risk + 0.3 * rng.normal(size=len(person)), "person": person_ids}), y


@pytest.mark.parametrize("uneven", [False, True])
def test_duplicates_with_random_labels_do_not_inflate_metrics(uneven):
    rng = np.random.default_rng(0)
    duplicate_indices = rng.integers(150, size=1500) if uneven else np.arange(1500) % 150
    X, y = rng.normal(size=(150, 4))[duplicate_indices], rng.integers(2, size=150)[duplicate_indices]
    with pytest.warns(RelatedRowsWarning, match="many rows are duplicates"):
        model = OptimalBoostClassifier(random_state=0).fit(X, y)
    assert min(model.certificate().bound, model.certificate(X=rng.normal(size=(2000, 4))).bound) > 0.45
    assert model.oob_score_ < 0.65
    assert model.oob_interval(0.001)[1] > 0.5


@pytest.mark.parametrize("n_distinct", [1, 20, 200])
@pytest.mark.filterwarnings("ignore::optiboost.DriftWarning")
def test_duplicate_evaluation_rows_do_not_tighten_bound(n_distinct):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600 + n_distinct, 4))
    y = X[:, 0] + 0.3 * rng.normal(size=len(X)) > 0
    model = make_small_mixture().fit(X[:600], y[:600])
    unique_indices = np.arange(600, len(X))
    duplicate_indices = unique_indices.repeat(100)
    certificate = model.certificate(X=X[duplicate_indices])
    expected_bound = model.certificate(X=X[unique_indices]).bound
    if "differ from the training rows" in certificate.basis:  # Repeats can count as drift.
        expected_bound = model.certificate(0.9 * 0.05).bound
    assert certificate.bound == pytest.approx(expected_bound)
    assert (
        model.certificate(X=X[duplicate_indices], y=y[duplicate_indices]).bound
        >= model.certificate(X=X[unique_indices], y=y[unique_indices]).bound - 1e-9
    )


def test_replicated_low_cardinality_table_is_grouped():
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.integers(2, size=(150, 8)), (10, 1)), np.tile(rng.integers(2, size=150), 10)
    with pytest.warns(RelatedRowsWarning, match=f"as {len(np.unique(X, axis=0))} groups"):
        model = make_small_mixture().fit(X, y)
    assert model.certificate().bound > 0.5


@pytest.mark.parametrize("string_ids", [True, False])
def test_entity_column_is_grouped_and_pays_for_reading_labels(string_ids, tmp_path, monkeypatch):
    # Otherwise the declared model drops the string IDs, each of which is confined to one group.
    monkeypatch.setattr("optiboost.data.schema_fit._MAX_LOW_CARDINALITY", np.inf)
    X, y = make_visit_data(string_ids=string_ids)
    with pytest.warns(RelatedRowsWarning, match="column 'person'.*groups=") as caught:
        model = make_small_mixture().fit(X, y)
    assert [warning.filename for warning in caught] == [__file__]
    declared = make_small_mixture(id_features=None).fit(X, y, groups=X.person)
    np.testing.assert_array_equal(model.predict_proba(X), declared.predict_proba(X))
    model.save(tmp_path / "model")
    for fitted_model in (model, optiboost.load(tmp_path / "model")):
        assert fitted_model.oob_score_ == pytest.approx(declared.oob_score_)
        # The labels chose among three alternatives: no groups, and the column's groups with or without the column.
        oob_errors = fitted_model._model.evidence.oob_errors
        n_errors = np.rint(150 * np.array(oob_errors.majority_errors))
        assert oob_errors.block_sizes == (150, 150, 150)
        expected = beta.ppf(1 - 0.05 / 3 / 3, n_errors + 1, 150 - n_errors).sum() / 2
        assert fitted_model.certificate().bound == pytest.approx(expected)
        assert fitted_model.certificate().population == "a random row of a new set of related rows"
        assert "'person'" in fitted_model.certificate().basis


@pytest.mark.filterwarnings("ignore::optiboost.ColumnWarning")
def test_grouped_metrics_hold_for_new_groups():
    (X, y), (new_X, new_y) = make_visit_data(), make_visit_data(1500, seed=2)
    model = OptimalBoostClassifier(random_state=0).fit(X, y, groups=X.person)
    error = 1 - model.score(new_X, new_y)
    low, high = model.oob_interval(0.01)
    assert low < error < high < error + 0.12
    assert error < model.certificate(X=new_X, groups=new_X.person).bound < model.certificate().bound
    assert error < model.certificate(X=new_X, y=new_y, groups=new_X.person).bound
    for voter in model.voters_:
        assert set(X.person.iloc[voter.rows].value_counts()) == {7}
    with pytest.raises(ValueError, match="fitted with groups"):
        model.certificate(X=new_X)


@pytest.mark.parametrize("seed", range(5))
def test_random_collisions_are_not_grouped(seed):
    rng = np.random.default_rng(seed)
    low_cardinality = rng.integers(3, size=(1500, 5))
    age = rng.integers(18, 80, size=(1500, 1))
    for X, y in [
        (low_cardinality, low_cardinality[:, 0] + rng.normal(size=1500) > 1),
        (np.hstack([age, low_cardinality]), age[:, 0] > 40),
    ]:
        with warnings.catch_warnings(action="error"):
            certificate = make_small_mixture().fit(X, y).certificate()
        assert certificate.unit == "new rows"
        assert certificate.bound is not None


def test_independent_rows_disables_inference():
    X, y = make_visit_data(100)
    model = make_small_mixture(independent_rows=True).fit(X[:500], y[:500])
    assert model.certificate() == make_small_mixture().fit(X[:500], y[:500], groups=np.arange(500)).certificate()
    assert model.certificate().population == "new rows"
    with warnings.catch_warnings(action="ignore", category=optiboost.ColumnWarning):
        assert model.certificate(X=pd.concat([X[500:]] * 2), y=np.tile(y[500:], 2)).population == "new rows"
    with pytest.raises(ValueError, match="independent_rows=True"):
        model.fit(X, y, groups=X.person)


def test_search_that_does_not_route_groups_still_groups_near_duplicates():
    rng = np.random.default_rng(0)
    groups = np.arange(600) // 10
    X, y = rng.normal(size=(60, 5))[groups] + 0.01 * rng.normal(size=(600, 5)), rng.integers(2, size=60)[groups]
    search = GridSearchCV(make_small_mixture(), {"n_estimators": [3]}, cv=GroupKFold(2))
    with pytest.warns(RelatedRowsWarning, match="near-duplicates"):
        search.fit(X, y, groups=groups)
    assert search.best_estimator_.certificate().bound > 0.5
    assert search.best_estimator_.oob_score_ < 0.75


@pytest.mark.parametrize("n_levels", [40, 100, 200])
@pytest.mark.parametrize("to_column", [np.asarray, lambda codes: [f"shop {code}" for code in codes]])
def test_informative_category_keeps_ordinary_estimates(n_levels, to_column):
    rng = np.random.default_rng(0)
    shop = rng.integers(n_levels, size=2000)
    X = {"shop": to_column(shop), "amount": rng.normal(size=2000)}
    y = (rng.random(n_levels) < 0.5)[shop] ^ (rng.random(2000) < 0.1)
    expected = make_small_mixture(independent_rows=True).fit(X, y)
    assert make_small_mixture().fit(X, y).certificate() == expected.certificate()


@pytest.mark.parametrize("n_rows", [120, 600])
@pytest.mark.parametrize("n_measurements", [1, 2, 4])
@pytest.mark.parametrize("has_date", [False, True])
def test_cells_of_categories_are_not_near_duplicates(n_rows, n_measurements, has_date):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        codes = rng.integers([4, 2, 5], size=(n_rows, 3))
        X = pd.DataFrame(rng.normal(size=(n_rows, n_measurements - has_date))).add_prefix("x")
        X = X.assign(kind=np.array([*"abcd"])[codes[:, 0]], flag=codes[:, 1], size=codes[:, 2])
        if has_date:
            X["when"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(99, size=n_rows), "D")
        report = detect_leakage(Encoder.fit(X)[1], codes.sum(axis=1) % 2)
        assert "near_duplicates" not in [finding.cause for finding in report.findings]


@pytest.mark.parametrize("n_clusters", [3, 12])
def test_separated_classes_are_not_sites(n_clusters):
    X, y = make_blobs(600, 6, centers=n_clusters, cluster_std=0.2, random_state=0)
    assert make_small_mixture().fit(X, y).certificate().population == "new rows"


def test_easy_common_row_does_not_lower_estimates():
    X, y = make_dataset(900)
    X[:450], y[:450], y[450:] = 0, 0, np.random.default_rng(0).integers(2, size=450)
    model = make_small_mixture().fit(X, y)
    assert model.oob_score_ < 0.6
    assert model.certificate().population == "new rows other than the most common ones"
    assert make_small_mixture(independent_rows=True).fit(X, y).oob_score_ > 0.7


def test_interpolated_rows_train_as_duplicates_of_their_sources():
    X, y, _, _ = make_oversampled(np.random.default_rng(0), is_interpolated=True)
    weights = np.append(0, np.ones(len(y)))  # A dropped row shifts the indices of all others.
    with pytest.warns(RelatedRowsWarning, match="class True .* SMOTE.* 800 groups.*class_weight"):
        model = make_small_mixture().fit(np.vstack([X[:1] + 1, X]), np.append(True, y), sample_weight=weights)
    probabilities = model.oob_decision_function_[1:, 1]
    assert np.isin(probabilities[800:][~np.isnan(probabilities[800:])], probabilities[:800][y[:800]]).all()


@pytest.mark.parametrize("relabel", [lambda g: -g, lambda g: [f"{value:x}" for value in g], lambda g: pd.Series(g / 2)])
def test_relabelling_groups_does_not_change_sampling(relabel):
    X, y = make_dataset(120)
    groups = np.arange(120) % 37
    expected = make_small_mixture().fit(X, y, groups=groups)
    model = pickle.loads(pickle.dumps(make_small_mixture().fit(X, y, groups=relabel(groups))))
    assert [voter.rows.tolist() for voter in model.voters_] == [voter.rows.tolist() for voter in expected.voters_]


@pytest.mark.parametrize(
    ("groups", "message"),
    [([1, 2], "one value for each of the 6 rows"), ([1, 1, np.nan, 2, 2, 3], "row 2"), ([*"aabb", None, "c"], "row 4")],
)
def test_invalid_groups_are_rejected(groups, message):
    with pytest.raises(ValueError, match=message):
        make_small_mixture().fit(*make_dataset(6), groups=groups)


def test_groups_support_metadata_routing():
    X, y = make_dataset(120)
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_small_mixture().set_fit_request(groups=True)
        cv_results = cross_validate(
            model, X, y, cv=GroupKFold(2), params={"groups": np.arange(120) // 3}, return_estimator=True
        )
    assert all("related rows" in str(fitted_model.certificate()) for fitted_model in cv_results["estimator"])

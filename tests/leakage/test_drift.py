"""Rows that differ from the training rows are named, and tighten no bound."""

import pickle
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from synthetic import make_small_mixture

import optiboost
from optiboost import ActiveLearner, AdaBoostClassifier, DriftWarning, workflows
from optiboost.bounds.error_bounds import Disagreements, OutOfBagErrors
from optiboost.data.encoding import Encoder
from optiboost.leakage.distribution_summary import DistributionSummary
from optiboost.leakage.drift import DriftCounter
from optiboost.leakage.histograms import Histograms, count_values


def make_loans(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "amount": rng.lognormal(7, 0.5, n_rows),
            "income": rng.normal(size=n_rows),
            "job": rng.choice(["fixed", "freelance", "other"], n_rows),
            "is_owner": rng.integers(2, size=n_rows),
        }
    )
    is_bad = 2 * (np.log(X.amount) - 7) - X.income + rng.normal(0, 0.3, n_rows) > 0
    return X, np.where(is_bad, "bad", "good")


X_TRAIN, Y_TRAIN = make_loans(800, 0)
X_NEW, Y_NEW = make_loans(1600, 1)


@pytest.fixture(scope="module")
def model():
    return make_small_mixture().fit(X_TRAIN, Y_TRAIN)


@pytest.fixture
def model_path(model, tmp_path):
    model.save(tmp_path / "model")
    return tmp_path / "model"


def create_counter(X, group_ids=None):
    encoder, table = Encoder.fit(X, text_features="auto")
    summary = DistributionSummary.from_sample(table, np.arange(encoder.n_encoded_columns), len(table), group_ids)
    return encoder, DriftCounter(summary, encoder, np.empty(0))


def compare_tables(X, X_new, group_ids=None):
    encoder, counter = create_counter(X, group_ids)
    counter.add_rows(encoder.transform(X_new, warn_unknown=False))
    return counter.compare_rows()


def write_csv(path, X):
    X.to_csv(path, index=False)
    return path


@pytest.mark.parametrize(
    "changes",
    [
        {"amount": X_NEW.amount * 100},
        {"income": np.nan, "job": None},
        {"job": "other"},
        {"is_owner": X_NEW.is_owner * 9},
    ],
    ids=["scaled", "emptied", "filtered", "out_of_range"],
)
def test_shifted_rows_are_named_and_do_not_tighten_the_bound(model, model_path, changes):
    shifted = X_NEW.assign(**changes)
    for estimator in (model, optiboost.load(model_path), pickle.loads(pickle.dumps(model))):
        with pytest.warns(DriftWarning) as records:
            certificate = estimator.certificate(X=shifted)
        assert certificate.bound == model.certificate(0.9 * 0.05).bound > model.certificate(X=X_NEW).bound
        assert "training population" in str(certificate)
        for text in (str(records[0].message), certificate.basis):
            assert {name for name in X_NEW if repr(name) in text} == set(changes)


def test_change_that_no_single_column_shows_is_found_in_the_predictions(model):
    shifted = X_NEW.assign(amount=np.sort(X_NEW.amount), income=np.sort(X_NEW.income))
    with pytest.warns(DriftWarning, match="training rows in the model's predictions"):
        model.certificate(X=shifted)


@pytest.mark.parametrize("n_votes", [(1, 1, 1), (9, 9, 9)], ids=["voter_groups", "flat"])
def test_rejecting_unlabelled_rows_never_lowers_the_bound(n_votes):
    errors = OutOfBagErrors((0.1,) * 3, (200,) * 3, n_votes, (0.1,) * 3)
    for rate in (0, 0.05, 0.6):
        disagreements = Disagreements((rate,) * 3, 1000)
        bound = errors.compute_certificate(0.05, disagreements._replace(drift="column 'a'")).bound
        assert bound >= errors.compute_certificate(0.05, disagreements).bound
        assert bound >= errors.compute_certificate(0.05).bound
        if n_votes == (1, 1, 1):
            assert bound == pytest.approx(1.5 * stats.beta.ppf(1 - 0.045 / 3, 21, 180))


@pytest.mark.parametrize("method", ["predict", "predict_proba", "predict_log_proba", "decision_function"])
def test_prediction_warns_only_for_a_large_shifted_batch(model, method):
    shifted = X_NEW.assign(amount=X_NEW.amount * 100)
    getattr(model, method)(X_NEW.sort_values("income"))
    getattr(model, method)(shifted[:999])
    with pytest.warns(DriftWarning, match="column 'amount',"):
        getattr(model, method)(shifted)
    getattr(AdaBoostClassifier(n_estimators=2).fit(X_TRAIN, Y_TRAIN), method)(shifted)


def test_model_without_summary_is_not_tightened(model):
    unchecked_model = model._copy_with_model(replace(model._model, training_distribution=None))
    with pytest.warns(DriftWarning, match="no summary"):
        assert unchecked_model.certificate(X=X_NEW).bound == model.certificate().bound


def test_model_of_queried_rows_compares_batches_with_the_pool():
    labels = np.where(X_NEW.income.abs() < 0.1, Y_NEW, None)
    model = ActiveLearner(make_small_mixture(), random_state=0).fit(X_NEW, labels).model_
    model.predict(X_NEW)
    with pytest.warns(DriftWarning, match="'amount'"):
        model.predict(X_NEW.assign(amount=X_NEW.amount * 100))


def test_clean_batches_are_seldom_reported():
    n_alarms = 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        X = make_loans(900, seed)[0].assign(
            shop=np.char.add("shop", rng.integers(400, size=900).astype(str)),
            debt=np.where(rng.random(900) < 0.2, np.nan, rng.poisson(0.3, 900)),
        )
        n_alarms += compare_tables(X[:300], X[300:]).has_drift
    assert n_alarms < 3


def test_new_groups_are_not_reported_as_drift():
    rng = np.random.default_rng(0)
    group_ids = np.arange(1200) // 20
    X, X_new = (rng.normal(size=(60, 8))[group_ids] + rng.normal(0, 0.01, (1200, 8)) for _ in range(2))
    assert compare_tables(X, X_new).has_drift
    assert not compare_tables(X, X_new, group_ids).has_drift
    assert compare_tables(X, 100 * X_new, group_ids).has_drift


def test_other_words_of_the_same_length_are_reported():
    rng = np.random.default_rng(0)

    def make_texts(topic):
        words = ["".join(letters) for letters in product("abcde", repeat=4)] + [topic] * 30
        return {"note": [" ".join(rng.choice(words, 8)) for _ in range(300)]}

    X = make_texts("payment")
    assert not compare_tables(X, make_texts("payment")).has_drift
    assert "'note' has certain words" in compare_tables(X, make_texts("parcels")).format_difference()


def test_later_dates_are_described_as_dates():
    days = pd.date_range("2020-01-01", periods=1400)
    report = compare_tables(pd.DataFrame({"day": days[:700]}), pd.DataFrame({"day": days[700:]}))
    assert report.format_columns() == "column 'day'"
    assert " 202" in report.comparisons[0].event


def test_chunks_and_sparse_rows_give_the_same_report():
    X, X_new = (sparse.random_array((500, 30), density=0.2, format="csr", rng=seed) for seed in range(2))
    expected = compare_tables(X.toarray(), 100 * X_new.toarray())
    encoder, counter = create_counter(X)
    for start in range(0, 500, 70):
        counter.add_rows(encoder.transform(100 * X_new[start : start + 70].tocsc()))
    assert expected.has_drift
    assert counter.compare_rows() == expected


@pytest.mark.parametrize("n_rows", [1, 19, 20, 600])
def test_edges_are_no_training_value_and_ignore_outliers(n_rows):
    rng = np.random.default_rng(n_rows)
    values = np.array(
        [rng.lognormal(10, 1, n_rows).round(), rng.normal(size=n_rows), np.zeros(n_rows), np.full(n_rows, np.nan)]
    )
    values[:3, 0] = 1e9
    histograms = Histograms.from_values(values, np.zeros(4, bool), 10)
    for column_values, edges, counts in zip(values, histograms.edges, histograms.counts, strict=True):
        assert not np.isin(edges, column_values).any()
        assert counts.tolist() == [np.count_nonzero(column_values > edge) for edge in (-np.inf, *edges)]
    values[:3, 0] = 1e300
    np.testing.assert_array_equal(Histograms.from_values(values, np.zeros(4, bool), 10).edges, histograms.edges)
    assert count_values(values[:, :0], histograms.edges).sum() == 0


@pytest.mark.parametrize("source", ["the rows without a label", "the rows of --unlabelled"])
def test_train_keeps_the_untightened_bound_for_rows_missing_not_at_random(source, tmp_path):
    labelled, is_easy = X_TRAIN.assign(status=Y_TRAIN), X_NEW.income.abs() > 1
    sources = [X_NEW[is_easy], make_loans(500, 2)[0]][:: 1 if source.endswith("label") else -1]
    messages = []
    result = workflows.train_file(
        write_csv(tmp_path / "train.csv", pd.concat([labelled, sources[0]])),
        "status",
        make_small_mixture(),
        unlabelled=write_csv(tmp_path / "new.csv", sources[1]),
        monitor=workflows.Monitor(messages.append),
    )
    assert sum(f"{source} differ from the training rows in column 'income'" in text for text in messages) == 1
    assert result.to_dict()["unlabelled_rows"] == 0
    assert "'income'" in result.to_dict()["unlabelled_drift"]
    assert result.certificate == replace(
        result.certificate, bound=result.estimator._model.evidence.oob_errors.compute_certificate(0.9 * 0.05).bound
    )
    result.save(tmp_path / "model")
    assert optiboost.load(tmp_path / "model").certificate() == result.certificate


@pytest.mark.parametrize("threshold", [None, 0.3])
@pytest.mark.parametrize("factor", [1, 100])
def test_predict_file_reports_drift(model, model_path, threshold, factor, tmp_path):
    messages = []
    path = write_csv(tmp_path / "new.csv", X_NEW.assign(amount=X_NEW.amount * factor))
    table = workflows.predict_file(model_path, path, threshold=threshold, monitor=workflows.Monitor(messages.append))
    table.read_columns()
    assert any("differ from the training rows in column 'amount'" in text for text in messages) == (factor > 1)
    assert (table.drift is not None) == (factor > 1)
    if threshold is None:
        assert (table.certificate.bound > model.certificate().bound) == (factor > 1)


def test_report_shows_the_comparison(model_path, tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    pytest.importorskip("jinja2")
    monkeypatch.setattr("optiboost.reporting.charts.render_boosting_charts", lambda *_: [])
    path = write_csv(tmp_path / "new.csv", X_NEW.assign(amount=X_NEW.amount * 100))
    page = workflows.build_report(model_path, unlabelled=path)
    cells = "".join(page.split())
    assert "1,600 unlabelled rows" in page
    assert '<thscope="row">amount</th><td>yes</td>' in cells
    assert '<thscope="row">income</th><td>no</td>' in cells


def test_evaluate_rejects_training_rows_and_groups_unless_allowed(tmp_path):
    training = X_TRAIN[:300].assign(status=Y_TRAIN[:300], customer=np.arange(300) // 5)
    new = X_NEW[:300].assign(status=Y_NEW[:300], customer=training.customer)
    model_path, path = tmp_path / "model", tmp_path / "rows.csv"
    workflows.train_file(write_csv(path, training), "status", make_small_mixture(), group="customer").save(model_path)
    for rows, message in ((training[:225].round(6), "the rows that the model"), (new, "groups that the model")):
        with pytest.raises(ValueError, match=f"{message}.*--allow-training-rows"):
            workflows.evaluate_file(model_path, write_csv(path, rows))
        evaluation = workflows.evaluate_file(model_path, path, allow_training_rows=True)
        assert str(evaluation).startswith("Not a test result")
        assert evaluation.to_dict()["training_rows"]
    write_csv(path, new.assign(customer=new.customer + 60))
    assert not workflows.evaluate_file(model_path, path).has_training_rows

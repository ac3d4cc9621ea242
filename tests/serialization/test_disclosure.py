"""Saved models hold no training value that singles out a person."""

import pickle
import string

import numpy as np
import pandas as pd
import pytest
from model_assertions import assert_same_model
from scipy import sparse

import optiboost
import optiboost.workflows
from optiboost import ActiveLearner, AdaBoostClassifier, ColumnWarning, Linear, OptimalBoostClassifier, Stump, Tree
from optiboost.data.table import Table
from optiboost.learners.linear.selection import select_terms
from optiboost.text.ngrams import NGrams

pytestmark = pytest.mark.filterwarnings("ignore::optiboost.RelatedRowsWarning")


def make_people(person_ids):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list(string.ascii_lowercase), 8)) for _ in range(600)]
    people = pd.DataFrame(
        {
            "email": [f"{word}@example.org" for word in words],
            "ssn": [f"{number // 10**6}-{number % 10**6:06}-x" for number in rng.integers(10**8, 10**9, 600)],
            "town": [f"town{number}" for number in rng.integers(40, size=600)],
            "salary": 100.0 * rng.integers(300, 1500, 600),
        }
    )
    rows = people.iloc[person_ids].reset_index(drop=True)
    return rows, (rows["salary"] > 90_000).to_numpy() ^ (rng.random(len(rows)) < 0.2)


def make_model(estimator=None, **parameters):
    return OptimalBoostClassifier(estimator, n_voters=3, n_estimators=5, random_state=0, **parameters)


def serialize_model(model, tmp_path):
    pytest.importorskip("onnx")
    model.save(tmp_path / "model")
    return (tmp_path / "model").read_bytes() + pickle.dumps(model) + model.to_onnx().SerializeToString()


def find_stored_values(rows, content):
    strings = [value for value in [*rows["email"], *rows["ssn"]] if value.encode() in content]
    return strings + [value for value in rows["salary"] if np.float64(value).tobytes() in content]


@pytest.mark.parametrize("use_command_line_workflow", [False, True])
def test_people_who_occur_twice_are_not_stored(use_command_line_workflow, tmp_path):
    X, y = make_people(np.r_[:600, :60])
    with pytest.warns(ColumnWarning, match="single out a person: 'email', 'ssn'"):
        if use_command_line_workflow:
            X.assign(label=y).to_csv(tmp_path / "train.csv", index=False)
            optiboost.workflows.train_file(tmp_path / "train.csv", "label", make_model()).save(tmp_path / "trained")
            model = optiboost.load(tmp_path / "trained")
        else:
            model = make_model().fit(X, y)
    content = serialize_model(model, tmp_path)
    assert find_stored_values(X, content) == []
    assert b"town17" in content
    with pytest.raises(ValueError, match="training"):
        model.certificate(X=X, y=y)


def test_frequent_values_of_one_declared_group_are_not_stored(tmp_path):
    person_ids = np.arange(60).repeat(8)
    X, y = make_people(person_ids)
    with pytest.warns(ColumnWarning, match="single out a person"):
        model = make_model(Tree(3)).fit(X, y, groups=person_ids)
    assert find_stored_values(X, serialize_model(model, tmp_path)) == []


def test_only_high_cardinality_columns_lose_rare_categories():
    many = [f"c{index:02}" for index in range(40) for _ in range(4 + index % 2)]
    X = pd.DataFrame({"many": many, "few": ["rare"] * 2 + ["common"] * 178})
    y = [value in ("c01", "c39") for value in many]
    model = AdaBoostClassifier(Tree(2)).fit(X, y)
    assert model.schema_["many"].levels == tuple(f"c{index:02}" for index in range(1, 40, 2))
    assert model.schema_["few"].levels == ("common", "rare")
    assert model.score(X, y) == 1


def test_voter_group_is_independent_of_category_counts_in_its_block():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"code": [f"c{number}" for number in rng.integers(50, size=280)], "x": rng.normal(size=280)})
    y = X["code"].str[-1].astype(int) % 2
    model = make_model(Tree(4), sampling="partition").fit(X, y, groups=np.arange(280) // 2 * 2)
    changed = X.copy()
    changed.loc[model.voters_[1].rows, "code"] = "c0"
    other = make_model(Tree(4), sampling="partition").fit(changed, y, groups=np.arange(280) // 2 * 2)
    assert len(other.schema_["code"].levels) < len(model.schema_["code"].levels)
    np.testing.assert_array_equal(other.voters_[0].scores(X), model.voters_[0].scores(X))


def test_dask_partitions_remove_the_same_categories():
    pytest.importorskip("distributed")
    import dask.dataframe as dd
    from clusters import start_local_client

    from optiboost.dask import DaskOptimalBoostClassifier

    X, y = make_people(np.r_[:150, :30])
    local = make_model(Tree(3), sampling="partition")
    with start_local_client(1, processes=False, protocol="tcp") as client:
        remote = DaskOptimalBoostClassifier(client=client, **local.get_params(deep=False))
        for model, table in (local, X), (remote, dd.from_pandas(X, npartitions=2)):
            with pytest.warns(ColumnWarning, match="single out a person"):
                model.fit(table, y)
    assert_same_model(local, remote)


def test_ngrams_that_spell_a_rare_value_are_not_stored():
    texts = ["Zygmunt Quixote"] * 4 + ["Head Office"] * 5 + ["refund 0795 jo@kv.io", "a refund, 0795 jo@kv.io"]
    table = Table(np.full((len(texts), 1), np.nan), np.zeros(1, bool), {0: np.array(texts, object)})
    ngrams = {ngram.strip() for ngram in NGrams.fit(table, 0, 1000).vocabulary}
    assert {"head", "offi", "fund"} <= ngrams
    assert all(ngram in "head office refund" for ngram in ngrams)


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize(
    "estimator",
    [None, Stump(), Tree(None, max_bins=16), Tree(6, splitter="random", resample_below=1)],
    ids=["default", "stumps", "quantile bins", "random splits"],
)
def test_no_salary_is_stored(estimator, is_sparse, tmp_path):
    rows, y = make_people(np.arange(600))
    X = np.column_stack([rows["salary"], np.zeros((600, 11))])
    X[:, 1:3] = np.random.default_rng(1).normal(size=(600, 2)) * (np.arange(600) % 5 == 0)[:, None]
    model = make_model(estimator).fit(sparse.csr_array(X) if is_sparse else X, y)
    assert find_stored_values(rows, serialize_model(model, tmp_path)) == []
    assert model.oob_score_ > 0.6


def test_scales_do_not_disclose_a_single_value():
    values = np.zeros((200, 102))
    values[:2] = [[1.0], [87_654.0]]
    values[:, 0] = 87_654.0 * (np.arange(200) < 50)
    dense_terms, sparse_terms = select_terms(Table(values, np.zeros(102, bool)))
    for recovered in 1 / sparse_terms.scales[0], 0.75 / dense_terms.inputs.scale[0], 4 * dense_terms.inputs.mean[0]:
        assert 10 < abs(recovered - 87_654) < 87_654 / 16


def test_only_the_learner_pickle_holds_the_pool(tmp_path):
    X, y = make_people(np.r_[:300, :60])
    labels = np.where(np.arange(360) % 300 < 120, y, np.nan)
    learner = ActiveLearner(make_model(Linear())).fit(X, labels)
    assert find_stored_values(X, serialize_model(learner.model_, tmp_path)) == []
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(learner)).suggest(5), learner.suggest(5))
    assert "contains the whole pool" in ActiveLearner.__doc__

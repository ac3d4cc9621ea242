"""Series of texts, lists of dicts, uncommon dtypes and label containers."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import CategoricalNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags

from optiboost import ActiveLearner, AdaBoostClassifier, AdaBoostStarClassifier, Linear, OptimalBoostClassifier, Tree
from optiboost.dask import summaries
from optiboost.data.columns import Column
from optiboost.data.encoding import Encoder
from optiboost.data.labels import lookup_class_indices
from optiboost.data.schema import ParseOptions
from optiboost.data.text_labels import normalize_labels
from optiboost.runtime.threads import map_on_threads

Y = np.arange(60) % 2
TEXTS = [f"{('refund', 'parcel')[label]} number {row}" for row, label in enumerate(Y)]
RECORDS = [{"size": row / 7, "colour": ("red", "blue")[label]} for row, label in enumerate(Y)]
NUMBERS = np.random.default_rng(0).normal(size=(60, 2)) + Y[:, None]
SERIES_TYPES = {
    "list": list,
    "tuple": tuple,
    "array": np.array,
    "pandas": lambda cells: pd.Series(cells, np.arange(len(cells))[::-1], name="message"),
    "pandas categorical": pd.Categorical,
    "polars": lambda cells: pl.Series("message", cells),
    "arrow": pa.array,
    "arrow chunks": lambda cells: pa.chunked_array([cells]),
}


def make_stump_booster(**parameters):
    return AdaBoostClassifier(n_estimators=3, random_state=0, **parameters)


@pytest.mark.parametrize("make_series", SERIES_TYPES.values(), ids=SERIES_TYPES)
def test_series_of_texts_is_one_text_column(make_series):
    cells = ["refund", "late parcel", "refund"]
    encoder, table = Encoder.fit(make_series(cells), text_features="auto")
    assert table.texts[0].tolist() == cells
    for make_other_series in SERIES_TYPES.values():
        assert encoder.transform(make_other_series(["new"])).texts[0].tolist() == ["new"]
    assert encoder.transform([None, "new", np.nan]).texts[0].tolist() == ["", "new", ""]


def test_model_fits_and_predicts_list_of_texts():
    model = OptimalBoostClassifier(Linear(), random_state=0).fit(TEXTS, Y)
    assert model.predict(["my parcel", "a refund"]).tolist() == [1, 0]


@pytest.mark.parametrize("X", [[1.5, 2.5], pd.Series([1.5, 2.5]), pl.Series([1, 2]), pa.array([1, 2]), ["a", 2.5]])
def test_1d_input_with_numbers_raises(X):
    with pytest.raises(ValueError, match="Reshape your data"):
        Encoder.fit(X)


def test_1d_strings_for_several_columns_raise():
    encoder, _ = Encoder.fit([["a", "b"]] * 2)
    with pytest.raises(ValueError, match=r"X has 1 features, but .* expecting 2"):
        encoder.transform(["a", "b"])


def test_list_of_dicts_is_a_table():
    encoder, table = Encoder.fit([{"a": 1, "b": 2}, {"b": 4, "a": 3}, {"a": 5}])
    assert encoder.names == ("a", "b")
    assert_array_equal(table.values, [[1, 2], [3, 4], [5, np.nan]])
    assert_array_equal(encoder.transform([{"b": 7, "a": 6}]).values, [[6, 7]])
    with pytest.raises(ValueError, match="row 1 has type list"):
        encoder.transform([{"a": 1, "b": 2}, [3, 4]])


def test_list_of_dicts_supports_cross_validation():
    assert cross_val_score(make_stump_booster(), RECORDS, Y, cv=2).tolist() == [1, 1]


@pytest.mark.parametrize("X", [TEXTS, pd.Series(TEXTS, np.arange(60)[::-1]), pl.Series(TEXTS), RECORDS])
def test_pool_accepts_texts_and_records(X):
    learner = ActiveLearner(OptimalBoostClassifier(Linear())).fit(X, np.where(np.arange(60) < 40, Y, np.nan))
    learner = pickle.loads(pickle.dumps(learner))
    assert min(learner.suggest(5)) >= 40
    assert_array_equal(learner.predict(X), Y)


def test_record_batch_is_matched_by_name():
    table = pa.table({"a": [1, 2], "b": [3, 4]})
    encoder, _ = Encoder.fit(table.to_batches()[0])
    assert encoder.names == ("a", "b")
    with pytest.raises(ValueError, match="same order"):
        encoder.transform(table.select(["b", "a"]).to_batches()[0])


def test_local_estimator_rejects_dask_frame():
    with pytest.raises(ValueError, match="X is a Dask DataFrame"):
        make_stump_booster().fit(dd.from_pandas(pd.DataFrame(NUMBERS), 2), Y)


def test_partitions_with_different_ordered_categories_raise():
    blocks = [pd.DataFrame({"c": pd.Categorical(cells, ordered=True)}) for cells in (["m", "z"], ["a", "m"])]
    block_summaries = [summaries.summarise_block(block, "auto", None) for block in blocks]
    with pytest.raises(ValueError, match="'c': the partitions have different ordered categories"):
        summaries.infer_encoder(None, block_summaries, "auto", None)


@pytest.mark.parametrize("training_dtype", [np.float32, np.float64])
@pytest.mark.parametrize("prediction_dtype", [np.float32, np.float64, str])
@pytest.mark.parametrize("row_count", [3, 6])
def test_float_categories_match_across_precisions(training_dtype, prediction_dtype, row_count):
    X = pd.DataFrame({"dose": [0.1, 0.2, 0.3] * 2, "other": 1.0})
    encoder, _ = Encoder.fit(X.astype(training_dtype), ["dose"])
    assert encoder.schema["dose"].levels == ("0.1", "0.2", "0.3")
    assert encoder.transform(X[:row_count].astype(prediction_dtype)).values[:, 0].tolist() == [0, 1, 2] * (
        row_count // 3
    )


def test_stored_widened_float32_category_still_matches():
    widened = [str(float(np.float32(number))) for number in (0.1, 0.2)]
    encoder, _ = Encoder.fit({"dose": widened * 2}, ["dose"])
    assert encoder.transform({"dose": np.float32([0.2, 0.1])}).values[:, 0].tolist() == [1, 0]


@pytest.mark.parametrize("cells", [pa.array([2**31 - 1, 0], pa.date32()), np.array([2**63 - 1, 0], "M8[s]")])
def test_date_beyond_microsecond_range_raises(cells):
    with pytest.raises(ValueError, match="'x': a date or duration is out of range"):
        Encoder.fit({"x": cells})


def test_extreme_timestamps_are_encoded():
    _, table = Encoder.fit({"x": np.array([2**63 - 1, 1 - 2**63], "M8[us]")})
    assert table.values[:, 0].tolist() == [2**63 / 1e6, -(2**63) / 1e6]


@pytest.mark.parametrize("dtype", [pl.Int128, pl.UInt128])
def test_128_bit_integers_are_numbers(dtype):
    assert_array_equal(Encoder.fit({"x": pl.Series([1, None, 2], dtype=dtype)})[1].values[:, 0], [1, np.nan, 2])


@pytest.mark.parametrize("dtype", ["M8[s]", "m8[s]"])
def test_masked_dates_and_durations_are_missing(dtype):
    cells = np.ma.masked_array(np.array([5, 6], dtype), [False, True])
    assert_array_equal(Encoder.fit({"x": cells})[1].values[:, 0], [5, np.nan])


@pytest.mark.parametrize("make_labels", [list, pd.Series, pl.Series, lambda cells: [set(cell) for cell in cells]])
def test_several_labels_in_cell_raise(make_labels):
    for estimator in (make_stump_booster(), ActiveLearner()):
        with pytest.raises(ValueError, match="one label per row, but row 1 is a collection of length 2"):
            estimator.fit(NUMBERS, make_labels([["a"], ["a", "b"]] * 30))


@pytest.mark.parametrize(
    ("labels", "marker"),
    [([0, 1], -1), ([0.0, 1.0], -1.0), ([1, 2], -1), ([], -1), (["a", "b"], -1), (["a", None], "nan"), (["a"], "None")],
)
def test_pool_rejects_unlabelled_markers(labels, marker):
    with pytest.raises(ValueError, match=r"y contains '?(-1|nan|None)'?, which may denote an unlabelled row"):
        ActiveLearner().fit(NUMBERS, (labels * 10 + [marker] * 60)[:60])


@pytest.mark.parametrize(
    ("y", "expected_classes"),
    [
        (2 * Y - 1, [-1, 1]),
        ([-1, 1, None] * 20, [-1, 1]),
        ([-1, 0, 1, None] * 15, [-1, 0, 1]),
        (np.ma.masked_array([-1, 0, 1] * 20), [-1, 0, 1]),
        (np.ma.masked_equal([-1, 0, 1] * 20, -1), [0, 1]),
    ],
)
def test_pool_accepts_minus_one_as_class(y, expected_classes):
    assert ActiveLearner(make_stump_booster()).fit(NUMBERS, y).classes_.tolist() == expected_classes


def test_label_with_zero_fraction_matches_class_with_same_digits():
    cells = ["1.0000", "01.000", "1.0001"]
    assert normalize_labels(Column.from_cells(cells), ["01", "1"], ParseOptions()).tolist() == ["1", "01", "1.0001"]
    assert lookup_class_indices(cells, np.array(["01", "1"]), 3).tolist() == [1, 0, -1]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_suggestions_are_independent_of_transform_output(library):
    expected = ActiveLearner().fit(NUMBERS).suggest(10)
    with sklearn.config_context(transform_output=library):
        assert_array_equal(ActiveLearner().fit(NUMBERS).suggest(10), expected)


def test_threads_inherit_sklearn_configuration():
    with sklearn.config_context(transform_output="pandas"):
        assert map_on_threads(lambda _: sklearn.get_config()["transform_output"], [0, 1], 2) == ["pandas"] * 2


@pytest.mark.filterwarnings("ignore::optiboost.data.errors.ColumnWarning")
@pytest.mark.parametrize("estimator", [MultinomialNB(), CategoricalNB(), make_pipeline(CategoricalNB())])
def test_non_negative_classifiers_accept_rare_and_unknown_categories(estimator):
    X = {"a": ["rare", *np.array(["x", "y"])[Y[1:]]], "b": np.array(["y", "x"])[Y]}
    model = pickle.loads(
        pickle.dumps(AdaBoostStarClassifier(estimator=estimator, n_estimators=3, random_state=0).fit(X, Y))
    )
    assert model.predict({"a": ["y", "new"], "b": ["x", "y"]}).tolist() == [1, 0]


def test_set_params_indexes_list_of_learners():
    learners = [Tree(4), Linear()]
    model = OptimalBoostClassifier(learners).set_params(estimator__0__max_depth=2, n_voters=3)
    assert (model.estimator[0].max_depth, model.n_voters, learners[0].max_depth) == (2, 3, Tree(4).max_depth)
    for key in ("estimator__max_depth", "estimator__2__max_depth"):
        with pytest.raises(ValueError, match="list of 2 learners"):
            model.set_params(**{key: 2})


def test_tags_follow_weak_learner():
    assert get_tags(OptimalBoostClassifier([Tree(), Linear()])).input_tags.allow_nan
    assert not get_tags(OptimalBoostClassifier([Tree(), LogisticRegression()])).input_tags.allow_nan
    assert not get_tags(ActiveLearner(LogisticRegression())).input_tags.allow_nan
    tags = get_tags(ActiveLearner())
    assert (tags.input_tags.allow_nan, tags.input_tags.sparse, tags.target_tags.required) == (True, True, False)

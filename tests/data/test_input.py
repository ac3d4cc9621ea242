"""Encoding of every supported container library and column type."""

import datetime as dt
import pickle
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from model_assertions import assert_same_model
from numpy.testing import assert_array_equal
from scipy import sparse
from synthetic import get_class_name, make_dataset, make_small_mixture, make_small_models

from optiboost import AdaBoostClassifier, AdaBoostStarClassifier
from optiboost.data.encoding import Encoder

pytestmark = pytest.mark.filterwarnings("ignore::optiboost.data.errors.ColumnWarning")

NAN = np.nan
SECONDS_PER_DAY = 86400.0
PARIS = dt.timezone(dt.timedelta(hours=1))
# For each column type: three cells and their expected encoding.
CELLS = {
    "float": ([1.5, None, -2.0], [1.5, NAN, -2]),
    "integer": ([3, 4, 5], [3, 4, 5]),
    "nullable integer": ([3, None, 5], [3, NAN, 5]),
    "boolean": ([True, False, True], [1, 0, 1]),
    "nullable boolean": ([True, None, False], [1, NAN, 0]),
    "decimal": ([Decimal("1.25"), None, Decimal("2.50")], [1.25, NAN, 2.5]),
    "text": (["öak", None, "ash"], [1, NAN, 0]),
    "numeric strings": (["10", "9", "09"], [10, 9, 9]),
    "date": ([dt.date(1970, 1, 2), None, dt.date(1969, 12, 31)], [SECONDS_PER_DAY, NAN, -SECONDS_PER_DAY]),
    "timestamp": (
        [dt.datetime(1970, 1, 2, 0, 0, 1, 500_000), None, dt.datetime(1970, 1, 1)],
        [SECONDS_PER_DAY + 1.5, NAN, 0],
    ),
    "zoned": (
        [dt.datetime(1970, 1, 2, 1, tzinfo=PARIS), None, dt.datetime(1970, 1, 1, 1, tzinfo=PARIS)],
        [SECONDS_PER_DAY, NAN, 0],
    ),
    "duration": ([dt.timedelta(days=1), None, dt.timedelta(seconds=-2)], [SECONDS_PER_DAY, NAN, -2]),
    "empty": ([None] * 3, [NAN] * 3),
}
COLUMNS = {name: cells * 3 for name, (cells, _) in CELLS.items()}
EXPECTED = np.array([numbers * 3 for _, numbers in CELLS.values()]).T
LIBRARIES = {
    "dict": dict,
    "pandas": pd.DataFrame,
    "pandas objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas on arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
}


def slice_first_rows(X, n_rows):
    return {name: cells[:n_rows] for name, cells in X.items()} if isinstance(X, dict) else X[:n_rows]


@pytest.mark.parametrize("library", LIBRARIES)
def test_encoding_is_identical_across_libraries(library):
    encoder, table = Encoder.fit(LIBRARIES[library](COLUMNS))
    assert_array_equal(table.values[:, : len(CELLS)], EXPECTED)
    assert encoder.names == tuple(COLUMNS)
    for make_container in LIBRARIES.values():
        for n_rows in (1, 3, 9):  # Small batches use a different code path.
            assert_array_equal(
                encoder.transform(slice_first_rows(make_container(COLUMNS), n_rows)).values, table.values[:n_rows]
            )


@pytest.mark.parametrize("library", LIBRARIES)
def test_declared_categories_are_identical_across_libraries(library):
    columns = {name: cells for name, cells in COLUMNS.items() if name != "decimal"}
    columns["large"] = [2**60, 2**60 + 1, 2**60 + 2] * 3
    columns["large nullable"] = [2**50, None, 2**50 + 1] * 3
    encoder, table = Encoder.fit(columns, list(columns))
    assert len(encoder.categories[len(columns) - 2]) == 3
    X = LIBRARIES[library](columns)
    assert Encoder.fit(X, list(columns))[0] == encoder
    for n_rows in (3, 9):
        assert_array_equal(encoder.transform(slice_first_rows(X, n_rows)).values, table.values[:n_rows])


WORDS = ["elm", "ash", None] * 3


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"a": pd.Categorical(WORDS, ["yew", "elm", "ash"])}),
        pd.DataFrame({"a": pd.Categorical([7, 3, None] * 3)}),
        pd.DataFrame({"a": pd.cut([7, 3, NAN] * 3, [0, 5, 9]).as_unordered()}),
        pd.DataFrame({"a": pd.array(WORDS, "string")}),
        pd.DataFrame({"a": ["elm", "ash", None, "elm", "ash", NAN, "elm", "ash", pd.NA]}, dtype=object),
        pd.DataFrame({"a": [uuid.UUID(int=2), uuid.UUID(int=1), None] * 3}),
        pd.DataFrame({"a": ["many", 1, None] * 3}),
        pl.DataFrame({"a": WORDS}, {"a": pl.Categorical}),
        pa.table({"a": pa.array(WORDS).dictionary_encode()}),
        pa.table({"a": pa.array([7, 3, None] * 3).dictionary_encode()}),
        pa.table({"a": pa.array([7, 3, None] * 3).dictionary_encode()}).to_pandas(types_mapper=pd.ArrowDtype),
        pa.table({"a": pa.chunked_array([WORDS[:4], WORDS[4:]], pa.large_string())}),
        pa.table({"a": pa.array(WORDS, pa.string_view())}),
        pa.record_batch({"a": WORDS}),
        np.array(WORDS, object)[:, None],
        [[word] for word in WORDS],
    ],
    ids=lambda X: type(X).__name__,
)
def test_categorical_dtypes_are_encoded_by_value(X):
    encoder, table = Encoder.fit(X)
    assert table.categorical_mask.tolist() == [True]
    assert_array_equal(table.values[:, 0], [1, 0, NAN] * 3)
    assert_array_equal(encoder.transform(X[:3]).values[:, 0], [1, 0, NAN])


def test_periods_and_date_strings_encode_as_dates():
    encoder, table = Encoder.fit(pd.DataFrame({"a": pd.period_range("1970-01-01", periods=6, freq="D")}))
    assert_array_equal(table.values[:, 0], np.arange(6) * SECONDS_PER_DAY)
    for n_rows in (1, 6):
        assert_array_equal(
            encoder.transform(pl.DataFrame({"a": ["1970-01-03"] * n_rows})).values[:, 0], 2 * SECONDS_PER_DAY
        )


def make_read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


@pytest.mark.parametrize(
    "convert",
    [
        *(lambda X, dtype=dtype: X.astype(dtype) for dtype in ("i1", "u8", "f2", "f4", ">f8", object, str)),
        np.ndarray.tolist,
        np.asfortranarray,
        make_read_only,
        lambda X: X.repeat(2, axis=1)[:, ::2],
        np.ma.masked_invalid,
        pd.DataFrame,
        lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
        *(getattr(sparse, name) for name in ("csr_matrix", "csc_array", "coo_array", "lil_array", "dok_matrix")),
    ],
)
def test_model_is_independent_of_array_layout(convert):
    X, y = make_dataset(60)
    X = np.abs(X * 3).round()
    assert_same_model(make_small_mixture().fit(X, y), make_small_mixture().fit(convert(X), y), X, convert(X))


def test_masked_cells_are_missing():
    assert_array_equal(Encoder.fit(np.ma.masked_equal([[1, -9]], -9))[1].values, [[1, NAN]])


def test_duplicate_sparse_entries_are_summed_without_modifying_input():
    X = sparse.csr_array(([1.0, 2.0, 0.0], [0, 0, 1], [0, 3]), (1, 2))
    assert_array_equal(Encoder.fit(X)[1].to_dense(), [[3, 0]])
    assert X.data.tolist() == [1, 2, 0]


@pytest.mark.parametrize("categorical_features", [["b"], [1], np.array([False, True]), pd.Index(["b"])])
def test_categorical_features_accepts_names_indices_and_mask(categorical_features):
    encoder, _ = Encoder.fit(pd.DataFrame({"a": [1, 1, 2, 2], "b": [5, 5, 10, 10]}), categorical_features)
    assert encoder.categories == {1: ("10", "5")}


def test_dict_columns_are_matched_by_name():
    encoder, _ = Encoder.fit({"a": [1, 2], "b": [3, 4]})
    assert encoder.transform({"b": [5], "a": [6]}).values.tolist() == [[6, 5]]


def test_empty_training_column_accepts_any_value():
    encoder, _ = Encoder.fit({"a": [None, None]})
    assert np.isnan(encoder.transform({"a": ["text", 1]}).values).all()


@pytest.mark.parametrize("model", make_small_models(), ids=get_class_name)
def test_identifier_column_is_ignored_and_not_stored(model):
    X, y = make_dataset(200)
    features = {"a": X[:, 0], "b": X[:, 1], "c": X[:, 2]}
    features_with_id = {"id": [f"customer {row}" for row in y.argsort().argsort()], **features}
    expected = model.fit(features, y).predict_proba(features)
    assert_array_equal(model.fit(features_with_id, y).predict_proba(features_with_id), expected)
    assert model.feature_importances_[0] == 0
    assert b"customer" not in pickle.dumps(model)


@pytest.mark.parametrize(
    "y",
    [
        ["b", "a", "b", "b"],
        [True, False, True, True],
        np.array([7, -3, 7, 7], "i1"),
        [2.0, 1.0, 2.0, 2.0],
        np.array([2, 1, 2, 2], object),
        np.array(["a", 1, "a", "a"], object),
        np.array(["2021", "2020", "2021", "2021"], "M8[D]"),
        pd.Series(list("babb"), [9, 8, 7, 6], "category"),
        pd.Series([2, 1, 2, 2], dtype="Int64"),
        pl.Series(list("babb"), dtype=pl.Categorical),
        pa.array(list("babb")),
    ],
    ids=lambda y: type(y).__name__,
)
def test_predictions_preserve_label_type(y):
    X = [[1], [0], [2], [3]]
    model = AdaBoostStarClassifier().fit(X, y)
    assert model.predict(X).tolist() == np.asarray(y).tolist()
    assert model.classes_.tolist() == np.asarray(y)[[1, 0]].tolist()
    assert model.margins(X, y).tolist() == [1] * 4


def test_class_weight_matches_equivalent_sample_weight():
    X, y = make_dataset(90, n_classes=3)
    y = np.array(["a", "b", "b"])[y]
    expected = AdaBoostClassifier(n_estimators=3, random_state=0).fit(X, y, np.where(y == "a", 2, 1))
    for class_weight in ({"a": 2}, "balanced"):
        model = AdaBoostClassifier(n_estimators=3, class_weight=class_weight, random_state=0).fit(X, y)
        assert_same_model(model, expected, X)

"""The encoder's handling of arrays, of columns that a file reader has parsed, and of warnings."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from optiboost.data.encoding import Encoder
from optiboost.data.errors import ColumnError, ColumnWarning
from optiboost.data.schema import ColumnType
from optiboost.tables import read_training


@pytest.fixture
def parsed_columns(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("rate,colour,y\n5%,red,a\n7%,RED,b\n6%,red,a\n9%,blue,b\n8%,blue,a\n")
    return read_training(path, "y").columns


def test_row_subset_keeps_file_types_and_refits_categories(parsed_columns):
    encoder, table = Encoder.fit(parsed_columns.take([0, 1, 3]))
    assert encoder.schema["rate"] == ColumnType(unit="%")
    assert encoder.schema["colour"].levels == ("red",)
    assert_array_equal(table.values, [[5, 0], [7, 0], [9, np.nan]])


def test_parsed_columns_stay_parsed_when_reordered(parsed_columns):
    encoder, table = Encoder.fit(parsed_columns)
    parsed_columns["rate"] = parsed_columns.pop("rate")
    assert_array_equal(encoder.transform(parsed_columns).values, table.values)
    with pytest.raises(ColumnError, match="has no unit"):
        encoder.transform(dict(parsed_columns))


def test_column_added_to_parsed_columns_is_inferred(parsed_columns):
    parsed_columns["weight"] = np.array(["1 kg", "2 kg", "3 kg", "4 kg", "5 kg"], object)
    encoder, table = Encoder.fit(parsed_columns)
    assert encoder.schema["weight"] == ColumnType(unit="kg")
    assert table.values[:, 2].tolist() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, object])
def test_array_with_numeric_categories_is_encoded(dtype):
    encoder, _ = Encoder.fit(np.array([[0.5, 10], [1.5, 10], [2.5, 30], [3.5, 30]]), [1])
    X = np.array([[7, 30], [None, 10], [-0.25, 20], [1, None]], dtype)
    expected = np.array([[7, 1], [np.nan, 0], [-0.25, np.nan], [1, np.nan]])
    for rows in (slice(None), *(slice(row, row + 1) for row in range(4))):
        assert_array_equal(encoder.transform(X[rows]).values, expected[rows])


def test_strings_in_numeric_column_of_object_array_are_parsed():
    encoder, _ = Encoder.fit(np.array([[0.5, "a"], [1.5, "a"]], object))
    assert_array_equal(encoder.transform(np.array([["?", "a"], ["2", "a"]], object)).values, [[np.nan, 0], [2, 0]])
    with pytest.raises(ColumnError, match="'1_0' is not a number"):
        encoder.transform(np.array([["1_0", "a"]], object))


def test_warning_is_attributed_to_caller():
    with pytest.warns(ColumnWarning, match="without values") as records:
        Encoder.fit({"empty": [None, None], "x": [1, 2]})
    assert [record.filename for record in records] == [__file__]


def test_short_frame_is_encoded_like_long_frame():
    n_rows = 8
    frame = pd.DataFrame(
        {
            "float32": np.linspace(0.1, 0.9, n_rows, dtype=np.float32),
            "nullable_integer": pd.array([1, None] * 4, "Int64"),
            "nullable_boolean": pd.array([True, None, False, False] * 2, "boolean"),
            "large_code": [2**60 + 1, 2**60 + 3] * 4,
            "large_category": pd.Categorical([2**60 + 1, None, 2**60 + 3, 2**60 + 3] * 2),
            "large_nullable": pd.array([2**60 + 1, None, 2**60 + 3, 2**60 + 3] * 2, "Int64"),
            "large_arrow": pd.array([2**60 + 1, None, 2**60 + 3, 2**60 + 3] * 2, "int64[pyarrow]"),
            "arrow_date": pd.array([0, None, 40, 400] * 2, "int32[pyarrow]").astype("date32[pyarrow]"),
            "period": pd.period_range("2020-01", periods=n_rows, freq="M"),
            "category": pd.Categorical([1, None, 2, 2] * 2),
            "nanoseconds": pd.date_range("1969-12-31 23:59:59.123456789", periods=n_rows, freq="7h").where(
                [True, False] * 4
            ),
            "zoned": pd.date_range("2024-03-30", periods=n_rows, freq="7h", tz="Europe/Paris"),
            "duration": pd.to_timedelta([-1.5, None, 90_000, 0] * 2, "s"),
        }
    )
    for columns in (list(frame), *([name] for name in frame), ["float32", "large_code"]):
        encoder, table = Encoder.fit(frame[columns])
        for rows in (slice(4), slice(1), slice(1, 2)):
            assert_array_equal(encoder.transform(frame[columns][rows]).values, table.values[rows])

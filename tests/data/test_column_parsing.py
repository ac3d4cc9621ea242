"""Columns that are easily misparsed. One column determines each label, so correct parsing scores about 1."""

import datetime as dt
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command_line import FAST_OPTIONS, run_cli
from numpy.testing import assert_array_equal
from scipy import sparse

import optiboost
from optiboost import AdaBoostClassifier, OptimalBoostClassifier, Tree
from optiboost.data.encoding import Encoder
from optiboost.data.errors import ColumnWarning
from optiboost.data.labels import lookup_class_indices
from optiboost.data.schema import ColumnType
from optiboost.tables import TableError, read_chunks, read_training

pytestmark = pytest.mark.filterwarnings("error::optiboost.data.errors.ColumnWarning")
N_ROWS = 120
Y = np.arange(N_ROWS) % 2
RANDOM_VALUES = np.random.default_rng(0).random(N_ROWS)


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fit_model(X, y=Y, **parameters):
    return AdaBoostClassifier(Tree(3), n_estimators=3, random_state=0, **parameters).fit(X, y)


def make_cells_by_label(negative_value, positive_value):
    return [(negative_value, positive_value)[label] for label in Y]


def infer_column_type(cells, **arguments):
    return Encoder.fit({"x": cells}, **arguments)[0].schema["x"]


def write_csv(name="table.csv", **columns):
    pd.DataFrame(columns).to_csv(name, index=False)
    return name


def train_with_cli(path, *options):
    result = run_cli("train", path, "-t", "y", "-o", "m", *FAST_OPTIONS, *options)
    assert result.exit_code == 0, result.stderr
    return optiboost.load("m")


def predict_with_cli(path):
    return [int(row["prediction"]) for row in run_cli("predict", "m", path).rows]


def test_file_trained_model_accepts_pandas_frame_of_same_file():
    path = write_csv(
        name_of_row=[f"r{row}" for row in range(N_ROWS)], x=make_cells_by_label("FALSE", "TRUE"), blank=None, y=Y
    )
    model = train_with_cli(path)
    frame = pd.read_csv(path)
    assert frame["x"].dtype == bool
    assert_array_equal(model.predict(frame.drop(columns="y")).astype(int), Y)
    assert_array_equal(lookup_class_indices(frame["y"], model.classes_, N_ROWS), Y)


@pytest.mark.parametrize("categorical_features", [None, ["x"]])
@pytest.mark.parametrize(
    "prediction_values",
    [Y, Y * 1.0, pa.array(Y == 1), make_cells_by_label("false", "TRUE"), make_cells_by_label("no", "yes")],
)
def test_boolean_column_accepts_aliases(prediction_values, categorical_features):
    assert fit_model({"x": Y == 1}, categorical_features=categorical_features).score({"x": prediction_values}, Y) == 1


def test_zero_padded_codes_match_equal_integers():
    model = fit_model({"x": ["01", "02", "2A"] * 40}, [0, 1, 2] * 40)
    for n_repeats in (1, 10):
        assert model.predict(pd.DataFrame({"x": [1, 2] * n_repeats})).tolist() == [0, 1] * n_repeats


def test_arrow_boolean_dictionary_is_independent_of_batch_size():
    X = pa.table({"x": pa.array(Y == 1).dictionary_encode()})
    model = fit_model(X)
    for n_rows in (4, 5):
        assert_array_equal(model.predict(X[:n_rows]), Y[:n_rows])


@pytest.mark.parametrize("container", [pl.DataFrame, pa.table, dict])
def test_null_does_not_round_large_integer_codes(container):
    codes = make_cells_by_label(2**60, 2**60 + 1)
    model = fit_model(container({"x": codes}))
    assert_array_equal(model.predict(container({"x": [*codes, None]}))[:N_ROWS], Y)
    with pytest.raises(ValueError, match=r"'x'.*lost a code's last digits"):
        model.predict(pd.DataFrame({"x": [*codes, None]}))


def test_conflicting_date_does_not_change_training_date_order():
    days = pd.date_range("2024-01-01", periods=N_ROWS)
    train_with_cli(write_csv(x=days.strftime("%d/%m/%Y"), y=(days.month > 1) * 1))
    assert predict_with_cli(write_csv(x=["01/02/2024"])) == [1]
    result = run_cli("predict", "m", write_csv(x=["01/02/2024", "03/25/2024"]))
    assert "'03/25/2024' is not a date with the day first" in result.stderr
    assert run_cli("predict", "m", "table.csv", "--date-order", "mdy").rows[0]["prediction"] == "0"


@pytest.mark.parametrize("formatter", [float, "{:.2f}".format, "R$ {:.2f}".format, "{:.2f} kg".format])
def test_numeric_strings_parse_as_numbers(formatter):
    numbers = (Y * 50 + RANDOM_VALUES * 40).round(2)
    X = pd.DataFrame({"x": ["?", *map(formatter, numbers[1:])]}, dtype=object)
    assert_array_equal(Encoder.fit(X)[1].values[:, 0], [np.nan, *numbers[1:]])


@pytest.mark.parametrize("space", ["", " "])
def test_mixed_units_error_lists_units(space):
    cells = [f"{row + 1}{space}{unit}" for row, unit in enumerate(make_cells_by_label("g", "kg"))]
    with pytest.raises(ValueError, match="'x': the units 'g', 'kg' are mixed"):
        fit_model({"x": cells})
    with pytest.raises(TableError, match="'x': the units 'g', 'kg' are mixed"):
        read_training(write_csv(x=cells, y=Y), "y")


def test_typo_in_numeric_column_reports_row():
    with pytest.raises(ValueError, match="'x', row 119: 'about 7' is not a number"):
        fit_model({"x": [*RANDOM_VALUES[1:], "about 7"]})


@pytest.mark.parametrize(
    ("cell", "expected_type", "seconds"),
    [
        ("1970-01-02", "date", 86400),
        ("1970-01-01 00:01:00", "date", 60),
        ("1970-02", "date", 31 * 86400),
        ("Feb 1970", "date", 31 * 86400),
        ("1970Q2", "date", 90 * 86400),
        ("08:30:00", "time", 30600),
        ("8:30 PM", "time", 73800),
        (dt.time(8, 30), "time", 30600),
        ("26:00:00", "duration", 93600),
        ("-1 days +23:59:58", "duration", -2),
        ("1 day, 2:00:00", "duration", 93600),
        ("PT1M30S", "duration", 90),
    ],
)
def test_temporal_strings_parse_as_seconds(cell, expected_type, seconds):
    encoder, table = Encoder.fit(pd.DataFrame({"x": [cell, None]}))
    assert encoder.schema["x"].kind == expected_type
    assert_array_equal(table.values[:, 0], [seconds, np.nan])


def test_calendar_features_match_pandas_and_map_to_source_column():
    timestamps = pd.to_datetime(np.random.default_rng(0).integers(-(10**9), 4 * 10**9, 400), unit="s")
    X = pd.DataFrame({"noise": np.arange(400) % 7, "when": timestamps.astype(str)})
    encoder, table = Encoder.fit(X)
    assert_array_equal(table.values[:, 2:].T, [timestamps.hour, timestamps.day_of_week, timestamps.month])
    assert encoder.source_columns.tolist() == [0, 1, 1, 1, 1]
    y = timestamps.day_of_week > 4
    model = fit_model(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) == 1
    assert model.feature_importances_.tolist() == [0, 1]
    assert model.explain(X).importances.tolist() == [0, 1]


def test_durations_are_independent_of_storage_unit():
    def write_parquet(unit):
        durations = pa.array([dt.timedelta(seconds=int(row + 500 * label)) for row, label in enumerate(Y)])
        pq.write_table(pa.table({"x": durations.cast(pa.duration(unit)), "y": Y}), "table.parquet")
        return "table.parquet"

    train_with_cli(write_parquet("us"))
    for unit in ("s", "ms", "ns"):
        assert predict_with_cli(write_parquet(unit)) == Y.tolist()


@pytest.mark.parametrize("n_rows", [1, N_ROWS])
def test_missing_time_zone_raises(n_rows):
    timestamps = pd.Series(pd.date_range("2024-01-01", periods=N_ROWS, freq="10min", tz="Asia/Tokyo"))
    y = np.arange(N_ROWS) > 60
    model = fit_model({"x": timestamps}, y)
    assert model.score({"x": timestamps.dt.tz_convert("Europe/Paris").astype(str)}, y) == 1
    with pytest.raises(ValueError, match=r"'x', row 0: .* has no time zone"):
        model.predict({"x": timestamps.dt.tz_localize(None)[:n_rows]})


@pytest.mark.parametrize("codes", [("0401", "401"), ("4000000000000000001", "4000000000000000002")])
def test_codes_that_collide_as_floats_are_categorical(codes):
    path = write_csv(x=make_cells_by_label(*codes), y=Y)
    train_with_cli(path)
    assert predict_with_cli(path) == Y.tolist()
    assert infer_column_type(make_cells_by_label(*codes)).levels == codes


def test_zero_padded_code_after_head_rows_is_detected():
    table = read_training(write_csv(x=["401"] * 300 + ["0401"], y="a"), "y")
    assert table.layout.categories == {"x": ["0401", "401"]}


def test_number_matching_two_categories_raises():
    with pytest.raises(ValueError, match="'x': the number 401 could be any of the categories '0401', '401'"):
        fit_model({"x": make_cells_by_label("0401", "401")}).predict({"x": [401]})


@pytest.mark.parametrize("library", ["pandas", "polars", "arrow"])
def test_ordered_categorical_preserves_order(library):
    sizes = ["xs", "s", "m", "l", "xl"]
    cells = pd.Categorical(sizes[:4] * 30, sizes, ordered=True)
    X = {
        "pandas": pd.DataFrame({"x": cells}),
        "polars": pl.DataFrame({"x": list(cells)}, {"x": pl.Enum(sizes)}),
        "arrow": pa.table({"x": pa.array(cells)}),
    }[library]
    assert fit_model(X, cells == "l").predict({"x": sizes}).tolist() == [False, False, False, True, True]


@pytest.mark.parametrize(("first", "second"), [(2023, 2024), (0, 1), (1, 0)])
def test_integer_column_labels_are_matched_by_name(first, second):
    columns = {first: Y, second: 1 - Y}
    swapped = {second: 1 - Y, first: Y}
    model = fit_model(pd.DataFrame(columns))
    assert model.score(swapped, Y) == 1
    with pytest.raises(ValueError, match="same order"):
        model.predict(pd.DataFrame(swapped))


def test_parquet_column_names_are_case_sensitive():
    pq.write_table(pa.table({"Y": RANDOM_VALUES, "nested": [{"y": [1]}] * N_ROWS, "T": 1 - Y, "y": Y}), "table.parquet")
    table = read_training("table.parquet", "y", ignore=["nested"])
    assert list(table.columns) == ["Y", "T"]
    assert table.labels.astype(int).tolist() == Y.tolist()


@pytest.mark.parametrize("name", ["Reynolds number", "Atomic number"])
def test_column_name_does_not_cause_exclusion(name):
    y = (np.arange(N_ROWS) > 50) * 1
    path = write_csv(**{name: (np.arange(N_ROWS) + 1) ** 2}, noise=RANDOM_VALUES, y=y)
    train_with_cli(path)
    assert np.mean(predict_with_cli(path) == y) > 0.97


def test_total_label_without_sum_is_read_as_data():
    table = read_training(write_csv(kind=["partial"] * 9 + ["total"], n=4, y=[0] * 9 + [1]), "y")
    assert table.columns["kind"][-1] == "total"


@pytest.mark.parametrize("cells", [["1b", "2b", "3b"], ["1st", "2nd"], ["0", "1", "2", "3+"], ["1 day", "1 month"]])
def test_low_cardinality_digit_prefixed_values_are_categorical(cells):
    assert set(infer_column_type(cells * 30).levels) == set(cells)


def test_numeric_column_with_alphanumeric_codes_is_categorical():
    assert infer_column_type([*(f"{number:02}" for number in range(1, 96)), "2A", "2B"] * 3).kind == "category"


def test_na_among_codes_is_category_in_python_and_error_in_file():
    countries = ["US", "DE", "NA"] * 40
    assert infer_column_type(countries).levels == ("DE", "NA", "US")
    path = write_csv(x=countries, y=Y)
    with pytest.raises(TableError, match=r"'x'.*--not-missing NA or --missing NA"):
        read_training(path, "y")
    assert read_training(path, "y", not_missing=["NA"]).columns["x"].tolist() == countries
    assert read_training(path, "y", missing=["NA"]).columns["x"][2] is None


def test_case_variants_merge_unless_case_is_significant():
    assert fit_model({"x": make_cells_by_label("ash", "elm")}).score({"x": make_cells_by_label("ASH", " Elm")}, Y) == 1
    assert infer_column_type(["AA", "Aa", "aa"] * 5).levels == ("AA", "Aa", "aa")
    with pytest.warns(ColumnWarning, match="'ASH' as 'ash'"):
        assert infer_column_type(["ash", "ash", "ASH"]).levels == ("ash",)


def test_unknown_categories_emit_one_warning():
    model = fit_model({"x": make_cells_by_label("ash", "elm"), "z": make_cells_by_label("a", "b")})
    with pytest.warns(ColumnWarning, match="100% of column 'x', such as 'yew'; 100% of column 'z'") as caught:
        model.predict({"x": ["yew"] * 20, "z": ["c"] * 20})
    assert [warning.filename for warning in caught] == [__file__]


def test_expected_unknown_categories_emit_no_warning():
    cells = [f"v{number}" for number in np.random.default_rng(0).zipf(1.2, 2 * N_ROWS)]
    encoder, _ = Encoder.fit({"x": cells[:N_ROWS]})
    assert np.isnan(encoder.transform({"x": cells[N_ROWS:]}).values).mean() > 0.3


@pytest.mark.parametrize("container", [pd.DataFrame, lambda columns: np.array([*columns.values()], object).T])
def test_empty_column_warns_once_and_accepts_text_at_prediction(container):
    with pytest.warns(ColumnWarning, match="1 column without values") as caught:
        model = fit_model(container({"x": Y * 1.0, "blank": [np.nan] * N_ROWS}))
    assert len(caught) == 1
    assert model.score(container({"x": Y, "blank": ["text"] * N_ROWS}), Y) == 1


def test_excluded_column_is_optional_at_prediction():
    with pytest.warns(ColumnWarning, match="no value occurs twice: 'id'"):
        model = fit_model({"id": [f"c{row}" for row in range(N_ROWS)], "x": Y})
    assert model.score(pd.DataFrame({"x": Y}), Y) == 1


def test_permuted_label_index_is_rejected():
    X = pd.DataFrame({"x": Y})
    with pytest.raises(ValueError, match=r"y.loc\[X.index\]"):
        fit_model(X, pd.Series(Y, X.index[::-1]))
    with warnings.catch_warnings(action="error"):
        fit_model(X, pd.Series(Y, X.index + N_ROWS))


@pytest.mark.parametrize("separator", [" ", "\t", ","])
def test_r_header_without_row_name_cell_is_padded(tmp_path, separator):
    rows = [['"x"', '"t"', '"y"'], *([f'"{row + 1}"', str(row / 2), '"a b"', str(row % 2)] for row in range(6))]
    (tmp_path / "r.txt").write_text("".join(separator.join(row) + "\n" for row in rows))
    table = read_training("r.txt", "y")
    assert {name: column[1] for name, column in table.columns.items()} == {"x": 0.5, "t": "a b"}
    assert table.labels.tolist() == list("010101")


def test_arff_file_error_names_format(tmp_path):
    (tmp_path / "t.arff").write_text("% A comment\n\n@RELATION t\n@attribute x numeric\n@data\n1,a\n")
    with pytest.raises(TableError, match="ARFF"):
        read_training("t.arff", "y")


@pytest.mark.parametrize("row", [0, 300])
@pytest.mark.parametrize("cell", ["1_000", "+-1"])
def test_number_syntax_is_independent_of_row_index(row, cell):
    cells = [str(number) for number in range(301)]
    layout = read_training(write_csv(x=cells, y="a"), "y").layout
    cells[row] = cell
    for read in (lambda path: read_training(path, "y"), lambda path: list(read_chunks(path, layout))):
        with pytest.raises(TableError, match=f"data row {row + 1}: .* is not a number"):
            read(write_csv(x=cells, y="a"))


def test_fit_accepts_extreme_floats():
    X = np.column_stack([np.where(Y, 1.79e308, -1.79e308), RANDOM_VALUES])
    assert OptimalBoostClassifier(n_estimators=3, random_state=0).fit(X, Y).score(X, Y) == 1


def test_masked_labels_are_rejected():
    with pytest.raises(ValueError, match="missing label, in row 1"):
        fit_model(RANDOM_VALUES[:, None], np.ma.masked_equal(Y, 1))


@pytest.mark.parametrize("sparse_format", ["csr", "csc", "coo"])
@pytest.mark.parametrize("index", [-1, 10**6])
def test_out_of_range_sparse_index_is_rejected(sparse_format, index):
    X = sparse.csr_array(RANDOM_VALUES[:, None]).asformat(sparse_format)
    (X.col if sparse_format == "coo" else X.indices)[5] = index
    with pytest.raises(ValueError, match="indices outside its shape"):
        fit_model(X)


def test_file_trained_model_retains_units_and_missing_markers():
    cells = ["-999", *(f"{1000 + row + 500 * label:,}.5 kg" for row, label in enumerate(Y[1:]))]
    train_with_cli(write_csv(x=cells, y=Y), "--missing", "-999")
    encoder = optiboost.load("m")._model.encoder
    assert encoder.schema["x"] == ColumnType(unit="kg", thousands=",")
    assert_array_equal(encoder.transform({"x": [-999, 7, "1,234 kg"]}).values[:, 0], [np.nan, 7, 1234])
    with pytest.raises(ValueError, match="has the unit 'lb', but training had 'kg'"):
        encoder.transform({"x": ["7 lb"]})


@pytest.mark.parametrize(
    ("cells", "expected_type"),
    [
        ([f"the {word} parcel came on day {row}" for row, word in enumerate(["big", "small"] * 20)], "text"),
        ([f"这个产品{chr(0x4E00 + row)}非常好用" for row in range(40)], "text"),
        (["Some college", "High school degree"] * 20, "category"),
        ([f"level {row % 300}" for row in range(3600)], "category"),
    ],
)
def test_sentences_are_text_and_repeated_values_are_categorical(cells, expected_type):
    assert infer_column_type(cells, text_features="auto").kind == expected_type


def test_maximum_datetime_is_encoded_consistently():
    encoder, table = Encoder.fit({"x": [dt.datetime.max, dt.datetime.min]})
    assert_array_equal(encoder.transform({"x": [dt.datetime.max]}).values, table.values[:1])

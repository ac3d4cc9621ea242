"""Every column type gives the same encoding and predictions through every container and file format."""

import datetime as dt
import functools
import json
import zoneinfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optional_dependencies import import_onnxruntime

import optiboost
from optiboost import AdaBoostClassifier, Tree
from optiboost.dask import summaries
from optiboost.data.encoding import Encoder
from optiboost.serialization.columns import read_columns, write_columns
from optiboost.serialization.table_model import TableModel
from optiboost.tables import read_chunks, read_training

N_ROWS = 48
START = dt.datetime(1960, 1, 1)
TOKYO = zoneinfo.ZoneInfo("Asia/Tokyo")
WORDS = ["parcel", "came", "late", "never", "again", "lovely", "blue", "box"]
# Each column's type name and cell generator.
COLUMNS = {
    "float": ("number", lambda rng: round(float(rng.normal(0, 40)), 3)),
    "integer": ("number", lambda rng: int(rng.integers(-5000, 5000))),
    "boolean": ("boolean", lambda rng: bool(rng.integers(2))),
    "word": ("category", lambda rng: str(rng.choice(["ash", "öak", "red elm", 'a "b", c']))),
    "code": ("category", lambda rng: str(rng.choice(["0401", "401", "0007"]))),
    "day": ("date", lambda rng: START.date() + dt.timedelta(int(rng.integers(30_000)))),
    "timestamp": ("date", lambda rng: START + dt.timedelta(seconds=int(rng.integers(3 * 10**9)))),
    "zoned": ("date", lambda rng: dt.datetime.fromtimestamp(int(rng.integers(2 * 10**9)), TOKYO)),
    "time": ("time", lambda rng: dt.time(*map(int, rng.integers([24, 60, 60])))),
    "duration": ("duration", lambda rng: dt.timedelta(seconds=int(rng.integers(10**6)))),
    "sentence": ("text", lambda rng: " ".join(rng.choice(WORDS, 7))),
}


def generate_columns(seed):
    rng = np.random.default_rng(seed)
    return {
        name: [None if row and rng.random() < 0.1 else generate_cell(rng) for row in range(N_ROWS)]
        for name, (_, generate_cell) in COLUMNS.items()
    }


def to_string_columns(columns):
    return {name: [None if cell is None else str(cell) for cell in cells] for name, cells in columns.items()}


def to_typed_arrow_table(columns):
    """Build an Arrow table with an explicit schema, since a type cannot be inferred from a single None."""
    return pa.table(columns, pa.table(generate_columns(0)).schema)


CONTAINERS = {
    "dict": dict,
    "dict of text": to_string_columns,
    "dict of arrow": lambda columns: dict(zip(columns, to_typed_arrow_table(columns).columns, strict=True)),
    "pandas": pd.DataFrame,
    "pandas objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas on arrow": lambda columns: to_typed_arrow_table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas text": lambda columns: pd.DataFrame(to_string_columns(columns)),
    "polars": pl.DataFrame,
    "arrow": to_typed_arrow_table,
}


def write_workbook(columns, path):
    frame = pd.DataFrame(
        columns | to_string_columns({name: columns[name] for name in ("zoned", "duration")}), dtype=object
    )
    frame.to_excel(path, index=False, engine="openpyxl")


FILE_WRITERS = {
    "csv": lambda columns, path: pd.DataFrame(columns).to_csv(path, index=False),
    "tabs in gzip": lambda columns, path: pd.DataFrame(to_string_columns(columns)).to_csv(
        path, sep="\t", na_rep="?", index=False, compression="gzip"
    ),
    "parquet from arrow": lambda columns, path: pq.write_table(pa.table(columns), path),
    "parquet from pandas": lambda columns, path: pd.DataFrame(columns).to_parquet(path),
    "parquet from polars": lambda columns, path: pl.DataFrame(columns).write_parquet(path),
    "xlsx": write_workbook,
}


def slice_rows(columns, rows):
    return {name: cells[rows] for name, cells in columns.items()}


@functools.cache
def fit_reference_encoder(seed):
    return Encoder.fit(generate_columns(seed), text_features="auto")


def assert_same_table(table, expected):
    assert_array_equal(table.values, expected.values)
    assert {column: list(cells) for column, cells in table.texts.items()} == {
        column: list(cells) for column, cells in expected.texts.items()
    }


@pytest.mark.parametrize("seed", range(3))
def test_reference_encoding_matches_standard_library(seed):
    columns = generate_columns(seed)
    encoder, table = fit_reference_encoder(seed)
    assert [column_type.kind for column_type in encoder.schema.values()] == [
        type_name for type_name, _ in COLUMNS.values()
    ]
    oracles = {
        "float": float,
        "boolean": float,
        "timestamp": lambda cell: (cell - dt.datetime(1970, 1, 1)).total_seconds(),
        "zoned": dt.datetime.timestamp,
        "time": lambda cell: 3600 * cell.hour + 60 * cell.minute + cell.second,
        "duration": dt.timedelta.total_seconds,
    }
    for name, oracle in oracles.items():
        expected = [np.nan if cell is None else oracle(cell) for cell in columns[name]]
        assert_array_equal(table.values[:, list(COLUMNS).index(name)], expected)
    assert read_columns(json.loads(json.dumps(write_columns(encoder, None))), None) == encoder


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_containers_match_reference_encoding(container, seed):
    encoder, expected = fit_reference_encoder(seed)
    fitted_encoder, table = Encoder.fit(container(generate_columns(seed)), text_features="auto")
    assert fitted_encoder == encoder
    assert_same_table(table, expected)
    new_columns = generate_columns(seed + 10)
    expected = encoder.transform(new_columns)
    for rows in (slice(None), *(slice(row, row + 1) for row in range(12))):
        assert_same_table(encoder.transform(container(slice_rows(new_columns, rows))), expected.select_rows(rows))


def test_object_array_matches_reference_encoding():
    array = pd.DataFrame(generate_columns(0), dtype=object).to_numpy()
    encoder, table = Encoder.fit(array, text_features="auto")
    assert_same_table(table, fit_reference_encoder(0)[1])
    assert_same_table(encoder.transform(array[:1]), table.select_rows(slice(1)))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("write_file", FILE_WRITERS.values(), ids=FILE_WRITERS)
def test_files_match_reference_encoding(write_file, seed, tmp_path):
    path = tmp_path / "table"
    encoder, expected = fit_reference_encoder(seed)
    write_file(generate_columns(seed) | {"y": ["a", "b"] * (N_ROWS // 2)}, path)
    training = read_training(path, "y")
    fitted_encoder, table = Encoder.fit(training.columns, text_features="auto")
    assert fitted_encoder == encoder
    assert_same_table(table, expected)
    new_columns = generate_columns(seed + 10)
    expected = encoder.transform(new_columns)
    for rows in (slice(None), *(slice(row, row + 1) for row in range(4))):
        write_file(slice_rows(new_columns, rows), path)
        (chunk,) = read_chunks(path, training.layout)
        assert_same_table(encoder.transform(chunk.columns), expected.select_rows(rows))


@pytest.mark.parametrize(
    "name", [name for name, (type_name, _) in COLUMNS.items() if type_name not in ("category", "text")]
)
def test_mistyped_cell_raises_same_error_for_all_inputs(name, tmp_path):
    encoder, _ = fit_reference_encoder(0)
    columns = to_string_columns(generate_columns(1))
    columns[name][0] = "soon"
    FILE_WRITERS["csv"](generate_columns(0) | {"y": ["a"] * N_ROWS}, path := tmp_path / "table")
    layout = read_training(path, "y").layout
    for rows in (slice(None), slice(1)):
        for container in (dict, pd.DataFrame, pl.DataFrame, pa.table):
            with pytest.raises(ValueError, match=f"'{name}', row 0: 'soon' is not"):
                encoder.transform(container(slice_rows(columns, rows)))
        for write_file in (FILE_WRITERS["csv"], FILE_WRITERS["parquet from arrow"], FILE_WRITERS["xlsx"]):
            write_file(slice_rows(columns, rows), path)
            with pytest.raises(ValueError, match=f"'{name}', data row 1: 'soon' is not"):
                list(read_chunks(path, layout))


@pytest.mark.filterwarnings("ignore::optiboost.data.errors.ColumnWarning")
@pytest.mark.parametrize("max_listed", [40, 1000])
@pytest.mark.parametrize("container", ["pandas", "pandas text"])
def test_block_summaries_match_full_table_encoder(container, max_listed, monkeypatch):
    monkeypatch.setattr(summaries, "MAX_LISTED", max_listed)
    frame = pd.concat([CONTAINERS[container](generate_columns(seed)) for seed in range(3)], ignore_index=True)
    frame["mostly_single"] = [f"{'cC'[row > 100]}ode{row % 130}" for row in range(len(frame))]
    frame["late"] = pd.Series([1.5] * 100 + ["many", "few"] * 22, dtype=object).where(frame.index > 30)
    blocks = [frame[start : start + 25].infer_objects() for start in range(0, len(frame), 25)]

    def map_blocks(function, *arguments):
        return [function(block, *arguments) for block in blocks]

    encoder, _ = summaries.infer_encoder(
        map_blocks, map_blocks(summaries.summarise_block, "auto", "auto"), "auto", "auto"
    )
    assert encoder == Encoder.fit(frame, text_features="auto")[0]


@pytest.mark.filterwarnings("ignore::optiboost.data.errors.ColumnWarning")
def test_python_cli_and_onnx_predictions_match(tmp_path):
    sizes = pd.Categorical(["s", "l", None, "m"] * (N_ROWS // 4), ["s", "m", "l"], ordered=True)
    labels = np.random.default_rng(0).integers(3, size=N_ROWS)
    model = AdaBoostClassifier(Tree(2), n_estimators=60, random_state=0).fit(
        generate_columns(0) | {"size": sizes}, labels
    )
    model.save(tmp_path / "model")
    new_columns = generate_columns(1) | {"size": sizes}
    expected = model.predict_proba(new_columns)
    assert_array_equal(optiboost.load(tmp_path / "model").predict_proba(new_columns), expected)

    table_model = TableModel.load(tmp_path / "model")
    FILE_WRITERS["csv"](new_columns, tmp_path / "table")
    (chunk,) = read_chunks(tmp_path / "table", table_model.layout)
    assert_array_equal(table_model.predict(chunk.columns)[1], expected)

    session = import_onnxruntime().InferenceSession(model.to_onnx().SerializeToString())
    numbers = table_model.encode_columns(chunk.columns).values
    inputs = {
        onnx_input.name: np.array(
            [[cell if isinstance(cell, str) else ""] for cell in new_columns[onnx_input.name]], object
        )
        if onnx_input.type == "tensor(string)"
        else numbers[:, [index]]
        for index, onnx_input in enumerate(session.get_inputs())
    }
    assert_allclose(session.run(None, inputs)[1], expected, atol=1e-9)


@pytest.mark.parametrize("calendar_field", ["hour", "weekday", "month"])
def test_onnx_computes_calendar_features(calendar_field):
    seconds = np.random.default_rng(0).integers(-9 * 10**9, 9 * 10**9, 3000)
    month_boundaries = np.arange("1896-01", "2104-01", dtype="M8[M]").astype("M8[s]").astype(int) - np.array([[1], [0]])
    timestamps = pd.to_datetime(np.append(seconds, month_boundaries), unit="s")
    y = getattr(timestamps, "day_of_week" if calendar_field == "weekday" else calendar_field)
    model = AdaBoostClassifier(Tree(24), n_estimators=1).fit({"x": timestamps}, y)
    session = import_onnxruntime().InferenceSession(model.to_onnx().SerializeToString())
    assert_array_equal(session.run(None, {"x": np.append(seconds, month_boundaries)[:, None] * 1.0})[0], y)

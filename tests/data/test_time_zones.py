"""Calendar features use the column's time zone."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from optional_dependencies import import_onnxruntime

import optiboost
from optiboost import AdaBoostClassifier, Tree
from optiboost.data.encoding import Encoder
from optiboost.serialization.columns import read_columns, write_columns
from optiboost.tables import read_training

# Random times, and the seconds around a change to daylight saving time in New York.
SECONDS = np.append(np.random.default_rng(0).integers(0, 2 * 10**9, 500), 1_710_054_000 + np.arange(-1, 2))


def make_frame(time_zone):
    return pd.DataFrame({"x": pd.to_datetime(SECONDS, unit="s", utc=True).tz_convert(time_zone)})


@pytest.mark.parametrize("time_zone", ["America/New_York", "Australia/Lord_Howe", "Asia/Kolkata", "UTC"])
@pytest.mark.parametrize("container", [pd.DataFrame, pa.table, pl.from_pandas, lambda frame: frame.astype(object)])
def test_calendar_features_match_pandas(time_zone, container):
    frame = make_frame(time_zone)
    encoder, table = Encoder.fit(container(frame))
    assert_array_equal(table.values.T, [SECONDS, frame.x.dt.hour, frame.x.dt.day_of_week, frame.x.dt.month])
    assert_array_equal(encoder.transform(make_frame("Europe/Paris")).values, table.values)


def test_strings_use_most_frequent_offset():
    encoder, table = Encoder.fit({"x": ["2024-01-31T23:30-05:00"] * 2 + ["2024-07-08T12:00-04:00"]})
    assert encoder.schema["x"].time_zone == "-05:00"
    assert table.values[:, 1:].tolist() == [[23, 2, 1], [23, 2, 1], [11, 0, 7]]


def test_parquet_retains_time_zone(tmp_path):
    make_frame("America/New_York").assign(y="a").to_parquet(tmp_path / "table")
    assert read_training(tmp_path / "table", "y").layout.schema["x"].time_zone == "America/New_York"


def test_stored_column_without_time_zone_uses_utc():
    frame = make_frame("America/New_York")
    entry = write_columns(Encoder.fit(frame)[0], None)
    del entry["types"][0][1]["time_zone"]
    assert_array_equal(read_columns(entry, None).transform(frame).values[:, 1], SECONDS // 3600 % 24)
    entry["types"][0][1]["time_zone"] = "../Nowhere"
    with pytest.raises(ValueError, match="not in this system's time zone database"):
        read_columns(entry, None)


@pytest.mark.parametrize("time_zone", ["America/New_York", "Asia/Kolkata"])
def test_saved_and_exported_models_use_time_zone(time_zone, tmp_path):
    frame = make_frame(time_zone)
    AdaBoostClassifier(Tree(24), n_estimators=1).fit(frame, frame.x.dt.hour).save(tmp_path / "model")
    model = optiboost.load(tmp_path / "model")
    assert_array_equal(model.predict(frame), frame.x.dt.hour)
    session = import_onnxruntime().InferenceSession(model.to_onnx().SerializeToString())
    assert_array_equal(session.run(None, {"x": SECONDS[:, None] * 1.0})[0], frame.x.dt.hour)

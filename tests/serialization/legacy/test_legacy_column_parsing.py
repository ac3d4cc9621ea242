"""Columns that were fitted by 0.1.0 keep their parsing rules."""

import datetime as dt
import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from optiboost.data.schema import ColumnType
from optiboost.serialization.columns import read_columns, write_columns
from optiboost.serialization.legacy.column_parsing import restore_file_formats
from optiboost.tables import Layout, TableError, read_chunks

STORED_COLUMNS = {
    "count": 2,
    "names": ["level", "when"],
    "levels": [[0, ["", "?", "TRUE", "a", "A"]]],
    "types": [[0, {"kind": "category", "unknown_share": 0.5, "exact": True}], [1, {"kind": "date", "zoned": None}]],
    "missing": [],
    "not_missing": [],
    "keep_case": False,
    "ignored": [],
    "allow_nd": False,
    "numbered": False,
}


@pytest.fixture(params=["loaded", "saved again"])
def encoder(request):
    encoder = read_columns(STORED_COLUMNS, None)
    if request.param == "saved again":
        encoder = read_columns(json.loads(json.dumps(write_columns(encoder, None))), None)
    return encoder


def test_categories_match_exactly_and_dates_accept_zones_and_durations(encoder):
    categories = ["", "?", True, "a", "A", "a "]
    timestamps = [dt.datetime(1970, 1, 1, 10, tzinfo=dt.timezone(dt.timedelta(hours=9)))] * 6
    table = encoder.transform({"level": categories, "when": timestamps})
    assert_array_equal(table.values.T, [[0, 1, np.nan, 3, 4, np.nan], [3600] * 6])
    assert encoder.transform({"level": categories, "when": [dt.timedelta(seconds=5)] * 6}).values[0, 1] == 5


def test_file_matches_category_variants_and_overrides_date_order(encoder, tmp_path):
    schema = restore_file_formats(dict(encoder.schema), {"units": {}, "decimal": None, "date_order": "dmy"})
    path = tmp_path / "table.csv"
    path.write_text("level,when\ntrue,01/13/2024\na,01/02/2024\n")
    (chunk,) = read_chunks(path, Layout("y", ["no", "yes"], schema, ["level", "when", "y"], header=True))
    assert chunk.columns["level"].tolist() == ["TRUE", "a"]
    assert_array_equal(chunk.columns["when"], np.array(["2024-01-13", "2024-01-02"], "M8[us]"))


def test_number_formats_are_restored_from_layout():
    schema = {"weight": ColumnType()}
    stored_layout = {"units": {"weight": "kg"}, "decimal": ",", "date_order": None}
    assert restore_file_formats(schema, stored_layout) == {"weight": ColumnType(unit="kg", decimal=",")}
    for corruption in ({"units": 3}, {"date_order": "ymd"}):
        with pytest.raises(TableError, match="layout is corrupt"):
            restore_file_formats(schema, stored_layout | corruption)

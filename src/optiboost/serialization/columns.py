"""Serialization of a model's columns."""

from typing import Any

from optiboost.data.datetimes import CALENDAR_FIELDS
from optiboost.data.encoding import Encoder
from optiboost.data.schema import CATEGORY, DATE, ORDERED, TYPE_NAMES, ColumnType, ParseOptions
from optiboost.data.time_zones import get_offset_table
from optiboost.learners.toolkit.arrays import (
    ArrayReader,
    ArrayWriter,
    check_condition,
    validate_float,
    validate_integer,
)
from optiboost.runtime import limits
from optiboost.serialization.legacy.column_parsing import restore_parsing_rules

# The values of the keys that a stored column type omits.
_COLUMN_TYPE_DEFAULTS: dict[str, Any] = {
    "kind": "number",
    "unknown_share": 0.0,
    "exact": False,
    "unit": "",
    "decimal": None,
    "thousands": None,
    "date_order": None,
    "zoned": False,
    "calendar": (),
    "time_zone": None,
}
_ALLOWED_VALUES: dict[str, tuple[object, ...]] = {
    "kind": TYPE_NAMES,
    "exact": (False, True),
    "decimal": (None, ".", ","),
    "thousands": (None, ".", ","),
    "date_order": (None, "dmy", "mdy"),
    "zoned": (None, False, True),
}


def write_columns(encoder: Encoder, writer: ArrayWriter) -> dict[str, Any]:
    types = encoder.types.items()
    return {
        "count": int(encoder.n_columns),
        "names": encoder.names,
        "levels": [
            (column, column_type.levels) for column, column_type in types if column_type.kind in (CATEGORY, ORDERED)
        ],
        "types": [(column, _write_column_type(column_type)) for column, column_type in types],
        "missing": encoder.parse_options.missing,
        "not_missing": encoder.parse_options.not_missing,
        "keep_case": encoder.parse_options.keep_case,
        "ignored": encoder.parse_options.ignored_columns,
        "allow_nd": encoder.allow_nd,
        "numbered": encoder.has_default_names,
    } | ({"ids": encoder.id_columns} if encoder.id_columns else {})


def _write_column_type(column_type: ColumnType) -> dict[str, Any]:
    entry = {
        "kind": column_type.kind,
        "unknown_share": column_type.unknown_share,
        "exact": column_type.exact,
        "unit": column_type.unit,
        "decimal": column_type.decimal,
        "thousands": column_type.thousands,
        "date_order": column_type.date_order,
        "zoned": column_type.zoned,
        "calendar": column_type.calendar,
        "time_zone": column_type.time_zone,
    }
    return {key: value for key, value in entry.items() if value != _COLUMN_TYPE_DEFAULTS[key]}


def read_columns(entry: dict[str, Any], reader: ArrayReader) -> Encoder:
    n_columns = validate_integer(entry["count"], "the number of columns", 1, limits.MAX_COLUMNS)
    names = None if entry["names"] is None else _read_unique_strings(entry["names"], "the column names")
    check_condition(names is None or len(names) == n_columns, "the columns and their names differ in number")
    categories = {
        validate_integer(column, "a category column", max_value=n_columns - 1): _read_unique_strings(
            stored, "a column's categories"
        )
        for column, stored in entry["levels"]
    }
    types = {
        validate_integer(column, "a typed column", max_value=n_columns - 1): _read_column_type(
            stored, categories.get(column, ())
        )
        for column, stored in entry["types"]
    }
    check_condition(categories.keys() <= types.keys(), "a category column has no type")
    parse_options = ParseOptions(
        missing=_read_unique_strings(entry["missing"], "the markers of missing values"),
        not_missing=_read_unique_strings(entry["not_missing"], "the markers of missing values"),
        keep_case=bool(entry["keep_case"]),
        ignored_columns=_read_unique_strings(entry["ignored"], "the ignored columns"),
    )
    sorted_types = dict(sorted(types.items()))
    id_columns = tuple(
        validate_integer(column, "an ID column", max_value=n_columns - 1) for column in entry.get("ids", ())
    )
    return Encoder(
        n_columns, names, sorted_types, parse_options, bool(entry["allow_nd"]), bool(entry["numbered"]), id_columns
    )


def _read_column_type(stored: dict[str, Any], categories: tuple[str, ...]) -> ColumnType:
    check_condition(stored.keys() <= _COLUMN_TYPE_DEFAULTS.keys(), "a column type has an unknown key")
    entry = _COLUMN_TYPE_DEFAULTS | stored
    for key, allowed_values in _ALLOWED_VALUES.items():
        check_condition(entry[key] in allowed_values, f"a column's {key} is unknown")
    kind = entry["kind"]
    calendar = _read_unique_strings(entry["calendar"], "a date's calendar fields")
    check_condition(set(calendar) <= set(CALENDAR_FIELDS if kind == DATE else ()), "a calendar field is unknown")
    check_condition(not categories or kind in (CATEGORY, ORDERED), "a non-categorical column has categories")
    check_condition(isinstance(entry["unit"], str), "a column's unit is not text")
    if entry["time_zone"] is not None:
        check_condition(kind == DATE and isinstance(entry["time_zone"], str), "a column's time_zone is invalid")
        get_offset_table(entry["time_zone"])  # Raises if this system does not know the zone.
    column_type = ColumnType(
        kind=kind,
        levels=categories,
        unknown_share=validate_float(entry["unknown_share"], "a column's unknown_share", 0, 1),
        exact=entry["exact"],
        unit=entry["unit"],
        decimal=entry["decimal"],
        thousands=entry["thousands"],
        date_order=entry["date_order"],
        zoned=entry["zoned"],
        calendar=calendar,
        time_zone=entry["time_zone"],
    )
    return restore_parsing_rules(column_type)


def _read_unique_strings(values: Any, description: str) -> tuple[str, ...]:
    check_condition(isinstance(values, list | tuple) and set(map(type, values)) <= {str}, f"{description} are not text")
    check_condition(len(set(values)) == len(values), f"{description} are not distinct")
    return tuple(values)

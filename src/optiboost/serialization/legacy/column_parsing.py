"""The parsing rules of columns that were fitted by 0.1.0 (model format 1).

A model keeps them when it is saved in a later format, where `exact` and a `zoned` of None identify such columns.
"""

import datetime
from dataclasses import replace
from typing import Any

import numpy as np

from optiboost.data.errors import TableError
from optiboost.data.normalization import (
    DURATION_TYPES,
    TIMESTAMP_TYPES,
    get_total_seconds,
    is_missing,
    to_canonical_string,
)
from optiboost.data.schema import DATE, NUMBER, ColumnType, ParsingRules


def restore_parsing_rules(column_type: ColumnType) -> ColumnType:
    """Return a deserialized `column_type` with the rules that it was fitted with."""
    is_legacy_date = column_type.zoned is None
    rules = ParsingRules(
        format_category=_format_category if column_type.exact else None,
        accepts_durations=is_legacy_date,
        prefers_file_date_order=is_legacy_date,
    )
    return replace(column_type, _rules=rules)


def _format_category(value: object) -> str | None:
    """Return the category name of `value`, or None if it is missing."""
    if is_missing(value):
        return None
    if isinstance(value, DURATION_TYPES):
        return f"{get_total_seconds(value)} s"
    if isinstance(value, datetime.datetime) and value.tzinfo is not None:
        value = value.astimezone(datetime.UTC).replace(tzinfo=None)
    return to_canonical_string(value) if isinstance(value, (float, np.floating, *TIMESTAMP_TYPES)) else str(value)


def restore_file_formats(schema: dict[str, ColumnType], stored_layout: Any) -> dict[str, ColumnType]:
    """Return `schema` with the units, decimal separator and date order that format 1 has in `stored_layout`."""
    if not isinstance(stored_layout, dict) or "units" not in stored_layout:
        return schema
    restored_schema = dict(schema)
    try:
        date_order = {None: None, "dmy": "dmy", "mdy": "mdy"}[stored_layout["date_order"]]
        for name, column_type in schema.items():
            if column_type.kind == NUMBER:
                unit = str(stored_layout["units"].get(name, ""))
                restored_schema[name] = replace(column_type, unit=unit, decimal=stored_layout["decimal"])
            elif column_type.kind == DATE:
                restored_schema[name] = replace(column_type, date_order=date_order)
    except TypeError, AttributeError, KeyError:
        raise TableError("the model's stored column layout is corrupt") from None
    return restored_schema

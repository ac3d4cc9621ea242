"""The graph's inputs, and the nodes that reproduce `Encoder`'s numeric matrix from them."""

from typing import Any

import numpy as np

from optiboost.data.datetimes import DAYS_IN_400_YEARS, SECONDS_PER_DAY, SECONDS_PER_HOUR, to_seconds
from optiboost.data.encoding import Encoder
from optiboost.data.normalization import to_canonical_string
from optiboost.data.schema import BOOLEAN, CATEGORY, DATE, EMPTY, NUMBER, ORDERED, TEXT
from optiboost.data.time_zones import get_offset_table
from optiboost.runtime.onnx_graph import GraphBuilder
from optiboost.serialization.onnx.categories import (
    add_assertion,
    encode_numeric_categories,
    encode_string_categories,
    replace_missing_markers,
)


def add_input_nodes(graph: GraphBuilder, encoder: Encoder) -> str:
    """Add the inputs and return the encoded matrix: rows × encoded columns, float64, with NaN for missing values."""
    if _uses_matrix_input(encoder):
        return _add_matrix_input(graph, encoder)
    columns = [
        graph.add_input(name, object if column_type.kind in (CATEGORY, ORDERED, TEXT) else float, 1)
        for name, column_type in encoder.schema.items()
    ]
    for index, column_type in encoder.types.items():
        if column_type.kind == TEXT:
            graph.text_inputs[index] = columns[index]
            graph.text_values[index] = replace_missing_markers(graph, columns[index], encoder)
        if column_type.kind in (CATEGORY, ORDERED, TEXT):
            columns[index] = encode_string_categories(graph, columns[index], encoder, index)
    for index in range(encoder.n_columns if encoder.parse_options.missing else 0):
        columns[index] = _replace_missing_sentinels(graph, columns[index], encoder, encoder.get_column_type(index).kind)
    local_seconds = {
        index: _to_local_seconds(graph, columns[index], column_type.time_zone)
        for index, column_type in encoder.types.items()
        if column_type.calendar
    }
    columns += [
        _add_calendar_feature(graph, local_seconds[source], calendar_feature)
        for source, calendar_feature in encoder.calendar_features
    ]
    return _reject_infinity(graph, graph("Concat", *columns, axis=1))


def _reject_infinity(graph: GraphBuilder, matrix: str) -> str:
    return add_assertion(
        graph, matrix, graph("IsInf", matrix), "the input contains infinity; use NaN for a missing value"
    )


def _is_canonical_number(category: str) -> bool:
    try:
        return to_canonical_string(float(category)) == category
    except ValueError:
        return False


def _uses_matrix_input(encoder: Encoder) -> bool:
    type_names = {column_type.kind for column_type in encoder.types.values()}
    if not type_names <= {NUMBER, BOOLEAN, EMPTY, CATEGORY} or (encoder.categories and encoder.names is not None):
        return False
    return all(_is_canonical_number(category) for categories in encoder.categories.values() for category in categories)


def _add_matrix_input(graph: GraphBuilder, encoder: Encoder) -> str:
    matrix = _replace_missing_sentinels(graph, graph.add_input("X", float, encoder.n_columns), encoder, NUMBER)
    matrix = _reject_infinity(graph, matrix)
    if not encoder.categories:
        return matrix
    encoded_columns = [
        encode_numeric_categories(graph, graph("Gather", matrix, [column], axis=1), encoder, column)
        for column in encoder.categories
    ]
    sources = np.arange(encoder.n_columns)
    sources[list(encoder.categories)] = encoder.n_columns + np.arange(len(encoded_columns))
    return graph("Gather", graph("Concat", matrix, *encoded_columns, axis=1), sources, axis=1)


def _replace_missing_sentinels(graph: GraphBuilder, values: str, encoder: Encoder, type_name: str) -> str:
    """Replace with NaN the numbers or dates, such as -999, that denoted missing values in the training file."""
    sentinels_by_dtype = encoder.parse_options.missing_sentinels
    sentinels = {NUMBER: sentinels_by_dtype["f"], DATE: to_seconds(sentinels_by_dtype["M"])}.get(type_name, np.empty(0))
    for sentinel in sentinels[~np.isnan(sentinels)].tolist():
        values = graph("Where", graph("Equal", values, sentinel), np.nan, values)
    return values


def _to_local_seconds(graph: GraphBuilder, seconds: str, time_zone: str | None) -> str:
    if time_zone is None:
        return seconds
    transitions, offsets = get_offset_table(time_zone)
    if not len(transitions):
        return graph("Add", seconds, offsets)
    indices = graph("ReduceSum", graph.cast(graph("GreaterOrEqual", seconds, transitions), np.int32), [1])
    return graph("Add", seconds, graph("Gather", offsets, indices))


def _add_calendar_feature(graph: GraphBuilder, seconds: str, calendar_feature: str) -> str:
    """Extract a calendar feature as `data.datetimes` does. Every step is exact in float64 and propagates NaN."""

    def floor_divide(value: str, divisor: int) -> str:
        return graph("Floor", graph("Div", value, float(divisor)))

    def compute_remainder(value: str, divisor: int) -> str:
        return graph("Sub", value, graph("Mul", floor_divide(value, divisor), float(divisor)))

    def add(value: str, term: Any) -> str:
        return graph("Add", value, term)

    seconds = graph("Floor", seconds)
    if calendar_feature == "hour":
        return compute_remainder(floor_divide(seconds, SECONDS_PER_HOUR), 24)
    days = floor_divide(seconds, SECONDS_PER_DAY)
    if calendar_feature == "weekday":
        return compute_remainder(add(days, 3.0), 7)
    # Years are counted from 1 March, so that a leap day is the last day of a year.
    day = compute_remainder(add(days, 719_468.0), DAYS_IN_400_YEARS)
    leap_days = add(graph("Sub", floor_divide(day, 1460), floor_divide(day, 36_524)), floor_divide(day, 146_096))
    year = floor_divide(graph("Sub", day, leap_days), 365)
    year_start_day = add(graph("Mul", year, 365.0), graph("Sub", floor_divide(year, 4), floor_divide(year, 100)))
    months_since_march = floor_divide(add(graph("Mul", graph("Sub", day, year_start_day), 5.0), 2.0), 153)
    return add(compute_remainder(add(months_since_march, 2.0), 12), 1.0)

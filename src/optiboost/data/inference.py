"""Column type inference from values alone. Column names and labels are not used."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from optiboost.data.columns import Column, to_object_array
from optiboost.data.conversion import TYPE_DESCRIPTIONS, raise_ambiguous_value, raise_unparsable_value
from optiboost.data.datetimes import SECONDS_PER_DAY, parse_durations, parse_times
from optiboost.data.errors import ColumnError, Diagnostic, format_value, format_values
from optiboost.data.free_text import is_free_text
from optiboost.data.normalization import compute_membership_mask, is_full_match
from optiboost.data.numbers import BOOLEAN_LITERALS, OTHER_SEPARATOR, has_large_integers, is_currency, normalize_unit
from optiboost.data.schema import (
    BOOLEAN,
    CATEGORY,
    DATE,
    DURATION,
    EMPTY,
    NUMBER,
    ORDERED,
    TEXT,
    TIME,
    ColumnType,
    ParseOptions,
)
from optiboost.data.time_zones import format_offset, get_time_zone_name, normalize_time_zone

_SAMPLE_SIZE = 200  # The number of distinct values that suffices to rule out a type.
_LOW_CARDINALITY = 10  # Up to this many distinct values, treating a column as categorical loses little.
_MIN_ORDERED_TEXTS = 30
_MAX_MIXED_UNITS = 6  # With more distinct suffixes, they are not units but, for example, street names.
_TYPE_BY_DTYPE_KIND = {"b": BOOLEAN, "i": NUMBER, "u": NUMBER, "f": NUMBER, "M": DATE, "m": DURATION}


def infer_types[Name: str | int](
    columns: Mapping[Name, Column],
    declared_types: Mapping[Name, str],
    parse_options: ParseOptions,
    infer_text: bool,
    diagnostics: list[Diagnostic],
) -> dict[Name, ColumnType]:
    """Infer each column's type, without its categories. `declared_types` has the user's overrides."""
    type_names = {
        name: declared_types.get(name) or _infer_type_name(name, columns[name], parse_options, diagnostics)
        for name in columns
    }
    decimal_separators, date_orders = detect_formats(columns, type_names, parse_options)
    types = {}
    for name, column in columns.items():
        if type_names[name] == NUMBER:
            types[name] = _infer_number_type(name, column, parse_options, decimal_separators)
        elif type_names[name] == DATE:
            types[name] = _infer_date_type(name, column, parse_options, date_orders)
        elif type_names[name] == ORDERED and infer_text and _is_ordered_text(column, parse_options):
            types[name] = ColumnType(TEXT)
        elif type_names[name] == ORDERED:
            types[name] = ColumnType(ORDERED, tuple(dict.fromkeys(filter(None, column.shorten_floats().texts))))
        else:
            may_be_text = type_names[name] == CATEGORY and infer_text and name not in declared_types
            types[name] = ColumnType(TEXT if may_be_text and _is_text(column, parse_options) else type_names[name])
    return types


def detect_formats[Name: str | int](
    columns: Mapping[Name, Column], type_names: Mapping[Name, str], parse_options: ParseOptions
) -> tuple[set[str], set[str]]:
    """Return the decimal separators and the date orders that the unambiguous values of `columns` use.

    A table uses one format throughout, so unambiguous values in one column resolve ambiguous ones in another.
    """
    decimal_separators = set(parse_options.detected_separators)
    date_orders: set[str] = set()
    for name, column in columns.items():
        if column.codes is not None and type_names[name] == NUMBER:
            decimal_separators |= column.parsed_numbers.detected_separators
        elif column.codes is not None and type_names[name] == DATE:
            date_orders |= column.parsed_dates.detected_orders
    return decimal_separators, date_orders


def _compute_present_mask(column: Column, missing_markers: frozenset[str]) -> np.ndarray:
    return ~compute_membership_mask(column.texts, missing_markers) & (column.counts > 0)


def _is_text(column: Column, parse_options: ParseOptions) -> bool:
    column = column.to_dictionary_encoded()
    counts: Counter[str] = Counter()
    for text, count in zip(column.texts, column.counts.tolist(), strict=True):
        if count and text not in parse_options.missing_markers:
            counts[text] += count
    return is_free_text(counts)


def _is_ordered_text(column: Column, parse_options: ParseOptions) -> bool:
    """Return whether an ordered dtype holds free text. A rating scale has few labels, and they repeat."""
    return int(np.count_nonzero(column.counts == 1)) >= _MIN_ORDERED_TEXTS and _is_text(column, parse_options)


def _infer_type_name(
    name: str | int, column: Column, parse_options: ParseOptions, diagnostics: list[Diagnostic]
) -> str:
    if column.codes is None and not has_large_integers(column.values):
        is_empty = np.isnan(column.values[0]) and np.isnan(column.values).all()
        return EMPTY if is_empty else _TYPE_BY_DTYPE_KIND[column.values.dtype.kind]
    column = column.to_dictionary_encoded()
    present_mask = _compute_present_mask(column, parse_options.numeric_missing_markers)
    texts = to_object_array(column.texts)[present_mask].tolist()
    if not texts and not _compute_present_mask(column, parse_options.missing_markers - {"NA"}).any():
        return EMPTY
    if texts and all(text.lower() in BOOLEAN_LITERALS for text in texts):
        return BOOLEAN
    if column.declared_type or not texts:
        return column.declared_type or CATEGORY
    sample = Column.from_cells(sorted(texts[:: 1 + len(texts) // _SAMPLE_SIZE]))
    for type_name in (NUMBER, DATE, TIME, DURATION):
        if len(texts) > _SAMPLE_SIZE and _compute_parsable_mask(sample, type_name).mean() < 0.3:
            continue
        if type_name == NUMBER and _is_integer_code_column(column, present_mask):
            return CATEGORY
        unparsable_mask = present_mask & ~_compute_parsable_mask(column, type_name)
        if type_name == NUMBER:
            unparsable_mask |= _find_unit_mismatches(name, column, present_mask & ~unparsable_mask)
        if not unparsable_mask.any():
            return type_name
        if type_name == TIME or 2 * column.counts[unparsable_mask].sum() >= column.counts[present_mask].sum():
            continue  # Every time of day also parses as a duration, so the DURATION iteration covers both.
        if _has_only_typos(column, present_mask, unparsable_mask, type_name):
            raise_unparsable_value(name, column, unparsable_mask, type_name, in_training=True)
        if len(texts) > _LOW_CARDINALITY and not _has_repeated_values(column, present_mask):
            reason = (
                f"read as categories, since {format_value(column.find_first_cell(unparsable_mask)[1])} "
                f"is not {TYPE_DESCRIPTIONS[type_name]}"
            )
            diagnostics.append(Diagnostic(name, reason, "List the column in categorical_features if this is intended"))
        break
    return CATEGORY


def _compute_parsable_mask(column: Column, type_name: str) -> np.ndarray:
    if type_name in (NUMBER, DATE):
        return column.parsed_numbers.parsable_mask if type_name == NUMBER else column.parsed_dates.parsable_mask
    return ~np.isnat((parse_times if type_name == TIME else parse_durations)(column.texts))


def _has_repeated_values(column: Column, present_mask: np.ndarray) -> bool:
    return bool(2 * present_mask.sum() <= column.counts[present_mask].sum())


def _is_integer_code_column(column: Column, present_mask: np.ndarray) -> bool:
    """Return whether the values are integer codes with digits that a float would lose: leading zeros, or over 15."""
    texts = to_object_array(column.texts)[present_mask].tolist()
    if not is_full_match("-?[0-9]+", texts):
        return False
    is_zero_padded = any(text[0] == "0" and len(text) > 2 for text in texts)
    # Large integers with trailing zeros are amounts or timestamps.
    exceeds_precision = any(len(text) > 15 and not text.endswith("000") for text in texts)
    if not (is_zero_padded or exceeds_precision):
        return False
    return _has_repeated_values(column, present_mask) or len(set(map(float, texts))) < len(set(texts))


def _find_unit_mismatches(name: str | int, column: Column, parsed_mask: np.ndarray) -> np.ndarray:
    """Return the mask of numbers without the majority unit, such as 10k among plain numbers. A currency is optional."""
    units = column.parsed_numbers.units
    raw_units = sorted(set(units[parsed_mask].tolist()) - {""})
    normalized_units = set(map(normalize_unit, raw_units))
    if len(normalized_units) > 1:
        if (
            len(normalized_units) <= _MAX_MIXED_UNITS
            and parsed_mask.sum() > _LOW_CARDINALITY
            and 2 * parsed_mask.sum() > len(parsed_mask)
        ):
            python_hint = "Convert the values to one unit, or name the column in categorical_features"
            cli_hint = f"convert the values to one unit, or pass --type {format_value(f'{name}=category')}"
            raise ColumnError(
                Diagnostic(name, f"the units {format_values(raw_units)} are mixed", python_hint, cli_hint)
            )
        return parsed_mask & (units != "")
    if not raw_units or is_currency(raw_units[0]):
        return np.zeros(len(parsed_mask), bool)
    return min(parsed_mask & (units != ""), parsed_mask & (units == ""), key=lambda mask: column.counts[mask].sum())


def _has_only_typos(column: Column, present_mask: np.ndarray, unparsable_mask: np.ndarray, type_name: str) -> bool:
    """Return whether the unparsable cells are typos in a `type_name` column, not categories such as 3+ or 2A."""
    unparsable_fraction = column.counts[unparsable_mask].sum() / column.counts[present_mask].sum()
    if (present_mask & ~unparsable_mask).sum() <= _LOW_CARDINALITY:
        return unparsable_fraction <= 0.03 and (type_name != NUMBER or column.counts[unparsable_mask].max() == 1)
    resembles_codes = is_full_match(
        r"[A-Z]+[0-9][0-9A-Z.]*|[0-9]+[A-Za-z][0-9A-Z]*", to_object_array(column.texts)[unparsable_mask].tolist()
    )
    is_zero_padded = any(re.fullmatch("0[0-9]+", text) for text in column.texts)
    if resembles_codes and (
        is_zero_padded or (_has_repeated_values(column, present_mask) and column.counts[unparsable_mask].sum() > 1)
    ):
        return False
    return unparsable_fraction <= 0.1 or unparsable_mask.sum() <= 2


def _select_best_format(column: Column, values_by_format: dict[str, np.ndarray]) -> str:
    return max(values_by_format, key=lambda format_name: column.counts[~np.isnan(values_by_format[format_name])].sum())


def _infer_number_type(
    name: str | int, column: Column, parse_options: ParseOptions, table_separators: set[str]
) -> ColumnType:
    decimal_separator = parse_options.decimal or (min(table_separators) if len(table_separators) == 1 else None)
    decimal = decimal_separator if decimal_separator == "," or parse_options.is_semicolon_delimited else None
    if column.codes is None:
        return ColumnType(decimal=decimal)
    numbers = column.parsed_numbers
    present_mask = _compute_present_mask(column, parse_options.numeric_missing_markers)
    ambiguous_mask = present_mask & numbers.ambiguous_mask
    if numbers.detected_separators and not parse_options.decimal:
        decimal_separator = _select_best_format(column, numbers.by_separator)
    elif ambiguous_mask.any() and not parse_options.decimal:
        is_decimal_point = "." in column.find_first_cell(ambiguous_mask)[1] and not parse_options.is_semicolon_delimited
        if "," in table_separators if is_decimal_point else decimal_separator is None:
            raise_ambiguous_value(name, column, ambiguous_mask, NUMBER)
        decimal_separator = "." if is_decimal_point else decimal_separator
    decimal_separator = decimal_separator or "."
    if (unparsable_mask := present_mask & np.isnan(numbers.by_separator[decimal_separator])).any():
        raise_unparsable_value(name, column, unparsable_mask, NUMBER, in_training=True)
    string_values = to_object_array(column.texts)[present_mask & ~column.is_number].tolist()
    has_thousands_separator = re.search(rf"\d[{OTHER_SEPARATOR[decimal_separator]}]\d", " ".join(string_values))
    return ColumnType(
        unit=max(numbers.units[present_mask].tolist(), default=""),
        decimal=decimal_separator if decimal_separator == "," else decimal and decimal_separator,
        thousands=OTHER_SEPARATOR[decimal_separator] if has_thousands_separator else None,
    )


def _infer_date_type(
    name: str | int, column: Column, parse_options: ParseOptions, table_date_orders: set[str]
) -> ColumnType:
    if column.codes is None and column.values.dtype.kind == "M":
        column_type = _add_calendar_fields(ColumnType(DATE, zoned=column.is_utc), column.values, parse_options)
        return _add_time_zone(column_type, column)
    column = column.to_dictionary_encoded()
    dates = column.parsed_dates
    date_order = parse_options.date_order
    if date_order is None and dates.detected_orders:
        date_order = _select_best_format(column, dates.by_order)
    elif date_order is None and dates.ambiguous_mask.any():
        if len(table_date_orders) != 1:
            raise_ambiguous_value(name, column, dates.ambiguous_mask, DATE)
        (date_order,) = table_date_orders
    has_time_zone = (
        2 * column.counts[dates.parsable_mask & dates.has_time_zone].sum() > column.counts[dates.parsable_mask].sum()
    )
    column_type = ColumnType(DATE, date_order=date_order, zoned=bool(has_time_zone))
    return _add_time_zone(_add_calendar_fields(column_type, dates.by_order[date_order or "dmy"], parse_options), column)


def _add_time_zone(column_type: ColumnType, column: Column) -> ColumnType:
    """Add the zone of the column's dtype, or else its cells' most frequent zone. UTC midnights are plain dates."""
    if not column_type.zoned or "hour" not in column_type.calendar:
        return column_type
    time_zone = column.time_zone
    if time_zone is None and column.codes is not None:
        zone_counts: Counter[str] = Counter()
        offsets = column.parsed_dates.utc_offsets.tolist()
        for index in np.flatnonzero(column.parsed_dates.has_time_zone).tolist():
            zone = getattr(column.values[index], "tzinfo", None)
            zone_name = format_offset(offsets[index]) if zone is None else get_time_zone_name(zone)
            zone_counts[zone_name or ""] += column.counts[index]
        time_zone = max(sorted(zone_counts), key=zone_counts.__getitem__)
    return replace(column_type, time_zone=normalize_time_zone(time_zone) if time_zone else None)


def _add_calendar_fields(column_type: ColumnType, timestamps: np.ndarray, parse_options: ParseOptions) -> ColumnType:
    """Add the informative calendar fields: no hour if all values are midnights, no weekday if all start a month."""
    timestamps = timestamps[~np.isnat(timestamps) & ~np.isin(timestamps, parse_options.missing_sentinels["M"])]
    days, day_ticks = np.divmod(timestamps.view(np.int64), SECONDS_PER_DAY * 10**6)  # A cast can overflow.
    days = days.view("M8[D]")
    calendar_fields = {"hour": day_ticks.any(), "weekday": (days != days.astype("M8[M]")).any(), "month": True}
    return replace(
        column_type,
        calendar=tuple(calendar_field for calendar_field, is_useful in calendar_fields.items() if is_useful),
    )

"""Parsing of a column as a specified type. A cell parses to one value regardless of other rows, or raises."""

import re
from typing import NoReturn

import numpy as np

from optiboost.data.columns import Column, to_object_array
from optiboost.data.datetimes import parse_durations, parse_times
from optiboost.data.errors import ColumnError, Diagnostic, format_value
from optiboost.data.normalization import compute_membership_mask
from optiboost.data.numbers import BOOLEAN_ALIASES, OTHER_SEPARATOR, is_currency, normalize_unit
from optiboost.data.schema import BOOLEAN, DATE, DURATION, NUMBER, TIME, ColumnType, ParseOptions

TYPE_DESCRIPTIONS = {
    NUMBER: "a number",
    BOOLEAN: "true or false",
    DATE: "a date",
    TIME: "a time of day",
    DURATION: "a duration",
}
_FIRST_FIELD_BY_DATE_ORDER = {"dmy": "day", "mdy": "month"}


def parse_values(name: str | int, column: Column, column_type: ColumnType, parse_options: ParseOptions) -> np.ndarray:
    """Parse each row as a float, timestamp or duration. `column_type` must not be category, text or empty."""
    if column.is_parsed and column.codes is None:
        return column.values
    parser = _ValueParser(name, column, column_type, parse_options)
    parse = {NUMBER: parser.parse_numbers, BOOLEAN: parser.parse_booleans, DATE: parser.parse_dates}.get(
        column_type.kind, parser.parse_timedeltas
    )
    values = parse()
    if parse_options.missing and len(sentinels := parse_options.missing_sentinels.get(values.dtype.kind, ())):
        values = _set_missing(values, np.isin(values, sentinels))
    return values


def read_texts(column: Column, parse_options: ParseOptions) -> np.ndarray:
    """Return each row's free text, with the empty string for a missing value."""
    column = column.to_dictionary_encoded()
    return column.expand_to_rows(
        np.where(
            compute_membership_mask(column.texts, parse_options.missing_markers), "", to_object_array(column.texts)
        )
    )


def _set_missing(values: np.ndarray, missing_mask: np.ndarray) -> np.ndarray:
    return np.where(missing_mask, np.array("nan" if values.dtype.kind == "f" else "NaT", values.dtype), values)


def raise_ambiguous_value(name: str | int, column: Column, ambiguous_mask: np.ndarray, type_name: str) -> NoReturn:
    row, text = column.find_first_cell(ambiguous_mask)
    cli_hint = "--decimal '.' or --decimal ','" if type_name == NUMBER else "--date-order dmy or --date-order mdy"
    hint = f"Convert the column to {type_name}s first"
    raise ColumnError(Diagnostic(name, f"{format_value(text)} can be read in two ways", hint, f"pass {cli_hint}", row))


def raise_unparsable_value(
    name: str | int, column: Column, unparsable_mask: np.ndarray, type_name: str, in_training: bool
) -> NoReturn:
    row, text = column.find_first_cell(unparsable_mask)
    python_hint = "Correct it, or replace it with None"
    cli_hint = f"correct it, or pass --missing {format_value(text)}"
    if in_training:
        python_hint += ", or name the column in categorical_features"
        cli_hint += f" or --type {format_value(f'{name}=category')}"
    if type_name == DATE and re.fullmatch(r"\d{5}([.,]\d+)?", text):
        cli_hint = "it looks like a spreadsheet's count of days, so format the column as dates and save it again"
    elif row == 0 and not re.search(r"\d\d", text) and column.expand_to_rows(unparsable_mask).sum() == 1:
        header_hint = "" if in_training else "; if it holds names, pass --header"
        cli_hint = f"if that row holds units, delete it{header_hint}; or else {cli_hint}"
    raise ColumnError(
        Diagnostic(name, f"{format_value(text)} is not {TYPE_DESCRIPTIONS[type_name]}", python_hint, cli_hint, row)
    )


class _ValueParser:
    def __init__(self, name: str | int, column: Column, column_type: ColumnType, parse_options: ParseOptions) -> None:
        self._name = name
        self._column = column
        self._column_type = column_type
        self._parse_options = parse_options

    def _has_dtype_kind(self, dtype_kinds: str) -> bool:
        return self._column.codes is None and self._column.values.dtype.kind in dtype_kinds

    def _compute_present_mask(self) -> np.ndarray:
        """Dictionary-encode the column and return the mask of its distinct values that are not missing."""
        self._column = self._column.to_dictionary_encoded()
        return ~compute_membership_mask(self._column.texts, self._parse_options.numeric_missing_markers) & (
            self._column.counts > 0
        )

    def _reject_values(self, value_mask: np.ndarray, problem: str, python_hint: str = "", cli_hint: str = "") -> None:
        if value_mask.any():
            row, text = self._column.find_first_cell(value_mask)
            raise ColumnError(Diagnostic(self._name, f"{format_value(text)} {problem}", python_hint, cli_hint, row))

    def _expand_to_rows(self, values: np.ndarray, present_mask: np.ndarray) -> np.ndarray:
        if (unparsable_mask := present_mask & np.isnan(values)).any():
            raise_unparsable_value(self._name, self._column, unparsable_mask, self._column_type.kind, in_training=False)
        return self._column.expand_to_rows(_set_missing(values, ~present_mask))

    def parse_booleans(self) -> np.ndarray:
        if self._has_dtype_kind("b"):
            return self._column.values.astype(float)
        present_mask = self._compute_present_mask()
        texts = (text.lower().removesuffix(".0") for text in self._column.texts)
        return self._expand_to_rows(
            np.array([BOOLEAN_ALIASES.get(text, np.nan) for text in texts], float), present_mask
        )

    def parse_numbers(self) -> np.ndarray:
        if self._has_dtype_kind("biuf") and self._column_type.unit != "%":
            return self._column.values.astype(float, copy=False)
        present_mask = self._compute_present_mask()
        numbers = self._column.parsed_numbers
        self._check_units(present_mask & numbers.parsable_mask)
        if self._parse_options.decimal:
            return self._expand_to_rows(numbers.by_separator[self._parse_options.decimal], present_mask)
        values = np.where(np.isnan(numbers.by_separator["."]), numbers.by_separator[","], numbers.by_separator["."])
        ambiguous_mask = present_mask & numbers.ambiguous_mask
        if ambiguous_mask.any():
            has_comma = np.array(["," in text for text in self._column.texts])
            for separator, value_mask in ((",", ambiguous_mask & has_comma), (".", ambiguous_mask & ~has_comma)):
                if value_mask.any():
                    values[value_mask] = numbers.by_separator[self._resolve_decimal_separator(separator, value_mask)][
                        value_mask
                    ]
        return self._expand_to_rows(values, present_mask)

    def _resolve_decimal_separator(self, separator: str, value_mask: np.ndarray) -> str:
        """Resolve cells such as 1,234. Other cells of a file can decide an undetermined separator, never change one."""
        file_separators = self._parse_options.detected_separators
        decimal_separator = None
        if separator == self._column_type.thousands:
            decimal_separator = OTHER_SEPARATOR[separator]
        elif separator == self._column_type.decimal or (
            separator == "." and not self._parse_options.is_semicolon_delimited
        ):
            decimal_separator = separator
        elif len(file_separators) == 1:
            (decimal_separator,) = file_separators
        if decimal_separator is None or OTHER_SEPARATOR[decimal_separator] in (
            self._column.parsed_numbers.detected_separators or file_separators
        ):
            raise_ambiguous_value(self._name, self._column, value_mask, NUMBER)
        return decimal_separator

    def _check_units(self, parsed_mask: np.ndarray) -> None:
        """Require the training unit. It may be omitted, except for %, since 12% may be saved as 12 or as 0.12."""
        training_unit = self._column_type.unit
        units = self._column.parsed_numbers.units
        for unit in sorted(set(units[parsed_mask].tolist())):
            is_compatible = training_unit != "%" and (not unit or (not training_unit and is_currency(unit)))
            if normalize_unit(unit) != normalize_unit(training_unit) and not is_compatible:
                unit_description = f"the unit {format_value(unit)}" if unit else "no unit"
                self._reject_values(
                    parsed_mask & (units == unit),
                    (
                        f"has {unit_description}, but training had "
                        f"{format_value(training_unit) if training_unit else 'none'}"
                    ),
                )

    def parse_dates(self) -> np.ndarray:
        rules = self._column_type._rules
        if self._has_dtype_kind("Mm" if rules.accepts_durations else "M"):
            self._check_time_zones(self._column.values, self._column.is_utc)
            return self._column.values
        present_mask = self._compute_present_mask()
        dates = self._column.parsed_dates
        if rules.accepts_durations and not dates.parsable_mask.any():
            return self.parse_timedeltas()
        self._check_time_zones(_set_missing(np.fmin(*dates.by_order.values()), ~present_mask), dates.has_time_zone)
        detected_order = self._parse_options.detected_date_order
        date_order = (
            self._parse_options.date_order
            or (rules.prefers_file_date_order and detected_order)
            or self._column_type.date_order
            or detected_order
        )
        if date_order is None:
            if (present_mask & dates.ambiguous_mask).any():
                raise_ambiguous_value(self._name, self._column, present_mask & dates.ambiguous_mask, DATE)
            return self._expand_to_rows(np.fmin(*dates.by_order.values()), present_mask)
        self._reject_values(
            present_mask & dates.parsable_mask & np.isnat(dates.by_order[date_order]),
            f"is not a date with the {_FIRST_FIELD_BY_DATE_ORDER[date_order]} first, as the column's dates are read",
            "Convert the column to dates first",
            "correct it, or pass --date-order",
        )
        return self._expand_to_rows(dates.by_order[date_order], present_mask)

    def _check_time_zones(self, timestamps: np.ndarray, has_time_zone: np.ndarray | bool) -> None:
        if self._column_type.zoned is None or not np.count_nonzero(has_time_zone != self._column_type.zoned):
            return
        mismatch_mask = ~np.isnat(timestamps) & (has_time_zone != self._column_type.zoned)
        if "hour" not in self._column_type.calendar:  # Programs often write a date as midnight UTC.
            mismatch_mask &= timestamps != timestamps.astype("M8[D]")
        cell_zone, column_zone = ("no", "one") if self._column_type.zoned else ("a", "none")
        hint = "write all timestamps with a zone, or all without"
        self._reject_values(
            mismatch_mask,
            f"has {cell_zone} time zone, but the column's timestamps have {column_zone}",
            hint.capitalize(),
            hint,
        )

    def parse_timedeltas(self) -> np.ndarray:
        if self._has_dtype_kind("m"):
            return self._column.values
        present_mask = self._compute_present_mask()
        parse = parse_times if self._column_type.kind == TIME else parse_durations
        return self._expand_to_rows(parse(self._column.texts), present_mask)

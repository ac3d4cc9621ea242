"""Typed columns from a file's untyped ones: feature selection and command-line diagnostics around the schema."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from optiboost.data.columns import Column, to_object_array
from optiboost.data.conversion import parse_values
from optiboost.data.datetimes import to_seconds
from optiboost.data.errors import ColumnError, Diagnostic, TableError, format_count, format_value, format_values
from optiboost.data.inference import infer_types
from optiboost.data.normalization import compute_match_keys, compute_membership_mask
from optiboost.data.row_numbers import find_record_numbers
from optiboost.data.schema import CATEGORY, EMPTY, ORDERED, PLAIN_NUMBER, TEXT, ColumnType, ParseOptions
from optiboost.data.schema_fit import fit_schema
from optiboost.data.schema_transform import CategoryMatch, SchemaTransformer
from optiboost.data.text_labels import reject_ambiguous_na

_MIN_IDENTIFIERS = 20  # With fewer values, uniqueness is weak evidence of an identifier column.


@contextmanager
def annotate_row_errors(rows: np.ndarray) -> Iterator[None]:
    """Re-raise a `ColumnError` as a `TableError`, mapping its row index to a file row through `rows`."""
    try:
        yield
    except ColumnError as error:
        diagnostic = (
            error.diagnostic
            if error.diagnostic.row is None
            else replace(error.diagnostic, row=int(rows[error.diagnostic.row]))
        )
        raise TableError(diagnostic.format_for_cli()) from None


class FeatureParser:
    """Transforms the chunks of one file, and records at most one message per column."""

    def __init__(self, types: Mapping[str, ColumnType], parse_options: ParseOptions) -> None:
        self._transformer = SchemaTransformer(types, parse_options, is_file=True)
        self.messages: dict[str, str] = {}

    def parse_chunk(self, columns: Mapping[str, Column], rows: np.ndarray) -> dict[str, np.ndarray]:
        """Parse the file's `rows`. A feature that `columns` lacks is filled with NaN."""
        self._transformer.update_formats(columns)
        with annotate_row_errors(rows):
            return {
                name: self.parse_column(name, columns[name]) if name in columns else np.full(len(rows), np.nan)
                for name in self._transformer.types
            }

    def parse_column(self, name: str, column: Column) -> np.ndarray:
        column_type = self._transformer.types[name]
        parsed = self._transformer.transform_column(name, column)
        if isinstance(parsed, CategoryMatch):
            if parsed.unknown_mask is not None and name not in self.messages:
                example = format_value(parsed.column.find_first_cell(parsed.unknown_mask)[1])
                self.messages[name] = (
                    f"column {format_value(name)} has values that the model does not know, such as {example}"
                )
            return parsed.to_strings(column_type.levels)
        if column_type.kind == TEXT:
            return np.where(parsed == "", np.array(None), parsed)
        if parsed.dtype.kind == "f" and np.isinf(parsed).any():
            row = int(np.isinf(parsed).argmax())
            hint = f"correct it, or pass --missing={parsed[row]}"
            raise ColumnError(Diagnostic(name, "the number is infinite", cli_hint=hint, row=row))
        date_order = None if self._transformer.parse_options.date_order else column_type.date_order
        if date_order and column.codes is not None:
            dates = column.parsed_dates
            if dates.ambiguous_mask.any() and not dates.detected_orders:
                self.messages[name] = (
                    f"assumed --date-order {date_order} in column {format_value(name)}, as in training"
                )
        return parsed


def fit_features(
    columns: Mapping[str, Column],
    declared_types: Mapping[str, str],
    parse_options: ParseOptions,
    diagnostics: list[Diagnostic],
    messages: list[str],
) -> tuple[dict[str, np.ndarray], dict[str, ColumnType]]:
    """Return the values and the types of a training file's features, without empty and row-identifier columns."""
    # An estimator may be fitted to any subset of the rows, so it drops the rare categories itself.
    fit = fit_schema(columns, parse_options, declared_types=declared_types, infer_text=True, keep_rare_categories=True)
    diagnostics += fit.diagnostics
    parser = FeatureParser(
        {name: column_type for name, column_type in fit.types.items() if column_type.kind != CATEGORY}, parse_options
    )
    values = {}
    missing_counts = {}
    for name, column in fit.columns.items():
        column_type = fit.types[name]
        if column_type.kind == CATEGORY:
            reject_ambiguous_na(name, column, parse_options)
            merged = fit.merged_values[name]
            n_present = column.counts[np.not_equal(merged, np.array(None))].sum()
            if name not in declared_types and len(column_type.levels) == n_present >= _MIN_IDENTIFIERS:
                messages.append(f"ignored column {format_value(name)}, in which no value occurs twice")
                continue
            values[name] = column.expand_to_rows(merged)
            missing_counts[name] = len(column) - n_present
        elif column_type.kind == ORDERED:
            values[name] = parser.parse_column(name, column)
            missing_counts[name] = np.count_nonzero(np.equal(values[name], np.array(None)))
        elif column_type.kind != EMPTY:
            values[name] = parsed = parser.parse_column(name, column)
            missing_counts[name] = np.count_nonzero(
                np.equal(parsed, np.array(None)) if column_type.kind == TEXT else np.isnan(parsed)
            )
    numbers = [(name, parsed) for name, parsed in values.items() if fit.types[name] == PLAIN_NUMBER]
    for name in find_record_numbers(numbers, len(values)):
        if name not in declared_types:
            type_option = format_value(f"{name}=number")
            messages.append(
                f"ignored column {format_value(name)}, which numbers the records; --type {type_option} keeps it"
            )
            del values[name]
    diagnostics += [
        Diagnostic(name, f"read as numbers without their {format_value(unit)}")
        for name in values
        if (unit := fit.types[name].unit)
    ]
    if empty_names := [name for name in columns if fit.types[name].kind == EMPTY]:
        messages.append(
            f"ignored {format_count(len(empty_names), 'column')} without values: {format_values(empty_names)}"
        )
    if names_with_missing := [name for name in missing_counts if missing_counts[name]]:
        messages.append(
            f"{format_count(sum(missing_counts.values()), 'missing value')} in {format_values(names_with_missing)}"
        )
    if not values:
        raise TableError("the table has no column to learn from besides the label and row identifiers")
    return values, {name: fit.types[name] for name in values}


def read_times(name: str, column: Column, column_type: ColumnType | None, parse_options: ParseOptions) -> np.ndarray:
    """Return each row's sort key. `column_type` is None if the column is not a feature."""
    column_type = column_type or infer_types({name: column}, {}, parse_options, False, [])[name]
    if column_type.kind in (CATEGORY, TEXT, EMPTY):
        raise TableError(
            f"column {format_value(name)} holds neither dates nor numbers, so the rows cannot be sorted by it"
        )
    values = parse_values(name, column, column_type, parse_options)
    return values if values.dtype.kind == "f" else to_seconds(values)


def read_group_keys(column: Column, parse_options: ParseOptions) -> np.ndarray:
    """Return each row's group key, which is equal for variants of one value, or None if it is missing."""
    keys = to_object_array(compute_match_keys(column.texts, parse_options.keep_case))
    return column.expand_to_rows(
        np.where(compute_membership_mask(column.texts, parse_options.missing_markers - {"NA"}), np.array(None), keys)
    )

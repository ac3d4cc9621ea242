"""Checks of a table's cells that do not depend on its file format."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from optiboost.data.columns import Column
from optiboost.data.errors import ColumnError, Diagnostic, TableError, format_value
from optiboost.tables.reader import TableReader

_MAX_COLUMN_ERRORS = 20
_TOTALS_PATTERN = re.compile(r"\W*(?:(?:grand )?totals?|sum|summe|gesamt)\W*", re.IGNORECASE)
_DATE_NAME_PATTERN = re.compile(
    r"date|datum|fecha|birth|created|updated|(?<![a-z])(?:day|dob|when|time|at|on|start|end)(?![a-z])", re.IGNORECASE
)


def raise_column_errors(
    parse: Callable[[dict[str, Column]], object], columns: Mapping[str, Column], rows: np.ndarray
) -> None:
    """Raise one error for all the `columns` that `parse` rejects. `rows` maps their row indices to the file's."""
    remaining_columns = dict(columns)
    messages: list[str] = []
    while remaining_columns and len(messages) <= _MAX_COLUMN_ERRORS:
        try:
            parse(remaining_columns)
            break
        except ColumnError as error:
            diagnostic = error.diagnostic
        except TableError:
            break
        row = None if diagnostic.row is None else int(rows[diagnostic.row])
        messages.append(replace(diagnostic, row=row).format_for_cli())
        del remaining_columns[str(diagnostic.column)]
    if len(messages) > 1:
        count = f"more than {_MAX_COLUMN_ERRORS}" if len(messages) > _MAX_COLUMN_ERRORS else len(messages)
        numbered = (f"({number}) {message}" for number, message in enumerate(messages[:_MAX_COLUMN_ERRORS], 1))
        raise TableError(f"{count} columns cannot be read: {' '.join(numbered)}") from None


def reject_multiple_labels(reader: TableReader, label_index: int) -> None:
    if label_index in reader.multi_valued_indices:
        name = format_value(reader.names[label_index])
        raise TableError(f"column {name} has several labels in some rows; each row must have one label")


def describe_day_counts(name: str, values: np.ndarray) -> list[Diagnostic]:
    """Report numbers that are probably a spreadsheet's dates, whose epoch (1900 or 1904) the file does not state."""
    # The years 1927 to 2064 if the name suggests dates, and otherwise 2000 to 2039.
    minimum, maximum = (10_000, 60_000) if _DATE_NAME_PATTERN.search(name) else (36_526, 51_136)
    if (
        values.dtype.kind != "f"
        or values[0] < minimum
        or not minimum <= np.fmin.reduce(values) <= np.fmax.reduce(values) < maximum
    ):
        return []
    hint = "if they are dates, format the column as dates and save it again"
    return [Diagnostic(name, "read as numbers, although they look like a spreadsheet's counts of days", cli_hint=hint)]


def reject_totals_row(columns: list[Column]) -> None:
    """Reject a last row that holds a column sum and either a label such as "Total" or a second column sum."""
    has_total_label = False
    term_counts = []
    for column in columns:
        if column.codes is not None and len(column) > 3:
            last_code = column.codes[-1]
            has_total_label |= bool(
                column.counts[last_code] == 1 and _TOTALS_PATTERN.fullmatch(str(column.values[last_code]))
            )
    for column in columns:
        if column.codes is None or has_total_label:
            numbers = (
                column.values
                if column.codes is None
                else column.expand_to_rows(np.fmin(*column.parsed_numbers.by_separator.values()))
            )
            with np.errstate(all="ignore"):
                if numbers.dtype.kind == "f" and abs(np.nansum(numbers[:-1]) - numbers[-1]) < 1e-4 * abs(numbers[-1]):
                    term_counts.append(np.count_nonzero(np.nan_to_num(numbers[:-1])))
    if (has_total_label and term_counts) or sum(term_count >= 10 for term_count in term_counts) >= 2:
        raise TableError("the last row holds totals of the others; delete it")

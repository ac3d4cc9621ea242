"""Appending rows to a sheet in the format in which it was last saved. Existing rows are not rewritten."""

import io
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from optiboost.data.errors import TableError
from optiboost.labelling.sheet.keys import KEY_COLUMN
from optiboost.runtime.optional_dependencies import import_optional
from optiboost.tables import RawTable, compute_name_keys, escape_formula

if TYPE_CHECKING:
    from openpyxl import Workbook
    from openpyxl.worksheet.worksheet import Worksheet

Rows = Sequence[Sequence[str]]
_MAX_CELL_LENGTH = 32_000  # In UTF-16 code units. In Excel, a longer cell overflows into the next row.
_MAX_WORKSHEET_COLUMNS = 16_384
_CONTROL_CHARACTERS = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_DECIMAL_POINT_NUMBER = re.compile(r"[-+]?\d+\.\d+")
_DECIMAL_COMMA_NUMBER = re.compile(r"[-+]?\d+,\d+")


def create_delimited_text(rows: Rows, separator: str = ",") -> bytes:
    """Encode `rows` with a byte order mark, which Excel needs to detect UTF-8."""
    return _format_lines(rows, separator, "\r\n").encode("utf-8-sig")


def append_to_delimited_text(content: bytes, existing_cells: RawTable, rows: Rows) -> bytes:
    text = content.decode(existing_cells.encoding).rstrip("\x1a")
    line_terminator = match[0] if (match := re.search(r"\r\n|\n|\r", text)) else "\r\n"
    if not text.endswith(("\n", "\r")):
        text += line_terminator
    if _has_decimal_commas(existing_cells):  # In such a locale, a spreadsheet would parse 1.5 as the date 1 May.
        rows = [
            [cell.replace(".", ",") if _DECIMAL_POINT_NUMBER.fullmatch(cell) else cell for cell in row] for row in rows
        ]
    text += _format_lines(rows, existing_cells.separator, line_terminator)
    try:
        return text.encode(existing_cells.encoding)
    except UnicodeEncodeError:
        return text.encode("utf-8-sig")


def create_workbook(rows: Rows) -> bytes:
    workbook = import_optional("openpyxl", "xlsx").Workbook()
    workbook.active.freeze_panes = "C2"
    workbook.active.column_dimensions["A"].width = 20
    return _write_worksheet_rows(workbook, workbook.active, 1, 1, rows)


def append_to_workbook(content: bytes, existing_cells: RawTable, rows: Rows) -> bytes:
    workbook = import_optional("openpyxl", "xlsx").load_workbook(io.BytesIO(content), rich_text=True)
    worksheet = workbook[existing_cells.worksheet]
    nonempty_cells = [cell for row in worksheet.iter_rows() for cell in row if cell.value is not None]
    (expected_key,) = compute_name_keys([KEY_COLUMN])
    header = next((cell for cell in nonempty_cells if compute_name_keys([str(cell.value)]) == [expected_key]), None)
    if header is None:
        raise TableError(f"the heading {KEY_COLUMN} must be plain text")
    first_column = header.column - compute_name_keys(existing_cells.names).index(expected_key)
    return _write_worksheet_rows(workbook, worksheet, nonempty_cells[-1].row + 1, first_column, rows)


def _write_worksheet_rows(
    workbook: Workbook, worksheet: Worksheet, first_row: int, first_column: int, rows: Rows
) -> bytes:
    if first_column - 1 + max(map(len, rows), default=0) > _MAX_WORKSHEET_COLUMNS:
        raise TableError(f"a worksheet has at most {_MAX_WORKSHEET_COLUMNS:,} columns; use a CSV sheet")
    for row_number, row in enumerate(rows, first_row):
        for column_number, text in enumerate(row, first_column):
            cell = worksheet.cell(row_number, column_number, _sanitize_cell(text) or None)
            cell.number_format = "@"  # Text format: "01" is not converted to 1, nor "1-2" to a date.
            if text:
                cell.data_type = "s"  # Never a formula.
    content = io.BytesIO()
    workbook.save(content)
    return content.getvalue()


def _sanitize_cell(text: str) -> str:
    if len(code_units := text.encode("utf-16-le", "replace")) > 2 * _MAX_CELL_LENGTH:
        text = code_units[: 2 * _MAX_CELL_LENGTH].decode("utf-16-le", "ignore") + "..."
    return _CONTROL_CHARACTERS.sub(" ", text)


def _format_lines(rows: Rows, separator: str, line_terminator: str) -> str:
    def quote_cell(cell: str) -> str:
        text = escape_formula(_sanitize_cell(cell))
        # A spreadsheet may split on a different separator from the file's.
        needs_quotes = separator in text or re.search(r'[",;\t\r\n]', text)
        return '"' + text.replace('"', '""') + '"' if needs_quotes else text

    return "".join(separator.join(map(quote_cell, row)) + line_terminator for row in rows)


def _has_decimal_commas(existing_cells: RawTable) -> bool:
    cells = [cell for column in existing_cells.columns for cell in column]
    n_commas = sum(map(bool, map(_DECIMAL_COMMA_NUMBER.fullmatch, cells)))
    return existing_cells.separator != "," and n_commas > sum(map(bool, map(_DECIMAL_POINT_NUMBER.fullmatch, cells)))

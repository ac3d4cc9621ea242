"""CSV output whose cells never run as spreadsheet formulas."""

import re
from collections.abc import Callable, Sequence
from typing import TextIO

import numpy as np

from optiboost.data.columns import factorize_cells
from optiboost.data.errors import format_value
from optiboost.data.numbers import build_number_pattern

_FORMULA_PATTERN = re.compile(r"[\t\r]|\s*[-+=@－＋＝＠]")
_SIGNED_NUMBER_PATTERN = re.compile(rf" *(?:[-+]|{build_number_pattern('.,')}%?) *")
# In many locales, spreadsheets use the semicolon as a delimiter, so it needs quoting too.
_NEEDS_QUOTES_PATTERN = re.compile(r'[",;\t\r\n]')
_SPECIAL_CHARACTER_PATTERN = re.compile(r'[-+=@－＋＝＠",;\t\r\n]')
_CHUNK_ROWS = 2**16


def escape_formula(text: str) -> str:
    """Prefix `text` with ' if a spreadsheet would evaluate it as a formula."""
    return "'" + text if _FORMULA_PATTERN.match(text) and not _SIGNED_NUMBER_PATTERN.fullmatch(text) else text


class CsvWriter:
    """Writes the header on construction, then rows on each call to `write`.

    Parameters
    ----------
    stream : text file
        The output stream.
    header : sequence of str
        The columns' names.
    escape_formulas : bool, default True
        Whether to prefix ' to text that a spreadsheet would evaluate as a formula.
    note : callable, optional
        Called with a message about the first escaped cell.

    Examples
    --------
    >>> import sys
    >>> CsvWriter(sys.stdout, ["cell"]).write([np.array(["=1+1"], object)])
    cell
    '=1+1
    """

    def __init__(
        self,
        stream: TextIO,
        header: Sequence[str],
        *,
        escape_formulas: bool = True,
        note: Callable[[str], object] = lambda message: None,
    ) -> None:
        self._stream = stream
        self._escape_formulas = escape_formulas
        self._log_diagnostic = note
        self._n_columns = len(header)
        self._has_logged_escape = False
        self.write([np.array([name], dtype=object) for name in header])

    def write(self, columns: Sequence[np.ndarray]) -> None:
        """Write rows. Floats keep every digit; None and NaN become empty cells.

        Parameters
        ----------
        columns : sequence of ndarray
            One array for each name in the header.
        """
        if len(columns) != self._n_columns or len(set(map(len, columns))) != 1:
            raise ValueError(
                f"expected {self._n_columns} columns of equal length, got lengths {list(map(len, columns))}"
            )
        for start in range(0, len(columns[0]), _CHUNK_ROWS):
            cells = [self._format_column(column[start : start + _CHUNK_ROWS]) for column in columns]
            rows = list(map(",".join, zip(*cells, strict=True)))
            if "" in rows:  # Readers would skip an empty line.
                rows = [row or '""' for row in rows]
            self._stream.write("\n".join(rows) + "\n")

    def _format_column(self, column: np.ndarray) -> list[str]:
        texts = list(map(str, column.tolist()))
        missing_mask = column != column
        if column.dtype == object:
            missing_mask |= np.equal(column, np.array(None))
        for row in np.flatnonzero(missing_mask):
            texts[row] = ""
        if column.dtype.kind in "biuf" or not _SPECIAL_CHARACTER_PATTERN.search("".join(texts)):
            return texts
        codes, unique_texts = factorize_cells(texts)
        return np.array(list(map(self._format_cell, unique_texts)), dtype=object)[codes].tolist()

    def _format_cell(self, text: str) -> str:
        if self._escape_formulas and escape_formula(text) != text:
            if not self._has_logged_escape:
                self._has_logged_escape = True
                self._log_diagnostic(
                    f"put ' before cells such as {format_value(text)}, which a spreadsheet would run as formulas; "
                    "--no-escape turns this off"
                )
            text = "'" + text
        return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES_PATTERN.search(text) else text

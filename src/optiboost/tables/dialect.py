"""Detection of the separator of delimited text, and of whether its quotes are syntax or ordinary characters."""

import csv
import io
import itertools
import re
import threading
from collections.abc import Iterable, Sequence

import pyarrow.compute as pc

from optiboost.data.arrow import make_string_array
from optiboost.data.errors import TableError, format_value
from optiboost.data.numbers import parse_numbers
from optiboost.tables.header import Rows, compute_name_keys, detect_header, find_modal_width

HEAD_ROWS = 100
NO_SEPARATOR = "\x1f"  # Splits no line of a one-column file. It also replaces a separator that Arrow rejects.
QUOTED_CELL_PATTERN = '"[^"]*(?:""[^"]*)*"'
_SEPARATORS = "\t;|,"  # The comma has the lowest priority, since it also occurs inside numbers and text.
_MAX_IRREGULAR_LINES = 1_000
_FIELD_SIZE_LOCK = threading.Lock()


def contains_pattern(pattern: str, text: str) -> bool:
    """Search with Arrow's regex engine, which is faster than `re` but does not report positions."""
    return pc.match_substring_regex(make_string_array([text]), pattern)[0].as_py()


def build_row_pattern(separator: str, quoted_cell: str = QUOTED_CELL_PATTERN, allow_bare_quotes: bool = True) -> str:
    """Return the pattern of a well-formed row. A bare quote is one inside an unquoted cell, as in `5" pipe`."""
    delimiter = rf"\x{ord(separator):02x}"
    padding = "" if separator == " " else " *"
    excluded = rf"\n{delimiter}" + ("" if allow_bare_quotes else '"')
    cell = rf'{padding}(?:{quoted_cell}{padding}|[^" {excluded}][^{excluded}]*|)'
    return rf"{cell}(?:{delimiter}{cell})*\n"


def read_head_rows(head: str, separator: str, quoting: bool | None) -> tuple[Rows, list[int]]:
    """Return the first non-empty rows of `head` and their end offsets."""
    lines = io.StringIO(head)
    reader = csv.reader(
        (line.strip(" \n") + "\n" for line in lines) if separator == " " else lines,
        delimiter=separator,
        skipinitialspace=True,
        quoting=csv.QUOTE_NONE if quoting is False else csv.QUOTE_MINIMAL,
    )
    rows = (list(map(str.strip, cells)) for cells in reader)
    with _FIELD_SIZE_LOCK:  # The limit is global to the process.
        previous_limit = csv.field_size_limit(max(csv.field_size_limit(), len(head)))
        try:
            rows_with_offsets = [(row, lines.tell()) for row in itertools.islice(filter(any, rows), HEAD_ROWS)]
        finally:
            csv.field_size_limit(previous_limit)
    return [row for row, _ in rows_with_offsets], [end for _, end in rows_with_offsets]


def choose_separator(head: str, expected_names: Sequence[str], header: bool | None, quoting: bool | None) -> str:
    """Choose the separator that matches the most `expected_names`, then gives the most uniform row length."""
    first_line = head.lstrip().partition("\n")[0]
    (first_key,) = compute_name_keys([first_line.strip(' "')])
    scores = {NO_SEPARATOR: (int(header is not False and first_key in compute_name_keys(expected_names)), 0.0)}
    for separator in _SEPARATORS + " ":
        if separator not in head or (separator == " " and len(scores) > 1):
            continue
        rows, end_offsets = read_head_rows(head, separator, quoting)
        if not rows:
            continue
        width, fraction = find_modal_width(rows)
        header_info = detect_header(rows, expected_names, header)
        n_matches = header_info.n_matches if len(header_info.names) > 1 else 0
        if separator == " ":
            is_table = width > 1 and fraction > 0.5 and _is_space_separated(rows, width, fraction, n_matches)
        else:
            is_table = n_matches > 0 or _is_separated(head[: end_offsets[-1]], separator, rows, width, fraction)
        if is_table:
            scores[separator] = (n_matches, fraction if width > 1 else 1 / (1 + len(rows)))
    return max(scores, key=scores.__getitem__)


def _is_space_separated(rows: Rows, width: int, fraction: float, n_matches: int) -> bool:
    """Return whether `rows`, split at spaces, are a table rather than sentences."""
    is_numeric = 2 * parse_numbers(rows[-1]).parsable_mask.sum() >= len(rows[-1])
    has_full_first_row = len(rows[0]) >= max(2, width - 1)
    return is_numeric or (has_full_first_row and (fraction >= 0.9 or n_matches > 0))


def _is_separated(text: str, separator: str, rows: Rows, width: int, fraction: float) -> bool:
    """Return whether `separator` splits the `rows` of `text` into columns, rather than occurring in a single one."""
    if len(rows[0]) == 1:  # The first row is a title, or the only column's name.
        table_rows = list(itertools.dropwhile(lambda row: len(row) < max(2, width - 1), rows))
        widths = [len(row) for row in table_rows]
        fraction = (widths.count(width) + (widths[:1] == [width - 1])) / max(1, len(widths))  # R omits one name.
        if width == 1 or len(widths) < 2 or fraction < 0.9:
            return False
    first_split_line = next(line for line in text.split("\n") if separator in line)
    if separator not in ",;" or re.search(rf'{separator}(?! )(?!\d\d\d\b)|" *{separator}', first_split_line):
        return True
    # Every separator in that line precedes a space, as punctuation does.
    has_phrases = len(first_split_line.split()) > 2 * (first_split_line.count(separator) + 1)
    return fraction >= 0.8 and width > 1 and not has_phrases


def _has_csv_escape(line: str, separator: str) -> bool:
    """Return whether a quoted cell has what only a CSV writer produces: a doubled quote or, in one column, a comma."""
    contents = [cell[1:-1] for cell in map(str.strip, line.split(separator)) if cell.startswith('"')]
    return any('""' in content or (separator == NO_SEPARATOR and "," in content) for content in contents)


def detect_quoting(chunks: Iterable[str], separator: str, n_columns: int, diagnostics: list[str]) -> bool:
    """Return whether the quotes in the data rows `chunks` delimit cells.

    Without quoting, every line has `n_columns` cells. If that holds and a quote does not enclose a cell within its
    line, a CSV parser would reject the file or silently merge the lines between two such quotes.
    """
    # The CSV format requires quoting. Tab-separated corpora and lists of sentences often have none.
    is_quoting_optional = separator not in ",; "
    csv_separator = "," if separator == NO_SEPARATOR else separator
    line_pattern = build_row_pattern(csv_separator, r'"[^"\n]*(?:""[^"\n]*)*"', not is_quoting_optional)
    is_regular = re.compile(line_pattern).fullmatch
    irregular_lines: dict[int, str] = {}
    quoted_example = ""
    has_escape = False
    row_number = 0
    for chunk in chunks:
        for line in chunk.split("\n"):
            if not line or line.isspace():
                continue
            row_number += 1
            if line.count(separator) != n_columns - 1 and line.replace(separator, "").strip():
                return True
            if '"' not in line and (separator != NO_SEPARATOR or "," not in line):
                continue
            if not is_regular(line + "\n"):
                irregular_lines[row_number] = line
            elif _has_csv_escape(line, separator):
                if not irregular_lines:
                    return True
                has_escape = True
            else:
                quoted_example = quoted_example or line
        if len(irregular_lines) >= _MAX_IRREGULAR_LINES:
            break
    if not irregular_lines:
        if is_quoting_optional and (cell := re.search('"[^"]+"', quoted_example)):
            diagnostics.append(f"removed the quotes of cells such as {format_value(cell[0])}; --no-quoting keeps them")
        return True
    lines = list(irregular_lines.values())
    row_number = next((number for number, line in irregular_lines.items() if '"' in line), min(irregular_lines))
    unclosed_cell = '(?:"[^"]*(?:""[^"]*)*)?' if len(lines) >= _MAX_IRREGULAR_LINES else ""
    rows_pattern = f"^(?:{build_row_pattern(csv_separator, allow_bare_quotes=False)})*{unclosed_cell}$"
    has_paired_quotes = contains_pattern(rows_pattern, "\n".join([*lines, ""]))
    is_contiguous = max(irregular_lines) - min(irregular_lines) < len(lines)
    if separator == NO_SEPARATOR and has_paired_quotes:
        if has_escape or sum('"' in line for line in lines) > 4:
            return True
    elif is_quoting_optional and not (has_paired_quotes and (has_escape or is_contiguous)):
        diagnostics.append(
            f"read quotes as ordinary characters, because of data row {row_number:,}; --quoting overrides"
        )
        return False
    raise TableError(
        f"data row {row_number:,} has an unmatched quote; pass --no-quoting if quotes are text, or --quoting if a "
        'quoted cell spans lines; inside a quoted cell, write " as ""'
    )

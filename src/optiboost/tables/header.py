"""Detection of a table's header and column names from its first rows."""

import difflib
import itertools
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from optiboost.data.errors import TableError, format_count, format_value, format_values
from optiboost.data.normalization import compute_match_keys, normalize_strings
from optiboost.data.numbers import parse_numbers
from optiboost.tables import limits

Rows = list[list[str]]
UNNAMED_FIRST_COLUMN = "Unnamed: 0"


class HeaderInfo(NamedTuple):
    names: list[str]
    first_data_index: int  # The index of the first data row.
    n_matches: int  # The number of expected names in the header.


def compute_name_keys(names: Sequence[str]) -> list[str]:
    """Return keys that are equal for `Passenger Id`, `passenger_id` and `PassengerId`."""
    return [re.sub("[ _]", "", key) for key in compute_match_keys(normalize_strings(names))]


def normalize_column_names(header: Sequence[str]) -> list[str]:
    """Normalize the names in `header`. An empty name is replaced with pandas' default."""
    return [
        " ".join(name.split()) or f"Unnamed: {column_index}"
        for column_index, name in enumerate(normalize_strings(header))
    ]


def number_repeated_names(names: Sequence[str], diagnostics: list[str]) -> list[str]:
    """Return `names` with the repeats of `x` renamed to `x.1`, `x.2` and so on, as pandas does."""
    used_names = set(names)
    last_numbers: dict[str, int] = {}
    unique_names = []
    for name in names:
        number = last_numbers.get(name, -1) + 1
        while number and f"{name}.{number}" in used_names:
            number += 1
        last_numbers[name] = number
        unique_names.append(f"{name}.{number}" if number else name)
    if new_names := [name for name in unique_names if name not in used_names]:
        diagnostics.append(f"numbered repeated column names: {format_values(new_names)}")
    return unique_names


def find_column_indices(expected_names: Sequence[str], names: Sequence[str]) -> list[int]:
    """Return the index of each of `expected_names`: by exact name, else normalized name, else 1-based number."""
    indices_by_name = defaultdict(list)
    indices_by_key = defaultdict(list)
    for column_index, (name, key) in enumerate(zip(names, compute_name_keys(names), strict=True)):
        indices_by_name[name].append(column_index)
        indices_by_key[key].append(column_index)
    column_indices = []
    for name, key in zip(expected_names, compute_name_keys(expected_names), strict=True):
        matches = indices_by_name.get(name) or indices_by_key.get(key) or indices_by_name.get(f"column{name}")
        if not matches:
            close_matches = difflib.get_close_matches(key, indices_by_key, n=1)
            hint = f"did you mean {format_value(names[indices_by_key[close_matches[0]][0]])}?" if close_matches else ""
            hint = hint or f"the columns are {format_values(names, 12)} (if that is data, pass --no-header)"
            raise TableError(f"there is no column {format_value(name)}; {hint}")
        if len(matches) > 1:
            raise TableError(f"columns {matches[0] + 1} and {matches[1] + 1} are both named {format_value(name)}")
        column_indices.append(matches[0])
    return column_indices


def find_modal_width(rows: Rows) -> tuple[int, float]:
    """Return the most frequent row length (the larger in a tie) and the fraction of `rows` that have it."""
    frequency, width = max((frequency, width) for width, frequency in Counter(map(len, rows)).items())
    return width, frequency / len(rows)


def detect_header(rows: Rows, expected_names: Sequence[str], header: bool | None) -> HeaderInfo:
    """Locate the header: the first mostly non-empty row with one of `expected_names`, else by the rows' shape."""
    width, _ = find_modal_width(rows)
    limits.check_limit(width, limits.MAX_COLUMNS, "columns")
    if header is False:
        n_title_rows = next(index for index, row in enumerate(rows) if len(row) > 1 or width == 1)
        return HeaderInfo([f"column{column_index + 1}" for column_index in range(width)], n_title_rows, 0)
    nonempty_counts = [len(row) - row.count("") for row in rows]
    half_median = sorted(nonempty_counts)[len(nonempty_counts) // 2] / 2
    candidates = [
        index
        for index, n_nonempty in enumerate(nonempty_counts)
        if n_nonempty > half_median or n_nonempty >= width - 1 > 1
    ]
    keys = set(compute_name_keys(expected_names)) - {""}
    for index in candidates:
        row = rows[index]
        n_matches = len(keys.intersection(compute_name_keys(row)))
        if n_matches:
            return HeaderInfo(normalize_column_names(_pad_header(row, rows[index + 1 :])), index + 1, n_matches)
        # A complete row of three or more cells is not a title, so an expected name in a later row is a value.
        if width == 1 or (len(row) >= width > 2 and "" not in row[1:width]):
            break
    index = _find_header_by_shape(rows, candidates, width)
    return HeaderInfo(normalize_column_names(_pad_header(rows[index], rows[index + 1 :])), index + 1, 0)


def _find_header_by_shape(rows: Rows, candidates: list[int], width: int) -> int:
    """Return the first of `candidates`, unless it lacks names and the next one is more plausible as the header."""
    used_columns = {column for row in rows for column, cell in enumerate(row[:width]) if cell}
    for index, next_index in itertools.pairwise(candidates):
        row, next_row = rows[index], rows[next_index]
        padded_row = _pad_header(row, rows[index + 1 :])
        named_columns = {column for column, cell in enumerate(padded_row) if cell}
        if len(padded_row) >= width and used_columns - {0} <= named_columns:
            return index
        body = [body_row for body_row in rows[next_index + 1 :] if len(body_row) == len(next_row)]
        has_text_above_numbers = resembles_data = False
        for cell, *cells in zip(next_row, *body, strict=True):
            numeric_mask = parse_numbers([cell, *filter(None, cells)]).parsable_mask
            is_numeric_column = 2 * numeric_mask[1:].sum() >= len(numeric_mask)
            resembles_data |= bool(cell) and (cell in cells or (is_numeric_column and numeric_mask[0]))
            has_text_above_numbers |= bool(cell) and is_numeric_column and not numeric_mask[0] and cell not in cells
        is_title = len(padded_row) < width or (named_columns <= {0, 1} and "" not in next_row[1:])
        # A title needs one sign that the next row holds names. A row with gaps needs both.
        n_signs = has_text_above_numbers + (not resembles_data)
        if len(padded_row) > 1 and n_signs < (1 if is_title else 2):
            return index
    return candidates[-1] if candidates else 0


def is_list_of_sentences(rows: Rows, expected_names: Sequence[str]) -> bool:
    """Return whether `rows` are one column whose first cell is a text like the others, rather than a name."""
    if len(rows) < 2 or max(map(len, rows)) > 1 or compute_name_keys(rows[0])[0] in compute_name_keys(expected_names):
        return False
    (first_cell,) = rows[0]
    median_length = sorted(len(cell) for (cell,) in rows[1:])[(len(rows) - 1) // 2]
    is_unspaced_script = any(unicodedata.east_asian_width(character) == "W" for character in first_cell)
    is_phrase = len(first_cell) > 6 if is_unspaced_script else len(first_cell.split()) > 2
    return is_phrase and len(first_cell) < 4 * median_length


def count_extra_header_rows(body: Rows, skip_rows: int | None, diagnostics: list[str]) -> int:
    """Return the number of rows between the header and the data: `skip_rows`, or those of a Qualtrics export."""
    if skip_rows is not None:
        if skip_rows > len(body):
            raise TableError(
                f"--skip-rows is {skip_rows:,}, but the header has {format_count(len(body), 'row')} under it "
                "within the file's first 100 rows"
            )
        return skip_rows
    for n_rows, row in enumerate(body[:2], 1):
        if any(cell.startswith('{"ImportId":') for cell in row):
            diagnostics.append(
                f"skipped {format_count(n_rows, 'row')} of survey questions and ImportId under the header"
            )
            return n_rows
    return 0


def _pad_header(header: list[str], body: Rows) -> list[str]:
    """Pad a `header` that is one cell short because rows end in a separator or, as in R, start with row names."""
    if {len(row) for row in body} != {len(header) + 1}:
        return header
    if not any(row[-1] for row in body):
        return [*header, ""]
    return ["", *header] if len({row[0] for row in body}) == len(body) and len(header) > 1 else header


def check_header(rows: Rows, header_info: HeaderInfo, header: bool | None, diagnostics: list[str]) -> None:
    if n_title_rows := header_info.first_data_index - (header is not False):
        diagnostics.append(
            f"skipped {format_count(n_title_rows, 'line')} above the table, "
            f"from {format_value(' '.join(rows[0]).strip())}"
            + (
                "; if that is the name of the only column, pass --separator none"
                if len(rows[0]) == n_title_rows == 1
                else ""
            )
        )
    first_row = rows[header_info.first_data_index - 1]
    body = [row for row in rows[header_info.first_data_index :] if len(row) == len(first_row)]
    if header is None and body and header_info.n_matches < 2 and _is_data_row(first_row, body):
        raise TableError("the first row looks like data, not column names; pass --no-header (or --header)")


def _is_data_row(first_row: list[str], body: Rows) -> bool:
    numeric_mask = parse_numbers(first_row).parsable_mask
    if parse_numbers(body[0]).parsable_mask.sum() > 2 * numeric_mask.sum():
        return False
    recurs_in_body = [
        cell in column
        for cell, column, is_number in zip(first_row, zip(*body, strict=True), numeric_mask, strict=True)
        if cell and not is_number
    ]
    is_range_header = first_row == [str(column_index) for column_index in range(len(first_row))]
    return 2 * sum(recurs_in_body) > len(recurs_in_body) if recurs_in_body else not is_range_header

"""Reader for delimited text. Arrow parses the cells after the header is located and the rows are normalized."""

import itertools
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from optiboost.data.arrow import make_string_array, to_numpy, to_text_column
from optiboost.data.columns import Column
from optiboost.data.errors import TableError, format_count, format_value, summarise_error
from optiboost.data.normalization import is_full_match
from optiboost.data.numbers import BOOLEAN_LITERALS, EXACT_INTEGER_LIMIT, build_number_pattern, parse_numbers
from optiboost.data.schema import ParseOptions
from optiboost.runtime.threads import map_on_threads, resolve_thread_count
from optiboost.tables import limits
from optiboost.tables.dialect import (
    HEAD_ROWS,
    NO_SEPARATOR,
    QUOTED_CELL_PATTERN,
    build_row_pattern,
    choose_separator,
    contains_pattern,
    detect_quoting,
    read_head_rows,
)
from optiboost.tables.header import check_header, count_extra_header_rows, detect_header, is_list_of_sentences
from optiboost.tables.layout import FileOptions
from optiboost.tables.reader import TableReader

BLOCK_CHARACTERS = 2**24
_HEAD_CELLS = 50_000
_MAX_EXTRA_HEADER_ROWS = 3
_BATCH_BYTES = 2**21
_BATCH_BYTES_PER_COLUMN = 2**12  # Each column of each batch has a fixed cost.
_LITERAL_QUOTE = "\0"  # Replaces the quotes of a file without quoting while it is parsed. The text has no NUL.


class DelimitedReader(TableReader):
    """`read_text` returns the file's text from its start, in chunks of whole lines, and logs to its argument."""

    file_format = "delimited text"
    stores_types = False

    def __init__(
        self,
        read_text: Callable[[list[str]], Iterator[str]],
        options: FileOptions,
        expected_names: Sequence[str],
        diagnostics: list[str],
    ) -> None:
        chunks = read_text(diagnostics)
        head_chunks: list[str] = []
        head = ""
        while (
            head.count("\n") < HEAD_ROWS
            and len(head) < limits.MAX_ROW_BYTES
            and (chunk := next(chunks, None)) is not None
        ):
            head_chunks.append(chunk)
            head += chunk
        separator = options.separator or choose_separator(head, expected_names, options.header, options.quoting)
        separator = NO_SEPARATOR if separator == "none" else separator
        self.separator = "," if separator == NO_SEPARATOR else separator
        rows, end_offsets = read_head_rows(head, separator, options.quoting)
        if not rows:
            raise TableError("the file is empty")
        header = options.header
        if header is None and is_list_of_sentences(rows, expected_names):
            header = False
            diagnostics.append("read the first line as data, since it is a sentence; pass --header if it is a name")
        header_info = detect_header(rows, expected_names, header)
        check_header(rows, header_info, header, diagnostics)
        self.names = header_info.names
        self.has_header = header is not False
        first_data_index = header_info.first_data_index
        start_offsets = [0, *end_offsets]
        header_text = (
            head[start_offsets[first_data_index - 1] : start_offsets[first_data_index]] if self.has_header else ""
        )
        first_data_index += count_extra_header_rows(rows[first_data_index:], options.skip_rows, diagnostics)
        limits.check_limit(len(self.names), limits.MAX_COLUMNS, "columns")
        body = [row for row in rows[first_data_index:] if len(row) >= len(self.names)]
        self._first_rows = body[:20] if options.skip_rows is None and self.has_header else []
        self._head_values = list(map(set, zip(*body[: max(10, _HEAD_CELLS // len(self.names))], strict=False)))
        body_start = head[start_offsets[first_data_index] :]
        self._chunks = itertools.chain([body_start], chunks)
        self._reread_body = lambda: itertools.chain(
            [body_start], itertools.islice(read_text([]), len(head_chunks), None)
        )
        self._file_separator = separator
        self._delimiter = separator if separator.isascii() else NO_SEPARATOR
        self._quoting = options.quoting
        if self._quoting is None and (
            separator == " " or header_text.strip().startswith('"') or f'{separator}"' in header_text
        ):
            self._quoting = True
        self._diagnostics = diagnostics

    def detect_parse_options(self, parse_options: ParseOptions, numeric_indices: Collection[int]) -> ParseOptions:
        """Return `parse_options` updated with the decimal separators detected in the first rows."""
        self._reject_extra_header_rows(parse_options, list(numeric_indices))
        decimal_separators: set[str] = set()
        for column_index in numeric_indices if self._head_values else ():
            cells = list(self._head_values[column_index] - parse_options.numeric_missing_markers)
            numbers = parse_numbers(cells)
            decimal_separators |= numbers.detected_separators if numbers.parsable_mask.all() else set()
        return replace(
            parse_options,
            is_semicolon_delimited=self.separator == ";",
            detected_separators=frozenset(decimal_separators),
        )

    def _reject_extra_header_rows(self, parse_options: ParseOptions, column_indices: list[int]) -> None:
        """Reject first rows that hold units or questions: text in the columns that hold numbers from then on."""
        markers = parse_options.numeric_missing_markers
        n_extra_rows = 0
        for row in self._first_rows[: _MAX_EXTRA_HEADER_ROWS + 1]:
            if (number_mask := parse_numbers([row[index] for index in column_indices]).parsable_mask).any():
                break
            n_extra_rows += 1
        else:
            return
        extra_cells = {}
        n_numbers = 0
        for index in itertools.compress(column_indices, number_mask) if n_extra_rows else ():
            cells = [row[index] for row in self._first_rows]
            numbers = [cell for cell in cells[n_extra_rows:] if cell not in markers]
            texts = [
                cell for cell in cells[:n_extra_rows] if cell not in markers and cell.lower() not in BOOLEAN_LITERALS
            ]
            if texts and parse_numbers(numbers).parsable_mask.all():
                extra_cells[self.names[index]] = texts[0]
                n_numbers += len(numbers)
        # A lone cell with digits is more likely a mistyped number, which type inference reports.
        if n_numbers >= 6 and (len(extra_cells) > 1 or not re.search(r"\d", "".join(extra_cells.values()))):
            name, cell = next(iter(extra_cells.items()))
            raise TableError(
                f"the header seems to continue for {format_count(n_extra_rows, 'row')}: "
                f"column {format_value(name)} has {format_value(cell)} above its numbers; "
                f"pass --skip-rows {n_extra_rows}, or --skip-rows 0 if that is data"
            )

    def _iter_normalized_chunks(self) -> Iterator[str]:
        for chunk in self._chunks:
            if self._quoting is None and '"' in chunk:  # Both readings of the earlier chunks are the same.
                self._quoting = detect_quoting(
                    self._reread_body(), self._file_separator, len(self.names), self._diagnostics
                )
            chunk = chunk.replace(self._file_separator, self._delimiter)
            yield chunk.replace('"', _LITERAL_QUOTE) if self._quoting is False else chunk

    def iter_blocks(
        self,
        text_indices: Collection[int],
        numeric_indices: Collection[int],
        parse_options: ParseOptions,
        read_all: bool,
        keep_empty_rows: bool,
    ) -> Iterator[dict[int, Column]]:
        """Yield blocks of rows as columns by index. The columns in `numeric_indices` may be parsed as floats."""
        n_columns = len(self.names)
        column_indices = sorted({*text_indices, *numeric_indices})
        batcher = _RowBatcher(self._iter_normalized_chunks(), self._delimiter, n_columns, keep_empty_rows)
        block_size = None if read_all else BLOCK_CHARACTERS * limits.compute_block_scale(n_columns)
        n_rows_read = 0

        def convert_column(column_index: int) -> Column:
            column = cells.pop(column_index)
            numbers = (
                self._try_parse_numbers(column, column_index, parse_options)
                if column_index in numeric_indices
                else None
            )
            return self._to_text_column(column, column_index) if numbers is None else Column(numbers)

        while cells := self._parse_batches(batcher.iter_batches(block_size), column_indices, n_rows_read):
            n_rows_read += len(cells[column_indices[0]])
            yield dict(
                zip(
                    column_indices,
                    map_on_threads(convert_column, column_indices, resolve_thread_count(None)),
                    strict=True,
                )
            )
        if batcher.incomplete_text:
            cause = f"an unmatched quote or over {limits.MAX_ROW_BYTES:,} bytes"
            hint = 'pass --no-quoting if quotes are text, or write " as "" inside a quoted cell'
            raise TableError(f"data row {n_rows_read + 1:,} has {cause}; {hint}")
        self._diagnostics += batcher.iter_diagnostics()

    def _parse_batches(
        self, batches: Iterator[pa.Buffer], column_indices: list[int], n_rows_read: int
    ) -> dict[int, pa.ChunkedArray]:
        """Return the cells as strings by column index. Threads parse each batch while later ones are normalized."""
        names = list(map(str, range(len(self.names))))
        included_names = list(map(str, column_indices))
        read_options = pyarrow.csv.ReadOptions(use_threads=False, block_size=2**30, column_names=names)
        arrow_parse_options = pyarrow.csv.ParseOptions(delimiter=self._delimiter, newlines_in_values=True)
        convert_options = pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(included_names, pa.string()),
            include_columns=included_names,
            null_values=[""],
            strings_can_be_null=True,
        )
        tables = []
        pool = ThreadPoolExecutor(resolve_thread_count(None))
        try:
            for table in pool.map(
                lambda batch: pyarrow.csv.read_csv(batch, read_options, arrow_parse_options, convert_options), batches
            ):
                tables.append(table)
        except pa.ArrowInvalid as error:
            raise _translate_arrow_error(error, n_rows_read + sum(map(len, tables)), self.separator) from None
        finally:
            pool.shutdown(cancel_futures=True)
        return dict(zip(column_indices, pa.concat_tables(tables).columns, strict=True)) if tables else {}

    def _to_text_column(self, cells: pa.ChunkedArray, column_index: int) -> Column:
        if self._delimiter != self._file_separator:
            cells = pc.replace_substring(cells, self._delimiter, self._file_separator)
        if self._quoting is False:
            cells = pc.replace_substring(cells, _LITERAL_QUOTE, '"')
        return to_text_column(cells)

    def _try_parse_numbers(
        self, cells: pa.ChunkedArray, column_index: int, parse_options: ParseOptions
    ) -> np.ndarray | None:
        """Parse plain numbers with Arrow. Return None if the schema might parse `cells` differently."""
        decimal_separators = {parse_options.decimal} if parse_options.decimal else parse_options.detected_separators
        decimal_separator = (
            ","
            if decimal_separators == {","}
            else "."
            if decimal_separators == {"."} or not (decimal_separators or parse_options.is_semicolon_delimited)
            else ""
        )
        head = self._head_values[column_index] - parse_options.missing_markers if self._head_values else set()
        head_numbers = list(head - parse_options.numeric_missing_markers)
        is_integer_column = is_full_match("[-+]?[0-9]+", head_numbers)
        if (head and not head_numbers) or not (
            is_integer_column
            or (decimal_separator and is_full_match(build_number_pattern(decimal_separator), head_numbers))
        ):
            return None
        if decimal_separator != "." and pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        number_strings = pc.replace_substring(cells, ",", ".") if decimal_separator == "," else cells
        if (numbers := _cast_to_floats(number_strings)) is None:
            missing_markers = make_string_array(
                list(parse_options.numeric_missing_markers if head else parse_options.missing_markers)
            )
            is_marker = pc.is_in(pc.ascii_trim_whitespace(cells), missing_markers)
            number_strings = pc.if_else(
                is_marker, pa.nulls(1, pa.string())[0], pc.ascii_trim_whitespace(number_strings)
            )
            numbers = _cast_to_floats(number_strings)
        if numbers is None or max(np.fmax.reduce(numbers), -np.fmin.reduce(numbers)) >= EXACT_INTEGER_LIMIT:
            return None
        # Leading zeros may indicate a code.
        zero_prefixed = (
            number_strings.filter(pc.starts_with(number_strings, "0")).unique().to_pylist() if is_integer_column else []
        )
        return None if any(text[1:2].isdigit() for text in zero_prefixed) else numbers


def _cast_to_floats(cells: pa.ChunkedArray) -> np.ndarray | None:
    """Return None if a cell is not a number. That includes a literal `nan`, which the missing-value markers handle."""
    with suppress(pa.ArrowInvalid):
        numbers = to_numpy(cells.cast(pa.float64()))
        if np.count_nonzero(np.isnan(numbers)) == cells.null_count:
            return numbers
    return None


def _translate_arrow_error(error: Exception, row_offset: int, separator: str) -> TableError:
    match = re.search(r"Row #(\d+): Expected (\d+) columns, got (\d+)", str(error))
    if not match:
        return TableError(f"cannot read a row: {summarise_error(error)}")
    row, n_columns, n_cells = map(int, match.groups())
    comparison = "more" if n_cells > n_columns else "fewer"
    return TableError(
        f"data row {row_offset + row:,} has {comparison} cells than the table's {format_count(n_columns, 'column')}; "
        f"correct the row, or pass --separator if {format_value(separator)} is wrong"
    )


class _RowBatcher:
    """Splits text into batches of complete rows. Removes empty rows, and padding that would hide a quote from Arrow.

    With `keep_empty_rows`, a row of empty cells between non-empty rows is retained.
    """

    def __init__(self, chunks: Iterator[str], separator: str, n_columns: int, keep_empty_rows: bool) -> None:
        self._separator = separator
        self._n_columns = n_columns
        self._keep_empty_rows = keep_empty_rows
        self._n_empty_rows = self._n_pending_rows = self._n_retained_rows = 0
        self._separator_pattern = separator_pattern = rf"\x{ord(separator):02x}"
        self._row_pattern = build_row_pattern(separator)
        self._empty_row_pattern = rf'(?:[ \t\xa0{separator_pattern}]|"")*+\n'
        self._may_start_empty_row = np.isin(np.arange(256), list(f' \t\xa0"\n{separator}'.encode()))
        self._chunks = self._iter_complete_rows(chunks)
        self.incomplete_text = ""  # The text from the start of a row with an unclosed quote.

    def iter_batches(self, max_bytes: int | None) -> Iterator[pa.Buffer]:
        """Yield batches totalling about `max_bytes`, or all remaining text if it is None."""
        n_bytes = n_lines = 0
        batch: list[bytes] = []
        for chunk in self._chunks:
            content = chunk.encode(errors="replace")
            byte_values = np.frombuffer(content, np.uint8)
            line_starts = np.append(0, np.flatnonzero(byte_values[:-1] == ord("\n")) + 1)
            limits.check_limit(
                np.diff(line_starts, append=len(byte_values)).max(), limits.MAX_ROW_BYTES, "bytes in a row"
            )
            may_have_empty_row = self._may_start_empty_row[byte_values[line_starts]].any()
            if self._n_pending_rows or (
                may_have_empty_row and re.search(rf"\n{self._empty_row_pattern}", "\n" + chunk)
            ):
                content = self._remove_empty_rows(chunk).encode(errors="replace")
            batch.append(content)
            n_bytes += len(content)
            n_lines += len(line_starts)
            if max_bytes is None:
                limits.check_limit(
                    (n_lines - self._n_empty_rows) * self._n_columns, limits.MAX_TRAINING_CELLS, "cells for training"
                )
            elif n_bytes >= max_bytes:
                break
            if sum(map(len, batch)) >= max(_BATCH_BYTES, _BATCH_BYTES_PER_COLUMN * self._n_columns):
                yield _concatenate_to_buffer(batch)
                batch = []
        if any(batch):
            yield _concatenate_to_buffer(batch)

    def iter_diagnostics(self) -> Iterator[str]:
        if n_skipped := self._n_empty_rows - self._n_retained_rows:
            yield f"skipped {format_count(n_skipped, 'empty row')}"
        if self._n_retained_rows:
            yield f"kept {format_count(self._n_retained_rows, 'row')} of empty cells, as missing values"

    def _iter_complete_rows(self, chunks: Iterator[str]) -> Iterator[str]:
        """Yield complete rows. Quotes are validated here, since Arrow merges the rows after an unmatched quote."""
        for chunk in filter(None, chunks):
            chunk = self.incomplete_text + chunk + "\n" * (not chunk.endswith("\n"))
            if self._separator == " ":
                chunk = re.sub("  +", " ", chunk).replace("\n ", "\n").replace(" \n", "\n").lstrip(" ")
            end = len(chunk)
            # Arrow's regex engine is faster, but does not report where the well-formed rows end.
            if '"' in chunk and not contains_pattern(rf"^(?:{self._row_pattern})*$", chunk):
                end = next(re.finditer(f"(?:{self._row_pattern})*+", chunk)).end()
            self.incomplete_text = chunk[end:]
            chunk = chunk[:end]
            if (
                self._separator != " "
                and '"' in chunk
                and contains_pattern(rf'(?:^|[\n{self._separator_pattern}]) +"', chunk)
            ):
                chunk = re.sub(rf"(?<![^\n{self._separator_pattern}]) *+({QUOTED_CELL_PATTERN})", r"\1", chunk)
            if chunk:
                yield chunk
            if len(self.incomplete_text) > limits.MAX_ROW_BYTES:
                return

    def _remove_empty_rows(self, chunk: str) -> str:
        row_pattern = self._row_pattern if '"' in chunk else r".*\n"
        retained_rows = []
        for nonempty_rows, empty_row in re.findall(
            f"((?:(?!{self._empty_row_pattern}){row_pattern})*+)({self._empty_row_pattern}|)", chunk
        ):
            if nonempty_rows:
                retained_rows += [self._flush_pending_rows(), nonempty_rows]
            if empty_row:
                has_every_cell = self._separator != " " and empty_row.count(self._separator) >= self._n_columns - 1
                self._n_empty_rows += 1
                self._n_pending_rows += self._keep_empty_rows and (has_every_cell or self._n_columns == 1)
            if empty_row == '""\n' and self._n_columns == 1:
                retained_rows.append(self._flush_pending_rows())
        return "".join(retained_rows)

    def _flush_pending_rows(self) -> str:
        """Return the pending empty rows. They are deferred because spreadsheets often export trailing empty rows."""
        rows = ('""' + self._separator * (self._n_columns - 1) + "\n") * self._n_pending_rows
        self._n_retained_rows += self._n_pending_rows
        self._n_pending_rows = 0
        return rows


def _concatenate_to_buffer(contents: list[bytes]) -> pa.Buffer:
    """Join `contents` in Arrow's memory, which its threads can free without the GIL, even at interpreter exit."""
    buffer = pa.allocate_buffer(sum(map(len, contents)))
    pa.FixedSizeBufferWriter(buffer).writelines(contents)
    return buffer

"""Reader for formats that hold one record of named fields per row, and the parser of JSON Lines."""

import itertools
import json
import marshal
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from optiboost.data.columns import Column
from optiboost.data.errors import TableError, format_count, format_value, summarise_error
from optiboost.data.numbers import EXACT_INTEGER_LIMIT
from optiboost.data.schema import ParseOptions
from optiboost.tables import limits
from optiboost.tables.header import normalize_column_names
from optiboost.tables.reader import TableReader

type Record = dict[str, Any]  # A value is a string, a number, None or a list of strings.

BLOCK_BYTES = 2**24
_BLOCK_CELLS = 2**22
_BATCH_RECORDS = 64
_NUMERIC_TYPES = {int, float, type(None)}
_INVALID_ESCAPE_PATTERN = re.compile(r"\\u(?:0000|[dD][89a-fA-F])")
_INVALID_CHARACTER_PATTERN = re.compile("[\0\ud800-\udfff]")
_PLAIN_TYPES = {str, *_NUMERIC_TYPES}


class RecordReader(TableReader):
    """Any record may add a column, so the records are parsed once and spooled to `spool_path` until all are known."""

    def __init__(
        self, file_format: str, records: Iterable[Record], spool_path: Path, first_fields: Sequence[str] = ()
    ) -> None:
        self.file_format = file_format
        self._spool_path = spool_path
        self._batch_sizes: list[int] = []
        self._n_rows = 0
        fields = dict.fromkeys(first_fields)
        multi_valued_fields = set()
        with spool_path.open("wb") as spool_file:
            for batch in itertools.batched(records, _BATCH_RECORDS, strict=False):
                for record in batch:
                    fields |= record
                    if list in map(type, record.values()):
                        lists = {field: value for field, value in record.items() if type(value) is list}
                        multi_valued_fields |= {field for field, values in lists.items() if len(values) > 1}
                        record |= {field: "; ".join(values) or None for field, values in lists.items()}
                limits.check_limit(len(fields), limits.MAX_COLUMNS, "columns")
                self._batch_sizes.append(spool_file.write(marshal.dumps(batch)))
                self._n_rows += len(batch)
        if not fields:
            raise TableError("the file's records have no fields")
        self._fields = list(fields)
        self.names = normalize_column_names(self._fields)
        self.multi_valued_indices = {index for index, field in enumerate(fields) if field in multi_valued_fields}

    def iter_blocks(
        self,
        text_indices: Collection[int],
        numeric_indices: Collection[int],
        parse_options: ParseOptions,
        read_all: bool,
        keep_empty_rows: bool,
    ) -> Iterator[dict[int, Column]]:
        cells: dict[int, list[Any]] = {index: [] for index in sorted({*text_indices, *numeric_indices})}
        if read_all:
            limits.check_limit(self._n_rows * len(cells), limits.MAX_TRAINING_CELLS, "cells for training")
        n_bytes = n_cells = 0
        with self._spool_path.open("rb") as spool_file:
            for batch_number, batch_size in enumerate(self._batch_sizes, 1):
                batch = marshal.loads(spool_file.read(batch_size))
                for index, values in cells.items():
                    values += map(dict.get, batch, itertools.repeat(self._fields[index]))
                n_bytes += batch_size
                n_cells += len(batch) * len(cells)
                is_full = not read_all and (n_bytes >= BLOCK_BYTES or n_cells >= _BLOCK_CELLS)
                if is_full or batch_number == len(self._batch_sizes):
                    yield {index: _build_column(values, index in numeric_indices) for index, values in cells.items()}
                    cells = {index: [] for index in cells}
                    n_bytes = n_cells = 0


def _build_column(values: list[Any], keep_numbers: bool) -> Column:
    types = set(map(type, values))
    if keep_numbers and types <= _NUMERIC_TYPES:
        is_exact = int not in types or all(abs(value) < EXACT_INTEGER_LIMIT for value in values if type(value) is int)
        if is_exact:
            return Column(np.array(values, float))
    if not types <= {str}:
        retained_types = (str, float) if keep_numbers else (str,)  # As a string, 1.234 could mean 1234.
        values = [
            "" if value is None or value != value else value if type(value) in retained_types else str(value)
            for value in values
        ]
    return Column.from_cells(values)


def iter_json_records(chunks: Iterable[str], diagnostics: list[str]) -> Iterator[Record]:
    """Yield the object on each line of `chunks`. The fields of a nested object become columns such as `meta.source`."""
    decode = json.JSONDecoder(object_pairs_hook=_build_object, strict=False).decode
    n_replaced = 0
    for line_number, line in enumerate(iter_lines(chunks), 1):
        if not line or line.isspace():
            continue
        try:
            record = decode(line)
            if type(record) is not dict:
                raise ValueError(f"found {format_value(line)}")
            if "\\u" in line and _INVALID_ESCAPE_PATTERN.search(line):
                # Truncated texts end in half of a surrogate pair, which no output encoding accepts.
                record, count = _replace_invalid_characters(record)
                n_replaced += count
            yield record if _PLAIN_TYPES.issuperset(map(type, record.values())) else _build_object([*_flatten(record)])
        except (ValueError, RecursionError) as error:
            cause = f"{error.msg} at character {error.colno:,}" if isinstance(error, json.JSONDecodeError) else None
            raise TableError(
                f"line {line_number:,} of the JSON Lines file is not one object: {cause or summarise_error(error)}"
            ) from None
    if n_replaced:
        diagnostics.append(f"replaced {format_count(n_replaced, 'NUL or unpaired surrogate character')} with U+FFFD")


def iter_lines(chunks: Iterable[str]) -> Iterator[str]:
    """Yield the lines of `chunks` without their terminators."""
    for chunk in filter(None, chunks):
        lines = chunk.removesuffix("\n").split("\n")
        limits.check_limit(len(max(lines, key=len).encode()), limits.MAX_ROW_BYTES, "bytes in a row")
        yield from lines


def _build_object(pairs: list[tuple[str, Any]]) -> Record:
    record = dict(pairs)
    if len(record) < len(pairs):
        repeated_key = next(key for key, _ in pairs if record.pop(key, record) is record)
        raise ValueError(f"the key {format_value(repeated_key)} is repeated")
    return record


def _replace_invalid_characters(record: Record) -> tuple[Record, int]:
    text = re.sub(
        r"\\.(?:0000)?",
        lambda match: "\0" if match[0] == r"\u0000" else match[0],
        json.dumps(record, ensure_ascii=False),
    )
    text, count = _INVALID_CHARACTER_PATTERN.subn("\ufffd", text)
    return json.loads(text), count


def _flatten(record: Record, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if type(value) is dict:
            yield from _flatten(value, f"{prefix}{key}.")
        elif type(value) is list:
            yield prefix + key, [item if type(item) is str else json.dumps(item, ensure_ascii=False) for item in value]
        else:
            yield prefix + key, str(value).lower() if type(value) is bool else value

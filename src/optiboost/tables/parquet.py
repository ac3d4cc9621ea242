"""Parquet reader. Numeric and temporal columns keep their types; strings are parsed as in delimited text."""

import base64
import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from optiboost.data.arrow import to_numpy, to_text_column
from optiboost.data.columns import Column, read_column, to_object_array
from optiboost.data.containers import as_array
from optiboost.data.errors import TableError, format_value, summarise_error
from optiboost.data.normalization import DURATION_TYPES, is_full_match, to_canonical_string
from optiboost.data.numbers import has_large_integers
from optiboost.data.schema import CATEGORY, NUMBER, ORDERED, ParseOptions
from optiboost.runtime.threads import resolve_thread_count
from optiboost.tables import limits
from optiboost.tables.header import normalize_column_names
from optiboost.tables.reader import TableReader

BLOCK_CELLS = 2**22
_OPEN_OPTIONS = {
    "coerce_int96_timestamp_unit": "us",  # Nanoseconds wrap around outside the years 1677 to 2262.
    "page_checksum_verification": True,
    "arrow_extensions_enabled": True,
}
_DATE_RANGE = np.array(["0001-01-01", "10000-01-01"], "M8[D]")
_PERIOD_DTYPES = {
    "Y-DEC": "M8[Y]",
    "Q-DEC": "M8[3M]",
    "M": "M8[M]",
    "D": "M8[D]",
    "h": "M8[h]",
    "min": "M8[m]",
    "s": "M8[s]",
}
_NAT_LITERAL = str(np.iinfo(np.int64).min)


class ParquetTableReader(TableReader):
    file_format = "Parquet"

    def __init__(self, file: pa.NativeFile, diagnostics: list[str]) -> None:
        from pyarrow.parquet import ParquetReader  # Slow to import.

        self._compressed_size = file.size()
        self._diagnostics = diagnostics
        self._reader = ParquetReader()
        with _translate_parquet_errors():
            self._reader.open(file, **_OPEN_OPTIONS)
            self._schema = self._reader.schema_arrow
            limits.check_limit(len(self._schema), limits.MAX_COLUMNS, "columns")
            self.names = normalize_column_names(self._schema.names)
            metadata = self._reader.metadata
            # Parquet has no categorical type, so writers store Arrow's schema in the metadata.
            encoded_schema = (metadata.metadata or {}).get(b"ARROW:schema")
            types = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(encoded_schema))).types if encoded_schema else []
            self._categorical_types = {
                column_index: ORDERED if arrow_type.ordered else CATEGORY
                for column_index, arrow_type in enumerate(types)
                if pa.types.is_dictionary(arrow_type)
            }
            row_groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
            chunks = [
                (leaf, row_group.column(leaf)) for row_group in row_groups for leaf in range(metadata.num_columns)
            ]
            limits.check_compression_ratio(
                self._compressed_size, sum(chunk.total_uncompressed_size for _, chunk in chunks)
            )
            # Reading strings as dictionaries gives their total size before they are materialized.
            # Delta-encoded strings cannot be read that way, so they are read in small batches.
            delta_chunks = [
                (leaf, chunk) for leaf, chunk in chunks if any("BYTE_ARRAY" in encoding for encoding in chunk.encodings)
            ]
            max_row_bytes = sum(chunk.total_uncompressed_size for _, chunk in delta_chunks)
            self._max_batch_rows = max(
                1, limits.compute_decompression_limit(self._compressed_size) // max(1, max_row_bytes)
            )
            dictionary_leaves = set(range(metadata.num_columns)) - {leaf for leaf, _ in delta_chunks}
            self._reader.open(
                file, metadata=metadata, read_dictionary=dictionary_leaves, pre_buffer=False, **_OPEN_OPTIONS
            )

    def iter_blocks(
        self,
        text_indices: Collection[int],
        numeric_indices: Collection[int],
        parse_options: ParseOptions,
        read_all: bool,
        keep_empty_rows: bool,
    ) -> Iterator[dict[int, Column]]:
        """Yield blocks of rows as columns by index. The columns in `numeric_indices` keep their stored types."""
        column_indices = sorted({*text_indices, *numeric_indices})
        types = self._schema.types
        for column_index in column_indices:
            storage_type = getattr(types[column_index], "storage_type", types[column_index])
            if storage_type.num_fields or "binary" in str(types[column_index]):
                arrow_type = str(types[column_index])[:30]
                raise TableError(
                    f"column {format_value(self.names[column_index])} holds {arrow_type} values; pass --ignore for it"
                )
        n_rows = self._reader.metadata.num_rows
        limits.check_compression_ratio(self._compressed_size, n_rows * len(column_indices))
        if read_all:
            limits.check_limit(n_rows * len(column_indices), limits.MAX_TRAINING_CELLS, "cells for training")
        block_rows = max(
            1,
            n_rows
            if read_all
            else BLOCK_CELLS * limits.compute_block_scale(len(column_indices)) // len(column_indices),
        )
        with _translate_parquet_errors():
            for table in self._iter_tables(column_indices, block_rows):
                columns = zip(column_indices, table.columns, strict=True)
                yield {
                    column_index: self._convert_column(column_index, cells, column_index in numeric_indices)
                    for column_index, cells in columns
                }

    def _iter_tables(self, column_indices: list[int], block_rows: int) -> Iterator[pa.Table]:
        """Yield tables of about `block_rows` rows. Strings are measured here, as the metadata counts repeats once."""
        metadata = self._reader.metadata
        first_leaves = np.cumsum([0, *map(_count_leaves, self._schema.types)])
        row_groups = range(metadata.num_row_groups)
        leaves = first_leaves[column_indices].tolist()
        uncompressed_size = metadata.num_rows * len(column_indices)
        n_rows_read = n_rows_yielded = 0
        batches = []
        for batch in self._reader.iter_batches(
            min(block_rows, self._max_batch_rows), row_groups, leaves, resolve_thread_count(None) > 1
        ):
            batch.validate(full=True)
            uncompressed_size += sum(map(_count_text_bytes, batch.columns))
            limits.check_compression_ratio(self._compressed_size, uncompressed_size)
            batches.append(batch)
            n_rows_read += len(batch)
            if n_rows_read >= min(n_rows_yielded + block_rows, metadata.num_rows):
                yield pa.Table.from_batches(batches)
                batches = []
                n_rows_yielded = n_rows_read
        if n_rows_read != metadata.num_rows:
            raise ValueError(f"read {n_rows_read:,} rows, but its metadata declares {metadata.num_rows:,}")

    def _convert_column(self, column_index: int, cells: pa.ChunkedArray, keep_type: bool) -> Column:
        arrow_type = cells.type
        model_type = self._model_types.get(column_index)
        declared_type = self._categorical_types.get(column_index)
        if declared_type == ORDERED and keep_type and pa.types.is_dictionary(arrow_type):
            return _read_ordered_categories(cells)
        if pa.types.is_float32(arrow_type) and model_type and model_type.kind == CATEGORY:
            # Categories with few digits came from the shortest decimal form, not from widening to float64.
            keep_type &= not is_full_match(r"-?[0.]*[\d.]{0,10}(?:e[-+]\d+)?", model_type.levels)
        if frequency := _get_period_frequency(self._schema.field(column_index)):
            cells = pa.chunked_array([getattr(chunk, "storage", chunk) for chunk in cells.chunks])
            arrow_type = cells.type
        # A model that has a period column as numbers was trained on its ordinals.
        if frequency and not (model_type and model_type.kind == NUMBER):
            if frequency not in _PERIOD_DTYPES:
                name = format_value(self.names[column_index])
                raise TableError(f"column {name} holds periods of frequency {frequency}; store them as dates")
            periods = to_numpy(cells, _NAT_LITERAL).view(_PERIOD_DTYPES[frequency])
            column = read_column(self._mask_infinite_dates(column_index, periods))
        elif (
            pa.types.is_timestamp(arrow_type)
            or pa.types.is_duration(arrow_type)
            or (keep_type and pa.types.is_date(arrow_type))
        ):
            cells = cells.cast(pa.timestamp("ms")) if pa.types.is_date(arrow_type) else cells
            ticks = to_numpy(cells.cast(pa.int64()), _NAT_LITERAL)
            if pa.types.is_duration(arrow_type):
                ticks = ticks.view(f"m8[{cells.type.unit}]")
            else:
                ticks = self._mask_infinite_dates(column_index, ticks.view(f"M8[{cells.type.unit}]"))
            time_zone = getattr(arrow_type, "tz", None)
            column = replace(read_column(ticks), is_utc=bool(time_zone), time_zone=time_zone)
        elif pa.types.is_floating(arrow_type):
            cells = cells if keep_type else cells.cast(pa.string())  # Preserves a float32's shortest decimal form.
            column = Column(to_numpy(cells.cast(pa.float64())))
        elif keep_type and pa.types.is_decimal(arrow_type) and arrow_type.scale:
            column = Column(to_numpy(cells.cast(pa.string()).cast(pa.float64())))  # A direct cast rounds incorrectly.
        elif keep_type and pa.types.is_integer(arrow_type):
            integers = np.ma.masked_array(to_numpy(cells, "0"), to_numpy(cells.is_null().cast(pa.int8())))
            column = read_column(as_array(integers if has_large_integers(integers.data) else integers.astype(float)))
        else:
            if pa.types.is_date(arrow_type):
                dates = to_numpy(cells.cast(pa.timestamp("ms")).cast(pa.int64()), _NAT_LITERAL).view("M8[ms]")
                return _to_string_column(
                    Column.from_cells(self._mask_infinite_dates(column_index, dates).astype("M8[D]"))
                )
            cells = cells.cast(pa.time64("us"), safe=False) if pa.types.is_time(arrow_type) else cells
            is_object = pa.types.is_time(arrow_type) or isinstance(arrow_type, pa.BaseExtensionType)
            column = (
                Column.from_cells(cells.to_pylist()) if is_object else to_text_column(cells.cast(pa.large_string()))
            )
            column = _to_string_column(column) if is_object else column
        if column.codes is None and not keep_type:
            column = _to_string_column(column.to_dictionary_encoded())
        return replace(column.to_dictionary_encoded(), declared_type=CATEGORY) if declared_type else column

    def _mask_infinite_dates(self, column_index: int, dates: np.ndarray) -> np.ndarray:
        """Replace dates outside the years 1 to 9999 with NaT. Databases export infinity as the largest value."""
        if dates.dtype == "M8[ns]":  # Its whole range is valid.
            return dates
        minimum, maximum = _DATE_RANGE.astype(dates.dtype)
        if (is_infinite := (dates < minimum) | (dates >= maximum)).any():
            message = (
                f"column {format_value(self.names[column_index])}: read dates outside the years 1 to 9999 as missing"
            )
            self._diagnostics += [] if message in self._diagnostics else [message]
            dates[is_infinite] = np.array("NaT", dates.dtype)
        return dates


def _get_period_frequency(field: pa.Field) -> str | None:
    """Return the frequency of a pandas period column. Its extension type exists only if pandas has registered it."""
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") == b"pandas.period":
        return json.loads(metadata.get(b"ARROW:extension:metadata", b"{}")).get("freq")
    return field.type.freq if getattr(field.type, "extension_name", None) == "pandas.period" else None


def _read_ordered_categories(cells: pa.ChunkedArray) -> Column:
    chunks = cells.unify_dictionaries().chunks
    codes = to_numpy(pa.chunked_array([chunk.indices for chunk in chunks]), "-1")
    return Column.from_codes(codes, chunks[0].dictionary.to_pylist(), ORDERED)


def _to_string_column(column: Column) -> Column:
    """Convert the values to strings. Unlike `to_canonical_string`, keep the .0 of 1.0 and the time of a midnight."""
    texts = [
        to_canonical_string(value) and (to_canonical_string if isinstance(value, DURATION_TYPES) else str)(value)
        for value in column.values
    ]
    return replace(column, values=to_object_array(texts))


def _count_leaves(arrow_type: pa.DataType) -> int:
    """Return the number of Parquet leaf columns that store a column of `arrow_type`."""
    arrow_type = getattr(arrow_type, "storage_type", arrow_type)
    return sum(_count_leaves(arrow_type.field(index).type) for index in range(arrow_type.num_fields)) or 1


def _count_text_bytes(cells: pa.Array) -> int:
    cells = getattr(cells, "storage", cells)
    if pa.types.is_dictionary(cells.type):
        return pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0
    return cells.nbytes if "string" in str(cells.type) else 0


@contextmanager
def _translate_parquet_errors() -> Iterator[None]:
    try:
        yield
    except TableError, MemoryError:
        raise
    except pa.ArrowNotImplementedError as error:
        cause = summarise_error(error)
        raise TableError(f"the Parquet file uses a type or feature that Arrow cannot read: {cause}") from None
    except (pa.ArrowException, OSError, ValueError) as error:
        raise TableError(f"the Parquet file is corrupt: {summarise_error(error)}") from None

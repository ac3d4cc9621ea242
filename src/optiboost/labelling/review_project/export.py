"""Export of a reviewed pool: every row with its label, the label's source and a confidence."""

import codecs
import math
import re
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from optiboost.data.columns import to_object_array
from optiboost.data.errors import TableError, format_value
from optiboost.labelling.pool_file import PoolFile
from optiboost.labelling.review.review import Review
from optiboost.labelling.review_project.pool import CONFIDENCE_COLUMN, RIS_NOTE_PATTERN, SOURCE_COLUMN, ReviewPool
from optiboost.labelling.store import DiagnosticHandler
from optiboost.runtime.atomic_write import open_atomic
from optiboost.runtime.optional_dependencies import import_optional
from optiboost.tables import CsvWriter
from optiboost.tables.header import normalize_column_names

type _Columns = list[tuple[str, np.ndarray]]

_SUFFIXES = (".csv", ".xlsx", ".parquet", ".ris")
_CONFIDENCE_DECIMALS = 4
_MAX_WORKBOOK_ROWS = 2**20 - 1  # Excel's limits, less the header.
_MAX_WORKBOOK_COLUMNS = 2**14
_MAX_WORKBOOK_CELL_LENGTH = 32_767  # In UTF-16 code units.
# XML cannot hold these characters, so xlsx writes them as _xHHHH_. Text of that form must then be escaped too.
_NEEDS_XLSX_ESCAPE = re.compile(r"[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def validate_export_format(path: Path, pool: PoolFile) -> None:
    """Raise unless the suffix of `path` names a format in which `pool` can be written."""
    if path.suffix.lower() not in _SUFFIXES:
        raise TableError(f"the export {path} must end in one of {', '.join(_SUFFIXES)}")
    if path.suffix.lower() == ".xlsx":
        import_optional("openpyxl", "xlsx")
    if path.suffix.lower() == ".ris" and (file_format := pool.read_file_format()) != "RIS":
        raise TableError(f"only a RIS pool can be exported as RIS, and {pool.path} is {file_format}")


def write_export(path: Path, pool: ReviewPool, review: Review, log_diagnostic: DiagnosticHandler) -> None:
    """Replace `path` atomically. The three result columns follow the pool's."""
    scale = 10**_CONFIDENCE_DECIMALS
    results = {
        pool.file.table.layout.target: review.labels_,
        SOURCE_COLUMN: review.source_,
        CONFIDENCE_COLUMN: np.floor(review.confidence_ * scale) / scale,  # Rounding up could claim certainty.
    }
    columns = [(name, to_object_array(cells)) for name, cells in pool.raw_columns if name not in results]
    with open_atomic(path) as file:
        match path.suffix.lower():
            case ".csv":
                _write_csv(file, [*columns, *results.items()], log_diagnostic)
            case ".xlsx":
                _write_workbook(file, [*columns, *results.items()])
            case ".parquet":
                _write_parquet(file, pool, columns, results)
            case ".ris":
                _write_ris(file, pool.file, results)


def _write_ris(file: BinaryIO, pool: PoolFile, results: dict[str, np.ndarray]) -> None:
    """Copy each record, with the results in a note that replaces that of an earlier export."""
    target = pool.table.layout.target
    for record, label, source, confidence in zip(pool.read_records(), *results.values(), strict=True):
        *lines, end_line = record.removesuffix("\n").split("\n")
        lines = [line for line in lines if not RIS_NOTE_PATTERN.fullmatch(line.removeprefix("N1  - "))]
        note = f"{target}={label or ''}; source={source}; confidence={'' if label is None else f'{confidence:g}'}"
        # A line break in a label would start a new tag.
        file.write("\r\n".join([*lines, f"N1  - [optiboost: {' '.join(note.split())}]", end_line, "", ""]).encode())


def _write_csv(file: BinaryIO, columns: _Columns, log_diagnostic: DiagnosticHandler) -> None:
    message = "put ' before cells that a spreadsheet would run as formulas; an xlsx or Parquet export needs none"
    stream: Any = codecs.getwriter("utf-8")(file)
    writer = CsvWriter(stream, [name for name, _ in columns], note=lambda _: log_diagnostic(message))
    writer.write([cells for _, cells in columns])


def _write_parquet(file: BinaryIO, pool: ReviewPool, columns: _Columns, results: dict[str, np.ndarray]) -> None:
    """The columns of a Parquet pool keep their types. Those of other pools are strings."""
    table = _read_parquet_pool(pool)
    if table is None:
        table = pa.table([pa.array(cells, pa.large_string()) for _, cells in columns], [name for name, _ in columns])
    else:
        names = normalize_column_names(table.column_names)
        table = table.select([index for index, name in enumerate(names) if name not in results])
    for name, cells in results.items():
        array = pa.array(cells, pa.string() if cells.dtype == object else pa.float64(), from_pandas=True)
        table = table.append_column(name, array)
    pq.write_table(table.replace_schema_metadata(), file)


def _read_parquet_pool(pool: ReviewPool) -> pa.Table | None:
    with open(pool.file.path, "rb") as file:  # A compressed file has another signature, and is exported as strings.
        table = pq.read_table(file) if file.read(5) == b"PAR1\x15" else None
    return table if table is not None and table.num_rows == pool.row_count else None


def _write_workbook(file: BinaryIO, columns: _Columns) -> None:
    _validate_workbook_limits(columns)
    openpyxl = import_optional("openpyxl", "xlsx")
    workbook = openpyxl.Workbook(write_only=True)
    worksheet = workbook.create_sheet("labels")
    worksheet.freeze_panes = "A2"

    def create_cell(value: str | float | None) -> Any:
        if not isinstance(value, str):
            return None if value is None or math.isnan(value) else value
        cell = openpyxl.cell.WriteOnlyCell(worksheet)
        # The setter of `value` would infer formulas and error codes, and truncate text that escaping has lengthened.
        cell._value, cell.data_type = _NEEDS_XLSX_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", value), "s"
        return cell if value else None

    worksheet.append([create_cell(name) for name, _ in columns])
    for row in zip(*(cells.tolist() for _, cells in columns), strict=True):
        worksheet.append(list(map(create_cell, row)))
    workbook.save(file)


def _validate_workbook_limits(columns: _Columns) -> None:
    advice = "export to CSV or Parquet instead"
    if len(columns[0][1]) > _MAX_WORKBOOK_ROWS or len(columns) > _MAX_WORKBOOK_COLUMNS:
        raise TableError(
            f"a worksheet holds at most {_MAX_WORKBOOK_ROWS:,} rows and {_MAX_WORKBOOK_COLUMNS:,} columns; {advice}"
        )
    for name, cells in columns:
        for row, cell in enumerate(cells.tolist(), 1):
            if isinstance(cell, str) and len(cell.encode("utf-16-le")) > 2 * _MAX_WORKBOOK_CELL_LENGTH:
                raise TableError(
                    f"data row {row:,} of column {format_value(name)} is longer than the "
                    f"{_MAX_WORKBOOK_CELL_LENGTH:,} characters that a worksheet's cell holds; {advice}"
                )

"""Excel workbook reader. The selected sheet is converted to CSV text, so that it parses like a CSV export."""

import csv
import datetime
import io
import itertools
import posixpath
import re
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import BinaryIO
from xml.etree import ElementTree
from xml.parsers import expat

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from optiboost.data.columns import Column, to_object_array
from optiboost.data.errors import TableError, format_value, format_values, summarise_error
from optiboost.tables import limits
from optiboost.tables.delimited import DelimitedReader
from optiboost.tables.header import detect_header
from optiboost.tables.layout import FileOptions

_CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    CalamineError,
    expat.ExpatError,
    EOFError,
    RuntimeError,
    OSError,
    ValueError,
    KeyError,
    ElementTree.ParseError,
)
_EXACT_SUFFIX = "e+000"  # Marks a number such as 1.234, whose point could be parsed as a thousands separator.
_EXACT_NUMBER_PATTERN = re.compile(rf"-?\d+[.,]\d{{3}}{re.escape(_EXACT_SUFFIX)}")
# These replace the cells that calamine misreads, so that only the columns in use are rejected. XML has no such text.
_UNCALCULATED_FORMULA = "\x01formula"
_DATE_BEFORE_EPOCH = "\x01date"
_CELL_ERRORS = {
    _UNCALCULATED_FORMULA: "the formula has no stored value; open the workbook in a spreadsheet and save it",
    _DATE_BEFORE_EPOCH: "the date is before 1900 or the time is negative; store the column as text",
}
_UNCALCULATED_PATTERN = re.compile(
    rb"f(?:>| [^<>]*/>|/>)\s*(?:<(?:\w+:)?v ?/>|<(?:\w+:)?v></(?:\w+:)?v>)?\s*</(?:\w+:)?c>"
)


def _format_row(row: Iterable[object], decimal_separator: str) -> list[str]:
    return [_format_number(cell).replace(".", decimal_separator) if type(cell) is float else str(cell) for cell in row]


def _format_number(number: float) -> str:
    """Format 7.0 as 7, and 1.234 with `_EXACT_SUFFIX`."""
    text = repr(number).removesuffix(".0")
    return text + _EXACT_SUFFIX if text[-4:-3] == "." and 1 <= abs(number) < 1000 else text


def _get_sheet(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    # Newer versions warn about the default for merged cells, which are not used here.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return workbook.get_sheet_by_name(name)


def _choose_sheet(workbook: CalamineWorkbook, options: FileOptions, expected_names: Sequence[str]) -> str:
    if options.sheet in workbook.sheet_names or (options.sheet is None and len(workbook.sheet_names) == 1):
        return options.sheet or workbook.sheet_names[0]
    if options.sheet is not None:
        raise TableError(
            f"there is no sheet {format_value(options.sheet)}; there are {format_values(workbook.sheet_names)}"
        )
    scores = {}
    for name in workbook.sheet_names:
        rows = [_format_row(row, ".") for row in _get_sheet(workbook, name).to_python(nrows=100)]
        if rows := list(filter(any, rows)):
            n_matches = detect_header(rows, expected_names, options.header).n_matches
            # Without a matching name, a sheet of notes is recognized by having no two rows of several cells.
            scores[name] = (n_matches, n_matches > 0 or sum(len(row) - row.count("") > 1 for row in rows) > 1)
    best_sheets = [name for name in scores if scores[name] == max(scores.values())]
    if len(best_sheets) != 1:
        raise TableError(
            f"pass --sheet to choose among the sheets {format_values(best_sheets or workbook.sheet_names)}"
        )
    return best_sheets[0]


class WorkbookReader(DelimitedReader):
    file_format = "xlsx"

    def __init__(
        self,
        file: BinaryIO,
        options: FileOptions,
        expected_names: Sequence[str],
        diagnostics: list[str],
        for_display: bool,
    ) -> None:
        try:
            _check_size(file)
            file.seek(0)
            workbook = CalamineWorkbook.from_filelike(file)
            self.worksheet = name = _choose_sheet(workbook, options, expected_names)
            sheet = _get_sheet(workbook, name)
            rows: Iterator[list] = sheet.iter_rows() if sheet.height else iter(())
            if not for_display:
                rows = _mark_misread_cells(sheet, rows, _read_sheet_xml(file, name))
        except TableError:
            raise
        except BaseException as error:
            # A panic in calamine arrives as a BaseException whose class cannot be imported.
            if not isinstance(error, _CORRUPTION_ERRORS) and type(error).__name__ != "PanicException":
                raise
            raise TableError(f"the workbook is corrupt: {summarise_error(error)}") from None
        if len(workbook.sheet_names) > 1 and options.sheet is None:
            diagnostics.append(f"read the sheet {format_value(name)}")
        self._for_display = for_display
        chunks = _iter_csv_chunks(rows, options.decimal or ".")
        super().__init__(lambda _: chunks, replace(options, separator=",", quoting=True), expected_names, diagnostics)

    def _to_text_column(self, cells: pa.ChunkedArray, column_index: int) -> Column:
        column = super()._to_text_column(cells, column_index)
        texts = column.values.tolist()
        joined = "\0".join(["", *texts])
        causes = [cause for marker, cause in _CELL_ERRORS.items() if marker in joined]
        # Calamine returns a time of 24 hours or more as a timestamp in January 1900.
        if not self._for_display and "\x001900-01-" in joined and re.search(r"\0\d\d:\d\d:\d\d", joined):
            causes.append("times of day are mixed with times of 24 hours or more; format the column as [h]:mm:ss")
        if causes:
            raise TableError(f"column {format_value(self.names[column_index])}: {causes[0]}, or pass --ignore for it")
        if _EXACT_SUFFIX not in joined:
            return column
        values = [float(text.replace(",", ".")) if _EXACT_NUMBER_PATTERN.fullmatch(text) else text for text in texts]
        return replace(column, values=to_object_array(values))


def _read_sheet_xml(file: BinaryIO, sheet_name: str) -> bytes:
    with zipfile.ZipFile(file) as archive:
        members = {name.replace("\\", "/").lower(): name for name in archive.namelist()}
        sheets = ElementTree.fromstring(archive.read(members["xl/workbook.xml"])).iterfind(".//{*}sheet")
        attributes = {sheet.get("name"): sheet.attrib for sheet in sheets}.get(sheet_name, {})
        identifiers = [value for key, value in attributes.items() if key.endswith("}id")]
        for relationship in ElementTree.fromstring(archive.read(members["xl/_rels/workbook.xml.rels"])):
            if relationship.get("Id") in identifiers:
                target = relationship.attrib["Target"].replace("\\", "/").removeprefix("xl/")
                return archive.read(members[posixpath.normpath(posixpath.join("/xl", target))[1:].lower()])
    return b""


def _mark_misread_cells(sheet: CalamineSheet, rows: Iterator[list], content: bytes) -> Iterator[list]:
    """Return `rows` with markers for formulas that calamine reads as empty, and dates that it reads as midnight."""
    has_uncalculated_formula = (b"<f" in content or b":f" in content) and _UNCALCULATED_PATTERN.search(content)
    if not has_uncalculated_formula and b"v>-" not in content:
        return rows
    all_rows: list[list] = sheet.to_python(skip_empty_area=False)
    first_column = sheet.start[1] if sheet.start else 0
    rows = (row[first_column:] for row in all_rows)
    if not has_uncalculated_formula and not any(datetime.time in map(type, row) for row in all_rows):
        return rows
    for _, element in ElementTree.iterparse(io.BytesIO(content)):
        if element.tag.rpartition("}")[2] == "c" and (
            reference := re.fullmatch(r"([A-Z]+)(\d+)", element.get("r", ""))
        ):
            row_index, column_index = int(reference[2]) - 1, _parse_column_letters(reference[1]) - 1
            value = element.findtext("{*}v") or ""
            if row_index < len(all_rows) and column_index < len(row := all_rows[row_index]):
                if not value and element.find("{*}f") is not None and element.get("t") not in ("str", "inlineStr"):
                    row[column_index] = _UNCALCULATED_FORMULA
                elif value.startswith("-") and type(row[column_index]) is datetime.time:
                    row[column_index] = _DATE_BEFORE_EPOCH
            element.clear()
    return rows


def _iter_csv_chunks(rows: Iterator[Iterable[object]], decimal_separator: str) -> Iterator[str]:
    while batch := list(itertools.islice(rows, 256)):
        text = io.StringIO(newline=None)
        csv.writer(text).writerows(_format_row(row, decimal_separator) for row in batch)
        yield text.getvalue().replace("\0", "")


@lru_cache(limits.MAX_COLUMNS)
def _parse_column_letters(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters[:8].upper())))


class _XmlScanner:
    """Scans one XML member of a workbook. A row or cell without a reference follows the previous one."""

    def __init__(self, content: bytes) -> None:
        self._row = self._column = self._height = self._width = 0
        self._cell_row = 0
        self._is_shared_string = False
        self.string_references: list[str] = []  # The shared-string index of each cell that has one.
        self.string_offsets: list[int] = []  # The byte offset of each shared string that this member defines.
        self._parser = expat.ParserCreate()
        self._parser.buffer_text = True
        self._parser.StartElementHandler = self._handle_start_element
        self._parser.Parse(content, True)

    def _handle_start_element(self, name: str, attributes: dict[str, str]) -> None:
        name = name.rpartition(":")[2]
        if name == "c":
            reference = attributes.get("r", "")
            letters = reference.rstrip("0123456789")
            self._column = _parse_column_letters(letters) if letters else self._column + 1
            self._cell_row = int(reference[len(letters) :] or self._row)
            self._is_shared_string = attributes.get("t") == "s"
            self._parser.CharacterDataHandler = None
        elif name in ("v", "is", "f"):
            self._parser.CharacterDataHandler = (
                self.string_references.append if self._is_shared_string and name == "v" else None
            )
            if self._cell_row > self._height or self._column > self._width:
                self._height = max(self._height, self._cell_row)
                self._width = max(self._width, self._column)
                limits.check_limit(self._height * self._width, limits.MAX_SHEET_CELLS, "cells in a sheet's used range")
        elif name == "row":
            self._row = int(attributes.get("r", self._row + 1))
            self._column = 0
        elif name == "si":
            self.string_offsets.append(self._parser.CurrentByteIndex)


def _check_size(file: BinaryIO) -> None:
    """Enforce size limits. Calamine allocates the full used range and copies shared strings, even for a tiny file."""
    compressed_size = file.seek(0, io.SEEK_END)
    with zipfile.ZipFile(file) as archive:
        if "xl/workbook.xml" not in (name.replace("\\", "/") for name in archive.namelist()):
            raise TableError("the file is a zip archive, not an xlsx workbook; extract it, or save it as xlsx or CSV")

        def check_uncompressed_size(uncompressed_size: int) -> None:
            limits.check_limit(uncompressed_size, limits.MAX_WORKBOOK_BYTES, "bytes in an unpacked workbook")
            limits.check_compression_ratio(compressed_size, uncompressed_size)

        check_uncompressed_size(uncompressed_size := sum(member.file_size for member in archive.infolist()))
        # A sheet's file name is arbitrary, so sheets are identified by content.
        reference_counts: Counter[int] = Counter()
        string_sizes: list[int] = []
        for member in archive.infolist():
            content = archive.read(member)
            if b"sheetData" in content or member.filename.lower().endswith("sharedstrings.xml"):
                scanner = _XmlScanner(content)
                reference_counts.update(int(reference) for reference in scanner.string_references if reference.strip())
                string_sizes += [
                    end - start for start, end in itertools.pairwise([*scanner.string_offsets, len(content)])
                ]
    check_uncompressed_size(
        uncompressed_size + sum(size * reference_counts[string_index] for string_index, size in enumerate(string_sizes))
    )

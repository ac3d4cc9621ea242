"""Opening of a path or standard input. The format is detected from the content, never from the file name."""

import os
import re
import sys
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
from charset_normalizer import from_bytes

from optiboost.data.errors import TableError, format_count, format_value, summarise_error
from optiboost.data.schema import ParseOptions
from optiboost.runtime.temporary_directory import create_temporary_directory
from optiboost.tables import limits
from optiboost.tables.decompression import COMPRESSION_PATTERNS, iter_decompressed
from optiboost.tables.delimited import DelimitedReader
from optiboost.tables.header import number_repeated_names
from optiboost.tables.layout import FileOptions
from optiboost.tables.parquet import ParquetTableReader
from optiboost.tables.reader import TableReader
from optiboost.tables.records import RecordReader, iter_json_records

PathLike = str | os.PathLike[str]
_CHUNK_SIZE = 2**18
_PREFIX_CHARACTERS = 2**16
# Tables have too little prose to distinguish more code pages: with more candidates, UTF-8 is misdetected too.
_ENCODINGS = ["utf_32", "utf_16", "utf_8", "cp1252"]
_ENCODING_DIAGNOSTIC = "read the text as Windows-1252"
# What other code pages give when decoded as Windows-1252: other scripts, Polish, and Turkish or Czech.
_MOJIBAKE_PATTERN = re.compile(r"\w{0,20}(?:[À-ÿ]{3}|[¡-ÿ]{4}|[a-z][³¹¿¾¥][a-z]|[ðþýÐÞÝ])\w{0,20}")
_UNSUPPORTED_BINARY_PATTERNS = {
    "an old or password-protected Excel workbook": rb"\xd0\xcf\x11\xe0",
    "compressed twice": b"|".join(COMPRESSION_PATTERNS.values()),
    "compressed with LZ4": rb"\x04\x22\x4d\x18",
    "a 7z archive": rb"7z\xbc\xaf",
    "a RAR archive": rb"Rar!\x1a",
    "a tar archive": rb"(?s:.{257})ustar(?:\0|  \0)",
    "a PDF document": rb"%PDF",
    "an Arrow file": rb"ARROW1",
    "a database": rb"SQLite format",
    "an SPSS file": rb"\$FL[23]@",
    "a Stata file": rb"<stata_dta>",
    "a NumPy array": rb"\x93NUMPY",
    "an HDF5 file": rb"\x89HDF",
}
_TEXT_FORMAT_PATTERNS = {
    "JSON Lines": r'(?:\s*(?:#|//|```).*\n)*+\s*\{\s*(?:"(?:[^"\\\n]|\\.)*+"\s*:|\}\s*\n)',
    "RIS": r"(?:.*\n){0,20}?TY  -.*\n\s*[A-Z][A-Z0-9]  -",
    "MEDLINE": r"\s*PMID- ",
}
_UNSUPPORTED_TEXT_PATTERNS = {
    "in Weka's ARFF format": r"(?:\s*%.*\n)*+\s*(?i:@relation)\s",
    "a single JSON document, not JSON Lines": r'\s*(?:\[\s*(?:[\[{]\s*["\d\[{-]|"[^"\n]*"\s*,\s*")|\{ *\n\s*")',
    "a Web of Science plain text export": r"\s*FN .*\nVR \d",
    "in fastText's format": r"\s*__label__[^\s,;]+ ",
    "in BibTeX format": r"(?:\s*%.*\n)*+\s*@[A-Za-z]+ *\{",
    "in EndNote's tagged format": r"\s*%0 .*\n%",
    "in LIBSVM format": r"[-+]?[\d.]+(?: \d+:[-+\d.e]+){2,} *\n",
    "an XML or HTML document": r"\s*<(?:\?xml|(?i:!doctype|html|table)\b)",
    "an RTF document": r"\{\\rtf",
}
_CONVERSION_HINT = "save it as CSV, TSV, JSON Lines, RIS, MEDLINE, Parquet or xlsx"


class OpenTable(NamedTuple):
    reader: TableReader
    encoding: str = "utf_8"
    compression: str | None = None


@dataclass(frozen=True)
class RawTable:
    """A table's cells as strings, by column, and the format of its file."""

    names: list[str]
    columns: list[list[str]]
    separator: str
    encoding: str
    worksheet: str | None
    file_format: str = DelimitedReader.file_format
    compression: str | None = None


def _spool_to_file(chunks: Iterable[bytes], path: Path, compressed_file: BinaryIO | None = None) -> BinaryIO:
    """Copy a stream to disk, where it can be read twice without being held in memory."""
    with path.open("wb") as output_file:
        for chunk in chunks:
            output_file.write(chunk)
            limits.check_limit(output_file.tell(), limits.MAX_FILE_BYTES, "bytes in a file")
            if compressed_file:
                limits.check_compression_ratio(compressed_file.tell(), output_file.tell())
    return path.open("rb")


def _read_prefix(file: BinaryIO) -> bytes:
    prefix = file.read(512)
    file.seek(0)
    return prefix


def _find_format[Text: (str, bytes)](patterns: dict[str, Text], prefix: Text) -> str | None:
    return next((name for name, pattern in patterns.items() if re.match(pattern, prefix)), None)


def _read_encoding_sample(file: BinaryIO) -> bytes:
    """Return the first non-ASCII chunk of `file`, extended to a character boundary."""
    sample = bytearray(next((chunk for chunk in iter(lambda: file.read(_CHUNK_SIZE), b"") if not chunk.isascii()), b""))
    while not sample[-2:].isascii() and len(sample) < limits.MAX_ROW_BYTES and (extra_bytes := file.read(4)):
        sample += extra_bytes
    return bytes(sample)


def _detect_encoding(file: BinaryIO, diagnostics: list[str], reject_mojibake: bool) -> str:
    # chunk_size=1 disables the detector's prose heuristics, so it only tests whether the sample decodes.
    match = from_bytes(
        _read_encoding_sample(file),
        steps=1,
        chunk_size=1,
        threshold=100,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise TableError("the file is not Unicode or Western European text; pass --encoding, such as cp1251")
    if match.encoding == "cp1252":
        if reject_mojibake and (mojibake := _MOJIBAKE_PATTERN.search(str(match))):
            raise TableError(
                f"the file is not Unicode, and Windows-1252 gives {format_value(mojibake[0])}; "
                "pass --encoding, such as cp1250, cp1251 or cp1252"
            )
        word = re.findall(r"\w{0,20}[^\0-\x7f]\w{0,20}", str(match))[0]
        diagnostics.append(f"{_ENCODING_DIAGNOSTIC}; if {format_value(word)} looks wrong, pass --encoding")
    return match.encoding


def _iter_text_chunks(path: str, encoding: str, diagnostics: list[str]) -> Generator[str]:
    """Yield the decoded text of a file in chunks that end at line boundaries."""
    n_nuls = 0
    with open(path, encoding=encoding) as text:
        try:
            while chunk := text.read(_CHUNK_SIZE):
                line_remainder = text.readline(limits.MAX_ROW_BYTES + 1)
                limits.check_limit(len(line_remainder), limits.MAX_ROW_BYTES, "bytes in a row")
                chunk = (chunk + line_remainder).replace("\ufeff", "").rstrip("\x1a")
                if "\0" in chunk:
                    # In UTF-16, every line break has a NUL byte on the same side.
                    if 0 < chunk.count("\n") in (chunk.count("\n\0"), chunk.count("\0\n")):
                        raise TableError(
                            "every line has NUL bytes, like UTF-16 without a byte-order mark; "
                            "pass --encoding utf-16-le or utf-16-be"
                        )
                    n_nuls += chunk.count("\0")
                    chunk = chunk.replace("\0", "")
                yield chunk
        except UnicodeError:
            raise TableError(f"part of the file is not {encoding} text; save it as UTF-8 or pass --encoding") from None
    if n_nuls:
        diagnostics.append(f"removed {format_count(n_nuls, 'NUL byte')}; the file may be corrupt")


def _open_file(path: PathLike, temporary_directory: Path, stack: ExitStack) -> tuple[BinaryIO, str | None]:
    """Return a seekable, decompressed file, and its compression."""
    if path != "-" and Path(path).is_dir():
        raise TableError("this is a directory, and only single files are read; combine its parts into one file")
    file = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))  # noqa: SIM115
    if path == "-" or not Path(path).is_file():
        file = stack.enter_context(_spool_to_file(iter(partial(file.read, 2**20), b""), temporary_directory / "piped"))
    limits.check_limit(os.fstat(file.fileno()).st_size, limits.MAX_FILE_BYTES, "bytes in a file")
    if compression := _find_format(COMPRESSION_PATTERNS, _read_prefix(file)):
        file = stack.enter_context(
            _spool_to_file(iter_decompressed(file, compression), temporary_directory / "unpacked", file)
        )
    if description := _find_format(_UNSUPPORTED_BINARY_PATTERNS, _read_prefix(file)):
        raise TableError(f"the file is {description}; {_CONVERSION_HINT}")
    return file, compression


def _open_reader(
    path: PathLike,
    options: FileOptions,
    expected_names: Sequence[str],
    diagnostics: list[str],
    stack: ExitStack,
    for_display: bool,
) -> OpenTable:
    temporary_directory = stack.enter_context(create_temporary_directory())
    file, compression = _open_file(path, temporary_directory, stack)
    prefix = _read_prefix(file)
    reader: TableReader
    if prefix.startswith(b"PAR1\x15"):
        reader = ParquetTableReader(stack.enter_context(pa.OSFile(os.fsencode(file.name))), diagnostics)
        return OpenTable(reader, compression=compression)
    if prefix.startswith(b"PK\x03\x04"):
        from optiboost.tables.workbook import WorkbookReader  # Slow to import.

        return OpenTable(
            WorkbookReader(file, options, expected_names, diagnostics, for_display), compression=compression
        )
    encoding = options.encoding or _detect_encoding(file, diagnostics, reject_mojibake=not for_display)

    def read_text(text_diagnostics: list[str]) -> Iterator[str]:
        return stack.enter_context(closing(_iter_text_chunks(file.name, encoding, text_diagnostics)))

    text_prefix = "" if options.separator else next(read_text([]), "")[:_PREFIX_CHARACTERS]
    if description := _find_format(_UNSUPPORTED_TEXT_PATTERNS, text_prefix):
        raise TableError(f"the file is {description}; {_CONVERSION_HINT} (or pass --separator if it is delimited text)")
    file_format = _find_format(_TEXT_FORMAT_PATTERNS, text_prefix)
    spool_path = temporary_directory / "records"
    if file_format is None:
        reader = DelimitedReader(read_text, options, expected_names, diagnostics)
    elif file_format == "JSON Lines":
        reader = RecordReader(file_format, iter_json_records(read_text(diagnostics), diagnostics), spool_path)
    else:
        from optiboost.tables.references import open_references

        reader = open_references(read_text(diagnostics), file_format, spool_path, diagnostics)
    return OpenTable(reader, encoding, compression)


@contextmanager
def annotate_file_errors(path: PathLike, diagnostics: Sequence[str] = ()) -> Iterator[None]:
    """Re-raise read errors as a `TableError` prefixed with the file name."""
    name = "standard input" if path == "-" else repr(os.fspath(path))[1:-1]
    try:
        yield
    except TableError as error:
        # Diagnostics are not printed after an error, but a misdetected encoding may be its cause.
        encoding_hint = "".join(
            f" ({diagnostic})" for diagnostic in diagnostics if diagnostic.startswith(_ENCODING_DIAGNOSTIC)
        )
        raise TableError(f"{name}: {error}{'' if str(error).isascii() else encoding_hint}") from None
    except OSError as error:
        raise TableError(f"{name}: {error.strerror or summarise_error(error)}") from None


@contextmanager
def open_table(
    path: PathLike,
    options: FileOptions,
    expected_names: Sequence[str],
    diagnostics: list[str],
    for_display: bool = False,
) -> Iterator[OpenTable]:
    """Open the table in `path`, using `expected_names` to locate its header.

    With `for_display`, cells that a model must not learn from, such as formulas without a value, are not rejected.
    """
    with annotate_file_errors(path, diagnostics), ExitStack() as stack:
        table = _open_reader(path, options, expected_names, diagnostics, stack, for_display)
        if options.skip_rows and not isinstance(table.reader, DelimitedReader):
            raise TableError(f"--skip-rows applies to delimited text and workbooks, not to {table.reader.file_format}")
        yield table


def read_cells(
    path: PathLike,
    options: FileOptions,
    expected_names: Sequence[str],
    rows: np.ndarray | None = None,
    *,
    keep_repeated_names: bool = False,
) -> RawTable:
    """Read every column as strings without padding. If `rows` (sorted indices) is specified, read only those."""
    with open_table(path, options, expected_names, [], for_display=True) as (reader, encoding, compression):
        columns: list[list[str]] = [[] for _ in reader.names]
        start = 0
        for block in reader.iter_blocks(range(len(columns)), (), ParseOptions(), read_all=False, keep_empty_rows=False):
            end = start + len(block[0])
            selected_rows = slice(None) if rows is None else rows[(start <= rows) & (rows < end)] - start
            for column_index, cells in enumerate(columns):
                cells += block[column_index].to_strings()[selected_rows].tolist()
            start = end
    names = reader.names if keep_repeated_names else number_repeated_names(reader.names, [])
    return RawTable(names, columns, reader.separator, encoding, reader.worksheet, reader.file_format, compression)


def read_reference_records(path: PathLike, options: FileOptions) -> list[str]:
    """Return the text of each record of a RIS or MEDLINE file, without blank lines. Record i is the table's row i."""
    from optiboost.tables.references import iter_record_lines

    with annotate_file_errors(path), ExitStack() as stack:
        file, _ = _open_file(path, stack.enter_context(create_temporary_directory()), stack)
        encoding = options.encoding or _detect_encoding(file, [], reject_mojibake=True)
        chunks = list(_iter_text_chunks(file.name, encoding, []))
        file_format = _find_format(_TEXT_FORMAT_PATTERNS, "".join(chunks[:1])[:_PREFIX_CHARACTERS])
        if file_format not in ("RIS", "MEDLINE"):
            raise TableError("the file is not in RIS or MEDLINE format")
        return ["\n".join([*lines, ""]) for lines in iter_record_lines(chunks, file_format, [])]

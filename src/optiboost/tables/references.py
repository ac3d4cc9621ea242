"""Readers for the RIS and MEDLINE exports of bibliographic databases. Both give the same column names."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import rispy

from optiboost.data.errors import TableError, format_count, format_value
from optiboost.data.schema import TEXT
from optiboost.tables import limits
from optiboost.tables.records import Record, RecordReader, iter_lines

# The other fields, such as pages and accession numbers, identify a record, and notes may hold a reviewer's decision.
_FEATURE_NAMES = ("title", "abstract", "keywords")
_RIS_NAMES = rispy.TAG_KEY_MAPPING | {"JO": "journal"}
# Exporters use either tag. The alias is the field of a record that lacks the main tag.
_RIS_ALIASES = {"T1": "TI", "N2": "AB", "A1": "AU", "Y1": "PY", "JF": "JO"}
_MEDLINE_NAMES = {
    "TI": "title",
    "AB": "abstract",
    "OT": "keywords",
    "MH": "mesh_terms",
    "AU": "authors",
    "JT": "journal",
    "DP": "date",
    "LA": "language",
    "PT": "publication_types",
}
# A word processor may replace the spaces and the hyphen.
_RIS_TAG_PATTERN = re.compile("[A-Z][A-Z0-9][ \xa0]{2}[-–—]")
_MEDLINE_TAG_PATTERN = re.compile("[A-Z][A-Z0-9 \xa0]{3}[-–—]")
_CONTINUATION = "\n"  # Prefixes a value that continues the previous line.


class _TagParser(rispy.RisParser):
    """Returns every line of every tag. By default, rispy drops the repeats of most tags."""

    def __init__(self, start_tag: str, tag_pattern: re.Pattern[str]) -> None:
        super().__init__(mapping={}, list_tags=[], delimiter_tags_mapping={})
        self.START_TAG = start_tag
        self._tag_pattern = tag_pattern
        self.mapping = {start_tag: start_tag, self.UNKNOWN_TAG: "other tags"}

    def parse_line(self, line: str) -> tuple[str | None, str]:
        if self._tag_pattern.match(line):
            return line[:4].rstrip(), line[5:].strip()
        return None, _CONTINUATION + line.strip()

    def parse_record(self, lines: list[str]) -> dict[str, list[str]]:
        (record,) = self.parse_lines(iter([*lines, "ER  -"]))
        if not self._tag_pattern.match(lines[1] if len(lines) > 1 else lines[0]):
            raise TableError(f"the line {format_value(lines[1])} has no tag")
        return {self.START_TAG: [record[self.START_TAG]], **record.get("other tags", {})}


def iter_record_lines(chunks: Iterable[str], file_format: str, diagnostics: list[str]) -> Iterator[list[str]]:
    """Yield the non-blank lines of each record. rispy would silently drop or merge records whose end is missing."""
    is_ris = file_format == "RIS"
    start_prefix = "TY  -" if is_ris else "PMID-"
    lines: list[str] = []
    n_characters = n_skipped = 0
    first_skipped_line = ""
    for line_number, line in enumerate(iter_lines(chunks), 1):
        if not line or line.isspace():
            continue
        if line.startswith(start_prefix):
            if lines and is_ris:
                raise TableError(f"the RIS record before line {line_number:,} has no ER line")
            if lines:
                yield lines
            lines, n_characters = [line], 0
        elif lines:
            lines.append(line)
            n_characters += len(line)
            limits.check_limit(n_characters, limits.MAX_ROW_BYTES, "bytes in a row")
            if line.startswith("ER  -") and is_ris:
                yield lines
                lines = []
        elif _RIS_TAG_PATTERN.match(line):
            raise TableError(f"line {line_number:,} is outside a record; a record starts with {start_prefix!r}")
        else:
            n_skipped += 1
            first_skipped_line = first_skipped_line or line
    if lines and is_ris:
        raise TableError("the last RIS record has no ER line, so the file may be truncated")
    if lines:
        yield lines
    if n_skipped:
        diagnostics.append(
            f"skipped {format_count(n_skipped, 'line')} outside the records, from {format_value(first_skipped_line)}"
        )


def _iter_records(chunks: Iterable[str], file_format: str, diagnostics: list[str]) -> Iterator[Record]:
    is_ris = file_format == "RIS"
    parser = _TagParser("TY", _RIS_TAG_PATTERN) if is_ris else _TagParser("PMID", _MEDLINE_TAG_PATTERN)
    names = _RIS_NAMES if is_ris else _MEDLINE_NAMES
    for lines in iter_record_lines(chunks, file_format, diagnostics):
        tags = parser.parse_record(lines)
        record: Record = {}
        for tag, values in tags.items():
            if is_ris and tag in _RIS_ALIASES and _RIS_ALIASES[tag] not in tags:
                tag = _RIS_ALIASES[tag]
            name = names.get(tag, tag)
            if len(values) > 1:
                # EndNote lists keywords on continuation lines. In other fields, such a line is wrapped text.
                replacement = "\0" if tag == "KW" else " "
                values = "\0".join(values).replace("\0" + _CONTINUATION, replacement).split("\0")
            record[name] = values[0] if len(values) == 1 else " ".join(values) if name == "abstract" else values
        yield record


def open_references(chunks: Iterable[str], file_format: str, spool_path: Path, diagnostics: list[str]) -> RecordReader:
    reader = RecordReader(file_format, _iter_records(chunks, file_format, diagnostics), spool_path, _FEATURE_NAMES)
    reader.default_types = dict.fromkeys(_FEATURE_NAMES, TEXT)
    return reader

"""Reading a sheet's labels, and appending rows without modifying them."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from optiboost.data.errors import TableError, format_value
from optiboost.labelling.sheet import formats
from optiboost.labelling.sheet.keys import KEY_COLUMN
from optiboost.runtime.atomic_write import open_atomic
from optiboost.tables import FileOptions, RawTable, compute_name_keys, read_cells

_MAX_BYTES = 2**28
_FORMULA_ESCAPE = re.compile(r"^'(?=[-+=@])")


@dataclass(frozen=True)
class Sheet:
    """A snapshot of a sheet file. `content` is empty if the file does not exist yet."""

    path: Path
    target: str
    content: bytes
    cells: RawTable | None
    labels: dict[str, str]  # As entered, by key, and "" for an empty cell.

    @classmethod
    def read(cls, path: Path, target: str, encoding: str | None = None) -> Sheet:
        return cls._parse(path, target, _read_content(path), encoding)

    @classmethod
    def _parse(cls, path: Path, target: str, content: bytes, encoding: str | None) -> Sheet:
        if not content:
            return cls(path, target, content, None, {})
        # Parse a temporary copy, so that the cells match `content` even if the file is saved concurrently.
        with tempfile.TemporaryDirectory(prefix="optiboost-") as directory:
            temporary_path = Path(directory, "sheet")
            temporary_path.write_bytes(content)
            try:
                options = FileOptions(header=True, encoding=encoding, quoting=True, skip_rows=0)
                cells = read_cells(temporary_path, options, [KEY_COLUMN, target], keep_repeated_names=True)
                if cells.compression or cells.file_format not in ("delimited text", "xlsx"):
                    raise TableError("rows cannot be added to this type of file; save the sheet as CSV or xlsx")
                labels = _parse_labels(cells, target)
            except TableError as error:
                cause = str(error).removeprefix(f"{temporary_path}: ").replace("--encoding", "--labels-encoding")
                raise TableError(f"{path}: {cause}") from None
        return cls(path, target, content, cells, labels)

    def append_rows(self, labels: dict[str, str], columns: Sequence[tuple[str, Sequence[str]]]) -> Sheet:
        """Atomically append a row for each key of `labels`, with its cells in `columns`. Return the new snapshot."""
        self._check_not_locked()
        names = [KEY_COLUMN, self.target, *(name for name, _ in columns)]
        rows = list(zip(labels, labels.values(), *(cells for _, cells in columns), strict=True))
        content = self._serialize_with_rows(names, rows)
        extended_sheet = self._parse_and_validate(content, labels)
        try:
            with open_atomic(self.path) as file:
                file.write(content)
                if _read_content(self.path) != self.content:
                    raise TableError(f"{self.path} was saved during this run, so no rows were added; run again")
        except PermissionError:
            raise TableError(f"{self.path} cannot be written; if it is open, close it and run again") from None
        return extended_sheet

    def _check_not_locked(self) -> None:
        """A spreadsheet program would offer to reload the modified file, which would discard unsaved labels."""
        path = self.path.resolve()
        for name in (f".~lock.{path.name}#", f"~${path.name}"):  # The lock files of LibreOffice and Excel.
            if path.with_name(name).exists():
                raise TableError(
                    f"{self.path} is open in a spreadsheet, so no rows were added. Save and close it, and run again. "
                    f"If it is closed, delete {path.with_name(name)}"
                )

    def _serialize_with_rows(self, names: list[str], rows: formats.Rows) -> bytes:
        suffix = self.path.suffix.lower()
        if self.cells is None and suffix == ".xlsx":
            return formats.create_workbook([names, *rows])
        if self.cells is None:
            return formats.create_delimited_text([names, *rows], "\t" if suffix == ".tsv" else ",")
        # The user may have moved, removed and added columns.
        indices = [_find_column(_FORMULA_ESCAPE.sub("", name), names) for name in self.cells.names]
        rows = [["" if index is None else row[index] for index in indices] for row in rows]
        if self.cells.worksheet is not None:
            return formats.append_to_workbook(self.content, self.cells, rows)
        return formats.append_to_delimited_text(self.content, self.cells, rows)

    def _parse_and_validate(self, content: bytes, added_labels: dict[str, str]) -> Sheet:
        """Parse the extended sheet, and raise unless it has exactly the existing labels and the added keys."""
        encoding = None if self.cells is None or content.startswith(b"\xef\xbb\xbf") else self.cells.encoding
        sheet = self._parse(self.path, self.target, content, encoding)
        if sheet.labels.keys() != {*self.labels, *added_labels} or not sheet.labels.items() >= self.labels.items():
            raise TableError(
                f"{self.path}: appending rows would lose or change labels, so no rows were added. If the labels are "
                "formulas, replace them with their values"
            )
        return sheet


def _read_content(path: Path) -> bytes:
    if not path.exists():
        return b""
    if not path.is_file() or path.stat().st_size > _MAX_BYTES:
        raise TableError(f"{path} is not a labelling sheet: expected a regular file of at most {_MAX_BYTES >> 20} MiB")
    return path.read_bytes()


def _find_matching_columns(name: str, names: Sequence[str]) -> list[int]:
    """Return the indices of the columns named exactly `name` or, if there are none, equal after normalization."""
    (expected_key,) = compute_name_keys([name])
    exact = [index for index, column_name in enumerate(names) if column_name == name]
    return exact or [index for index, key in enumerate(compute_name_keys(names)) if key == expected_key]


def _find_column(name: str, names: Sequence[str]) -> int | None:
    return next(iter(_find_matching_columns(name, names)), None)


def _get_required_column(cells: RawTable, name: str, hint: str) -> list[str]:
    indices = _find_matching_columns(name, [_FORMULA_ESCAPE.sub("", column_name) for column_name in cells.names])
    if not indices:
        raise TableError(f"there is no column {format_value(name)}; {hint}")
    if len(indices) > 1:
        raise TableError(f"more than one column is named {format_value(name)}; rename the others")
    return cells.columns[indices[0]]


def _parse_labels(cells: RawTable, target: str) -> dict[str, str]:
    keys = _get_required_column(cells, KEY_COLUMN, "--labels takes a new file name, or a sheet that this command wrote")
    label_cells = _get_required_column(cells, target, "pass the same --target in every run")
    labels: dict[str, str] = {}
    for key, cell in zip(map(str.lower, keys), label_cells, strict=True):
        label = _FORMULA_ESCAPE.sub("", cell)
        if not key and label:
            raise TableError(
                f"the label {format_value(label)} is in a row whose {KEY_COLUMN} is empty; restore or delete it"
            )
        if label and labels.get(key) not in (None, "", label):
            raise TableError(
                f"key {key} is duplicated, labelled {format_value(labels[key])} and {format_value(label)}; keep one row"
            )
        is_header = compute_name_keys([key]) == compute_name_keys([KEY_COLUMN])  # Sorting may move a duplicate header.
        if key and not is_header:
            labels[key] = label or labels.get(key, "")
    return labels

"""A pool file as a review's inputs: features, suggestions and existing labels."""

import hashlib
import json
import re
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from optiboost.data.columns import factorize_cells, to_object_array
from optiboost.data.errors import TableError, format_value
from optiboost.data.normalization import compute_match_keys
from optiboost.data.schema import CATEGORY, TypedColumns
from optiboost.labelling.pool_file import PoolFile
from optiboost.labelling.review_project.log import PoolRecord
from optiboost.labelling.review_project.settings import ProjectSettings
from optiboost.labelling.sheet.keys import KEY_COLUMN
from optiboost.tables.header import find_column_indices

SOURCE_COLUMN = "optiboost_source"
CONFIDENCE_COLUMN = "optiboost_confidence"
RIS_NOTE_PATTERN = re.compile(r"\[optiboost: .*; source=\w+; confidence=[\d.]*\]")
_RESERVED_COLUMNS = (KEY_COLUMN, SOURCE_COLUMN, CONFIDENCE_COLUMN)


class ReviewPool:
    """Parses the pool as the first run did, although appended rows can change what type inference finds."""

    def __init__(self, file: PoolFile, settings: ProjectSettings, stored: PoolRecord | None) -> None:
        options = settings.column_options
        if options != file.column_options:
            file = file.reread(options)
        if stored and not stored.feature_types.items() <= file.table.layout.types.items():
            types = {name: kind for name, kind in stored.feature_types.items() if name in file.table.layout.names}
            file = file.reread(options | {"types": options["types"] | types})
        self.file = file
        self.row_count = len(file.table.labels)
        self._suggested_name = self._find_column(settings.suggested_column, "--suggested")
        self._confidence_name = self._find_column(settings.confidence_column, "--confidence")
        self._hidden_names = {self._suggested_name, self._confidence_name, *_RESERVED_COLUMNS}
        self.record = stored or self._create_record(options["ignore"])

    @cached_property
    def raw_columns(self) -> list[tuple[str, list[str]]]:
        """The unparsed cells of every column except the target."""
        return self.file.read_raw_columns(range(self.row_count))

    def read_visible_columns(self, rows: list[int]) -> list[tuple[str, list[str]]]:
        """Return the cells that the labeller sees. A suggestion would sway the label that it is checked against."""
        return [
            (name, [RIS_NOTE_PATTERN.sub("", cell) for cell in cells] if name == "notes" else cells)
            for name, cells in self.file.read_raw_columns(rows)
            if name not in self._hidden_names
        ]

    def find_change(self) -> str | None:
        """Describe any change other than appended rows, except in the feature values, which `Review` checks."""
        record, layout = self.record, self.file.table.layout
        if lost := [name for name in (*record.feature_types, *record.identity_columns) if name not in layout.names]:
            return f"it has lost the column {format_value(lost[0])}"
        if self.row_count < record.row_count:
            return f"it had {record.row_count:,} rows, and has {self.row_count:,}"
        is_same_file = self.file.digest == record.file_digest
        if (
            not is_same_file
            and self._compute_digest(record.identity_columns, record.row_count) != record.identity_digest
        ):
            return "rows were edited or reordered"
        return None

    def update_record(self) -> None:
        """Make the record describe the present file."""
        if self.file.digest != self.record.file_digest:
            digest = self._compute_digest(self.record.identity_columns, self.row_count)
            self.record = replace(
                self.record, file_digest=self.file.digest, row_count=self.row_count, identity_digest=digest
            )

    def get_features(self, row_count: int) -> Any:
        """Return the features of the first `row_count` rows."""
        table = self.file.table.columns
        if not self.record.feature_types:
            return np.empty((row_count, 0))
        columns = {name: table[name][:row_count] for name in self.record.feature_types}
        types = {name: table.types[name] for name in columns}
        for name, column_type in types.items():
            if column_type.kind == CATEGORY:  # A category's most frequent variant can change as rows are appended.
                keys = compute_match_keys(column_type.levels, table.parse_options.keep_case)
                key_by_category = dict(zip(column_type.levels, keys, strict=True))
                codes, categories = factorize_cells(columns[name].tolist())
                columns[name] = to_object_array(list(map(key_by_category.get, categories)))[codes]
                types[name] = replace(column_type, levels=tuple(keys))
        return TypedColumns(columns, types, table.parse_options)

    def read_labels(self) -> dict[int, str]:
        """Return the labels in the target column by row. In an export, only those that a person gave count."""
        labels = {row: label for row, label in enumerate(self.file.table.labels.tolist()) if label is not None}
        if SOURCE_COLUMN not in self.file.table.layout.names:
            return labels
        sources = dict(self.raw_columns)[SOURCE_COLUMN]
        return {row: label for row, label in labels.items() if sources[row] in ("person", "")}

    def read_suggestions(self, start: int) -> tuple[list[str] | None, np.ndarray | None]:
        """Return the suggested labels, as written, and their confidences, from row `start` on."""
        if self._suggested_name is None:
            return None, None
        labels = dict(self.raw_columns)[self._suggested_name][start:]
        return labels, None if self._confidence_name is None else self._read_confidences(self._confidence_name)[start:]

    def _read_confidences(self, name: str) -> np.ndarray:
        table = self.file.table.columns
        if name not in table or table[name].dtype.kind != "f":
            raise TableError(f"the --confidence column {format_value(name)} must hold numbers, and not be ignored")
        values = table[name] / 100 if table.types[name].unit == "%" else table[name]
        if len(rows := np.flatnonzero((values < 0) | (values > 1))):
            raise TableError(
                f"the --confidence column {format_value(name)} must hold numbers from 0 to 1, or percentages with a % "
                f"sign, but data row {rows[0] + 1:,} has {table[name][rows[0]]:g}"
            )
        return values

    def _find_column(self, name: str | None, option: str) -> str | None:
        if name is None:
            return None
        layout = self.file.table.layout
        name = layout.names[find_column_indices([name], layout.names)[0]]
        if name == layout.target:
            raise TableError(
                f"{option} and --target both name the column {format_value(name)}. Labels in the target column count "
                "as verified, so pass a new column name as --target"
            )
        return name

    def _create_record(self, ignored_names: list[str]) -> PoolRecord:
        layout = self.file.table.layout
        types = {name: kind for name, kind in layout.types.items() if name not in self._hidden_names}
        ignored = {layout.names[index] for index in find_column_indices(ignored_names, layout.names)}
        excluded = {*types, *ignored, layout.target, *_RESERVED_COLUMNS}
        candidates = [name for name in layout.names if name not in excluded or name == self._suggested_name]
        # An empty column identifies nothing, and may be meant for notes.
        names = [name for name in candidates if any(dict(self.raw_columns)[name])]
        return PoolRecord(self.file.digest, self.row_count, types, names, self._compute_digest(names, self.row_count))

    def _compute_digest(self, names: list[str], row_count: int) -> str:
        columns = [compute_match_keys(dict(self.raw_columns)[name][:row_count]) for name in names]
        return hashlib.sha256(json.dumps(columns).encode()).hexdigest()

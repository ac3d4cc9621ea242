"""The schema transform, shared by in-memory tables and files: parsing of untyped columns as their fitted types."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from optiboost.data.categories import UNKNOWN, Vocabulary
from optiboost.data.columns import Column, to_object_array
from optiboost.data.conversion import parse_values, read_texts
from optiboost.data.inference import detect_formats
from optiboost.data.normalization import compute_membership_mask
from optiboost.data.schema import BOOLEAN, CATEGORY, ORDERED, TEXT, ColumnType, ParseOptions


class CategoryMatch(NamedTuple):
    """The result of matching the distinct values of `column` with a column type's categories."""

    column: Column
    codes: np.ndarray  # UNKNOWN for a missing or unknown value.
    unknown_mask: np.ndarray | None  # The values that are neither a category nor missing, or None if there is none.

    def to_floats(self) -> np.ndarray:
        """Return each row's category code, or NaN."""
        return self.column.expand_to_rows(np.where(self.codes == UNKNOWN, np.nan, self.codes))

    def to_strings(self, categories: tuple[str, ...]) -> np.ndarray:
        """Return each row's category, its own text if it is unknown, or None if it is missing."""
        strings = to_object_array([*categories, None])[self.codes]
        if self.unknown_mask is not None:
            strings = np.where(self.unknown_mask, to_object_array(self.column.texts), strings)
        return self.column.expand_to_rows(strings)


class SchemaTransformer[Name: str | int]:
    """Parses columns as `types`. Set `is_file` if the cells come from a file rather than from Python objects."""

    def __init__(self, types: Mapping[Name, ColumnType], parse_options: ParseOptions, is_file: bool = False) -> None:
        self.types = types
        self.parse_options = parse_options
        self._is_file = is_file
        # A marker that is added after training may equal a category, and then takes precedence.
        self._added_markers = parse_options.missing_markers.intersection(parse_options.missing)
        self._vocabularies = {
            name: Vocabulary(name, column_type.levels, parse_options)
            for name, column_type in types.items()
            if column_type.kind in (CATEGORY, ORDERED)
        }

    def update_formats(self, columns: Mapping[Name, Column]) -> None:
        """Detect decimal separators and the date order in a chunk. The first detected order applies to later chunks."""
        type_names = {name: self.types[name].kind for name in columns}
        separators, date_orders = detect_formats(columns, type_names, self.parse_options)
        date_order = self.parse_options.detected_date_order or (date_orders.pop() if len(date_orders) == 1 else None)
        self.parse_options = replace(
            self.parse_options, detected_separators=frozenset(separators), detected_date_order=date_order
        )

    def transform_column(self, name: Name, column: Column) -> np.ndarray | CategoryMatch:
        """Return a categorical column's match, or else each row's float, timestamp, duration or free text."""
        if name in self._vocabularies:
            return self._match_categories(name, column.to_dictionary_encoded())
        if self.types[name].kind == TEXT:
            return read_texts(column, self.parse_options)
        return parse_values(name, column, self.types[name], self.parse_options)

    def lookup_codes(self, name: Name, cells: list[Any]) -> list[int] | None:
        """Return the category or boolean codes of `cells`, or None unless all of them match without normalization."""
        if name not in self._vocabularies:
            is_boolean = self.types[name].kind == BOOLEAN and not self.parse_options.missing
            return cells if is_boolean and set(map(type, cells)) == {bool} else None
        if self._added_markers or self.types[name]._rules.format_category:
            return None
        codes = self._vocabularies[name].lookup_codes(cells)
        return None if UNKNOWN in codes else codes

    def _match_categories(self, name: Name, column: Column) -> CategoryMatch:
        vocabulary = self._vocabularies[name]
        if not self._is_file and (format_category := self.types[name]._rules.format_category):
            codes = np.array(
                [vocabulary.code_by_category.get(format_category(cell), UNKNOWN) for cell in column.values]
            )
        else:
            codes = vocabulary.encode_column(column)
        if self._added_markers:
            codes[compute_membership_mask(column.texts, self._added_markers)] = UNKNOWN
        unknown_mask = codes == UNKNOWN
        if np.count_nonzero(unknown_mask):
            unknown_mask &= column.counts > 0
        if np.count_nonzero(unknown_mask):  # `column.texts` is computed only if it is needed.
            unknown_mask &= ~compute_membership_mask(column.texts, self.parse_options.missing_markers)
        return CategoryMatch(column, codes, unknown_mask if np.count_nonzero(unknown_mask) else None)

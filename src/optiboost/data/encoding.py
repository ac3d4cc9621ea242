"""Encoding of an input container as a numeric `Table`, identically in `fit` and `predict`."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from optiboost.data.alignment import FittedColumns, align_columns
from optiboost.data.categories import UNKNOWN, has_excess_unknowns
from optiboost.data.columns import Column, is_pandas, is_sparse
from optiboost.data.containers import InputTable, read_input, resolve_declared_types, to_canonical_sparse
from optiboost.data.datetimes import extract_calendar_field, to_seconds
from optiboost.data.errors import Diagnostic, format_count, format_value, format_values, warn_at_caller
from optiboost.data.inference import infer_types
from optiboost.data.schema import BOOLEAN, CATEGORY, EMPTY, NUMBER, PLAIN_NUMBER, TEXT, ColumnType, ParseOptions, Schema
from optiboost.data.schema_fit import CategoryCounter, SchemaFit, fit_schema
from optiboost.data.schema_transform import CategoryMatch, SchemaTransformer
from optiboost.data.table import Table
from optiboost.data.time_zones import to_local_seconds
from optiboost.runtime.chunks import make_chunk_slices
from optiboost.runtime.pickling import PickleFieldsMixin

_MAX_SHORT_INPUT_ROWS = 4  # Up to this row count, the fixed cost of building a `Column` dominates.
_MAX_DIAGNOSTICS = 5


@dataclass(frozen=True)
class Encoder(PickleFieldsMixin):
    """The fitted column types, and the encoding that they define.

    The `Table` has one column per input column, followed by the calendar features of the date columns.
    """

    n_columns: int
    names: tuple[str, ...] | None
    types: dict[int, ColumnType] = field(default_factory=dict)  # By column index. Plain numeric columns are omitted.
    parse_options: ParseOptions = field(default_factory=ParseOptions)
    allow_nd: bool = False
    has_default_names: bool = False  # Whether the column labels were 0, 1, 2, ...
    id_columns: tuple[int, ...] = ()  # Record numbers, which are encoded as 0.

    @classmethod
    def fit(
        cls, X: Any, categorical_features: Any = "auto", allow_nd: bool = False, text_features: Any = None
    ) -> tuple[Encoder, Table]:
        """Infer the column types and encode `X`. `text_features` is None if the estimator does not support text."""
        input_table = read_input(X, allow_nd)
        declared_types = resolve_declared_types(categorical_features, text_features, input_table)
        encoder = cls.from_input(input_table, allow_nd)
        diagnostics = []
        if not declared_types and (matrix := input_table.to_numeric_matrix()) is not None:
            encoder = encoder.with_empty_columns(find_empty_columns(matrix))
            table = encoder._build_table(matrix)
        else:
            columns = input_table.read_columns()
            if input_table.is_1d and not declared_types and isinstance(text_features, str):
                # A series of texts is text even if its values repeat or are single words.
                inferred_type = infer_types({0: columns[0]}, {}, encoder.parse_options, False, [])[0]
                declared_types = {0: TEXT} if inferred_type.kind == CATEGORY else {}
            encoder, fit = encoder.fit_columns(columns, declared_types, text_features, input_table.parsed_types)
            diagnostics = fit.diagnostics
            values = encoder._allocate_values(input_table)
            table = encoder._encode_columns(enumerate(fit.columns.values()), values, warn_unknown=False)
        if not input_table.is_parsed:  # The file reader has reported its own diagnostics.
            encoder.warn_about_columns(diagnostics)
        return encoder, table

    @classmethod
    def from_input(cls, input_table: InputTable, allow_nd: bool = False) -> Encoder:
        """Create an encoder that treats every column of `input_table` as a plain number."""
        if duplicate_names := [
            name for name, n_occurrences in Counter(input_table.names or ()).items() if n_occurrences > 1
        ]:
            raise ValueError(f"X has more than one column named {duplicate_names[0]!r}.")
        return cls(
            input_table.shape[1],
            input_table.names,
            parse_options=input_table.parse_options,
            allow_nd=allow_nd,
            has_default_names=input_table.has_default_names,
        )

    def fit_columns(
        self,
        columns: Sequence[Column],
        declared_types: Mapping[int, str],
        text_features: Any,
        parsed_types: Mapping[str, ColumnType] | None = None,
        count_categories: CategoryCounter[str | int] | None = None,
    ) -> tuple[Encoder, SchemaFit[str | int]]:
        """Return a copy with the types that `fit_schema` finds for `columns`, and the result of `fit_schema`."""
        declared_by_key = {self.column_keys[index]: type_name for index, type_name in declared_types.items()}
        parsed_types = parsed_types or {}
        fit = fit_schema(
            dict(zip(self.column_keys, columns, strict=True)),
            self.parse_options,
            declared_types=declared_by_key,
            infer_text=isinstance(text_features, str),
            parsed_types={key: parsed_types[str(key)] for key in self.column_keys if str(key) in parsed_types},
            case_sensitive=declared_by_key,
            count_categories=count_categories,
        )
        types = {
            index: column_type for index, column_type in enumerate(fit.types.values()) if column_type != PLAIN_NUMBER
        }
        return replace(self, types=types), fit

    def with_empty_columns(self, indices: Iterable[int]) -> Encoder:
        """Return a copy for a numeric matrix that has no values in the columns at `indices`."""
        return replace(self, types=dict.fromkeys(sorted(indices), ColumnType(EMPTY)))

    def warn_about_columns(self, diagnostics: list[Diagnostic]) -> None:
        """Emit one warning that names the excluded and modified columns."""
        excluded_keys: dict[str, list[str | int]] = {EMPTY: [], CATEGORY: []}
        for index, column_type in self.types.items():
            if column_type.is_left_out:
                excluded_keys[column_type.kind].append(self.get_column_key(index))
        reasons = {EMPTY: "without values", CATEGORY: "in which no value occurs twice"}
        sentences = [
            f"Training excludes {format_count(len(keys), 'column')} {reasons[type_name]}: {format_values(keys, 20)}."
            for type_name, keys in excluded_keys.items()
            if keys
        ]
        sentences += [diagnostic.format_for_python() for diagnostic in diagnostics[:_MAX_DIAGNOSTICS]]
        if remaining_keys := [diagnostic.column for diagnostic in diagnostics[_MAX_DIAGNOSTICS:]]:
            sentences.append(f"Similar warnings apply to {format_values(remaining_keys, 20)}.")
        if sentences:
            warn_at_caller(" ".join(sentences))

    @property
    def display_names(self) -> list[str]:
        """The columns' names, or x0, x1, … if they have none."""
        return list(self.names or (f"x{column}" for column in range(self.n_columns)))

    @cached_property
    def column_keys(self) -> list[str | int]:
        return [self.get_column_key(column) for column in range(self.n_columns)]

    def get_column_key(self, column: int) -> str | int:
        """Return the name of `column`, or its index if it has none, for use in messages."""
        return self.names[column] if self.names else int(column)

    def get_column_type(self, column: int) -> ColumnType:
        return self.types.get(column, PLAIN_NUMBER)

    @property
    def schema(self) -> Schema:
        return Schema({name: self.get_column_type(column) for column, name in enumerate(self.display_names)})

    @cached_property
    def categories(self) -> dict[int, tuple[str, ...]]:
        """The categories of each unordered categorical column, by column index."""
        return {
            column: column_type.levels for column, column_type in self.types.items() if column_type.kind == CATEGORY
        }

    @cached_property
    def text_columns(self) -> tuple[int, ...]:
        return tuple(column for column, column_type in self.types.items() if column_type.kind == TEXT)

    @cached_property
    def calendar_features(self) -> list[tuple[int, str]]:
        """The source column index and calendar field of each derived column of the `Table`."""
        return [
            (column, calendar_field)
            for column, column_type in self.types.items()
            for calendar_field in column_type.calendar
        ]

    @cached_property
    def n_encoded_columns(self) -> int:
        """The number of columns of the `Table`."""
        return self.n_columns + len(self.calendar_features)

    @cached_property
    def source_columns(self) -> np.ndarray:
        """The input column index of each column of the `Table`."""
        return np.append(np.arange(self.n_columns), np.array([column for column, _ in self.calendar_features], int))

    @cached_property
    def categorical_mask(self) -> np.ndarray:
        return np.isin(np.arange(self.n_encoded_columns), list(self.categories))

    @cached_property
    def _transformer(self) -> SchemaTransformer[str | int]:
        types = {key: self.get_column_type(index) for index, key in enumerate(self.column_keys)}
        return SchemaTransformer(types, self.parse_options)

    @cached_property
    def _fitted_columns(self) -> FittedColumns:
        excluded_indices = frozenset(index for index, column_type in self.types.items() if column_type.is_left_out)
        return FittedColumns(
            self.n_columns, self.names, self.has_default_names, excluded_indices, self.parse_options.ignored_columns
        )

    @cached_property
    def _passthrough_indices(self) -> np.ndarray:
        """The columns in which a number needs no conversion."""
        types = () if self.parse_options.missing else map(self.get_column_type, range(self.n_columns))
        return np.flatnonzero([column_type.kind == NUMBER and column_type.unit != "%" for column_type in types])

    @cached_property
    def _converted_indices(self) -> list[int]:
        return np.setdiff1d(np.arange(self.n_columns), self._passthrough_indices).tolist()

    @cached_property
    def _accepts_numeric_matrix(self) -> bool:
        """Whether a matrix of finite numbers needs no conversion."""
        is_numeric = all(
            column_type.kind in (NUMBER, EMPTY) and column_type.unit != "%" for column_type in self.types.values()
        )
        return is_numeric and not self.parse_options.missing

    def transform(self, X: Any, estimator_name: str = "the model", warn_unknown: bool = True) -> Table:
        """Encode `X`. With `warn_unknown`, warn if it has far more unknown categories than expected."""
        input_table = read_input(X, self.allow_nd)
        has_other_names = input_table.names != self.names or input_table.has_default_names != self.has_default_names
        if has_other_names and not (input_table.is_1d and self.n_columns == 1):  # A series' name is not checked.
            input_table = align_columns(input_table, self._fitted_columns, estimator_name)
        if input_table.shape[1] != self.n_columns:
            raise ValueError(
                f"X has {input_table.shape[1]} features, "
                f"but {estimator_name} is expecting {self.n_columns} features as input."
            )
        if self._accepts_numeric_matrix:
            if (matrix := input_table.to_numeric_matrix(allow_rounding=True)) is not None:
                return self._build_table(matrix)
        elif is_sparse(input_table.source):
            if any(column_type.kind not in (NUMBER, BOOLEAN, EMPTY) for column_type in self.types.values()):
                raise ValueError("The model has category, text or date columns, which a sparse matrix cannot hold.")
            return self._build_table(input_table.source)
        if input_table.shape[0] <= _MAX_SHORT_INPUT_ROWS and self.n_columns > 1 and is_pandas(input_table.source):
            # One conversion is far cheaper than a series per column. For a single column, pandas would convert
            # integer categories with a missing value to floats.
            input_table = replace(input_table, source=input_table.source.to_numpy(object))
        values = self._allocate_values(input_table)
        indices = self._copy_array_columns(input_table, values)
        columns = zip(indices, input_table.read_columns(indices), strict=True) if indices else ()
        return self._encode_columns(columns, values, warn_unknown and not input_table.is_parsed)

    def _allocate_values(self, input_table: InputTable) -> np.ndarray:
        values = np.empty((input_table.shape[0], self.n_encoded_columns), order="F")
        values.fill(np.nan)  # For one row, `np.full` takes three times as long.
        return values

    def _copy_array_columns(self, input_table: InputTable, values: np.ndarray) -> Sequence[int]:
        """Write the columns of an array that need no parsing into `values`, and return the indices of the others."""
        if not input_table.copy_numbers(self._passthrough_indices, values):
            return range(self.n_columns)
        if len(values) > _MAX_SHORT_INPUT_ROWS:
            return self._converted_indices
        cells = input_table.source.T.tolist()
        remaining_indices = []
        for index in self._converted_indices:
            if codes := self._transformer.lookup_codes(self.column_keys[index], cells[index]):
                values[:, index] = codes
            else:
                remaining_indices.append(index)
        return remaining_indices

    def _encode_columns(self, columns: Iterable[tuple[int, Column]], values: np.ndarray, warn_unknown: bool) -> Table:
        """Write the (index, column) pairs of `columns` and the calendar features into `values`."""
        texts = {}
        unknown_messages = []
        for index, column in columns:
            if index in self._fitted_columns.excluded_indices:
                continue
            parsed = self._transformer.transform_column(self.column_keys[index], column)
            if isinstance(parsed, CategoryMatch):
                values[:, index] = parsed.to_floats()
                if warn_unknown and (message := self._describe_excess_unknowns(index, parsed)):
                    unknown_messages.append(message)
            elif index in self.text_columns:
                texts[index] = parsed
            else:
                values[:, index] = to_seconds(parsed) if parsed.dtype.kind in "Mm" else parsed
        rows = 0 if len(values) == 1 else slice(None)  # NumPy scalars are ten times faster than one-element arrays.
        for index, (source, calendar_field) in enumerate(self.calendar_features, self.n_columns):
            local_seconds = to_local_seconds(values[rows, source], self.types[source].time_zone)
            values[rows, index] = extract_calendar_field(local_seconds, calendar_field)
        if unknown_messages:
            details = "; ".join(unknown_messages[:_MAX_DIAGNOSTICS])
            warn_at_caller(f"X has far more unknown categories than expected, which are treated as missing: {details}.")
        return self._build_table(values, texts)

    def _describe_excess_unknowns(self, index: int, match: CategoryMatch) -> str | None:
        column, codes, unknown_mask = match
        if unknown_mask is None:
            return None
        n_unknown = int(column.counts[unknown_mask].sum())
        n_present = n_unknown + int(column.counts[codes != UNKNOWN].sum())
        if not has_excess_unknowns(n_unknown, n_present, self.types[index].unknown_share):
            return None
        example = format_value(column.find_first_cell(unknown_mask)[1])
        return f"{n_unknown / n_present:.0%} of column {format_value(self.get_column_key(index))}, such as {example}"

    def _build_table(self, values: Any, texts: dict[int, np.ndarray] | None = None) -> Table:
        if not isinstance(values, np.ndarray):
            values = to_canonical_sparse(values)
            if np.isinf(values.data).any():
                entries = values.tocoo()
                first_index = np.isinf(entries.data).argmax()
                self._raise_infinity_error(entries.row[first_index], entries.col[first_index])
        elif values.dtype.kind == "f":
            for rows in make_chunk_slices(len(values), values.shape[1]):
                if np.count_nonzero(np.isinf(values[rows])):
                    row, column, *_ = np.argwhere(np.isinf(values[rows]))[0]
                    self._raise_infinity_error(rows.start + row, column)
        return Table(values, self.categorical_mask, texts or {}).clear_columns(self.id_columns)

    def _raise_infinity_error(self, row: int, column: int) -> None:
        raise ValueError(
            f"Input X contains infinity, in row {row} of column {format_value(self.get_column_key(column))}. "
            f"Use NaN for a missing value."
        )


def find_empty_columns(matrix: Any) -> list[int]:
    if not isinstance(matrix, np.ndarray) or matrix.ndim != 2 or matrix.dtype.kind != "f":
        return []
    candidates = np.flatnonzero(np.isnan(matrix[:: 1 + len(matrix) // 100]).all(axis=0))
    return [column for column in candidates.tolist() if np.isnan(matrix[:, column]).all()]

"""A library-independent representation of one column, before type inference."""

import datetime
import itertools
import sys
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np

from optiboost.data.datetimes import ParsedDates, parse_dates
from optiboost.data.normalization import is_missing, normalize_strings, to_canonical_string
from optiboost.data.numbers import EXACT_INTEGER_LIMIT, ParsedNumbers, parse_numbers, shorten_float32
from optiboost.data.schema import CATEGORY, ORDERED
from optiboost.data.time_zones import get_time_zone_name
from optiboost.runtime.pickling import PickleFieldsMixin

NUMBER_TYPES = (int, float, np.integer, np.floating, Decimal)


@dataclass(frozen=True, eq=False)
class Column(PickleFieldsMixin):
    """An array of numbers, timestamps or durations; or, with `codes`, objects where row i is `values[codes[i]]`."""

    values: np.ndarray
    codes: np.ndarray | None = None
    is_utc: bool = False  # Whether timestamps are in UTC rather than naive.
    time_zone: str | None = None  # The zone of the container's dtype, from which the timestamps were converted.
    declared_type: str | None = None  # CATEGORY or ORDERED if the container's dtype is. `values` are then in its order.
    value_counts: np.ndarray | None = None  # In a column summary, the row count of each value.
    is_parsed: bool = False  # Whether a file reader has already applied the column's units, formats and markers.

    @classmethod
    def from_cells(cls, cells: Sequence[Hashable] | np.ndarray) -> Column:
        codes, values = factorize_cells(cells)
        return cls(to_object_array(values), codes)

    @classmethod
    def from_codes(cls, codes: np.ndarray, values: list[Any], declared_type: str | None = None) -> Column:
        """Build a dictionary-encoded column. The code -1 denotes a missing value."""
        return cls(
            to_object_array([*values, None]), np.where(codes < 0, len(values), codes), declared_type=declared_type
        )

    def __len__(self) -> int:
        return len(self.values if self.codes is None else self.codes)

    def select_rows(self, rows: np.ndarray) -> Column:
        if self.codes is None:
            return replace(self, values=self.values[rows])
        used_codes, codes = np.unique(self.codes[rows], return_inverse=True)
        return replace(self, values=self.values[used_codes], codes=codes)

    def to_dictionary_encoded(self) -> Column:
        """Return the column as distinct objects with codes."""
        if self.codes is not None:
            return self
        if len(self.values) == 1:  # `np.unique` would dominate the latency of a single-row prediction.
            unique_values, codes = self.values, np.zeros(1, np.intp)
        else:
            unique_values, codes = np.unique(self.values, return_inverse=True)
        if self.is_utc:
            texts = [None if timestamp is None else timestamp.isoformat() + "Z" for timestamp in unique_values.tolist()]
            return Column(to_object_array(texts), codes, time_zone=self.time_zone)
        return Column(to_object_array(unique_values.tolist()), codes)

    def shorten_floats(self) -> Column:
        """Return a dictionary-encoded column in which a float32 has the same text as the float64 that it rounds."""
        values = self.values.tolist()
        if {float, np.float32, np.float64}.isdisjoint(map(type, values)):
            return self
        values = [
            shorten_float32(float(value)) if isinstance(value, float | np.floating) else value for value in values
        ]
        return replace(self, values=to_object_array(values))

    def expand_to_rows(self, per_value: np.ndarray) -> np.ndarray:
        return per_value if self.codes is None else per_value.take(self.codes)

    def to_strings(self) -> np.ndarray:
        """Return each row's normalized text, as an object array."""
        return self.expand_to_rows(to_object_array(self.texts))

    def find_first_cell(self, value_mask: np.ndarray) -> tuple[int | None, str]:
        """Return the row index (None in a summary) and text of the first cell whose value is in `value_mask`."""
        row = int(self.expand_to_rows(value_mask).argmax())
        value = self.values[row if self.codes is None else self.codes[row]]
        return None if self.value_counts is not None else row, to_canonical_string(value).strip()

    @cached_property
    def counts(self) -> np.ndarray:
        assert self.codes is not None
        return np.bincount(self.codes, minlength=len(self.values)) if self.value_counts is None else self.value_counts

    @cached_property
    def texts(self) -> list[str]:
        """Each value as a normalized string, which is empty for a missing value."""
        return normalize_strings(
            [value if type(value) is str else to_canonical_string(value) for value in self.values.tolist()]
        )

    @cached_property
    def is_number(self) -> np.ndarray:
        """Mask of the values that the container stores as numbers, which have no original text."""
        return np.array([isinstance(value, NUMBER_TYPES) for value in self.values.tolist()], bool)

    @cached_property
    def parsed_numbers(self) -> ParsedNumbers:
        numbers = parse_numbers(self.texts)
        for values in numbers.by_separator.values():
            values[self.is_number] = numbers.by_separator["."][self.is_number]
        return numbers

    @cached_property
    def parsed_dates(self) -> ParsedDates:
        return parse_dates(self.texts)


def to_object_array(values: Sequence[Any]) -> np.ndarray:
    return np.fromiter(values, object, len(values))


def factorize_cells(cells: Sequence[Hashable] | np.ndarray) -> tuple[np.ndarray, list[Any]]:
    """Return each cell's index among the distinct cells, and the distinct cells in order of first occurrence."""
    index_by_cell: dict[Hashable, int] = defaultdict(itertools.count().__next__)
    cells = cells.tolist() if isinstance(cells, np.ndarray) else cells
    return np.fromiter(map(index_by_cell.__getitem__, cells), np.int32, len(cells)), list(index_by_cell)


def is_pandas(X: object, class_name: str = "DataFrame") -> bool:
    return "pandas" in sys.modules and isinstance(X, getattr(sys.modules["pandas"], class_name))


def is_sparse(X: object) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X)


def as_frame(X: Any) -> Any:
    """Return a narwhals frame if `X` is a data frame of any library, otherwise None."""
    if isinstance(X, np.ndarray | list | tuple | Mapping):
        return None
    import narwhals

    frame = narwhals.from_native(X, eager_only=True, pass_through=True)
    return frame if isinstance(frame, narwhals.DataFrame) else None


def read_column(cells: Any) -> Column:
    """Convert an array, or a series of pandas, Arrow or any library that narwhals supports, to a `Column`."""
    if isinstance(cells, Column):
        return cells
    if isinstance(cells, np.ndarray):
        return _from_array(cells)
    if is_pandas(cells, "Series"):
        return _from_pandas(cells)
    import narwhals

    if type(cells).__module__.startswith("pyarrow"):
        cells = sys.modules["pyarrow"].chunked_array([cells]) if not hasattr(cells, "chunks") else cells
    return _from_narwhals(narwhals.from_native(cells, series_only=True))


def _from_array(array: np.ndarray) -> Column:
    dtype_kind = array.dtype.kind
    if dtype_kind == "c":
        raise ValueError("Complex data not supported")
    if dtype_kind in "Mm":
        return Column(array.astype(f"{dtype_kind}8[us]", copy=False))
    if dtype_kind in "biuf":
        return Column(array)
    cells = array.tolist()
    cell_types = set(map(type, cells))
    if cell_types <= {float, type(None)}:
        return Column(np.array(cells, float))
    # Booleans, dates and naive timestamps have a dtype, which avoids parsing their text.
    if cell_types == {bool}:
        return Column(np.array(cells))
    if all(issubclass(cell_type, datetime.date) for cell_type in cell_types):
        column = Column(array) if len(cells) == 1 else Column.from_cells(cells)  # Each conversion is slow.
        if all(getattr(value, "tzinfo", None) is None and value == value for value in column.values.tolist()):
            return Column(column.expand_to_rows(column.values.astype("M8[us]")))
    try:
        return Column.from_cells(cells)
    except TypeError:  # A list or dict is unhashable.
        return Column.from_cells([cell if isinstance(cell, Hashable) else _join_tokens(cell) for cell in cells])


def is_token_list(cell: object) -> bool:
    is_sequence = isinstance(cell, list | tuple | set) or (isinstance(cell, np.ndarray) and cell.ndim == 1)
    return is_sequence and all(isinstance(token, str) for token in cell)  # type: ignore[attr-defined]


def _join_tokens(cell: Any) -> str:
    if not is_token_list(cell):
        # scikit-learn's estimator checks require the words "argument must be", "string" and "number".
        raise TypeError(
            f"each cell of the argument must be a string, a list of strings or a number, not this {type(cell).__name__}"
        )
    return " ".join(sorted(cell) if isinstance(cell, set) else cell)


def _from_pandas(series: Any) -> Column:
    dtype = series.dtype
    if dtype.name == "category":
        return Column.from_codes(
            series.cat.codes.to_numpy(np.int32), list(dtype.categories), _get_declared_type(dtype.ordered)
        )
    if isinstance(dtype, np.dtype):
        return _from_array(series.to_numpy())
    if hasattr(dtype, "pyarrow_dtype"):
        return read_column(series.array.__arrow_array__())
    if getattr(dtype, "tz", None) is not None:
        return replace(
            _from_array(series.dt.tz_convert(None).to_numpy()), is_utc=True, time_zone=get_time_zone_name(dtype.tz)
        )
    if dtype.kind == "f":
        return Column(series.to_numpy(float, na_value=np.nan))
    codes, values = series.factorize()
    return Column.from_codes(codes, values.tolist())


def _get_declared_type(ordered: bool) -> str:
    return ORDERED if ordered else CATEGORY


def _from_arrow_dictionary(chunked: Any, declared_type: str | None) -> Column:
    array = chunked.unify_dictionaries().combine_chunks()
    return Column.from_codes(
        array.indices.cast("int32").fill_null(-1).to_numpy(), array.dictionary.to_pylist(), declared_type
    )


def _from_narwhals(series: Any) -> Column:
    import narwhals as nw

    dtype = series.dtype
    if series.implementation.is_pyarrow() and dtype == nw.Categorical:
        return _from_arrow_dictionary(series.to_native(), _get_declared_type(series.to_native().type.ordered))
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        text = series.cast(nw.String)
        values = list(dtype.categories) if dtype == nw.Enum else text.unique().drop_nulls().to_list()
        if not values:
            return Column.from_codes(np.full(len(text), -1), [])
        codes = text.replace_strict(values, list(range(len(values))), return_dtype=nw.Int64).fill_null(-1)
        return Column.from_codes(
            codes.to_numpy(), values, None if dtype == nw.String else _get_declared_type(dtype == nw.Enum)
        )
    if dtype == nw.Datetime and dtype.time_zone is not None:
        return replace(
            _from_array(series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()),
            is_utc=True,
            time_zone=dtype.time_zone,
        )
    if dtype.is_float() or dtype in (nw.Datetime, nw.Date, nw.Duration):
        return _from_array(series.to_numpy())
    if (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)) or dtype == nw.Boolean:
        array = series.to_numpy()  # Integers are converted to floats if there is a null.
        if array.dtype.kind != "f" or not (np.abs(array) >= EXACT_INTEGER_LIMIT).any():
            return _from_array(array)
    return _from_array(to_object_array([None if is_missing(cell) else cell for cell in series.to_list()]))

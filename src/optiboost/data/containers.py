"""A common interface to the supported input containers."""

import sys
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from optiboost.data.columns import Column, as_frame, is_pandas, is_sparse, is_token_list, read_column, to_object_array
from optiboost.data.errors import ColumnError, Diagnostic
from optiboost.data.normalization import is_missing
from optiboost.data.numbers import EXACT_INTEGER_LIMIT, has_large_integers
from optiboost.data.schema import CATEGORY, TEXT, ColumnType, ParseOptions, TypedColumns
from optiboost.runtime import limits
from optiboost.runtime.chunks import make_chunk_slices
from optiboost.runtime.validation import ParameterError

_DEFAULT_PARSE_OPTIONS = ParseOptions()
_OVERFLOW_MESSAGE = "a date or duration is out of range; if it denotes infinity, replace it with a missing value"
_NUMERIC_CELL_TYPES = frozenset({int, float, np.int64, np.float64, type(None)})


@dataclass(frozen=True)
class InputTable:
    """An input container with a validated shape."""

    source: Any
    shape: tuple[int, ...]
    names: tuple[str, ...] | None
    has_default_names: bool = False  # Whether the column labels are 0, 1, 2, ..., which do not count as feature names.
    parsed_types: Mapping[str, ColumnType] | None = None  # Set if a file reader has already parsed the columns.
    parse_options: ParseOptions = _DEFAULT_PARSE_OPTIONS
    is_1d: bool = False  # Whether `source` is a series or 1D array of texts, which is the table's only column.

    @property
    def is_parsed(self) -> bool:
        return self.parsed_types is not None

    def to_numeric_matrix(self, allow_rounding: bool = False) -> Any:
        """Return the table as a numeric matrix, or None. Large integers may be codes, so they need `allow_rounding`."""
        X = self.source
        if isinstance(X, np.ndarray):
            return X if X.dtype.kind in "biuf" and (allow_rounding or X.ndim > 2 or not has_large_integers(X)) else None
        if not is_pandas(X):
            return X if is_sparse(X) else None
        dtypes = X.dtypes.tolist()
        if not all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes):
            return None
        matrix = X.to_numpy()
        if allow_rounding or all(dtype.kind == "f" for dtype in dtypes):
            return matrix
        max_magnitude = max(np.fmax.reduce(matrix, None), -float(np.fmin.reduce(matrix, None)))
        return None if max_magnitude >= EXACT_INTEGER_LIMIT else matrix

    def _get_series(self) -> list[Any] | np.ndarray:
        X = self.source
        if self.is_1d:
            return [X]
        if isinstance(X, np.ndarray):
            return X.T
        if isinstance(X, Mapping):
            return list(X.values())
        return [series for _, series in X.items()] if is_pandas(X) else list(as_frame(X).iter_columns())

    def read_columns(self, indices: Iterable[int] | None = None) -> list[Column]:
        """Read the columns at `indices`, or all columns."""
        series = self._get_series()
        columns = []
        for index in range(len(series)) if indices is None else indices:
            try:
                column = read_column(series[index])
            except (TypeError, ValueError, OverflowError) as error:
                message = _OVERFLOW_MESSAGE if isinstance(error, OverflowError) else str(error)
                raise ColumnError(Diagnostic(self.names[index] if self.names else index, message)) from None
            columns.append(replace(column, is_parsed=True) if self.is_parsed else column)
        return columns

    def copy_numbers(self, indices: np.ndarray, out: np.ndarray) -> bool:
        """Copy the columns at `indices` to `out` if the source is an array with only numbers there. Return success."""
        X = self.source
        if not isinstance(X, np.ndarray) or X.dtype.kind not in "biufO" or self.is_1d:
            return False
        for rows in make_chunk_slices(*X.shape):
            block = X[rows].take(indices, axis=1)
            if block.dtype == object and not _NUMERIC_CELL_TYPES.issuperset(map(type, block.flat)):
                return False
            try:
                out[rows, indices] = block
            except OverflowError:  # An integer beyond the range of float64, which the parser reports.
                return False
        return True

    def select_rows(self, rows: np.ndarray) -> Any:
        """Return `rows` in the container type of `source`. A sparse `source` must support row indexing."""
        X = self.source
        if self.is_parsed or is_pandas(X):
            return X.take(rows)
        if self.is_1d:
            return _select_cells(X, rows)
        if isinstance(X, Mapping):
            return {name: _select_cells(cells, rows) for name, cells in X.items()}
        if is_sparse(X) or isinstance(X, np.ndarray):
            return X[rows]
        return as_frame(X)[rows.tolist(), :].to_native()

    def select_columns(self, names: tuple[str, ...], selected_names: tuple[str, ...]) -> InputTable:
        """Select `selected_names` from the columns `names`. An absent column is filled with NaN."""
        if names == selected_names:
            return self
        series = dict(zip(names, self._get_series(), strict=True))
        missing_column = np.full(self.shape[0], np.nan)
        source = {name: series.get(name, missing_column) for name in selected_names}
        return replace(self, source=source, shape=(self.shape[0], len(source)), names=selected_names)


def _select_cells(series: Any, rows: np.ndarray) -> Any:
    return series.take(rows) if hasattr(series, "take") else series[rows]


def as_array(cells: Any) -> np.ndarray:
    """Convert `cells` to an array without lossy coercion. Masked cells become missing values."""
    if isinstance(cells, np.ma.MaskedArray):
        if cells.dtype.kind == "f" or cells.ndim > 2:
            return np.ma.filled(cells.astype(float), np.nan)
        if cells.dtype.kind in "Mm":
            return np.where(cells.mask, np.array("NaT", cells.dtype), cells.data)
        return np.where(cells.mask, np.array(None), cells.data) if cells.mask.any() else cells.data
    if not isinstance(cells, list | tuple):
        return np.asarray(cells)
    if len(cells) and type(cells[0]) is str:  # A string dtype would pad every text to the length of the longest.
        return to_object_array(cells)
    array = np.asarray(cells)
    # NumPy coerces a list of strings and numbers to strings, and a list of large integers and NaN to floats.
    may_be_rounded = array.dtype.kind == "f" and len(cells) > 1 and (np.abs(array) >= EXACT_INTEGER_LIMIT).any()
    return np.asarray(cells, object) if array.dtype.kind in "US" or may_be_rounded else array


def _as_series(cells: Any) -> Any:
    """Convert one value of a dict of columns to a series or an array."""
    library = type(cells).__module__.partition(".")[0]
    if library == "pandas" and not is_pandas(cells):
        return sys.modules["pandas"].Series(cells)
    if isinstance(cells, list | tuple) and _has_token_lists(cells):
        return to_object_array(cells)
    return cells if library in ("polars", "pyarrow") or is_pandas(cells, "Series") else as_array(cells)


def _has_token_lists(cells: Sequence[Any]) -> bool:
    return not {list, tuple, set, np.ndarray}.isdisjoint(map(type, cells)) and any(map(is_token_list, cells))


def _is_text_series(series: Any) -> bool:
    """Return whether the 1D `series` holds only strings, token lists and missing values. NaN alone is numeric."""
    if getattr(series.dtype if hasattr(series, "dtype") else None, "kind", "O") not in "OUST":
        return False
    cells = series.to_pylist() if hasattr(series, "to_pylist") else list(series)
    other_cells = [cell for cell in cells if not isinstance(cell, str | bytes) and not is_token_list(cell)]
    return all(isinstance(cell, Hashable) and is_missing(cell) for cell in other_cells)


def _convert_container(X: Any) -> Any:
    """Convert a list of dicts or an Arrow record batch to a supported container, and reject a Dask frame or series."""
    if isinstance(X, list | tuple) and len(X) and isinstance(X[0], Mapping):
        for row, record in enumerate(X):
            if not isinstance(record, Mapping):
                raise ValueError(f"X is a list of dicts, but row {row} has type {type(record).__name__}.")
        names = dict.fromkeys(name for record in X for name in record)
        limits.check_shape(len(X), len(names))
        return {name: [record.get(name) for record in X] for name in names}
    library = type(X).__module__.partition(".")[0]
    if library == "pyarrow" and isinstance(X, sys.modules["pyarrow"].RecordBatch):
        return sys.modules["pyarrow"].Table.from_batches([X])
    if library == "dask" and hasattr(X, "divisions"):
        raise ValueError(f"X is a Dask {type(X).__name__}. Pass X.compute(), or use optiboost.dask with a DataFrame.")
    return X


def read_input(X: Any, allow_nd: bool) -> InputTable:
    """Validate the shape of `X`, and read its column names and any column types that it carries."""
    column_labels = parsed_types = None
    parse_options = _DEFAULT_PARSE_OPTIONS
    is_array = type(X) is np.ndarray or is_sparse(X)
    X = X if is_array else _convert_container(X)
    if is_array:
        shape = X.shape
    elif isinstance(X, Mapping):
        if isinstance(X, TypedColumns):
            parsed_types, parse_options = X.types, X.parse_options
        else:
            X = {name: _as_series(cells) for name, cells in X.items()}
        shapes = {series.shape if hasattr(series, "shape") else (len(series),) for series in X.values()}
        if len(shapes) > 1 or any(len(shape) != 1 for shape in shapes):
            raise ValueError(f"The columns of X must be 1D and equally long, but have shapes {sorted(shapes)}.")
        shape = (*(shapes.pop() if X else (0,)), len(X))
        column_labels = list(X)
    elif is_pandas(X):
        shape = X.shape
        column_labels = X.columns.tolist()
    elif (frame := as_frame(X)) is not None:
        shape = frame.shape
        column_labels = frame.columns
    else:
        type_name = type(X).__name__
        is_series = (
            is_pandas(X, "Series") or hasattr(X, "to_pylist") or (hasattr(X, "to_list") and hasattr(X, "to_arrow"))
        )
        X = X if is_series else as_array(X)
        shape = (len(X),) if is_series else X.shape
        if is_series and isinstance(name := getattr(X, "name", None), str) and name:
            column_labels = [name]
        if not shape:
            raise ValueError(
                f"Expected 2D array, sparse matrix, data frame or dict of columns, got {type_name} instead. "
                "Read a file, or collect a lazy frame, first."
            )
    is_1d = len(shape) == 1 and not is_sparse(X) and _is_text_series(X)
    shape = (*shape, 1) if is_1d else shape
    if len(shape) != 2 and not (allow_nd and len(shape) > 2 and X.dtype.kind in "biuf"):
        raise ValueError(
            f"Expected 2D array, got {len(shape)}D array instead, of shape {shape}. Reshape your data to "
            "one row per sample: X.reshape(-1, 1) for a single column, or X.reshape(1, -1) for a single row."
        )
    if 0 in shape:
        axis_name = "sample" if shape[0] == 0 else "feature"
        raise ValueError(
            f"X is empty: found array with 0 {axis_name}(s) (shape={shape}) while a minimum of 1 is required."
        )
    limits.check_shape(*shape[:2])
    if column_labels is None:
        return InputTable(X, shape, None, is_1d=is_1d)
    has_default_names = isinstance(column_labels[0], Integral) and column_labels == list(range(len(column_labels)))
    names = None if has_default_names else tuple(map(str, column_labels))
    return InputTable(X, shape, names, has_default_names, parsed_types, parse_options, is_1d)


def resolve_declared_types(categorical_features: Any, text_features: Any, input_table: InputTable) -> dict[int, str]:
    """Map column indices to the types declared by `categorical_features` and `text_features`."""
    categorical_indices = resolve_column_indices(
        "categorical_features", categorical_features, input_table.shape[1], input_table.names
    )
    text_indices = resolve_column_indices("text_features", text_features, input_table.shape[1], input_table.names)
    if overlap := set(categorical_indices) & set(text_indices):
        column = input_table.names[min(overlap)] if input_table.names else min(overlap)
        raise ValueError(f"Column {column!r} is in both categorical_features and text_features.")
    if (categorical_indices or text_indices) and (is_sparse(input_table.source) or len(input_table.shape) > 2):
        raise ValueError(f"{'categorical' if categorical_indices else 'text'}_features requires X to be dense and 2D.")
    return dict.fromkeys(categorical_indices, CATEGORY) | dict.fromkeys(text_indices, TEXT)


def resolve_column_indices(parameter: str, selection: Any, n_columns: int, names: tuple[str, ...] | None) -> list[int]:
    if selection is None or (isinstance(selection, str) and selection in ("auto", "from_dtype")):
        return []
    selection_array = np.asarray(selection)
    if selection_array.ndim == 1 and selection_array.dtype == bool and len(selection_array) == n_columns:
        return np.flatnonzero(selection_array).tolist()
    if selection_array.ndim != 1 or (len(selection_array) and selection_array.dtype.kind not in "iuUO"):
        raise ParameterError(
            f"The {parameter!r} parameter must be 'auto', a list of column names or numbers, or "
            f"a mask of {n_columns} booleans. Got {selection!r} instead."
        )
    index_by_name = {name: index for index, name in enumerate(names or ())}
    indices = [column if isinstance(column, Integral) else index_by_name.get(column, -1) for column in selection]
    for column, index in zip(selection, indices, strict=True):
        if not 0 <= int(index) < n_columns:
            raise ValueError(f"{parameter} names column {column!r}, which X does not have.")
    return list(map(int, indices))


def to_canonical_sparse(matrix: Any) -> Any:
    """Convert to float CSR or CSC without duplicate entries or explicit zeros. `matrix` is not modified."""
    if matrix.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if not _has_valid_indices(matrix):
        raise ValueError(f"The sparse matrix X is corrupt: it has indices outside its shape {matrix.shape}.")
    matrix = (matrix if matrix.format == "csc" else matrix.tocsr()).astype(float, copy=False)
    if not (matrix.has_canonical_format and matrix.data.all()):
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    return matrix


def _has_valid_indices(matrix: Any) -> bool:
    """Check the index bounds of `matrix`, which neither SciPy's compiled code nor the kernels do."""

    def is_in_range(indices: np.ndarray, size: int) -> bool:
        return not len(indices) or (indices.min() >= 0 and indices.max() < size)

    if matrix.format == "coo":
        return all(map(is_in_range, matrix.coords, matrix.shape, strict=True))
    if matrix.format not in ("csr", "csc"):
        return True
    major_size, minor_size = matrix.shape if matrix.format == "csr" else matrix.shape[::-1]
    indptr = matrix.indptr
    if len(indptr) != major_size + 1 or indptr[0] != 0 or (indptr[1:] < indptr[:-1]).any():
        return False
    return indptr[-1] <= min(len(matrix.indices), len(matrix.data)) and is_in_range(
        matrix.indices[: indptr[-1]], minor_size
    )

"""Chunked reading of a table with the layout inferred in training."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from optiboost.data.columns import Column
from optiboost.data.errors import TableError, format_count, format_value, format_values
from optiboost.data.file_columns import FeatureParser, read_group_keys
from optiboost.data.schema import NUMBER, ColumnType, TypedColumns
from optiboost.data.text_labels import normalize_labels
from optiboost.tables.file_input import PathLike, open_table
from optiboost.tables.header import compute_name_keys, find_column_indices, number_repeated_names
from optiboost.tables.layout import FileOptions, Layout
from optiboost.tables.validation import raise_column_errors, reject_multiple_labels, reject_totals_row


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of a file.

    Attributes
    ----------
    columns : dict of str to ndarray
        The features, with the names, order and types of the training table.
    identifiers, groups : ndarray of objects or None
        The text of the requested columns. A missing group is None.
    labels : ndarray of objects or None
        One of the model's labels, the original text of an unknown label, or None for a missing label.
    """

    columns: TypedColumns
    identifiers: np.ndarray | None = None
    labels: np.ndarray | None = None
    groups: np.ndarray | None = None

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def take(self, rows: slice | np.ndarray) -> Chunk:
        """Select rows.

        Parameters
        ----------
        rows : slice or ndarray
            Row indices or a boolean mask.

        Returns
        -------
        Chunk
            The selected rows.
        """
        passthrough_columns = (
            None if column is None else column[rows] for column in (self.identifiers, self.labels, self.groups)
        )
        return Chunk(self.columns.take(rows), *passthrough_columns)


def read_chunks(
    path: PathLike,
    layout: Layout,
    options: FileOptions | None = None,
    *,
    identifier: str | None = None,
    target: str | None = None,
    group: str | None = None,
    missing: Sequence[str] = (),
    note: Callable[[str], object] = lambda message: None,
) -> Iterator[Chunk]:
    """Read every row of a file, in order and in bounded memory.

    Parameters
    ----------
    path : path
        The file, or "-" for standard input.
    layout : Layout
        The layout of the training file.
    options : FileOptions, optional
        The format of this file.
    identifier, target, group : str, optional
        Columns to pass through. `group` is optional in the file. Without `target`, a row of empty cells between
        other rows is retained, so that results align with the file's rows.
    missing : sequence of str
        Missing-value markers in addition to those of training.
    note : callable, optional
        Called with each diagnostic message after the last chunk is read.

    Yields
    ------
    Chunk
        At least one row.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from optiboost.tables import read_training
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "sales.csv")
    ...     _ = path.write_text("size,sold\\n1.5,yes\\n2,no\\n")
    ...     [len(chunk) for chunk in read_chunks(path, read_training(path, "sold").layout)]
    [2]
    """
    options = options or FileOptions()
    diagnostics: list[str] = []
    if assumes_no_header := options.header is None and not layout.header:
        options = replace(options, header=False)
    required_names = [name for name, column_type in layout.schema.items() if not column_type.is_left_out]
    with open_table(path, options, required_names, diagnostics) as (table_reader, *_):
        names = number_repeated_names(table_reader.names, diagnostics)
        for file_name, name in zip(table_reader.names, names, strict=True):
            if file_name != name and file_name in required_names and name not in layout.names:
                raise TableError(f"more than one column is named {format_value(file_name)}; rename the others")
        if not table_reader.has_header and options.header is None and layout.header:
            raise TableError("the first line looks like data, not a column name; pass --no-header (or --header)")
        passthrough_names = [name for name in (identifier, target) if name is not None]
        if options.header is False or not (layout.header or set(required_names) <= set(names)):
            names = _assign_positional_names(names, layout, passthrough_names)
        if group is not None and compute_name_keys([group])[0] in compute_name_keys(names):
            passthrough_names.append(group)
        feature_indices = dict(zip(required_names, find_column_indices(required_names, names), strict=True))
        if len(set(feature_indices.values())) < len(feature_indices):
            raise TableError(f"there is no separate column for {format_values(set(feature_indices) - set(names))}")
        passthrough_indices = dict(zip(passthrough_names, find_column_indices(passthrough_names, names), strict=True))
        if target is not None:
            reject_multiple_labels(table_reader, passthrough_indices[target])
        table_reader.set_model_types({index: layout.schema[name] for name, index in feature_indices.items()})
        # In a format without cell types, the schema parses units and thousands separators.
        numeric_indices = {
            column_index
            for name, column_index in feature_indices.items()
            if table_reader.stores_types or _is_plain_number(layout.schema[name])
        } - set(passthrough_indices.values())
        text_indices = (
            {*feature_indices.values(), *passthrough_indices.values()} or {0}
        ) - numeric_indices  # The row count needs one column.
        base_options = replace(layout.conventions, missing=(*layout.missing, *missing))
        parse_options = table_reader.detect_parse_options(
            replace(base_options, decimal=options.decimal, date_order=options.date_order), numeric_indices
        )
        feature_parser = FeatureParser(layout.schema, parse_options)
        n_rows_read = 0
        for block in table_reader.iter_blocks(
            text_indices, numeric_indices, parse_options, read_all=False, keep_empty_rows=target is None
        ):
            if (
                assumes_no_header
                and not n_rows_read
                and feature_indices
                and all(
                    _has_first_value(block[column_index], column_index) for column_index in feature_indices.values()
                )
            ):
                raise TableError(
                    "the first row is 0, 1, 2, ..., like a data frame's default header; pass --header or --no-header"
                )
            reject_totals_row(list(block.values()))
            rows = np.arange(n_rows_read, n_rows_read + max(map(len, block.values())))
            n_rows_read += len(rows)
            passthrough_columns = {name: block[column_index] for name, column_index in passthrough_indices.items()}
            features = {name: block[column_index] for name, column_index in feature_indices.items()}
            try:
                values = feature_parser.parse_chunk(features, rows)
            except TableError:
                raise_column_errors(partial(_parse_columns, feature_parser), features, rows)
                raise
            yield Chunk(
                TypedColumns(values, layout.schema, layout.conventions),
                None if identifier is None else passthrough_columns[identifier].to_strings(),
                None if target is None else normalize_labels(passthrough_columns[target], layout.labels, parse_options),
                read_group_keys(passthrough_columns[group], parse_options) if group in passthrough_columns else None,
            )
    for message in (*diagnostics, *feature_parser.messages.values()):
        note(message)


def _parse_columns(parser: FeatureParser, columns: Mapping[str, Column]) -> None:
    for name, column in columns.items():
        parser.parse_column(name, column)


def _is_plain_number(column_type: ColumnType) -> bool:
    return column_type.kind == NUMBER and not (column_type.unit or column_type.thousands)


def _has_first_value(column: Column, expected: int) -> bool:
    return column.find_first_cell(np.ones(len(column.values), bool))[1] == str(expected)


def _assign_positional_names(names: list[str], layout: Layout, passthrough_names: list[str]) -> list[str]:
    """Name the columns of a headerless file after the training file's columns, with or without the label."""
    if not layout.target:
        passthrough_indices = set(find_column_indices(passthrough_names, names))
        if len(names) - len(passthrough_indices) != len(layout.schema):
            raise TableError(
                f"the table has {format_count(len(names) - len(passthrough_indices), 'column')} to match by position, "
                f"but the model needs {len(layout.schema):,}; remove the others, or name one with --id"
            )
        feature_names = iter(layout.schema)
        return [
            name if column_index in passthrough_indices else next(feature_names)
            for column_index, name in enumerate(names)
        ]
    names_without_target = [name for name in layout.names if name != layout.target]
    for candidate in (layout.names, names_without_target):
        if len(candidate) == len(names):
            return candidate
    raise TableError(
        f"the table has {format_count(len(names), 'column')} to match by position, but the model needs "
        f"{len(layout.names):,}, or {len(names_without_target):,} without the label"
    )

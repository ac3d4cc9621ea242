"""Reading of a full training table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from optiboost.data.columns import Column
from optiboost.data.errors import ColumnError, Diagnostic, TableError, format_value, format_values
from optiboost.data.file_columns import FeatureParser, annotate_row_errors, fit_features, read_group_keys, read_times
from optiboost.data.schema import CATEGORY, DECLARABLE_TYPES, NUMBER, ParseOptions, TypedColumns
from optiboost.data.text_labels import read_labels, reject_continuous_labels, sort_labels
from optiboost.tables.file_input import PathLike, annotate_file_errors, open_table
from optiboost.tables.header import UNNAMED_FIRST_COLUMN, compute_name_keys, find_column_indices, number_repeated_names
from optiboost.tables.layout import FileOptions, Layout
from optiboost.tables.prediction import Chunk
from optiboost.tables.validation import (
    describe_day_counts,
    raise_column_errors,
    reject_multiple_labels,
    reject_totals_row,
)


@dataclass(frozen=True)
class TrainingTable:
    """The training rows of a file.

    Attributes
    ----------
    columns : dict of str to ndarray
        The features: floats, `datetime64[us]`, `timedelta64[us]` or objects. An estimator takes them as X.
    labels : ndarray of objects
        Each row's label, as text.
    skipped : int
        The number of rows without a label.
    notes : list of str
        Diagnostic messages about skipped rows and columns, merged values and assumed formats.
    layout : Layout
        The layout that `read_chunks` needs to parse other files consistently.
    unlabelled : callable
        Returns the rows without a label, as a `Chunk`.
    groups, times : ndarray or None
        Each row's group as a string and its time as a float, if those columns were requested.
    """

    columns: TypedColumns
    labels: np.ndarray
    skipped: int
    notes: list[str]
    layout: Layout
    unlabelled: Callable[[], Chunk]
    groups: np.ndarray | None = None
    times: np.ndarray | None = None


def read_training(
    path: PathLike,
    target: str,
    options: FileOptions | None = None,
    *,
    ignore: Sequence[str] = (),
    types: Mapping[str, str] | None = None,
    missing: Sequence[str] = (),
    not_missing: Sequence[str] = (),
    keep_case: bool = False,
    group: str | None = None,
    time: str | None = None,
    all_rows: bool = False,
) -> TrainingTable:
    """Read the labelled rows of a file.

    Parameters
    ----------
    path : path
        The file, or "-" for standard input.
    target : str
        The label column.
    options : FileOptions, optional
        The format of the file.
    ignore : sequence of str
        Columns to exclude from the features.
    types : mapping of str to str, optional
        For some columns, "number", "boolean", "category", "date", "time", "duration" or "text".
    missing, not_missing : sequence of str
        Markers of missing values to add, and to remove.
    keep_case : bool, default False
        Whether values are case-sensitive.
    group, time : str, optional
        The column that identifies related rows, which is not a feature, and the column that orders the rows.
    all_rows : bool, default False
        Whether to keep the rows without a label too. The file then need not have the label column.

    Returns
    -------
    TrainingTable
        The features and labels, and the layout for reading other files.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "sales.csv")
    ...     _ = path.write_text("size;sold\\n1,5;yes\\n2;no\\n")
    ...     read_training(path, "sold").columns
    {'size': array([1.5, 2. ])}
    """
    options = options or FileOptions()
    types = types or {}
    messages: list[str] = []
    diagnostics: list[Diagnostic] = []
    if unknown_types := set(types.values()) - set(DECLARABLE_TYPES):
        raise TableError(
            f"unknown column type {format_values(sorted(unknown_types))}; choose from {', '.join(DECLARABLE_TYPES)}"
        )
    with open_table(path, options, [target], messages) as (table_reader, *_):
        names = number_repeated_names(table_reader.names, messages)
        if (
            all_rows
            and compute_name_keys([target])[0] not in compute_name_keys(names)
            and f"column{target}" not in names
        ):
            names = [*names, target]
        label_index, group_index, time_index = (
            None if name is None else find_column_indices([name], names)[0] for name in (target, group, time)
        )
        assert label_index is not None
        reject_multiple_labels(table_reader, label_index)
        declared_types = {
            names[column_index]: type_name
            for column_index, type_name in zip(find_column_indices(list(types), names), types.values(), strict=True)
        }
        ignored_indices = {label_index, group_index, *find_column_indices(ignore, names)}
        for column_index, file_name in enumerate(table_reader.names):
            name = names[column_index]
            if file_name == names[label_index] and column_index not in ignored_indices and name not in declared_types:
                ignored_indices.add(column_index)
                messages.append(f"ignored column {format_value(name)}, which repeats the name of the label column")
        default_types = table_reader.default_types
        if default_types is not None:
            ignored_indices |= {
                index for index, name in enumerate(names) if name not in {*default_types, *declared_types}
            }
            messages.append(f"learning from the fields {format_values(default_types)}; --type adds another")
        feature_indices = [column_index for column_index in range(len(names)) if column_index not in ignored_indices]
        text_indices = {
            label_index,
            group_index,
            *(
                column_index
                for column_index in feature_indices
                if declared_types.get(names[column_index], NUMBER) != NUMBER
            ),
        }
        numeric_indices = {
            column_index
            for column_index in (*feature_indices, time_index)
            if column_index is not None and column_index not in text_indices
        }
        base_options = ParseOptions(
            tuple(missing), tuple(not_missing), keep_case, (), options.decimal, options.date_order
        )
        parse_options = table_reader.detect_parse_options(base_options, numeric_indices)
        file_text_indices = [
            column_index for column_index in range(len(table_reader.names)) if column_index in text_indices
        ]
        blocks = list(
            table_reader.iter_blocks(
                file_text_indices, numeric_indices, parse_options, read_all=True, keep_empty_rows=False
            )
        )
        if not blocks:
            raise TableError("the table has no data rows")
        block = blocks.pop()
        n_rows = max(map(len, block.values()))
        label_column = block[label_index] if label_index in block else Column.from_codes(np.full(n_rows, -1), [])
        label_by_value = read_labels(names[label_index], label_column, parse_options, diagnostics)
        selected_mask = label_column.expand_to_rows(np.not_equal(label_by_value, np.array(None))) | all_rows
        rows = np.flatnonzero(selected_mask)
        if not len(rows):
            raise TableError(f"no row has a label in column {format_value(names[label_index])}")
        selected_columns = (
            block
            if selected_mask.all()
            else {column_index: column.select_rows(rows) for column_index, column in block.items()}
        )
        labels = label_column.expand_to_rows(label_by_value)
        labels = labels if selected_mask.all() else labels[rows]
        reject_totals_row(list(selected_columns.values()))
        classes = sort_labels(list(set(label_by_value.tolist()) - {None}))
        if declared_types.get(names[label_index]) != CATEGORY:
            reject_continuous_labels(names[label_index], classes)
        features = {
            names[index]: selected_columns[index]
            for index in feature_indices
            if names[index] in declared_types or not _is_row_index(names[index], selected_columns[index], messages)
        }
        for name, type_name in (default_types or {}).items():
            if name in features and any(features[name].texts):
                declared_types.setdefault(name, type_name)
        times = None
        with annotate_row_errors(rows):
            try:
                values, schema = fit_features(features, declared_types, parse_options, diagnostics, messages)
            except ColumnError:
                raise_column_errors(
                    lambda columns: fit_features(columns, declared_types, parse_options, [], []), features, rows
                )
                raise
            for name, column_type in schema.items():
                if column_type.kind == NUMBER and not column_type.unit and name not in declared_types:
                    diagnostics += describe_day_counts(name, values[name])
            if time_index is not None:
                time_name = names[time_index]
                times = read_times(time_name, selected_columns[time_index], schema.get(time_name), parse_options)
    has_header = table_reader.has_header
    layout = Layout(names[label_index], classes, schema, names, has_header, [*missing], [*not_missing], keep_case)
    skipped_rows = np.flatnonzero(~selected_mask)
    skipped_columns = {column_index: column.select_rows(skipped_rows) for column_index, column in block.items()}

    def read_unlabelled() -> Chunk:
        with annotate_file_errors(path):
            features = {names[index]: skipped_columns[index] for index in feature_indices if names[index] in schema}
            values = FeatureParser(schema, parse_options).parse_chunk(features, skipped_rows)
        return Chunk(
            TypedColumns(values, schema, layout.conventions),
            groups=None if group_index is None else read_group_keys(skipped_columns[group_index], parse_options),
        )

    messages += [diagnostic.format_for_cli() for diagnostic in diagnostics]
    groups = None if group_index is None else read_group_keys(selected_columns[group_index], parse_options)
    columns = TypedColumns(values, schema, layout.conventions)
    return TrainingTable(columns, labels, len(skipped_rows), messages, layout, read_unlabelled, groups, times)


def _is_row_index(name: str, column: Column, messages: list[str]) -> bool:
    """Return whether `column` is a data frame index, which pandas and R save as an unnamed column."""
    is_index = name.startswith("__index_level_")
    if name == UNNAMED_FIRST_COLUMN:
        is_integer = column.values.dtype.kind != "f" or bool((column.values % 1 == 0).all())
        is_index = is_integer and column.to_dictionary_encoded().counts.max() == 1
    if is_index:
        messages.append(f"ignored column {format_value(name)}, a saved row index; name it in --type to keep it")
    return is_index

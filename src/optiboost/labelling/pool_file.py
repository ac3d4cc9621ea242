"""A pool that is read from a file, with the hashes that identify it across runs."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from optiboost.data.errors import TableError
from optiboost.data.sample_groups import encode_groups
from optiboost.runtime.validation import ParameterError
from optiboost.tables import Checksum, FileOptions, TrainingTable, read_cells, read_training
from optiboost.tables.file_input import open_table, read_reference_records


class PoolFile:
    """The rows to label, read from a table file as `optiboost label` reads them.

    Parameters
    ----------
    path : path
        A regular file in any supported table format.
    target : str
        The name of the label column. If the file has that column, its labels are used.
    options : FileOptions or None, default=None
        The file's format. None detects it.
    group : str or None, default=None
        The column that identifies related rows, such as a patient. It must be the same in every run.
    ignore : sequence of str, default=()
        Columns to exclude from the features.
    types : mapping of str to str, or None, default=None
        The types of some columns, as for `optiboost.tables.read_training`.
    missing, not_missing : sequence of str, default=()
        Markers of missing values to add, and to remove. A label in `missing` skips its row.
    keep_case : bool, default=False
        Whether values and labels are case-sensitive.

    Attributes
    ----------
    path : str
        The file.
    table : TrainingTable
        All rows, with None for a missing label.
    column_options : dict
        The parameters from `ignore` to `keep_case`, as JSON values.
    digest : str
        A hash of the file's bytes and the row selection. It is independent of the column options.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "pool.csv")
    ...     _ = path.write_text("size,sold\\n1.5,yes\\n2,\\n")
    ...     PoolFile(path, "sold").table.labels.tolist()
    ['yes', None]
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        target: str,
        options: FileOptions | None = None,
        *,
        group: str | None = None,
        ignore: Sequence[str] = (),
        types: Mapping[str, str] | None = None,
        missing: Sequence[str] = (),
        not_missing: Sequence[str] = (),
        keep_case: bool = False,
    ) -> None:
        self.path = os.fspath(path)
        if self.path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
            raise TableError(f"the pool {self.path} must be a regular file, since every run reads it again")
        self._options = options or FileOptions()
        self._group = group
        self.column_options: dict[str, Any] = {
            "ignore": sorted(ignore),
            "types": dict(types or {}),
            "missing": sorted(missing),
            "not_missing": sorted(not_missing),
            "keep_case": bool(keep_case),
        }
        self.table: TrainingTable = read_training(
            path,
            target,
            self._options,
            ignore=ignore,
            types=types,
            missing=missing,
            not_missing=not_missing,
            keep_case=keep_case,
            group=group,
            all_rows=True,
        )
        self.digest = self._compute_digest()

    def reread(self, column_options: Mapping[str, Any]) -> PoolFile:
        """Read the file again with other column options.

        Parameters
        ----------
        column_options : mapping
            A replacement for the attribute `column_options`.

        Returns
        -------
        pool : PoolFile
            A new instance.
        """
        return PoolFile(self.path, self.table.layout.target, self._options, group=self._group, **column_options)

    def compute_fingerprint(self) -> str:
        """Hash the feature values and the groups.

        Returns
        -------
        fingerprint : str
            It is independent of the file format and of the label column.
        """
        columns = list(self.table.columns.values())
        # The checksum skips missing values, so their indices are hashed too.
        missing_masks = (~column.astype(bool) if column.dtype == object else np.isnan(column) for column in columns)
        checksum = Checksum().add_columns([*columns, *map(np.flatnonzero, missing_masks)])
        return f"{len(self.table.labels)} {checksum.to_hex()}{self._format_group_checksum()}"

    def read_raw_columns(self, rows: Sequence[int]) -> list[tuple[str, list[str]]]:
        """Read the unparsed cells of some rows, for display to the labeller.

        Parameters
        ----------
        rows : sequence of int
            Indices into the pool.

        Returns
        -------
        columns : list of (str, list of str)
            The name of each column except the target, and its cells in the order of `rows`.
        """
        target = self.table.layout.target
        sorted_rows, indices = np.unique(rows, return_inverse=True)
        cells = read_cells(self.path, self._options, [target], sorted_rows)
        self._validate_unchanged()
        return [
            (name, [column[index] for index in indices])
            for name, column in zip(cells.names, cells.columns, strict=True)
            if name != target
        ]

    def read_file_format(self) -> str:
        """Detect the file's format.

        Returns
        -------
        file_format : str
            Its name, such as "RIS" or "Parquet".
        """
        with open_table(self.path, self._options, [self.table.layout.target], []) as table:
            return table.reader.file_format

    def read_records(self) -> list[str]:
        """Read a RIS or MEDLINE file without parsing its fields.

        Returns
        -------
        records : list of str
            The text of each row's record.
        """
        records = read_reference_records(self.path, self._options)
        self._validate_unchanged()
        return records

    def _validate_unchanged(self) -> None:
        """A modified file could show one row's cells under another row's index."""
        if self._compute_digest() != self.digest:
            raise TableError(f"{self.path} has changed since it was read, so nothing was written; read it again")

    def _compute_digest(self) -> str:
        with open(self.path, "rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        return f"{digest} {len(self.table.labels)} {self._options.sheet}{self._format_group_checksum()}"

    def _format_group_checksum(self) -> str:
        """Groups determine the holdout split, unless every group has a single row."""
        n_rows = len(self.table.labels)
        groups = np.arange(n_rows) if self.table.groups is None else encode_groups(self.table.groups, n_rows)
        return "" if groups.max() + 1 == n_rows else f" {Checksum().add_columns([groups]).to_hex()}"


def validate_pool_file(pool: object, in_memory_class: str) -> None:
    """Validate a project's `pool` parameter. `in_memory_class` names the alternative for a table in memory."""
    if not isinstance(pool, PoolFile):
        raise ParameterError(
            f"The 'pool' parameter must be a PoolFile. Got {type(pool).__name__} instead. "
            f"For a table in memory, use {in_memory_class}."
        )

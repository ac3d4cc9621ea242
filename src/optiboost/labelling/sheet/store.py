"""The `LabelStore` that consists of a spreadsheet and its label log."""

import os
from collections.abc import Sequence
from pathlib import Path

from optiboost.data.errors import TableError, format_count, format_value
from optiboost.labelling.pool_file import PoolFile
from optiboost.labelling.sheet.changes import merge_sheet_labels
from optiboost.labelling.sheet.keys import KEY_COLUMN, RowKeyCodec, RowLocation, is_review_key, validate_target_name
from optiboost.labelling.sheet.label_log import LabelLog
from optiboost.labelling.sheet.paths import SheetPaths
from optiboost.labelling.sheet.snapshot import Sheet
from optiboost.labelling.store import DiagnosticHandler, LabelEntry, ProjectState, build_pool_mismatch_error


class SheetStore:
    """A `LabelStore` in a spreadsheet, with the settings and a backup of every label in a JSON file beside it.

    Parameters
    ----------
    path : path
        A CSV, TSV or xlsx file. The first batch creates it.
    encoding : str or None, default=None
        The sheet's text encoding. None detects it.
    accept_changes : bool, default=False
        Whether to continue if more than five labels have changed since the last update.

    Attributes
    ----------
    paths : tuple of Path
        The sheet and the JSON file.

    Examples
    --------
    >>> [path.name for path in SheetStore("labels.xlsx").paths]
    ['labels.xlsx', 'labels.optiboost.json']
    """

    def __init__(
        self, path: str | os.PathLike[str], *, encoding: str | None = None, accept_changes: bool = False
    ) -> None:
        paths = SheetPaths(Path(path))
        self._sheet_path, self._log_path, self._review_log_path = paths.sheet, paths.label_log, paths.review_log
        self.encoding = encoding
        self.accept_changes = accept_changes

    @property
    def paths(self) -> tuple[Path, Path]:
        return self._sheet_path, self._log_path

    def read_state(self, pool: PoolFile) -> ProjectState | None:
        """Read the sheet and the JSON file.

        Parameters
        ----------
        pool : PoolFile
            The project's pool.

        Returns
        -------
        state : ProjectState or None
            None if the JSON file does not exist, or if neither file has a row.
        """
        target = pool.table.layout.target
        validate_target_name(target)
        self._pool = pool
        self._sheet = Sheet.read(self._sheet_path, target, self.encoding)
        if self._review_log_path.exists() or any(map(is_review_key, self._sheet.labels)):
            raise TableError(
                f"{self._sheet_path} belongs to a review. To continue it, repeat the options of its first run, with "
                "--max-error or --find (ReviewProject in Python)"
            )
        label_log = LabelLog.read(self._log_path)
        self._labels = label_log.labels if label_log else {}
        self._previous_labels = label_log.previous_labels if label_log else {}
        return label_log.state if label_log and (self._labels or self._previous_labels or self._sheet.labels) else None

    def read_entries(self, state: ProjectState, log_diagnostic: DiagnosticHandler) -> list[LabelEntry]:
        """Merge the sheet's labels into the backup, and save it.

        Parameters
        ----------
        state : ProjectState
            Its pool fingerprint and seed must be those of the sheet's keys.
        log_diagnostic : callable
            Receives a message about changed or corrupted labels.

        Returns
        -------
        entries : list of LabelEntry
            The sheet's rows, and the labelled rows that were deleted from it.
        """
        self._key_codec = RowKeyCodec(state.pool_fingerprint, state.seed)
        locations = self._decode_keys([*self._sheet.labels, *self._labels])
        self._labels = merge_sheet_labels(
            self._labels, self._previous_labels, self._sheet.labels, self.accept_changes, log_diagnostic
        )
        if self._labels:  # Saved now, so that the labels have a backup even if the project rejects one of them.
            self.write_state(state)
        return [LabelEntry(row, batch, key, self._labels.get(key, "")) for key, (batch, row) in locations.items()]

    def write_state(self, state: ProjectState) -> None:
        """Replace the JSON file atomically.

        Parameters
        ----------
        state : ProjectState
            The state after the current round.
        """
        LabelLog(state, self._labels, self._previous_labels).write(self._log_path)

    def add_entries(self, rows: Sequence[int], batch: int, log_diagnostic: DiagnosticHandler) -> list[LabelEntry]:
        """Append rows to the sheet, and restore any labelled row that was deleted from it.

        Parameters
        ----------
        rows : sequence of int
            Indices into the pool.
        batch : int
            The batch number in the rows' keys.
        log_diagnostic : callable
            Receives a message about restored rows.

        Returns
        -------
        entries : list of LabelEntry
            One unlabelled entry for each of `rows`.
        """
        deleted_labels = {key: label for key, label in self._labels.items() if key not in self._sheet.labels}
        entries = [LabelEntry(row, batch, self._key_codec.encode(RowLocation(batch, row))) for row in rows]
        if labels := deleted_labels | {entry.key: "" for entry in entries}:
            columns = self._pool.read_raw_columns([location.row for location in self._decode_keys([*labels]).values()])
            self._sheet = self._sheet.append_rows(labels, [column for column in columns if column[0] != KEY_COLUMN])
        if deleted_labels:
            log_diagnostic(
                f"restored {format_count(len(deleted_labels), 'labelled row')} missing from the sheet. "
                f"To remove a label, clear its cell; to restart, delete {self._log_path} too"
            )
        return entries

    def _decode_keys(self, keys: list[str]) -> dict[str, RowLocation]:
        locations = {key: location for key in keys if (location := self._key_codec.decode(key))}
        if keys and not locations:
            raise build_pool_mismatch_error(
                f"{self._sheet_path} was started with another pool than {self._pool.path}, or with other options, "
                "such as --seed, --group or --ignore",
                self._pool,
            )
        if invalid_keys := [key for key in keys if key not in locations]:
            raise TableError(
                f"{self._sheet_path}: {format_value(invalid_keys[0])} in column {KEY_COLUMN} is not a key of this "
                "pool; restore the cell or delete its row"
            )
        return locations

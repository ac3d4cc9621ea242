"""The public `ReviewProject` class."""

import logging
import os
from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError

from optiboost.data.errors import TableError, format_count, format_value
from optiboost.labelling.class_list import ClassList, read_class_list
from optiboost.labelling.label_normalization import SKIP_MARKER, read_confirmed_classes
from optiboost.labelling.pool_file import PoolFile, validate_pool_file
from optiboost.labelling.review.review import Review
from optiboost.labelling.review_project.classes import ClassResolver
from optiboost.labelling.review_project.export import validate_export_format, write_export
from optiboost.labelling.review_project.log import ProjectLog, ProjectRecord
from optiboost.labelling.review_project.pool import ReviewPool
from optiboost.labelling.review_project.settings import DEFAULT_DELTA, ProjectSettings
from optiboost.labelling.review_project.summary import ReviewSummary
from optiboost.labelling.sheet.changes import merge_sheet_labels
from optiboost.labelling.sheet.keys import (
    KEY_COLUMN,
    RowLocation,
    encode_review_key,
    is_review_key,
    parse_key,
    validate_target_name,
)
from optiboost.labelling.sheet.paths import SheetPaths, validate_distinct_path, validate_pool_path
from optiboost.labelling.sheet.snapshot import Sheet
from optiboost.labelling.store import DiagnosticHandler
from optiboost.labelling.summary import Batch, BatchStatus
from optiboost.runtime.temporary_directory import create_temporary_directory
from optiboost.runtime.validation import validate_parameter
from optiboost.serialization import ModelFileError


@dataclass
class _Update:
    """The state after the last successful `ReviewProject.update`."""

    record: ProjectRecord
    pool: ReviewPool
    sheet: Sheet
    review: Review


class ReviewProject:
    """A resumable `Review` of a pool file, labelled in a spreadsheet. `optiboost label` runs one round of it.

    Call `update` to read the labels, then `add_batch` to offer the next rows. The first update stores the settings,
    so later runs may omit them. They may change the target's level and add classes; any other change raises.

    Parameters
    ----------
    pool : PoolFile
        The rows to label. Labels in its target column count as a person's. Rows may be appended between runs.
    sheet : path
        A CSV, TSV or xlsx file, which the first batch creates. Its log and a feature cache are kept beside it.
    max_error : float in [0, 1) or None, default=None
        Label every row, with at most this fraction of the pool wrong.
    positive_class : str or None, default=None
        The class to find. It goes with `min_recall`.
    min_recall : float in (0, 1] or None, default=None
        Find at least this fraction of the rows of `positive_class`.
    classes : sequence of str, mapping, Path or None, default=None
        The allowed labels, a mapping from each to its description, or a file with one `label` or
        `label: description` per line. None allows any label.
    suggested_column : str or None, default=None
        The pool's column of unverified labels. It is not shown in the sheet.
    confidence_column : str or None, default=None
        The pool's column with a number in [0, 1] for each suggestion.
    text_model : str, path or None, default=None
        A sentence-embedding model's hub name or directory.
    delta : float in (0, 1) or None, default=None
        The probability that the bound is false at any time. None keeps the stored value, or is 0.05.
    random_state : int or None, default=None
        The seed of a new review. None draws one from the operating system, as does a restart after a lost log.
    confirmed_classes : collection of str, default=()
        Labels to accept although they resemble a typo or a skip marker.
    encoding : str or None, default=None
        The sheet's text encoding. None detects it.
    accept_changes : bool, default=False
        Whether to continue if more than five labels have changed since the last update.
    log_diagnostic : callable or None, default=None
        Receives each message about the pool or changed labels. None logs a warning to the logger "optiboost".

    Attributes
    ----------
    review_ : Review
        The review of the last update, for its results. Labels and batches must go through the project.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from optiboost import PoolFile, ReviewProject
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "pool.csv")
    ...     _ = path.write_text("size\\n" + "".join(f"{row * 37 % 101 / 10}\\n" for row in range(100)))
    ...     project = ReviewProject(PoolFile(path, "sold"), path.with_name("labels.csv"), max_error=0.05)
    ...     project.update()
    ...     len(project.add_batch(20).rows), project.summarise().is_complete
    (20, False)
    """

    def __init__(
        self,
        pool: PoolFile,
        sheet: str | os.PathLike[str],
        *,
        max_error: float | None = None,
        positive_class: str | None = None,
        min_recall: float | None = None,
        classes: ClassList | None = None,
        suggested_column: str | None = None,
        confidence_column: str | None = None,
        text_model: str | os.PathLike[str] | None = None,
        delta: float | None = None,
        random_state: int | None = None,
        confirmed_classes: Collection[str] = (),
        encoding: str | None = None,
        accept_changes: bool = False,
        log_diagnostic: DiagnosticHandler | None = None,
    ) -> None:
        validate_pool_file(pool, "Review")
        validate_target_name(pool.table.layout.target)
        self._paths = SheetPaths(Path(sheet))
        validate_pool_path(pool.path, [self._paths.sheet, self._paths.review_log])
        self._pool_file = pool
        self._requested = ProjectSettings(
            target=pool.table.layout.target,
            column_options=pool.column_options,
            max_error=max_error,
            positive_class=positive_class,
            min_recall=min_recall,
            classes=read_class_list(classes, pool.table.layout.keep_case),
            confirmed_classes=read_confirmed_classes(confirmed_classes),
            suggested_column=suggested_column,
            confidence_column=confidence_column,
            text_model=None if text_model is None else os.fspath(text_model),
            delta=delta,
            random_state=random_state,
        )
        self._class_paths = [Path(classes)] if isinstance(classes, os.PathLike) else []
        self._encoding = encoding
        self._accept_changes = accept_changes
        self._log_diagnostic = log_diagnostic or logging.getLogger("optiboost").warning
        self._log = ProjectLog(self._paths.review_log)
        self._last_update: _Update | None = None

    def update(self) -> None:
        """Read the sheet's and the pool's labels, and log the new ones and the corrections.

        An empty cell is not an answer, so its batch stays pending. A `?` skips the row, which counts as an error.

        Raises
        ------
        ValueError
            If the settings or the pool conflict with the log, or a label may be a typo. No label is lost.
        """
        self._last_update = None  # After a failure, the previous results no longer match the log.
        record, pool, review_content = self._read_log()
        sheet = Sheet.read(self._paths.sheet, record.settings.target, self._encoding)
        # Rounds that the log lacks were shown. Continuing without them would select the evidence by its outcome.
        if unlogged_keys := sorted(sheet.labels.keys() - set(record.keys)):
            record.keys += unlogged_keys
            self._validate_keys(record.keys, pool)
            record.is_restarted, review_content = True, None
        record.labels = merge_sheet_labels(
            record.labels, record.previous_labels, sheet.labels, self._accept_changes, self._log_diagnostic
        )
        review = None if review_content is None else self._load_review(review_content, pool)
        resolver = ClassResolver(record.settings, () if review is None else review.classes_.tolist())
        first_new_row = 0 if review is None else pool.record.row_count
        suggestions = self._read_suggestions(pool, first_new_row, resolver)
        answers = self._read_answers(record, pool, resolver)
        if review is None:
            resolver.validate_positive_class([*answers.values(), *suggestions.get("suggested_labels", ())])
            review = self._create_review(record, pool, resolver.positive_class, suggestions)
        else:
            self._apply_changes(review, record.settings, pool, suggestions)
        self._record_answers(review, answers)
        pool.update_record()
        record.pool = pool.record
        update = _Update(record, pool, sheet, review)
        self._commit(update)
        self._last_update = update
        if unlogged_keys:
            self._log_diagnostic(
                f"{self._log.path} was missing or older than the sheet. The labels are kept, and the evidence for the "
                "bound restarts with a new seed"
            )

    def add_batch(self, n_rows: int = 50) -> Batch:
        """Log the next round, and then append its rows to the sheet. A pending batch must be finished first.

        Parameters
        ----------
        n_rows : int, default=50
            The batch size. A random sample has that size only on average. 0 starts no round.

        Returns
        -------
        batch : Batch
            The added rows, or the reason why there are none.
        """
        validate_parameter("n_rows", n_rows, minimum=0)
        update = self._get_last_update()
        record, review = update.record, update.review
        rows = [] if review.is_complete or not n_rows else review.get_next_batch(n_rows).tolist()
        locations = {key: parse_key(key) for key in record.keys}
        key_by_row = {location.row: key for key, location in locations.items()}
        if new_rows := [row for row in rows if row not in key_by_row]:
            batch_number = 1 + max((location.batch for location in locations.values()), default=0)
            new_keys = self._encode_keys([RowLocation(batch_number, row) for row in new_rows], update.pool)
            key_by_row.update(zip(new_rows, new_keys, strict=True))
            record.keys += new_keys
        self._commit(update)
        added_rows = [row for row in rows if key_by_row[row] not in update.sheet.labels]
        self._append_rows(update, [key_by_row[row] for row in added_rows])

        status: BatchStatus
        if rows:
            status = "added" if added_rows else "pending"
        elif review.is_complete:
            status = "complete"
        else:
            status = "pool_exhausted" if n_rows else "none_requested"
        return Batch(np.array(added_rows, int), len(rows) - len(added_rows), status)

    def summarise(self) -> ReviewSummary:
        """Compute the progress, the bound and the estimates. They are valid at any time.

        Returns
        -------
        summary : ReviewSummary
            The results that describe what `export` would write now.
        """
        update = self._get_last_update()
        return replace(ReviewSummary.from_review(update.review), is_restarted=update.record.is_restarted)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write every row of the pool with its label, `optiboost_source` and `optiboost_confidence`.

        Parameters
        ----------
        path : path
            A file that ends in .csv, .xlsx, .parquet or, for a RIS pool, .ris.
        """
        self.validate_export_path(path)
        update = self._get_last_update()
        write_export(Path(path), update.pool, update.review, self._log_diagnostic)

    def validate_export_path(self, path: str | os.PathLike[str]) -> None:
        """Raise `ValueError` if `export` cannot write this format, or would overwrite one of the project's files.

        Parameters
        ----------
        path : path
            The export file.
        """
        self.validate_output_path(path)
        validate_export_format(Path(path), self._pool_file)

    def validate_output_path(self, path: str | os.PathLike[str]) -> None:
        """Raise `ValueError` if writing a file would overwrite the pool, the sheet, the log or the list of classes.

        Parameters
        ----------
        path : path
            An output file, such as a report.
        """
        paths = self._paths
        inputs = {
            "pool": [Path(self._pool_file.path)],
            "sheet": [paths.sheet],
            "log": [paths.review_log, paths.label_log],
            "list of classes": self._class_paths,
        }
        validate_distinct_path("writing", path, inputs)

    @property
    def review_(self) -> Review:
        return self._get_last_update().review

    def _get_last_update(self) -> _Update:
        if self._last_update is None:
            raise NotFittedError("This ReviewProject has not read its labels yet. Call 'update' first.")
        return self._last_update

    def _read_log(self) -> tuple[ProjectRecord, ReviewPool, bytes | None]:
        """Return the stored record, validated against the pool and the parameters, or a new record."""
        if self._paths.label_log.exists():
            raise self._build_training_sheet_error()
        record, review_content = self._log.read() or (None, None)
        if record is None:
            settings = self._requested.apply_defaults(self._paths.sheet)
            pool = ReviewPool(self._pool_file, settings, None)
            record = ProjectRecord(settings, pool.record)
        else:
            record.settings = record.settings.merge(self._requested, self._paths.sheet, self._log_diagnostic)
            pool = ReviewPool(self._pool_file, record.settings, record.pool)
            if change := pool.find_change():
                raise self._build_pool_change_error(change)
        if review_content is None or pool.file.digest != record.pool.file_digest:
            for message in pool.file.table.notes:
                self._log_diagnostic(message)
        return record, pool, review_content

    def _commit(self, update: _Update) -> None:
        with create_temporary_directory() as directory:
            update.review.save(directory / "review")
            self._log.write(update.record, (directory / "review").read_bytes())

    def _load_review(self, content: bytes, pool: ReviewPool) -> Review:
        features = pool.get_features(pool.record.row_count)
        with create_temporary_directory() as directory:
            (directory / "review").write_bytes(content)
            try:
                return Review.load(directory / "review", features, cache_directory=self._paths.cache_directory)
            except ModelFileError:
                raise self._log.build_corruption_error() from None
            except ValueError as error:
                raise self._build_pool_change_error("rows were edited, reordered or parsed differently") from error

    def _create_review(
        self, record: ProjectRecord, pool: ReviewPool, positive_class: str | None, suggestions: dict[str, Any]
    ) -> Review:
        settings = record.settings
        return Review(
            pool.get_features(pool.row_count),
            max_error=settings.max_error,
            positive_class=positive_class,
            min_recall=settings.min_recall,
            classes=settings.classes or None,
            text_model=settings.text_model,
            delta=settings.delta or DEFAULT_DELTA,
            random_state=None if record.is_restarted else settings.random_state,
            cache_directory=self._paths.cache_directory,
            **suggestions,
        )

    def _apply_changes(
        self, review: Review, settings: ProjectSettings, pool: ReviewPool, suggestions: dict[str, Any]
    ) -> None:
        review.set_target(max_error=settings.max_error, min_recall=settings.min_recall)
        review.add_classes(settings.classes)
        if added_count := pool.row_count - pool.record.row_count:
            review.extend_pool(pool.get_features(pool.row_count), **suggestions)
            self._log_diagnostic(f"the pool has {format_count(added_count, 'new row')}, which the bound now covers")

    def _read_suggestions(self, pool: ReviewPool, start: int, resolver: ClassResolver) -> dict[str, Any]:
        """Return the suggestions from row `start` on, as keyword arguments of `Review`."""
        labels, confidences = pool.read_suggestions(start) if start < pool.row_count else (None, None)
        if labels is None:
            return {}
        missing_markers = pool.file.table.layout.conventions.missing_markers
        classes = resolver.resolve_suggestions(labels, missing_markers, self._log_diagnostic)
        return {"suggested_labels": classes, "suggested_confidence": confidences}

    def _read_answers(self, record: ProjectRecord, pool: ReviewPool, resolver: ClassResolver) -> dict[int, str | None]:
        """Return the class, or None for a skip, of each answered row. A label in the sheet overrides the pool's."""
        pool_labels = pool.read_labels()
        names = resolver.resolve_trusted(dict.fromkeys(pool_labels.values(), f"in {pool.file.path}"))
        skip_markers = {SKIP_MARKER, *pool.file.table.layout.missing}
        entered = resolver.resolve_entered(
            {k: label for k, label in record.labels.items() if label not in skip_markers}
        )
        answers: dict[int, str | None] = {parse_key(key).row: None for key in record.labels}
        answers.update((row, names[label]) for row, label in pool_labels.items())
        answers.update((parse_key(key).row, label) for key, label in entered.items())
        return answers

    def _record_answers(self, review: Review, answers: dict[int, str | None]) -> None:
        """Add the answers that differ from the logged ones. An answer cannot be undone, so its removal is a skip."""
        logged = review.get_answers()
        changes: dict[int, Hashable] = {
            row: label for row, label in answers.items() if row not in logged or logged[row] != label
        }
        if withdrawn := [row for row, label in logged.items() if label is not None and row not in answers]:
            changes.update(dict.fromkeys(withdrawn))
            self._log_diagnostic(
                f"{format_count(len(withdrawn), 'label')} removed; such a row counts as skipped until it has a new one"
            )
        if changes:
            review.add_labels(list(changes), np.array(list(changes.values()), object))

    def _append_rows(self, update: _Update, keys: list[str]) -> None:
        """Append unlabelled rows to the sheet, and restore any labelled row that was deleted from it."""
        deleted = {key: label for key, label in update.record.labels.items() if key not in update.sheet.labels}
        if labels := deleted | dict.fromkeys(keys, ""):
            columns = update.pool.read_visible_columns([parse_key(key).row for key in labels])
            update.sheet = update.sheet.append_rows(labels, columns)
        if deleted:
            self._log_diagnostic(f"restored {format_count(len(deleted), 'labelled row')} missing from the sheet")

    def _encode_keys(self, locations: list[RowLocation], pool: ReviewPool) -> list[str]:
        columns = pool.read_visible_columns([location.row for location in locations])
        return [
            encode_review_key(location, [cells[index] for _, cells in columns])
            for index, location in enumerate(locations)
        ]

    def _validate_keys(self, keys: list[str], pool: ReviewPool) -> None:
        """Raise unless each key's checksum matches the cells of its row in the pool."""
        candidates = [key for key in keys if is_review_key(key) and 0 <= parse_key(key).row < pool.row_count]
        if not any(map(is_review_key, keys)) and not self._log.path.exists():
            raise self._build_training_sheet_error()
        expected_keys = set(self._encode_keys(list(map(parse_key, candidates)), pool)) if candidates else set()
        if invalid_keys := [key for key in keys if key not in expected_keys]:
            raise TableError(
                f"{self._paths.sheet}: {format_count(len(invalid_keys), 'key')} in column {KEY_COLUMN}, such as "
                f"{format_value(invalid_keys[0])}, matched no row of {pool.file.path}. Use the first run's pool and "
                "options, or restore or delete those rows of the sheet"
            )
        key_by_row: dict[int, str] = {}
        for key in keys:
            if (other_key := key_by_row.setdefault(parse_key(key).row, key)) != key:
                raise TableError(
                    f"{self._paths.sheet}: keys {other_key} and {key} refer to one row; delete one of them"
                )

    def _build_pool_change_error(self, cause: str) -> TableError:
        return TableError(
            f"{self._pool_file.path} has changed since {self._paths.sheet} was started: {cause}. Only appending rows "
            "is allowed, so restore the pool. To edit it, export the review as CSV, edit the export, and use that "
            "as the pool of a new sheet, which keeps your labels. The sheet is unchanged"
        )

    def _build_training_sheet_error(self) -> TableError:
        return TableError(
            f"{self._paths.sheet} was not started as a review. Choose another name for the review's sheet; to reuse "
            f"labels, copy them into the pool's column {format_value(self._requested.target)}"
        )

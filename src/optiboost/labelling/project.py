"""The labelling loop over a pool file and a label store."""

import logging
import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from sklearn.exceptions import NotFittedError

from optiboost.data.errors import TableError
from optiboost.estimators.base import BoostingClassifier
from optiboost.labelling.class_list import ClassList, build_undeclared_label_error, read_class_list
from optiboost.labelling.label_normalization import SKIP_MARKER, normalize_label, read_confirmed_classes, resolve_labels
from optiboost.labelling.learner import ActiveLearner
from optiboost.labelling.pool_file import PoolFile, validate_pool_file
from optiboost.labelling.query_strategy import QueryStrategy
from optiboost.labelling.sheet.paths import validate_distinct_path, validate_pool_path
from optiboost.labelling.store import DiagnosticHandler, LabelEntry, LabelStore, ProjectState, build_pool_mismatch_error
from optiboost.labelling.summary import Batch, BatchStatus, LabellingSummary, summarise_round
from optiboost.runtime.validation import ParameterError, validate_parameter
from optiboost.serialization.table_model import build_layout_metadata
from optiboost.tables import sort_labels

_RECENT_FRACTION = 0.25
_MODEL_METADATA_KEYS = ("budget", "baseline_error", "delta", "basis", "unit", "trend", "progress")


@dataclass(frozen=True)
class _Update:
    """The results of the last successful `LabellingProject.update`."""

    state: ProjectState
    entries: list[LabelEntry]
    labels: np.ndarray
    learner: ActiveLearner
    summary: LabellingSummary


class LabellingProject:
    """A resumable active learning loop over a pool file. `optiboost label` runs one round of it.

    Call `update` to read the labels and fit the model, then `add_batch` to offer the next rows. The store keeps
    all state, so each round may run in a new process, or on the command line.

    Parameters
    ----------
    pool : PoolFile
        The rows to label. Their values and order must be the same in every round.
    store : LabelStore
        Where rows are offered and labels are kept, such as a `SheetStore`.
    estimator : classifier or None, default=None
        One of optiboost's classifiers. None is `OptimalBoostClassifier()`. It is not stored, so pass it in every round.
    query_strategy : callable or None, default=None
        As for `ActiveLearner`. It is not stored either.
    budget : int or None, default=None
        The planned number of labels, beyond which no rows are added. None keeps the stored budget. The certificate
        uses the budget that was stored when the first validation row was due.
    random_state : int or None, default=None
        The seed of the holdout set, which only the first round can set. None keeps the stored seed, or is 0.
    classes : sequence of str, mapping, Path or None, default=None
        The allowed labels, as for `ReviewProject`. They are not stored. None allows any label.
    confirmed_classes : collection of str, default=()
        Labels to accept although they resemble a typo or a skip marker. They are stored.
    log_diagnostic : callable or None, default=None
        Receives each message about ignored columns or changed labels. None logs a warning to the logger "optiboost".

    Attributes
    ----------
    learner_ : ActiveLearner
        The learner of the last update.
    labels_ : ndarray of objects
        The class of each row of the pool at the last update, or None.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from optiboost import LabellingProject, PoolFile, SheetStore
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "pool.csv")
    ...     _ = path.write_text("size\\n" + "".join(f"{row * 37 % 101 / 10}\\n" for row in range(100)))
    ...     project = LabellingProject(PoolFile(path, "sold"), SheetStore(path.with_name("labels.csv")), budget=60)
    ...     project.update().n_labels, len(project.add_batch(20).rows)
    (0, 20)
    """

    def __init__(
        self,
        pool: PoolFile,
        store: LabelStore,
        *,
        estimator: BoostingClassifier | None = None,
        query_strategy: QueryStrategy | None = None,
        budget: int | None = None,
        random_state: int | None = None,
        classes: ClassList | None = None,
        confirmed_classes: Collection[str] = (),
        log_diagnostic: DiagnosticHandler | None = None,
    ) -> None:
        validate_pool_file(pool, "ActiveLearner")
        if not isinstance(estimator, BoostingClassifier | None):
            raise ParameterError(
                "The 'estimator' parameter must be None or one of optiboost's classifiers, which accept a file's "
                f"columns. Got {estimator!r} instead. For other classifiers, use ActiveLearner."
            )
        validate_parameter("budget", budget, None, minimum=1)
        validate_parameter("random_state", random_state, None, minimum=0)
        validate_pool_path(pool.path, store.paths)
        self.pool = pool
        self.store = store
        self.estimator = estimator
        self.query_strategy = query_strategy
        self.budget = None if budget is None else int(budget)
        self.random_state = None if random_state is None else int(random_state)
        self.classes = read_class_list(classes, pool.table.layout.keep_case)
        self.confirmed_classes = read_confirmed_classes(confirmed_classes)
        self._log_diagnostic = log_diagnostic or logging.getLogger("optiboost").warning
        self._last_update: _Update | None = None
        for message in pool.table.notes:
            self._log_diagnostic(message)

    def update(self, delta: float = 0.05) -> LabellingSummary:
        """Read the store's labels, fit the model to them, and store the round's metrics.

        Parameters
        ----------
        delta : float in (0, 1), default=0.05
            The probability that the bound fails in at least one round.

        Returns
        -------
        summary : LabellingSummary
            The label counts, the error estimate and the certificate.

        Raises
        ------
        ValueError
            If the store does not match the pool, or a label may be a typo. No label is lost.
        """
        validate_parameter("delta", delta, interval="(0, 1)")
        self._last_update = None  # After a failure, the previous results no longer match the store.
        table = self.pool.table
        state = self._read_state()
        entries = list(self.store.read_entries(state, self._log_diagnostic))
        self._validate_declared_labels(entries)
        classes = sorted({*state.classes, *self.confirmed_classes, *self.classes})
        labels = resolve_labels(table, entries, classes)
        learner = ActiveLearner(self.estimator, state.budget, state.seed, query_strategy=self.query_strategy)
        # The reader has resolved the missing-value markers, and a masked array is not checked for them again.
        learner.fit(table.columns, np.ma.masked_array(labels), table.groups)
        summary = summarise_round(learner, labels, _find_recent_rows(entries), state.progress, float(delta))
        state = replace(state, classes=classes, progress=summary.progress)
        self.store.write_state(state)
        self._last_update = _Update(state, entries, labels, learner, summary)
        return summary

    def add_batch(self, n_rows: int = 50) -> Batch:
        """Select the next rows to label, as of the last update, and add them to the store.

        Parameters
        ----------
        n_rows : int, default=50
            The batch size, which the budget may reduce. A last batch without any label is only filled up to it.

        Returns
        -------
        batch : Batch
            The added rows, or the reason why there are none.
        """
        validate_parameter("n_rows", n_rows, minimum=0)
        update = self._get_last_update()
        offered_rows = [entry.row for entry in update.entries]
        last_batch = max((entry.batch for entry in update.entries), default=0)
        last_labels = [entry.label for entry in update.entries if entry.batch == last_batch]
        n_pending = 0 if any(last_labels) else len(last_labels)
        batch_size = n_rows
        if budget := self.budget or update.state.budget:
            batch_size = min(n_rows, update.learner.n_rows_until(budget, offered_rows))
        rows = update.learner.suggest(max(0, batch_size - n_pending), offered_rows)
        batch_number = last_batch if n_pending else last_batch + 1
        update.entries.extend(self.store.add_entries(rows.tolist(), batch_number, self._log_diagnostic))

        status: BatchStatus
        if len(rows):
            status = "added"
        elif n_pending:
            status = "pending"
        elif not n_rows:
            status = "none_requested"
        elif not batch_size and len(update.learner.suggest(1, offered_rows)):
            status = "budget_reached"
        else:
            status = "pool_exhausted"
        return Batch(rows, n_pending, status)

    def save_model(self, path: str | os.PathLike[str]) -> None:
        """Save the model of the last update, with its certificate, the progress and the pool's column layout.

        Parameters
        ----------
        path : path
            The model file, for `optiboost.load` and for every command.

        Raises
        ------
        NotFittedError
            If fewer than two classes have labels.
        """
        self.validate_model_path(path)
        update = self._get_last_update()
        model = update.learner.model_
        table = self.pool.table
        rows = update.learner.training_rows_
        layout = replace(
            table.layout,
            labels=sort_labels(model.classes_.tolist()),
            # Commands that read files for this model must not parse a class such as NA as a missing label.
            not_missing=sorted({*table.layout.not_missing, *update.state.classes}),
        )
        table = replace(table, columns=table.columns.take(rows), labels=update.labels[rows], layout=layout)
        results = update.summary.to_dict()
        metadata = {"labelling": {key: results[key] for key in _MODEL_METADATA_KEYS}}
        model.save(path, metadata=build_layout_metadata(table) | metadata)

    def validate_model_path(self, path: str | os.PathLike[str]) -> None:
        """Raise `ValueError` if saving a model would overwrite the pool or the labels. `save_model` calls this.

        Parameters
        ----------
        path : path
            The model file.
        """
        inputs = {"pool": [Path(self.pool.path)], "labels": self.store.paths}
        validate_distinct_path("saving the model to", path, inputs)

    @property
    def learner_(self) -> ActiveLearner:
        return self._get_last_update().learner

    @property
    def labels_(self) -> np.ndarray:
        return self._get_last_update().labels.copy()

    def _get_last_update(self) -> _Update:
        if self._last_update is None:
            raise NotFittedError("This LabellingProject has not read its labels yet. Call 'update' first.")
        return self._last_update

    def _validate_declared_labels(self, entries: list[LabelEntry]) -> None:
        if not self.classes:
            return
        layout = self.pool.table.layout
        allowed = {
            normalize_label(label, layout.keep_case) for label in (*self.classes, "", SKIP_MARKER, *layout.missing)
        }
        locations = dict.fromkeys(layout.labels, f"in {self.pool.path}") | {entry.label: entry.key for entry in entries}
        for label, location in locations.items():
            if normalize_label(label, layout.keep_case) not in allowed:
                raise build_undeclared_label_error(label, location, self.classes)

    def _read_state(self) -> ProjectState:
        """Return the stored state, validated against the pool and the parameters, or a new state."""
        pool = self.pool
        store_path = self.store.paths[0]
        state = self.store.read_state(pool)
        if state is None:
            return ProjectState(pool.digest, pool.compute_fingerprint(), self.random_state or 0, self.budget)
        if pool.digest != state.pool_digest and pool.compute_fingerprint() != state.pool_fingerprint:
            cause = f"{pool.path}, or its --group, has changed since {store_path} was started"
            raise build_pool_mismatch_error(cause, pool)
        if self.random_state not in (None, state.seed):
            raise TableError(
                f"{store_path} was started with --seed {state.seed} (random_state in Python), "
                "which determines the validation rows"
            )
        state = replace(state, pool_digest=pool.digest)
        if self.budget in (None, state.budget):
            return state
        if not any(entry["checks"] for entry in state.progress):
            return replace(state, budget=self.budget)
        stored_budget = "no budget" if state.budget is None else f"the first budget, {state.budget:,}"
        self._log_diagnostic(
            f"the bound still uses {stored_budget}, since a --budget set after seeing results would bias it"
        )
        return state


def _find_recent_rows(entries: list[LabelEntry]) -> list[int]:
    """Return the labelled rows of the shortest suffix of batches that contains `_RECENT_FRACTION` of the labels."""
    labelled = sorted((entry for entry in entries if entry.label), key=lambda entry: -entry.batch)
    first_batch = labelled[int(_RECENT_FRACTION * (len(labelled) - 1))].batch if labelled else 0
    return [entry.row for entry in labelled if entry.batch >= first_batch]

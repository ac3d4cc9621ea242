"""The public `Review` class."""

import math
import os
import secrets
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from optiboost.bounds.certificate import Certificate
from optiboost.bounds.finite_pool import NO_LABEL
from optiboost.data.labels import check_index_alignment, reject_unlabelled_markers
from optiboost.labelling.review import estimates, storage
from optiboost.labelling.review.calibration import Suggestions
from optiboost.labelling.review.classes import ClassIndex, normalize_label, read_values
from optiboost.labelling.review.events import AnswersEvent, RoundEvent, RowsEvent, decode_event, encode_event
from optiboost.labelling.review.features import PoolFeatures, load_or_compute_features
from optiboost.labelling.review.fingerprint import read_pool
from optiboost.labelling.review.predictor import Predictor
from optiboost.labelling.review.results import Forecast, IntervalEstimate, Progress
from optiboost.labelling.review.rounds import FIT_STREAM, RoundPlanner, create_rng
from optiboost.labelling.review.settings import ReviewSettings, prepare_estimator, read_suggestions
from optiboost.labelling.review.state import ReviewState
from optiboost.labelling.review.target import Target, create_target
from optiboost.runtime.validation import ParameterError, validate_parameter


class Review:
    """Label a whole pool, or find its positives, with a proof that assumes nothing about the rows or the model.

    A review first asks for the rows that its model most likely gets wrong, and then for a random sample of the
    others. Its bound holds at all times at once, so you may look at it and stop whenever you like. It measures
    agreement with the person who labels: do not show them the review's own label for a row of a batch.

    Parameters
    ----------
    X : table
        The pool: an array, a sparse matrix, a data frame or a dict of columns. It is kept, not copied.
    max_error : float in [0, 1) or None, default=None
        Label every row, with at most this fraction of the pool wrong.
    positive_class : label or None, default=None
        The class to find. It goes with `min_recall`.
    min_recall : float in (0, 1] or None, default=None
        Find at least this fraction of the rows of `positive_class`. Pass either this or `max_error`.
    labels : array-like of shape (n_rows,) or None, default=None
        The labels so far, with NaN, None or "" where there is none. They may have been chosen in any way.
    classes : sequence, mapping or None, default=None
        The allowed labels, or a mapping from each to its description. With None, classes may appear at any time.
    suggested_labels : array-like of shape (n_rows,) or None, default=None
        Unverified labels, such as a language model's. They are the first predictions. Some may be missing.
    suggested_confidence : array-like of shape (n_rows,) or None, default=None
        A number in [0, 1] for each suggestion. It need not be calibrated.
    estimator : classifier or None, default=None
        Any scikit-learn classifier that accepts rows of `X`. None is a fast built-in model for any table.
    text_model : str, path or None, default=None
        A sentence-embedding model's hub name or directory. Nothing is downloaded unless it is given.
    delta : float in (0, 1), default=0.05
        The probability that the bound is false at any time during the review.
    random_state : int or None, default=None
        The seed. None draws one from the operating system.
    merge_duplicates : bool or "auto", default="auto"
        Whether identical rows are asked once and share the answer. "auto" merges rows that contain a sentence or two
        continuous measurements, since rows with a few coarse columns can coincide and differ in label. It does not
        merge a group of more than 10 rows and 1% of the pool, which one answer should not settle unchecked.
        Under a recall target, the copies of a positive row are always asked too.
    cache_directory : str, path or None, default=None
        A directory in which to keep the pool's features and embeddings between processes.

    Attributes
    ----------
    labels_ : ndarray of shape (n_rows,)
        The person's label, or else the prediction. None where there is neither.
    is_manual_ : ndarray of bool
        Whether a person labelled the row or a duplicate of it.
    is_skipped_ : ndarray of bool
        Whether the row's latest answer was a skip.
    source_ : ndarray of str
        "person", "suggestion", "model" or "none".
    confidence_ : ndarray of float
        The estimated probability that the label is correct: 1 for a person's, and NaN where there is none.
    classes_ : ndarray
        The declared classes, or those seen so far in sorted order.
    progress_ : list of Progress
        The state at the start of each round, and now.
    seed_ : int
        The seed in use.

    Examples
    --------
    >>> import numpy as np
    >>> from optiboost import Review
    >>> X = np.random.default_rng(0).normal(size=(3000, 2))
    >>> y = X[:, 0] > X[:, 1]
    >>> review = Review(X, max_error=0.02, random_state=0)
    >>> while not review.is_complete:
    ...     indices = review.get_next_batch()
    ...     review.add_labels(indices, y[indices])
    >>> review.certificate().bound <= 0.02, int(review.is_manual_.sum()) < 600
    (True, True)
    """

    def __init__(
        self,
        X: Any,
        *,
        max_error: float | None = None,
        positive_class: Hashable = None,
        min_recall: float | None = None,
        labels: ArrayLike | None = None,
        classes: Iterable[Hashable] | Mapping[Hashable, str] | None = None,
        suggested_labels: ArrayLike | None = None,
        suggested_confidence: ArrayLike | None = None,
        estimator: Any = None,
        text_model: str | os.PathLike[str] | None = None,
        delta: float = 0.05,
        random_state: int | None = None,
        merge_duplicates: bool | Literal["auto"] = "auto",
        cache_directory: str | os.PathLike[str] | None = None,
    ) -> None:
        target = create_target(max_error, min_recall)
        positive_class = normalize_label(positive_class, "positive_class")
        if target.is_recall != (positive_class is not None):
            raise ParameterError("The 'positive_class' and 'min_recall' parameters must be passed together.")
        validate_parameter("random_state", random_state, None, minimum=0)
        if isinstance(classes, str):
            raise ParameterError(f"The 'classes' parameter must be a sequence or a mapping of labels. Got {classes!r}.")
        settings = ReviewSettings(
            target=target,
            delta=delta,
            seed=secrets.randbits(128) if random_state is None else int(random_state),
            merge_duplicates=merge_duplicates,
            text_model=os.fspath(text_model) if isinstance(text_model, os.PathLike) else text_model,
            has_estimator=estimator is not None,
            class_descriptions=dict(classes) if isinstance(classes, Mapping) else {},
        )
        self._attach(X, settings, estimator, cache_directory)
        check_index_alignment(
            X, labels=labels, suggested_labels=suggested_labels, suggested_confidence=suggested_confidence
        )
        if classes is None:  # Declared classes already exclude any marker that is not one of them.
            reject_unlabelled_markers(labels)
        row_count = self._pool.n_rows

        declared = () if classes is None else [normalize_label(label, "classes") for label in classes]
        class_index = ClassIndex(declared, is_closed=classes is not None)
        positive_indices, new_classes = class_index.encode([positive_class], "positive_class", None)
        class_index.extend(new_classes)
        suggestions, new_classes = read_suggestions(
            suggested_labels, suggested_confidence, row_count, class_index, positive_class
        )
        class_index.extend(new_classes)
        first_event = RowsEvent(row_count, self._fingerprint.compute_digest(), [])
        positive_index = int(positive_indices[0]) if target.is_recall else None
        duplicates = self._fingerprint.find_duplicates(merge_duplicates)
        self._state = ReviewState(first_event, class_index, positive_index, duplicates, suggestions)
        self._predictor = Predictor(row_count, target.is_recall)
        if labels is not None:
            codes, new_classes = class_index.encode(read_values(labels, row_count, "labels"), "labels", positive_class)
            rows = np.flatnonzero(codes != NO_LABEL)
            self._state.apply(AnswersEvent(rows, codes[rows], new_classes))
        self._get_features()  # A bad table or text model fails here, and the first batch is quick.

    def _attach(
        self, X: Any, settings: ReviewSettings, estimator: Any, cache_directory: str | os.PathLike[str] | None
    ) -> None:
        """Set what a saved review does not hold."""
        self._settings = settings
        self._cache_directory = None if cache_directory is None else Path(cache_directory)
        self._pool, self._fingerprint = read_pool(X)
        self._estimator = prepare_estimator(estimator, self._pool, settings.seed)
        self._features: PoolFeatures | None = None
        self._cached_bound = (0, 0)  # The number of events, and the error bound after them.

    # The labelling loop

    @property
    def is_complete(self) -> bool:
        """Whether the target is proven. A correction, a skip or new rows can make it False again."""
        return self._get_error_bound() <= self._state.count_allowed_errors(self._settings.target)

    def get_next_batch(self, batch_size: int | None = None) -> np.ndarray:
        """Return the rows to label next.

        Until all of a batch's rows are labelled or skipped, the call returns those that are not. If the review
        must survive a crash, `save` it or store its new `get_log` entries before you show the batch to anyone.

        Parameters
        ----------
        batch_size : int or None, default=None
            The size of a new batch. A random sample has that size only on average, and cannot be cut short. None
            grows the batches with the labels so far, and shrinks them near the end.

        Returns
        -------
        indices : ndarray of int
            Row indices in `X`. It is empty if the target is met, or if every row is labelled or skipped.
        """
        validate_parameter("batch_size", batch_size, None, minimum=1)
        state, settings = self._state, self._settings
        while not (len(state.evidence.pending_rows) or state.evidence.is_answered.all() or self.is_complete):
            if self._predictor.is_stale(state.evidence.labels):
                self._fit()
            planner = RoundPlanner(state, self._predictor, settings.delta)
            self._cached_bound = (0, 0)  # An interrupt could leave new predictions without a logged round.
            planner.update_predictions(settings.target)
            state.apply(
                planner.draw_round(settings.target, batch_size, lambda: self._get_features().dense, settings.seed)
            )
        rows = state.evidence.pending_rows
        # The likeliest positives go first. Otherwise the order must not reveal the model's view, or the pool's.
        keys = self._predictor.scores.ranks[rows] if settings.target.is_recall else self._fingerprint.row_hashes[rows]
        return state.duplicates.select_distinct(rows[np.argsort(keys, kind="stable")])

    def add_labels(self, indices: ArrayLike, labels: ArrayLike) -> None:
        """Record answers: for all or part of the batch, for other rows of your choice, or as corrections.

        Parameters
        ----------
        indices : array-like of int
            Distinct row indices in `X`.
        labels : array-like
            One label per index. NaN, None or "" skips a row, which counts as an error until it is labelled.

        Raises
        ------
        ValueError
            If an index or a label is invalid, in which case nothing is recorded. Also if `indices` is empty while
            only skipped rows keep the target from being met, so that a loop on `is_complete` cannot run forever.
        """
        state = self._state
        rows = np.asarray(indices)
        if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
            raise ValueError(
                f"indices must be a flat sequence of integers, but has shape {rows.shape} and dtype {rows.dtype}."
            )
        codes, new_classes = state.classes.encode(
            read_values(labels, len(rows), "labels"), "labels", self.positive_class
        )
        if len(rows):
            state.apply(AnswersEvent(rows.astype(np.int64), codes, new_classes))
        elif state.evidence.is_answered.all() and not self.is_complete:
            raise ValueError(
                f"The target cannot be met: no rows are left, and the {np.count_nonzero(state.is_skipped):,} skipped "
                "rows count as errors. Label some rows of is_skipped_, or relax the target with set_target."
            )

    def get_answers(self) -> dict[int, Hashable]:
        """Return the latest answer for each row that was passed to `add_labels` or labelled in `labels`.

        Returns
        -------
        answers : dict from row index to label
            None is a skip. Rows that only share a duplicate's answer are not included.
        """
        rows = np.flatnonzero(self._state.is_asked)
        return dict(zip(rows.tolist(), self._state.classes.decode(self._state.labels[rows]).tolist(), strict=True))

    def add_classes(self, classes: Iterable[Hashable]) -> None:
        """Allow more labels than `classes` declared. The evidence so far stays valid.

        Parameters
        ----------
        classes : sequence
            The labels to allow. Those that the review already has are ignored.
        """
        if isinstance(classes, str):
            raise ParameterError(f"The 'classes' parameter must be a sequence of labels. Got {classes!r}.")
        labels = [normalize_label(label, "classes") for label in classes]
        _, new_classes = ClassIndex(self._state.classes.values).encode(labels, "classes", self.positive_class)
        if new_classes:
            self._state.apply(AnswersEvent(np.empty(0, np.int64), np.empty(0, np.int32), new_classes))

    def set_target(self, *, max_error: float | None = None, min_recall: float | None = None) -> None:
        """Change the target's level. The evidence so far stays valid.

        Parameters
        ----------
        max_error : float in [0, 1) or None, default=None
            The new level of an error target.
        min_recall : float in (0, 1] or None, default=None
            The new level of a recall target.
        """
        self._settings = replace(self._settings, target=self._create_like_target(max_error, min_recall))

    def extend_pool(
        self, X: Any, *, suggested_labels: ArrayLike | None = None, suggested_confidence: ArrayLike | None = None
    ) -> None:
        """Append rows to the pool. The evidence is kept, and later rounds let the new rows catch up.

        Parameters
        ----------
        X : table
            The whole pool: the present rows, unchanged and in the same order, and then the new ones.
        suggested_labels, suggested_confidence : array-like of shape (n_new_rows,) or None, default=None
            The suggestions for the new rows alone.
        """
        state = self._state
        pool, fingerprint = read_pool(X)
        fingerprint.validate_prefix(state.row_count, self._fingerprint.compute_digest())
        added_count = pool.n_rows - state.row_count
        added, new_classes = read_suggestions(
            suggested_labels, suggested_confidence, added_count, state.classes, self.positive_class
        )
        if not added_count:
            return
        suggestions = Suggestions(
            np.append(state.suggestions.labels, added.labels),
            np.append(state.suggestions.confidences, added.confidences),
        )
        # Old rows keep their groups, since their shared answers are in the evidence.
        duplicates = fingerprint.find_duplicates(self._settings.merge_duplicates, state.duplicates)
        state.set_row_data(duplicates, suggestions)
        state.apply(RowsEvent(pool.n_rows, fingerprint.compute_digest(), new_classes))
        self._predictor.append_rows(added_count)
        self._pool, self._fingerprint, self._features = pool, fingerprint, None

    # Results

    def certificate(self) -> Certificate:
        """Return the proven bound on the error rate of `labels_`, or on the recall so far.

        It is valid at any time, also in the middle of a batch.

        Returns
        -------
        certificate : Certificate
            Its `bound` refers to this pool alone.
        """
        return estimates.build_certificate(self._state, self._settings, self._get_error_bound())

    def forecast(self, *, max_error: float | None = None, min_recall: float | None = None) -> Forecast:
        """Estimate the number of labels still needed, for the target and for a laxer one.

        Parameters
        ----------
        max_error, min_recall : float or None, default=None
            Another level to estimate for, instead of the target's.

        Returns
        -------
        forecast : Forecast
            An estimate, which is rough until a few batches have been labelled.
        """
        target = self._settings.target
        if max_error is not None or min_recall is not None:
            target = self._create_like_target(max_error, min_recall)
        self._ensure_predictions()
        state, error_bound = self._state, self._get_error_bound()
        open_count = len(state.duplicates.select_distinct(np.flatnonzero(~state.evidence.is_answered)))
        planner = RoundPlanner(state, self._predictor, self._settings.delta)

        def estimate_remaining(target: Target) -> int:
            if error_bound <= state.count_allowed_errors(target) or not open_count:
                return 0
            return min(max(math.ceil(planner.compute_outlook(target).label_count), 1), open_count)

        laxer = target.create_laxer()
        remaining_count = estimate_remaining(target)
        max_found_count = state.found_count + int(np.count_nonzero(~state.evidence.is_answered))
        return Forecast(
            remaining_count=remaining_count,
            label_count=state.label_count,
            row_count=state.row_count,
            level=target.level,
            is_recall=target.is_recall,
            laxer_level=laxer.level,
            laxer_remaining_count=min(estimate_remaining(laxer), remaining_count),
            is_reachable=bool(state.is_skipped.sum() <= target.count_allowed_errors(state.row_count, max_found_count)),
        )

    def estimate_class_counts(self) -> dict[Hashable, IntervalEstimate]:
        """Estimate the number of rows in each class, as the person would label them.

        Returns
        -------
        counts : dict from label to IntervalEstimate
            With probability at least 1 − `delta`, all intervals hold at all times. That is a separate guarantee
            from the certificate's.
        """
        self._ensure_predictions()
        return estimates.estimate_class_counts(self._state, self._predictor, self._settings.delta)

    def estimate_suggestion_error(self) -> IntervalEstimate | None:
        """Estimate the fraction of `suggested_labels` that are wrong.

        Under a recall target, a suggestion is wrong if it confuses the positive class with another.

        Returns
        -------
        error : IntervalEstimate or None
            The interval holds whenever the certificate does. None if there are no suggestions.
        """
        self._ensure_predictions()
        return estimates.estimate_suggestion_error(self._state, self._predictor, self._get_error_bound())

    @property
    def labels_(self) -> np.ndarray:
        return self._state.classes.decode(self._compute_output_classes())

    @property
    def is_manual_(self) -> np.ndarray:
        return self._state.labels != NO_LABEL

    @property
    def is_skipped_(self) -> np.ndarray:
        return self._state.is_skipped

    @property
    def source_(self) -> np.ndarray:
        classes = self._compute_output_classes()
        conditions = [self.is_manual_, classes == NO_LABEL, classes == self._state.suggestions.labels]
        return np.array(["person", "none", "suggestion", "model"], object)[np.select(conditions, range(3), 3)]

    @property
    def confidence_(self) -> np.ndarray:
        state, has_label = self._state, self._compute_output_classes() != NO_LABEL
        calibration = self._predictor.calibrate(state.evidence.labels, state.model_suggestions)
        confidences = np.where(has_label, self._predictor.compute_confidences(calibration), np.nan)
        return np.where(self.is_manual_, 1.0, confidences)

    @property
    def classes_(self) -> np.ndarray:
        return self._state.classes.decode(np.array(self._state.classes.compute_sort_order(), int))

    @property
    def progress_(self) -> list[Progress]:
        state, target = self._state, self._settings.target
        history, row_count = [], 0

        def add_entry(label_count: int, found_count: int, error_bound: int, remaining_count: int) -> None:
            bound = target.compute_metric(error_bound, row_count, found_count)
            history.append(Progress(label_count, found_count, error_bound, bound, remaining_count))

        for event in state.events:
            if isinstance(event, RowsEvent):
                row_count = event.row_count
            elif isinstance(event, RoundEvent):
                add_entry(event.label_count, event.found_count, event.error_bound, event.remaining_count)
        add_entry(state.label_count, state.found_count, self._get_error_bound(), self.forecast().remaining_count)
        return history

    @property
    def seed_(self) -> int:
        return self._settings.seed

    @property
    def max_error(self) -> float | None:
        """The level of an error target, or None."""
        return None if self._settings.target.is_recall else self._settings.target.level

    @property
    def min_recall(self) -> float | None:
        """The level of a recall target, or None."""
        return self._settings.target.level if self._settings.target.is_recall else None

    @property
    def positive_class(self) -> Hashable:
        """The class of a recall target, or None."""
        index = self._state.positive_index
        return None if index is None else self._state.classes.values[index]

    @property
    def class_descriptions(self) -> dict[Hashable, str]:
        """The descriptions from `classes`, to show to the person who labels."""
        return dict(self._settings.class_descriptions)

    @property
    def delta(self) -> float:
        """The probability that the bound is false at any time."""
        return self._settings.delta

    # Persistence

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the review to a file, replacing any old one atomically.

        The file holds data only: the settings, the log, the suggestions and the model's scores. It has no cell
        of `X`, and no estimator.

        Parameters
        ----------
        path : str or path-like
            The file to write.
        """
        storage.write_review(path, self._settings, self._state, self._predictor)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        X: Any,
        *,
        estimator: Any = None,
        cache_directory: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Resume a saved review. It goes on exactly as the original would, and fits nothing until a new batch.

        Always load the latest file: going back to an earlier one discards rounds, which the proof does not allow.

        Parameters
        ----------
        path : str or path-like
            A file that `save` wrote.
        X : table
            The same pool. To add rows, load with the old pool and call `extend_pool`.
        estimator : classifier or None, default=None
            Required if the review was created with one.
        cache_directory : str, path or None, default=None
            As for the constructor.

        Returns
        -------
        review : Review
            The resumed review.
        """
        review = cls.__new__(cls)
        settings, review._state, review._predictor = storage.read_review(path)
        if settings.has_estimator and estimator is None:
            raise ValueError(f"The review in {os.fspath(path)} used a custom estimator. Pass it again as estimator=.")
        review._attach(X, replace(settings, has_estimator=estimator is not None), estimator, cache_directory)
        last_rows = next(event for event in reversed(review._state.events) if isinstance(event, RowsEvent))
        review._fingerprint.validate_prefix(last_rows.row_count, last_rows.pool_digest)
        if review._pool.n_rows > last_rows.row_count:
            raise ValueError(
                f"X has {review._pool.n_rows:,} rows, but the saved review has {last_rows.row_count:,}. Load it with "
                f"the first {last_rows.row_count:,} rows, and pass the whole pool to extend_pool."
            )
        return review

    def get_log(self, start: int = 0) -> list[dict[str, Any]]:
        """Return the append-only log of rows, rounds and answers, from which the certificate can be recomputed.

        Parameters
        ----------
        start : int, default=0
            The index of the first entry to return.

        Returns
        -------
        entries : list of dict
            JSON objects, each with its "index" and a "type" of "rows", "round" or "answers".
        """
        validate_parameter("start", start, minimum=0)
        events = enumerate(self._state.events[start:], start)
        return [{"index": index, **encode_event(event, np.ndarray.tolist)} for index, event in events]

    def replay(self, entries: Iterable[Mapping[str, Any]]) -> None:
        """Catch up with a log, for example after loading a file that was saved before its last entries.

        The answers, the pending batch and the certificate are restored exactly. The model's scores are not in
        the log, so later batches can differ from those that the original would have drawn.

        Parameters
        ----------
        entries : iterable of dict
            Consecutive entries from `get_log`. Those that this review already has are compared and ignored. For
            an entry that adds rows, call `extend_pool` at that point.
        """
        state = self._state
        for entry in entries:
            index = entry["index"]
            event = decode_event(entry, lambda entry, key, dtype: np.array(entry[key], dtype))
            if 0 <= index < len(state.events):
                if encode_event(state.events[index], np.ndarray.tolist) != encode_event(event, np.ndarray.tolist):
                    raise ValueError(f"Log entry {index} differs from this review's, so the log is another review's.")
            elif index != len(state.events):
                raise ValueError(f"Expected log entry {len(state.events)}, but got entry {index}.")
            elif isinstance(event, RowsEvent):
                raise ValueError(f"Log entry {index} extends the pool to {event.row_count:,} rows. Call extend_pool.")
            else:
                state.apply(event)
                if isinstance(event, RoundEvent):
                    is_logged = state.evidence.predictions != NO_LABEL
                    self._predictor.predictions[is_logged] = state.evidence.predictions[is_logged]

    def __repr__(self) -> str:
        target = f"max_error={self.max_error}"
        if self.min_recall is not None:
            target = f"positive_class={self.positive_class!r}, min_recall={self.min_recall}"
        return f"<Review {target}: {self._state.label_count:,} of {self._state.row_count:,} rows answered>"

    # Internals

    def _create_like_target(self, max_error: float | None, min_recall: float | None) -> Target:
        target = create_target(max_error, min_recall)
        if target.is_recall != self._settings.target.is_recall:
            raise ParameterError("A review cannot change between 'max_error' and 'min_recall'. Start a new review.")
        return target

    def _get_features(self) -> PoolFeatures:
        if self._features is None:
            digest = self._fingerprint.compute_digest()
            text_model = self._settings.text_model
            self._features = load_or_compute_features(self._pool, digest, text_model, self._cache_directory)
        return self._features

    def _fit(self) -> None:
        state = self._state
        rng = create_rng(self._settings.seed, FIT_STREAM, state)
        labels, suggestions = state.evidence.labels, state.model_suggestions
        sampled_count = sum(int((draw.probabilities < 1).sum()) for draw in state.evidence.draws)
        self._predictor.fit(labels, sampled_count, suggestions, self._estimator, self._pool, self._get_features, rng)

    def _ensure_predictions(self) -> None:
        """Predict the rows that never had a prediction. They have no exposure, so the bound does not change."""
        state, predictor = self._state, self._predictor
        labels = state.evidence.labels
        rows = np.flatnonzero((labels == NO_LABEL) & (predictor.predictions == NO_LABEL))
        if (len(rows) or predictor.training_size < 0) and not len(state.evidence.pending_rows):
            if predictor.is_stale(labels):
                self._fit()
            predictor.update_predictions(predictor.calibrate(labels, state.model_suggestions), rows, 0.0)

    def _get_error_bound(self) -> int:
        event_count = len(self._state.events)
        if self._cached_bound[0] != event_count:
            bound = self._state.compute_error_bound(self._predictor.predictions, self._settings.delta)
            self._cached_bound = (event_count, bound)
        return self._cached_bound[1]

    def _compute_output_classes(self) -> np.ndarray:
        self._ensure_predictions()
        return estimates.compute_output_classes(self._state, self._predictor)

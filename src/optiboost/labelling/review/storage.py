"""The review file: the archive format of model files, with its own format name and version."""

import os
from dataclasses import asdict
from typing import Any

import numpy as np

from optiboost.bounds.finite_pool import NO_LABEL
from optiboost.labelling.review.calibration import Suggestions
from optiboost.labelling.review.classes import ClassIndex
from optiboost.labelling.review.events import RowsEvent, decode_event, encode_event
from optiboost.labelling.review.fingerprint import DuplicateGroups
from optiboost.labelling.review.predictor import Predictor
from optiboost.labelling.review.scores import RowScores
from optiboost.labelling.review.settings import ReviewSettings
from optiboost.labelling.review.state import ReviewState
from optiboost.labelling.review.target import create_target
from optiboost.learners.toolkit.arrays import ArrayReader, ArrayWriter, check_condition, validate_integer
from optiboost.serialization.archive import open_archive, write_archive
from optiboost.serialization.values import decode_parameters, decode_value, encode_parameters, encode_value
from optiboost.serialization.versions import FileFormat

_FORMAT = FileFormat("optiboost-review", 1, "review file")
_MISSING_CONFIDENCE = -1.0  # The reader rejects NaN.


def write_review(
    path: str | os.PathLike[str], settings: ReviewSettings, state: ReviewState, predictor: Predictor
) -> None:
    """Store the log rather than the evidence, so that loading validates every round."""
    writer = ArrayWriter()
    manifest = {
        "format": _FORMAT.name,
        "version": _FORMAT.version,
        "settings": encode_parameters(asdict(settings), writer),
        "classes": encode_value(state.classes.values[: state.initial_class_count], writer),
        "are_classes_declared": state.classes.is_closed,
        "positive_index": state.positive_index,
        "first_rows": writer.add(state.duplicates.first_rows),
        "suggested_labels": writer.add(state.suggestions.labels),
        "suggested_confidences": writer.add(np.nan_to_num(state.suggestions.confidences, nan=_MISSING_CONFIDENCE)),
        "events": [encode_event(event, writer.add) for event in state.events],
        "predictor": {
            "predictions": writer.add(predictor.predictions),
            "training_size": predictor.training_size,
            "class_count": predictor.class_count,
            "has_model": predictor.has_model,
            "scores": {name: writer.add(array) for name, array in vars(predictor.scores).items()},
        },
    }
    write_archive(path, manifest, writer)


def read_review(path: str | os.PathLike[str]) -> tuple[ReviewSettings, ReviewState, Predictor]:
    """Invert `write_review`. A corrupt or foreign file raises `ModelFileError`."""
    with open_archive(path, _FORMAT) as (manifest, reader):
        parameters = decode_parameters(manifest["settings"], reader)
        level, is_recall = parameters["target"]["level"], parameters["target"]["is_recall"]
        parameters["target"] = create_target(None if is_recall else level, level if is_recall else None)
        state = _read_state(manifest, reader, is_recall)
        predictor = _read_predictor(manifest["predictor"], reader, state)
        return ReviewSettings(**parameters), state, predictor


def _read_state(manifest: dict[str, Any], reader: ArrayReader, is_recall: bool) -> ReviewState:
    first_rows = reader.read_array(manifest, "first_rows", np.int64, min_value=0)
    check_condition((first_rows <= np.arange(len(first_rows))).all(), "a duplicate precedes its original")
    labels = reader.read_array(manifest, "suggested_labels", np.int32, first_rows.shape, NO_LABEL)
    confidences = reader.read_array(
        manifest, "suggested_confidences", np.float64, first_rows.shape, _MISSING_CONFIDENCE, 1
    )
    suggestions = Suggestions(labels, np.where(confidences < 0, np.nan, confidences))
    classes = ClassIndex(decode_value(manifest["classes"], reader), bool(manifest["are_classes_declared"]))
    positive_index = None
    if is_recall:
        positive_index = validate_integer(manifest["positive_index"], "the positive class", 0, len(classes) - 1)
    first_event, *events = (decode_event(entry, reader.read_array) for entry in manifest["events"])
    row_counts = [event.row_count for event in (first_event, *events) if isinstance(event, RowsEvent)]
    check_condition(max(row_counts) == row_counts[-1] == len(first_rows), "the row counts disagree")
    if not isinstance(first_event, RowsEvent):
        raise ValueError("the log does not start with the pool")
    state = ReviewState(first_event, classes, positive_index, DuplicateGroups(first_rows), suggestions)
    for event in events:
        state.apply(event)
    check_condition(labels.max() < len(classes), "a suggested class is unknown")
    return state


def _read_predictor(entry: dict[str, Any], reader: ArrayReader, state: ReviewState) -> Predictor:
    predictor = Predictor(state.row_count, is_ranking=state.positive_index is not None)
    max_class = 1 if predictor.is_ranking else len(state.classes) - 1
    predictor.predictions = reader.read_array(entry, "predictions", np.int32, (state.row_count,), NO_LABEL, max_class)
    predictor.training_size = validate_integer(entry["training_size"], "the training size", -1, state.row_count)
    predictor.class_count = validate_integer(entry["class_count"], "the class count")
    predictor.has_model = bool(entry["has_model"])
    limits = {"primary": (NO_LABEL, max_class), "alternative": (NO_LABEL, max_class), "margins": (-1e30, 1e30)}
    arrays = {
        name: reader.read_array(entry["scores"], name, empty.dtype, empty.shape, *limits.get(name, (0, 2**31)))
        for name, empty in vars(predictor.scores).items()
    }
    predictor.scores = RowScores(**arrays)
    return predictor

"""The entries of a review's append-only log, and their conversion to and from plain data."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from optiboost.bounds.finite_pool import Draw
from optiboost.learners.toolkit.arrays import ArrayReader, ArrayWriter
from optiboost.serialization.values import decode_value, encode_value

_DRAW_DTYPES = {
    "floors": np.float64,
    "rows": np.int64,
    "probabilities": np.float64,
    "changed_rows": np.int64,
    "changed_predictions": np.int32,
}
_DRAW_SCALARS = ("reference_count", "max_scale")


@dataclass(frozen=True, eq=False)
class RowsEvent:
    """The pool was created or extended."""

    row_count: int
    pool_digest: str
    new_classes: list[Hashable]  # Those among the new rows' suggestions.


@dataclass(frozen=True, eq=False)
class AnswersEvent:
    """Labels and skips for the rows that the user named, before they are copied to duplicates."""

    rows: np.ndarray
    labels: np.ndarray
    new_classes: list[Hashable]


@dataclass(frozen=True, eq=False)
class RoundEvent:
    """A batch was drawn. The other fields describe the review just before that."""

    draw: Draw
    label_count: int
    found_count: int
    error_bound: int
    remaining_count: int


type Event = RowsEvent | AnswersEvent | RoundEvent


def encode_event(event: Event, encode_array: Callable[[np.ndarray], Any]) -> dict[str, Any]:
    """Return a JSON object. `encode_array` inlines an array, or stores it and returns a reference."""
    match event:
        case RowsEvent():
            return {"type": "rows", **vars(event), "new_classes": encode_value(event.new_classes, ArrayWriter())}
        case AnswersEvent():
            arrays = {"rows": encode_array(event.rows), "labels": encode_array(event.labels)}
            return {"type": "answers", **arrays, "new_classes": encode_value(event.new_classes, ArrayWriter())}
        case RoundEvent():
            counts = {name: count for name, count in vars(event).items() if name != "draw"}
            arrays = {name: encode_array(getattr(event.draw, name)) for name in _DRAW_DTYPES}
            scalars = {name: getattr(event.draw, name) for name in _DRAW_SCALARS}
            return {"type": "round", **arrays, **scalars, **counts}


def decode_event(entry: Mapping[str, Any], decode_array: Callable[[Any, str, Any], np.ndarray]) -> Event:
    """Invert `encode_event`. `decode_array` takes the entry, a key and a dtype."""
    match entry["type"]:
        case "rows":
            return RowsEvent(int(entry["row_count"]), str(entry["pool_digest"]), _decode_classes(entry))
        case "answers":
            rows, labels = decode_array(entry, "rows", np.int64), decode_array(entry, "labels", np.int32)
            return AnswersEvent(rows, labels, _decode_classes(entry))
        case "round":
            fields: dict[str, Any] = {name: decode_array(entry, name, dtype) for name, dtype in _DRAW_DTYPES.items()}
            fields |= {name: float(entry[name]) for name in _DRAW_SCALARS}
            counts = (int(entry[name]) for name in ("label_count", "found_count", "error_bound", "remaining_count"))
            return RoundEvent(Draw(**fields), *counts)
    raise ValueError(f"The event type {entry['type']!r} is unknown.")


def _decode_classes(entry: Mapping[str, Any]) -> list[Hashable]:
    return decode_value(entry["new_classes"], ArrayReader([], b""))

"""The sheet's sidecar JSON file, which stores the project's state and a backup of every label."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from optiboost.data.errors import TableError
from optiboost.labelling.store import ProjectState
from optiboost.runtime.atomic_write import open_atomic

_FORMAT_VERSION = 1  # Also the version of a file without the key "version".


@dataclass
class LabelLog:
    """Provides recovery from accidental edits, and the history. A project can continue from the sheet alone."""

    state: ProjectState
    labels: dict[str, str] = field(default_factory=dict)  # As entered, by key.
    previous_labels: dict[str, list[str]] = field(default_factory=dict)  # Labels that were later changed or cleared.

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """Return None if the file does not exist."""
        if not path.exists():
            return None
        try:
            stored = json.loads(path.read_text("utf-8"))
            version = stored.get("version", 1)
            if version <= _FORMAT_VERSION:
                return cls._from_dict(stored)
        except ValueError, TypeError, AttributeError, KeyError:
            raise TableError(f"{path} is corrupt; move or delete it to continue with the sheet's labels only") from None
        raise TableError(
            f"{path} has format version {version}, but this release reads versions up to {_FORMAT_VERSION}; "
            "upgrade optiboost"
        )

    def write(self, path: Path) -> None:
        stored = {
            "version": _FORMAT_VERSION,
            "pool_digest": self.state.pool_digest,
            "pool_fingerprint": self.state.pool_fingerprint,
            "seed": self.state.seed,
            "budget": self.state.budget,
            "labels": self.labels,
            "earlier_labels": self.previous_labels,
            "classes": self.state.classes,
            "progress": self.state.progress,
        }
        with open_atomic(path) as file:
            file.write(json.dumps(stored, indent=1, ensure_ascii=False).encode())

    @classmethod
    def _from_dict(cls, stored: dict[str, Any]) -> Self:
        state = ProjectState(
            pool_digest=stored["pool_digest"],
            pool_fingerprint=stored["pool_fingerprint"],
            seed=stored["seed"],
            budget=stored["budget"],
            classes=stored["classes"],
            progress=stored["progress"],
        )
        labels, previous_labels = stored["labels"], stored["earlier_labels"]
        progress_counts = [entry[key] for entry in state.progress for key in ("labels", "checks")]
        values_by_type = {
            str: [state.pool_digest, state.pool_fingerprint, *labels.values(), *state.classes],
            int: [state.seed, state.budget or 0, *progress_counts],
            list: [state.classes, state.progress, *previous_labels.values()],
        }
        for expected_type, values in values_by_type.items():
            if not all(isinstance(value, expected_type) for value in values):
                raise TypeError(f"expected values of type {expected_type.__name__}")
        return cls(state, labels, previous_labels)

"""The settings of a review project, and their reconciliation with those of earlier runs."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from optiboost.data.errors import TableError, format_value, format_values
from optiboost.labelling.label_normalization import normalize_label
from optiboost.labelling.store import DiagnosticHandler
from optiboost.runtime.validation import ParameterError, validate_parameter
from optiboost.tables import compute_name_keys

# The parameters that only the first run can set, with their command-line options.
_FIXED_OPTIONS = {
    "positive_class": "--find",
    "suggested_column": "--suggested",
    "confidence_column": "--confidence",
    "text_model": "--text-model",
    "delta": "--delta",
    "random_state": "--seed",
}
_COLUMN_OPTIONS = {
    "ignore": "--ignore",
    "types": "--type",
    "missing": "--missing",
    "not_missing": "--not-missing",
    "keep_case": "--keep-case",
}
DEFAULT_DELTA = 0.05


@dataclass(frozen=True)
class ProjectSettings:
    """JSON values. In the settings that a run requests, None or an empty value keeps the stored one."""

    target: str
    column_options: dict[str, Any]
    max_error: float | None = None
    positive_class: str | None = None
    min_recall: float | None = None
    classes: dict[str, str] = field(default_factory=dict)  # From label to description.
    confirmed_classes: list[str] = field(default_factory=list)
    suggested_column: str | None = None
    confidence_column: str | None = None
    text_model: str | None = None
    delta: float | None = None
    random_state: int | None = None

    def __post_init__(self) -> None:
        validate_parameter("max_error", self.max_error, None, interval="[0, 1)")
        validate_parameter("min_recall", self.min_recall, None, interval="(0, 1]")
        validate_parameter("delta", self.delta, None, interval="(0, 1)")
        validate_parameter("random_state", self.random_state, None, minimum=0)
        for name, number_type in {"max_error": float, "min_recall": float, "delta": float, "random_state": int}.items():
            if getattr(self, name) is not None:  # JSON cannot store NumPy's scalars.
                object.__setattr__(self, name, number_type(getattr(self, name)))
        if not isinstance(self.positive_class, str | None):
            raise ParameterError(f"The 'positive_class' parameter must be a string. Got {self.positive_class!r}.")
        if self.max_error is not None and (self.min_recall, self.positive_class) != (None, None):
            raise ParameterError("pass either --max-error, or --find with --min-recall (positive_class in Python)")

    def apply_defaults(self, sheet_path: Path) -> ProjectSettings:
        """Validate the settings of a first run, and fill in the defaults."""
        if self.max_error is None and None in (self.min_recall, self.positive_class):
            raise ParameterError(
                f"{sheet_path} has no stored review, so pass --max-error, or --find with --min-recall "
                "(max_error, positive_class and min_recall in Python)"
            )
        if self.confidence_column is not None and self.suggested_column is None:
            raise ParameterError("--confidence needs --suggested (suggested_column in Python)")
        return replace(self, delta=self.delta or DEFAULT_DELTA)

    def merge(self, requested: ProjectSettings, sheet_path: Path, log_diagnostic: DiagnosticHandler) -> ProjectSettings:
        """Apply the changes that leave the evidence valid, and raise `TableError` for any other."""
        conflicts = self._find_conflicts(requested)
        if conflicts:
            raise TableError(
                f"the review in {sheet_path} was started with {'; '.join(conflicts)}. Omit an option to use its stored "
                "value, or start a new sheet from this review's CSV export, which keeps your labels"
            )
        changes: dict[str, Any] = {"confirmed_classes": sorted({*self.confirmed_classes, *requested.confirmed_classes})}
        for name, option in {"max_error": "--max-error", "min_recall": "--min-recall"}.items():
            if (level := getattr(requested, name)) not in (None, getattr(self, name)):
                log_diagnostic(f"changed {option} from {getattr(self, name):g} to {level:g}; the evidence stays valid")
                changes[name] = level
        known_keys = set(map(self._normalize, self.classes))
        added = {name: text for name, text in requested.classes.items() if self._normalize(name) not in known_keys}
        if added:
            log_diagnostic(f"added {format_values(added)} to the review's classes")
        return replace(self, classes=self.classes | added, **changes)

    def _normalize(self, label: str) -> str:
        return normalize_label(label, self.column_options["keep_case"])

    def _find_conflicts(self, requested: ProjectSettings) -> list[str]:
        conflicts = []
        if compute_name_keys([self.target]) != compute_name_keys([requested.target]):
            conflicts.append(_format_conflict("--target", self.target, requested.target))
        if self.max_error is None and requested.max_error is not None:
            conflicts.append(f"--min-recall {self.min_recall:g}, not --max-error")
        if self.min_recall is None and requested.min_recall is not None:
            conflicts.append(f"--max-error {self.max_error:g}, not --min-recall")
        for name, option in _FIXED_OPTIONS.items():
            if getattr(requested, name) not in (None, getattr(self, name)):
                conflicts.append(_format_conflict(option, getattr(self, name), getattr(requested, name)))
        for name, option in _COLUMN_OPTIONS.items():
            if requested.column_options[name] and requested.column_options[name] != self.column_options[name]:
                conflicts.append(_format_conflict(option, self.column_options[name], requested.column_options[name]))
        requested_keys = set(map(self._normalize, requested.classes))
        if requested.classes and not self.classes:
            conflicts.append("no --classes")
        elif requested.classes and (lost := [c for c in self.classes if self._normalize(c) not in requested_keys]):
            conflicts.append(f"--classes that include {format_values(lost)}, which cannot be removed")
        return conflicts


def _format_conflict(option: str, stored: Any, requested: Any) -> str:
    if not stored and type(stored) is not int:
        return f"no {option}"
    return f"{option} {_format_setting(stored)}, not {_format_setting(requested)}"


def _format_setting(value: Any) -> str:
    if isinstance(value, dict):
        return format_values(f"{key}={item}" for key, item in value.items())
    if isinstance(value, list):
        return format_values(value)
    return format_value(value) if isinstance(value, str) else str(value)

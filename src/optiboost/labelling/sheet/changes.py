"""Merging the sheet's labels into the label log, with protection against accidental loss."""

import re

from optiboost.data.errors import TableError, format_count, format_value
from optiboost.labelling.label_normalization import SKIP_MARKER, normalize_label
from optiboost.labelling.store import DiagnosticHandler

_MAX_CORRECTIONS = 5  # More changes in one run suggest an outdated sheet, or a column that was sorted alone.


def merge_sheet_labels(
    logged_labels: dict[str, str],
    previous_labels: dict[str, list[str]],
    sheet_labels: dict[str, str],
    accept_changes: bool,
    log_diagnostic: DiagnosticHandler,
) -> dict[str, str]:
    """Return `logged_labels` updated with `sheet_labels` (by key, "" if empty), so deleted rows keep their labels.

    Each replaced label is appended to `previous_labels`.
    """
    corrupt_keys = {
        key
        for key, label in logged_labels.items()
        if key in sheet_labels and _is_corrupted_by_encoding(sheet_labels[key], label)
    }
    if corrupt_keys:
        log_diagnostic(
            f"the sheet's encoding corrupted {format_count(len(corrupt_keys), 'label')}; "
            "using the logged values. Save as UTF-8"
        )
    sheet_labels = {key: label for key, label in sheet_labels.items() if key not in corrupt_keys}
    pairs = {key: (label, sheet_labels[key]) for key, label in logged_labels.items() if key in sheet_labels}
    changed = {key: pair for key, pair in pairs.items() if normalize_label(pair[0]) != normalize_label(pair[1])}
    if changed:
        examples = ", ".join(
            f"{key} from {format_value(old)} to {format_value(new)}" for key, (old, new) in list(changed.items())[:3]
        )
        summary = f"{format_count(len(changed), 'label')} changed since the last run, such as {examples}"
        # Labelling skipped rows loses nothing. Sorting the column would move their markers onto labelled rows.
        replaced_count = sum(old != SKIP_MARKER for old, _ in changed.values())
        if replaced_count > _MAX_CORRECTIONS and not (accept_changes or _is_class_renaming(list(pairs.values()))):
            raise TableError(
                f"{summary}. Was one column sorted alone, or an older copy saved over the sheet? The log beside "
                "the sheet has the previous labels. If the changes are intended, pass --accept-changes "
                "(accept_changes=True in Python)"
            )
        log_diagnostic(summary)
    for key, (old, _) in changed.items():
        previous_labels.setdefault(key, []).append(old)
    return {key: label for key, label in (logged_labels | sheet_labels).items() if label}


def _is_corrupted_by_encoding(sheet_label: str, logged_label: str) -> bool:
    """Detect the question marks that replace characters which the sheet's encoding cannot represent."""
    pattern = re.escape(sheet_label).replace(r"\?", r"[^\0-\x7f]")
    return "?" in sheet_label and re.fullmatch(pattern, logged_label) is not None


def _is_class_renaming(pairs: list[tuple[str, str]]) -> bool:
    """Whether each class maps to one new name in all its rows, and at least two classes remain."""
    names = {(normalize_label(old), normalize_label(new)) for old, new in pairs}
    old_names = {old for old, _ in names}
    new_names = {new for _, new in names}
    return len(names) == len(old_names) and "" not in new_names and len(new_names) >= min(2, len(old_names))

"""The text summary of a labelling round."""

from pathlib import Path

from optiboost.data.errors import format_count
from optiboost.labelling.summary import Batch, LabellingSummary
from optiboost.reporting.certificate_summary import CertificateSummary
from optiboost.reporting.formatting import format_interval, format_percent, format_table, truncate_name
from optiboost.runtime.printable import to_printable

_MAX_LISTED_CLASSES = 40
_ABOVE_BASELINE_HINT = " That is not below the baseline yet; more labels would tighten it."


def format_labelling_summary(summary: LabellingSummary) -> list[str]:
    """Return the lines of a table with the label counts, the error estimate, the bound and the progress."""
    label_counts = f"{summary.n_labels:,} of the pool's {summary.n_pool_rows:,} rows"
    if summary.n_unused_labels:
        label_counts += f" ({summary.n_unused_labels:,} are held out for validation and not trained on)"
    rows = [("Labels", label_counts)]
    if classes := [f"{truncate_name(label)} ({n_rows:,})" for label, n_rows in summary.class_counts.items()]:
        suffix = ", ..." if len(classes) > _MAX_LISTED_CLASSES else ""
        rows.append(("Classes", ", ".join(classes[:_MAX_LISTED_CLASSES]) + suffix))
    rows += _format_error_rows(summary)
    if summary.gain is not None:
        rows.append(("Progress", str(summary.gain)))
    return format_table(rows, align_right=False)


def format_next_step(batch: Batch, sheet_path: Path, target: str) -> str:
    """Return the instruction to the labeller after `batch` was added to a sheet."""
    instruction = f"Fill in the column {truncate_name(target)}"
    messages = {
        "added": f"Added {format_count(len(batch.rows), 'row')} to {sheet_path}. "
        f"{instruction}, save, and run this again.",
        "pending": f"{sheet_path} has {format_count(batch.n_pending, 'new row')} without a label. "
        f"{instruction}, and save it.",
        "none_requested": "No rows were requested.",
        "budget_reached": "The budget is spent. To continue, pass a larger --budget.",
        "pool_exhausted": "The pool has no rows left to label.",
    }
    return to_printable(messages[batch.status])


def _format_error_rows(summary: LabellingSummary) -> list[tuple[str, str]]:
    estimate = summary.estimate
    if estimate.error is None or summary.baseline_error is None:
        return [("Error", "Not known yet, since no validation row has a label.")]
    n_labelled = estimate.n_checks - estimate.n_blank
    interval = format_interval((estimate.low, estimate.high), summary.certificate.delta)
    certificate_summary = CertificateSummary(summary.certificate, summary.baseline_error, can_use_unlabelled_rows=False)
    return [
        ("Error", f"{format_percent(estimate.error)} on {n_labelled:,} random validation rows ({interval})"),
        ("Baseline", f"{format_percent(summary.baseline_error)} for always predicting the most common class"),
        ("Bound", f"{summary.certificate}{'' if certificate_summary.beats_baseline else _ABOVE_BASELINE_HINT}"),
        ("", certificate_summary.format_assumptions() or ""),
    ]

"""The output of `train`."""

from typing import Any

from optiboost.evaluation.error_estimate import compute_stored_estimate
from optiboost.evaluation.training_metadata import TrainingMetadata
from optiboost.labelling.sheet.keys import is_labelling_sheet
from optiboost.model.fitted import FittedModel
from optiboost.reporting import formatting
from optiboost.reporting.certificate_summary import CertificateSummary
from optiboost.reporting.formatting import format_percent, format_table, truncate_name
from optiboost.reporting.summary import describe_rows
from optiboost.runtime.printable import to_printable
from optiboost.tables import TrainingTable

_MAX_LISTED_ITEMS = 40
_COLUMN_TYPE_TITLES = {
    "number": "Numbers",
    "boolean": "True or false",
    "category": "Categories",
    "date": "Dates",
    "time": "Times of day",
    "duration": "Durations",
    "text": "Free text",
}


def _format_list(items: list[str]) -> str:
    suffix = f" and {len(items) - _MAX_LISTED_ITEMS:,} more" if len(items) > _MAX_LISTED_ITEMS else ""
    return ", ".join(items[:_MAX_LISTED_ITEMS]) + suffix


class TrainingSummary:
    """Formats a newly trained model's results as JSON and as text."""

    def __init__(
        self, fitted: FittedModel, table: TrainingTable, training_metadata: TrainingMetadata, delta: float
    ) -> None:
        self._table = table
        self._metadata = training_metadata
        row_order = fitted.ensemble.row_order
        self._inferred_group_ids = row_order.group_ids if row_order.groups_are_inferred else None
        self.metrics = training_metadata.metrics
        disagreements = fitted.evidence.disagreements
        self._drift = disagreements.drift if disagreements else None
        self._disagreements = None if self._drift else disagreements
        self._estimate = compute_stored_estimate(fitted, training_metadata, training_metadata.is_balanced, delta)
        self._certificate_summary = CertificateSummary.from_model(fitted, delta)
        self.certificate = self._certificate_summary.certificate

    def to_dict(self) -> dict[str, Any]:
        """Return the results under the keys that `docs/command-line.md` lists."""
        training_metadata = self._metadata
        oob_estimate = self._estimate if training_metadata.time_column is None else None
        metrics = self.metrics.to_dict() if self.metrics else {}
        return {
            "rows": len(self._table.labels),
            "skipped_rows": self._table.skipped,
            "target": self._table.layout.target,
            "columns": self._table.layout.types,
            "classes": training_metadata.class_counts,
            "group": training_metadata.group_column,
            "time": training_metadata.time_column,
            "rows_look_related": self._inferred_group_ids is not None,
            "left_out_error": oob_estimate.error if oob_estimate else None,
            "left_out_interval": oob_estimate.interval if oob_estimate else None,
            "latest": None if training_metadata.time_column is None else metrics,
            "baseline_error": training_metadata.baseline.error,
            "balanced": training_metadata.is_balanced,
            **{key: metrics.get(key) for key in ("roc_auc", "average_precision", "positive", "log_loss")},
            "by_class": metrics.get("classes"),
            "certificate": self._certificate_summary.certificate.to_dict(),
            "certificate_beats_baseline": self._certificate_summary.beats_baseline,
            "unlabelled_rows": self._disagreements.size if self._disagreements else 0,
            "unlabelled_drift": self._drift,
            "notes": self._table.notes,
        }

    def to_lines(self) -> list[str]:
        """Format the results for a terminal."""
        rows = [*self._format_dataset_rows(), *self._format_error_rows()]
        if self.metrics is not None:
            rows += formatting.format_probability_metrics(self.metrics)
        lines = format_table([*rows, *self._format_certificate_rows()], align_right=False)
        if self.metrics is not None and len(self.metrics.classes) <= _MAX_LISTED_ITEMS:
            header, *class_rows = formatting.format_class_metrics(self.metrics)
            header[1] = "Out-of-bag rows" if self._metadata.time_column is None else "Latest rows"
            lines += ["", *format_table([header, *class_rows])]
        return lines

    def _format_dataset_rows(self) -> formatting.TextTable:
        table = self._table
        skipped_text = f" ({table.skipped:,} more skipped for lack of a label)" if table.skipped else ""
        rows = [["Rows", f"{len(table.labels):,}{skipped_text}"]]
        if table.groups is not None:
            rows.append(["Groups", f"{len(set(table.groups)):,}, by {truncate_name(self._metadata.group_column)}"])
        elif self._inferred_group_ids is not None:
            rows.append(["Groups", f"{self._inferred_group_ids.max() + 1:,}, inferred from related rows"])
        for type_name, title in _COLUMN_TYPE_TITLES.items():
            if names := [
                truncate_name(name) for name, column_type in table.layout.types.items() if column_type == type_name
            ]:
                rows.append([title, _format_list(names)])
        classes = [f"{truncate_name(label)} ({n_rows:,})" for label, n_rows in self._metadata.class_counts.items()]
        return [*rows, ["Target", to_printable(table.layout.target)], ["Classes", _format_list(classes)]]

    def _format_error_rows(self) -> formatting.TextTable:
        training_metadata = self._metadata
        estimate = self._estimate
        weighting = (
            ", with class weights" if training_metadata.is_balanced and training_metadata.time_column is None else ""
        )
        if is_labelling_sheet(self._table.layout.names):
            error_row = ["Out-of-bag error", "suppressed, since the rows were not drawn at random"]
        elif estimate is None:
            error_row = ["Out-of-bag error", "not measured, since there are no out-of-bag rows"]
        else:
            assert estimate.interval is not None
            title = "Out-of-bag error" if training_metadata.time_column is None else "Latest error"
            rows_description = (
                "rows predicted by voters that never saw them"
                if training_metadata.time_column is None
                else describe_rows(estimate)
            )
            interval = formatting.format_interval(estimate.interval, estimate.delta)
            error_row = [title, f"{format_percent(estimate.error)} on {rows_description}{weighting} ({interval})"]
        error_rows = [error_row]
        if estimate is not None and estimate.may_have_leakage:
            error_rows.append(["", "It may be far higher on rows unrelated to earlier ones; --group measures that."])
        return [*error_rows, ["Baseline error", self._format_baseline() + weighting]]

    def _format_baseline(self) -> str:
        evaluation_baseline = (self._estimate.baseline if self._estimate else None) or self._metadata.baseline
        baseline = self._metadata.baseline if self._metadata.time_column is None else evaluation_baseline
        text = f"{format_percent(baseline.error)} for always answering {truncate_name(baseline.label)}"
        if format_percent(evaluation_baseline.error) != format_percent(baseline.error):
            text += f" ({format_percent(evaluation_baseline.error)} on the out-of-bag rows)"
        return text

    def _format_certificate_rows(self) -> formatting.TextTable:
        rows = [["Certificate", self._certificate_summary.format_bound()]]
        if self._certificate_summary.beats_baseline:
            disagreements = self._disagreements
            unit = "groups" if self._metadata.group_column or self._inferred_group_ids is not None else "rows"
            prefix = f"It uses {disagreements.size:,} unlabelled {unit}, and" if disagreements else "It"
            rows.append(["", f"{prefix} assumes independent {unit}; --json lists its assumptions."])
        return rows

"""The sentences that describe a review, for the terminal and for its HTML report."""

import math
from decimal import Decimal
from pathlib import Path

from optiboost import __version__
from optiboost.data.errors import format_count
from optiboost.labelling.review_project.summary import ReviewSummary
from optiboost.labelling.summary import Batch
from optiboost.reporting.formatting import (
    TextTable,
    format_confidence,
    format_interval,
    format_percent,
    format_table,
    quote_name,
    truncate_name,
)
from optiboost.runtime.printable import to_printable

_MAX_LISTED_CLASSES = 20


def format_review_summary(summary: ReviewSummary) -> list[str]:
    """Return the lines that each run prints. The class counts are listed once the target is met."""
    lines = format_table(format_status_rows(summary), align_right=False)
    if summary.is_complete and summary.max_error is not None:
        header, *rows = format_class_counts(summary)
        lines += ["", *format_table([header, *rows[:_MAX_LISTED_CLASSES]])]
        if len(rows) > _MAX_LISTED_CLASSES:
            lines.append(f"--report and --json list the other {len(rows) - _MAX_LISTED_CLASSES:,}.")
    return lines


def format_status_rows(summary: ReviewSummary) -> TextTable:
    """Return (title, text) rows for the target, the progress, the bound, the forecast and the suggestions' error."""
    rows = [
        ["Target", f"{_format_target(summary)}: {'met' if summary.is_complete else 'not met yet'}"],
        ["Progress", _format_progress(summary)],
        ["Bound", format_bound(summary)],
    ]
    if not summary.is_complete:
        if summary.progress[-1].error_bound == summary.forecast.row_count - summary.source_counts["person"]:
            rows.append(["", "Until the batches become random samples, it counts all unlabelled rows as errors."])
        rows.append(["Forecast", _format_forecast(summary)])
    if (error := summary.suggestion_error) is not None:
        interval = format_interval((error.low, error.high), summary.certificate.delta)
        estimate = f"an estimated {format_percent(error.estimate)} are wrong ({interval})"
        rows.append(["Suggestions", estimate if summary.progress[-1].label_count else "none is verified yet"])
    return rows


def format_bound(summary: ReviewSummary) -> str:
    """State the bound in one sentence. Its percentage is rounded outwards."""
    current, row_count = summary.progress[-1], summary.forecast.row_count
    opening = f"With probability at least {format_confidence(summary.certificate.delta)},"
    hundredths = Decimal(repr(float(current.bound))) * 10_000
    if summary.max_error is not None:
        return (
            f"{opening} at most {current.error_bound:,} of the {row_count:,} labels "
            f"({math.ceil(hundredths) / 100:g}%) {'is' if current.error_bound == 1 else 'are'} wrong."
        )
    return (
        f"{opening} the recall of {quote_name(summary.positive_class)} is at least {math.floor(hundredths) / 100:g}%: "
        f"{current.found_count:,} found, and at most {current.error_bound:,} not found."
    )


def format_class_counts(summary: ReviewSummary) -> TextTable:
    """Return a header and one row per class, the largest first."""
    counts = sorted(summary.class_counts.items(), key=lambda item: -item[1].estimate)
    header = [
        "Class",
        "Labelled manually",
        "Estimated rows",
        f"{format_confidence(summary.certificate.delta)} interval",
    ]
    return [header] + [
        [
            truncate_name(label),
            f"{summary.manual_counts[label]:,}",
            f"{count.estimate:,.0f}",
            f"{count.low:,} to {count.high:,}",
        ]
        for label, count in counts
    ]


def format_review_instruction(batch: Batch, summary: ReviewSummary, sheet_path: Path, target: str) -> str:
    """Return the instruction to the labeller after `batch` was added to a sheet."""
    instruction = f"Fill in the column {truncate_name(target)}, or type ? to skip a row. Save, and run this again."
    pending = f", which has {format_count(batch.n_pending, 'earlier row')} to label too" if batch.n_pending else ""
    messages = {
        "added": f"Added {format_count(len(batch.rows), 'row')} to {sheet_path}{pending}. {instruction}",
        "pending": f"{sheet_path} still has {format_count(batch.n_pending, 'row')} of the current batch to label. "
        f"{instruction}",
        "none_requested": "No rows were requested.",
        "complete": "The review is complete.",
        "pool_exhausted": f"No rows are left, and the skipped rows ({summary.skipped_count:,}) prevent the "
        f"target from being met. Label some of them in {sheet_path}, or pass a laxer "
        f"{'--min-recall' if summary.max_error is None else '--max-error'}.",
    }
    return to_printable(messages[batch.status])


def format_methods(summary: ReviewSummary) -> str:
    """Describe the procedure and its result in a paragraph that a paper can quote."""
    current, sources, delta = summary.progress[-1], summary.source_counts, summary.certificate.delta
    is_recall = summary.max_error is None
    suggestions = " and on existing unverified labels" if summary.suggestion_error else ""
    sentences = [
        f"We {'screened' if is_recall else 'labelled'} {format_count(summary.forecast.row_count, 'record')} with "
        f"optiboost {__version__}, with a target of {_format_target(summary)}.",
        f"A model based on the manual labels so far{suggestions} selected records for manual labelling in "
        f"{format_count(len(summary.progress) - 1, 'round')}, either directly or by independent random draws with "
        "inclusion probabilities that were fixed before each draw.",
        f"In total, {format_count(sources['person'], 'record')} received a manual label"
        + (f", of which {current.found_count:,} were {quote_name(summary.positive_class)}." if is_recall else "."),
    ]
    if (copy_count := sources["person"] + summary.skipped_count - current.label_count) > 0:
        sentences.append(
            f"Identical records shared one answer, which applied to {format_count(copy_count, 'duplicate')}."
        )
    if summary.skipped_count:
        sentences.append(f"Skipped records ({summary.skipped_count:,}) were counted as errors.")
    if not is_recall:
        suggested = f"{sources['suggestion']:,} kept their existing label and " if summary.suggestion_error else ""
        sentences.append(f"Of the others, {suggested}{sources['model']:,} received the model's prediction.")
    sentences += [
        f"The number of {'positive records not found' if is_recall else 'incorrect labels'} was bounded with a "
        f"martingale and Ville's inequality (δ = {delta:g}). The bound holds at all stopping times, and assumes "
        "nothing about the records or the model.",
        format_bound(summary),
        f"The target was {'met' if summary.is_complete else 'not met'}.",
        "The bound measures agreement with the manual labels, and does not cover errors in them.",
    ]
    if summary.is_restarted:
        sentences.append(
            "The sampling log was lost during the review, so the bound uses only the draws after a restart with a new "
            "seed. The stated probability applies to that attempt alone."
        )
    return " ".join(sentences)


def _format_level(level: float) -> str:
    return f"{(100 * Decimal(repr(level))).normalize():f}%"


def _format_target(summary: ReviewSummary) -> str:
    level = _format_level(summary.forecast.level)
    if summary.max_error is not None:
        return f"at most {level} of the labels wrong"
    return f"at least {level} recall of {quote_name(summary.positive_class)}"


def _format_progress(summary: ReviewSummary) -> str:
    labelled_count, row_count = summary.source_counts["person"], summary.forecast.row_count
    text = f"{labelled_count:,} of {row_count:,} rows labelled manually ({format_percent(labelled_count / row_count)})"
    if summary.skipped_count:
        text += f"; {summary.skipped_count:,} skipped, which count as errors"
    return text


def _format_forecast(summary: ReviewSummary) -> str:
    forecast = summary.forecast
    if not forecast.is_reachable:
        return str(forecast)
    if not forecast.label_count:
        return "None until the first rows are labelled."
    text = f"About {format_count(forecast.remaining_count, 'more label')} (an estimate, not a bound)."
    if forecast.is_expensive:
        fraction = (forecast.label_count + forecast.remaining_count) / forecast.row_count
        text += f" This target costs most of the pool, about {fraction:.0%} in total."
        option = "--min-recall" if forecast.is_recall else "--max-error"
        text += f" {option} {forecast.laxer_level:g} would need about {forecast.laxer_remaining_count:,} more."
    return text

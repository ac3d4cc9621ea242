"""optiboost label"""

import csv
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

import optiboost
from optiboost.cli.options import (
    DATA_PATH,
    NonNanFloatRange,
    TrainingFileReader,
    delta_option,
    jobs_option,
    json_option,
    training_file_options,
)
from optiboost.cli.output import validate_output_path
from optiboost.labelling.sheet.paths import SheetPaths

_TARGET_PARAMETERS = ("max_error", "positive_class", "min_recall")
_REVIEW_PARAMETERS = (*_TARGET_PARAMETERS, "suggested_column", "confidence_column", "export", "report")
_TRAINING_PARAMETERS = ("budget", "output", "group")


def _parse_classes(context: click.Context, option: click.Parameter, text: str | None) -> list[str] | None:
    return (
        None
        if text is None
        else [label for row in csv.reader(text.splitlines(), skipinitialspace=True) for label in row]
    )


@click.command(short_help="Label a pool in a spreadsheet: review it, or train a model.")
@click.argument("pool", type=DATA_PATH)
@click.option("--target", "-t", metavar="COLUMN", required=True, help="The label column. POOL need not have it.")
@click.option("--labels", "sheet_path", metavar="SHEET", required=True, help="The CSV or xlsx file to enter labels in.")
@click.option(
    "--max-error",
    type=NonNanFloatRange(0, 1, max_open=True),
    metavar="P",
    help="Review: label every row, with an error rate of at most P, such as 0.02.",
)
@click.option("--find", "positive_class", metavar="CLASS", help="Review: find the rows of this class.")
@click.option(
    "--min-recall",
    type=NonNanFloatRange(0, 1, min_open=True),
    metavar="P",
    help="Review: the minimum recall of the class in --find, such as 0.95.",
)
@click.option("--suggested", "suggested_column", metavar="COLUMN", help="Review: a column of labels to verify.")
@click.option(
    "--confidence",
    "confidence_column",
    metavar="COLUMN",
    help="Review: the confidence of each suggested label, from 0 to 1.",
)
@click.option(
    "--export", metavar="FILE", help="Review: write all rows with their labels, as CSV, xlsx, Parquet or RIS."
)
@click.option("--report", metavar="FILE", help="Review: write an HTML report.")
@click.option(
    "--budget",
    type=click.IntRange(1),
    metavar="N",
    help="Training: the planned number of labels, which tightens the bound.",
)
@click.option("--output", "-o", metavar="MODEL", help="Training: the model file to write.")
@click.option("--group", metavar="COLUMN", help="Training: a column that identifies related rows, such as a patient.")
@click.option("--rows", type=click.IntRange(0), default=50, show_default=True, metavar="N", help="The batch size.")
@click.option("--classes", metavar="A,B", callback=_parse_classes, help="The allowed labels, separated by commas.")
@click.option(
    "--classes-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="The allowed labels, with one 'label' or 'label: description' per line.",
)
@click.option(
    "--class",
    "confirmed_classes",
    metavar="LABEL",
    multiple=True,
    help="Accept this label although it resembles a typo. Repeatable.",
)
@click.option(
    "--text-model", metavar="NAME", help="A sentence-embedding model for free text: its hub name or directory."
)
@click.option("--accept-changes", is_flag=True, help="Continue even if many previous labels have changed.")
@click.option("--labels-encoding", metavar="NAME", help="The sheet's encoding, such as cp1251.")
@click.option(
    "--seed",
    "random_state",
    type=click.IntRange(0, 2**32 - 1),
    metavar="N",
    help="The random seed, set by the first run.  [default: random for a review, else 0]",
)
@json_option
@training_file_options
@jobs_option
@delta_option
def label(
    pool: str,
    target: str,
    sheet_path: str,
    classes_file: Path | None,
    labels_encoding: str | None,
    reader: TrainingFileReader,
    **options: Any,
) -> None:
    """Read the labels in SHEET, print the progress and the bound, and append the next rows of POOL to label.

    Enter a label in each empty cell, or ? to skip the row. Save the sheet, and run the command again.

    With --max-error or --find, this is a review, which proves a bound for the rows of POOL. Its settings are stored,
    so later runs may omit them. Otherwise it trains a model, and bounds its error rate on new rows.

    The options for reading a file apply to POOL.

    \b
    Examples:
      optiboost label tickets.csv -t topic --labels labels.csv --max-error 0.02 --export labelled.csv
      optiboost label papers.ris -t decision --labels labels.xlsx --find include --min-recall 0.95
      optiboost label posts.csv -t stance --labels labels.csv --max-error 0.05 --suggested llm_label
      optiboost label tickets.csv -t urgent --labels labels.csv --budget 500 --output urgent.model
    """
    try:
        sheet_paths = SheetPaths(Path(sheet_path))
    except ValueError as error:
        raise click.UsageError(f"{error}.") from None
    if classes_file is not None and options["classes"] is not None:
        raise click.UsageError("Pass either --classes or --classes-file.")
    _validate_paths(pool, sheet_path, classes_file, options)
    is_review = sheet_paths.review_log.exists() or any(options[name] is not None for name in _TARGET_PARAMETERS)
    group = options["group"]
    options = _select_options(options, is_review) | {"encoding": labels_encoding}
    options["classes"] = classes_file or options["classes"]
    pool_file = optiboost.PoolFile(
        pool, target, reader.to_file_options(), group=group, missing=reader.missing, **reader.column_options
    )
    from optiboost.cli import labelling  # It imports scikit-learn, which is slow, so it follows the validation.

    run_round = labelling.run_review_round if is_review else labelling.run_training_round
    run_round(pool_file, sheet_paths.sheet, **options)


def _select_options(options: dict[str, Any], is_review: bool) -> dict[str, Any]:
    """Return the options of the selected mode, and reject those of the other."""
    context = click.get_current_context()
    excluded = _TRAINING_PARAMETERS if is_review else _REVIEW_PARAMETERS
    for parameter in context.command.params:
        if parameter.name in excluded and options[parameter.name] is not None:
            problem = "does not apply to a review" if is_review else "needs --max-error, or --find with --min-recall"
            raise click.UsageError(f"{parameter.opts[0]} {problem}.")
    if is_review and context.get_parameter_source("delta") is ParameterSource.DEFAULT:
        options = options | {"delta": None}
    return {name: value for name, value in options.items() if name not in (*excluded, "group")}


def _validate_paths(pool: str, sheet_path: str, classes_file: Path | None, options: dict[str, Any]) -> None:
    outputs = {"--labels": sheet_path} | {f"--{name}": options[name] for name in ("output", "export", "report")}
    outputs = {option: path for option, path in outputs.items() if path is not None}
    if "-" in (pool, *outputs.values()) or (Path(pool).exists() and not Path(pool).is_file()):
        raise click.UsageError("POOL, --labels and the outputs must be files, not standard streams.")
    if (
        options["export"]
        and options["report"]
        and Path(options["export"]).resolve() == Path(options["report"]).resolve()
    ):
        raise click.UsageError("--export and --report need different files.")
    for option, path in outputs.items():
        validate_output_path(path, pool, str(classes_file) if classes_file else None, option=option)

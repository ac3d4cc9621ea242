"""optiboost report"""

from dataclasses import replace

import click

from optiboost import workflows
from optiboost.cli import options
from optiboost.cli.messages import create_monitor, print_diagnostic
from optiboost.cli.output import open_output, validate_output_path


@click.command(short_help="Write an HTML evaluation report for a model.")
@click.argument("path", metavar="MODEL", type=click.Path(readable=False))
@click.argument("data", type=options.DATA_PATH, required=False)
@click.option("--output", "-o", metavar="FILE", required=True, help="The HTML file to write.")
@click.option("--unlabelled", type=options.DATA_PATH, metavar="FILE", help="Rows to compare with the training rows.")
@options.target_option
@click.option(
    "--positive",
    metavar="LABEL",
    help="The positive class of a binary model.  [default: the second, or the first if it is rare]",
)
@options.delta_option
@options.text_model_option
@options.prediction_file_options
@options.jobs_option
def report(
    path: str,
    data: str | None,
    output: str,
    unlabelled: str | None,
    target: str | None,
    positive: str | None,
    delta: float,
    text_model: str | None,
    reader: options.FileReader,
    n_jobs: int | None,
) -> None:
    """Write one self-contained page about MODEL: a summary, curves, thresholds, calibration and importances.

    DATA should contain labelled rows that were not used in training. Without it, the metrics are computed on
    the out-of-bag training rows.

    \b
    Examples:
      optiboost report churn.model --output churn.html
      optiboost report churn.model test.csv --positive yes --output churn.html
      optiboost report churn.model --unlabelled new.csv --output drift.html
    """
    validate_output_path(output, path, data, unlabelled)
    if data == unlabelled == "-":
        raise click.UsageError("Only one of DATA and --unlabelled can be standard input.")
    test_file = None if data is None else reader.to_data_file(data)
    unlabelled_reader = reader if data is None else replace(reader, sheet=None)  # A sheet belongs to one workbook.
    page = workflows.build_report(
        path,
        test_file,
        unlabelled=None if unlabelled is None else unlabelled_reader.to_data_file(unlabelled),
        target=target,
        positive=positive,
        delta=delta,
        text_model=text_model,
        n_jobs=n_jobs,
        monitor=create_monitor(),
    )
    with open_output(output) as file:
        file.write(page.encode())
    print_diagnostic(f"saved {output}")

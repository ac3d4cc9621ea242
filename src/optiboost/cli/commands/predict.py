"""optiboost predict"""

from contextlib import closing

import click

from optiboost import workflows
from optiboost.cli import options
from optiboost.cli.messages import create_monitor
from optiboost.cli.output import validate_output_path, write_csv


@click.command(short_help="Write a prediction and probabilities for each row.")
@click.argument("path", metavar="MODEL", type=click.Path(readable=False))
@click.argument("data", type=options.DATA_PATH)
@options.csv_output_option
@options.identifier_option
@options.threshold_option
@click.option("--positive", metavar="LABEL", help="The positive class for --threshold.  [default: the second]")
@options.escape_option
@options.delta_option
@options.text_model_option
@options.prediction_file_options
@options.jobs_option
def predict(
    path: str,
    data: str,
    output: str,
    identifier: str | None,
    threshold: float | None,
    positive: str | None,
    no_escape: bool,
    delta: float,
    text_model: str | None,
    reader: options.FileReader,
    n_jobs: int | None,
) -> None:
    """Write CSV with a prediction and each class's probability for the rows of DATA, in their order.

    Columns are matched by name, and extra ones are ignored. DATA may be - for standard input.
    Any drift from the training rows, and the error bound from these unlabelled rows, are printed to standard error.

    \b
    Examples:
      optiboost predict churn.model new.csv --id customer > predictions.csv
      optiboost predict churn.model new.xlsx --threshold 0.3 --positive yes -o predictions.csv
      cat new.csv | optiboost predict churn.model - | head
    """
    if positive is not None and threshold is None:
        raise click.UsageError("--positive needs --threshold.")
    validate_output_path(output, path, data)
    table = workflows.predict_file(
        path,
        reader.to_data_file(data),
        identifier=identifier,
        threshold=threshold,
        positive=positive,
        delta=delta,
        text_model=text_model,
        n_jobs=n_jobs,
        monitor=create_monitor(),
    )
    with closing(table.chunks):  # Clears the progress bar before an error is printed.
        write_csv(output, table.header, table.chunks, no_escape)

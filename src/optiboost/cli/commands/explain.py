"""optiboost explain"""

from contextlib import closing

import click

from optiboost import workflows
from optiboost.cli import options
from optiboost.cli.messages import create_monitor
from optiboost.cli.output import validate_output_path, write_csv


@click.command(short_help="Write feature importances, or each row's SHAP values.")
@click.argument("path", metavar="MODEL", type=click.Path(readable=False))
@click.argument("data", type=options.DATA_PATH, required=False)
@options.csv_output_option
@options.identifier_option
@click.option(
    "--class",
    "label",
    metavar="LABEL",
    help="The class to explain.  [default: the second of two, else each row's prediction]",
)
@options.escape_option
@options.prediction_file_options
@options.text_model_option
@options.jobs_option
def explain(
    path: str,
    data: str | None,
    output: str,
    identifier: str | None,
    label: str | None,
    no_escape: bool,
    reader: options.FileReader,
    text_model: str | None,
    n_jobs: int | None,
) -> None:
    """Write CSV with each feature's importance or, with DATA, each row's SHAP values.

    A row's base and SHAP values sum to its score: the margin in favour of the explained class if there are
    two classes, and that class's mean score if there are more. Importances are each column's fraction of the
    variation in the scores.

    \b
    Examples:
      optiboost explain churn.model
      optiboost explain churn.model new.csv --id customer --class yes -o reasons.csv
    """
    if data is None and (identifier, label) != (None, None):
        raise click.UsageError("--id and --class need DATA, the rows to explain.")
    validate_output_path(output, path, data)
    if data is None:
        columns = workflows.read_importances(path, text_model=text_model)
        write_csv(output, list(columns), [list(columns.values())], no_escape)
        return
    table = workflows.explain_file(
        path,
        reader.to_data_file(data),
        identifier=identifier,
        label=label,
        text_model=text_model,
        n_jobs=n_jobs,
        monitor=create_monitor(),
    )
    with closing(table.chunks):  # Clears the progress bar before an error is printed.
        write_csv(output, table.header, table.chunks, no_escape)

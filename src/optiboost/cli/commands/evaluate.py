"""optiboost evaluate"""

import click

from optiboost import workflows
from optiboost.cli import options
from optiboost.cli.messages import create_monitor
from optiboost.cli.output import print_json, print_lines


@click.command(short_help="Evaluate a model on labelled test rows.")
@click.argument("path", metavar="MODEL", type=click.Path(readable=False))
@click.argument("data", type=options.DATA_PATH)
@options.target_option
@options.threshold_option
@click.option(
    "--positive",
    metavar="LABEL",
    help="The positive class.  [default: the second; without --threshold, the first if it is rare]",
)
@click.option(
    "--allow-training-rows", is_flag=True, help="Print the metrics even if DATA overlaps the training rows or groups."
)
@options.json_option
@options.delta_option
@options.text_model_option
@options.prediction_file_options
@options.jobs_option
def evaluate(
    path: str,
    data: str,
    target: str | None,
    threshold: float | None,
    positive: str | None,
    allow_training_rows: bool,
    as_json: bool,
    delta: float,
    text_model: str | None,
    reader: options.FileReader,
    n_jobs: int | None,
) -> None:
    """Print the error with its interval, ROC AUC, average precision, log loss, class metrics and confusion matrix.

    DATA must contain only rows that were not used in training.

    \b
    Examples:
      optiboost evaluate churn.model test.csv
      optiboost evaluate churn.model test.csv --threshold 0.2 --positive yes
      optiboost evaluate churn.model audit.xlsx --target outcome --json
    """
    evaluation = workflows.evaluate_file(
        path,
        reader.to_data_file(data),
        target=target,
        threshold=threshold,
        positive=positive,
        allow_training_rows=allow_training_rows,
        delta=delta,
        text_model=text_model,
        n_jobs=n_jobs,
        monitor=create_monitor(),
    )
    if as_json:
        print_json(evaluation.to_dict())
    else:
        print_lines([str(evaluation)])

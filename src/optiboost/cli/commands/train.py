"""optiboost train"""

from dataclasses import replace
from typing import Any

import click

from optiboost import workflows
from optiboost.cli.messages import create_monitor, print_diagnostic
from optiboost.cli.options import DATA_PATH, TrainingFileReader, delta_option, json_option, training_file_options
from optiboost.cli.output import print_json, print_lines, validate_output_path
from optiboost.cli.parameters import add_estimator_options, create_estimator


@click.command(short_help="Train a classifier on a table with a label column.")
@click.argument("data", type=DATA_PATH)
@click.option("--target", "-t", metavar="COLUMN", required=True, help="The label column.")
@click.option("--output", "-o", metavar="MODEL", help="The model file to write.")
@click.option(
    "--unlabelled", type=DATA_PATH, metavar="FILE", help="More rows, without labels, to tighten the certificate."
)
@click.option("--group", metavar="COLUMN", help="A column that identifies related rows, such as a patient.")
@click.option("--time", metavar="COLUMN", help="Evaluate on the latest rows by this column; no certificate.")
@json_option
@training_file_options
@add_estimator_options
@delta_option
def train(
    data: str,
    target: str,
    output: str | None,
    unlabelled: str | None,
    group: str | None,
    time: str | None,
    as_json: bool,
    reader: TrainingFileReader,
    delta: float,
    **parameters: Any,
) -> None:
    """Train on every labelled row of DATA, and print the error estimates. DATA may be - for standard input.

    \b
    Examples:
      optiboost train customers.csv --target churned --output churn.model --unlabelled new.csv
      optiboost train visits.csv -t relapse -o relapse.model --group patient
      optiboost train loans.xlsx -t default -o loans.model --time issued --ignore branch --type zip=category
      optiboost train adult.data --no-header -t 15 --learner tree --max-depth 4 --json
    """
    if parameters["max_depth"] is not None and "tree" not in parameters["learner"]:
        raise click.UsageError("--max-depth needs --learner tree.")
    if output == "-":
        raise click.UsageError("--output needs a file name, since the results go to standard output.")
    if unlabelled is not None and time is not None:
        raise click.UsageError("--unlabelled tightens the certificate, and --time gives none.")
    if unlabelled == data:
        raise click.UsageError("--unlabelled needs another file. The rows of DATA without a label are used anyway.")
    if output is not None:
        validate_output_path(output, data, unlabelled)
    # A sheet name is specific to one workbook.
    unlabelled_file = None if unlabelled is None else replace(reader, sheet=None).to_data_file(unlabelled)
    with create_estimator(**parameters) as estimator:
        result = workflows.train_file(
            reader.to_data_file(data),
            target,
            estimator,
            group=group,
            time=time,
            unlabelled=unlabelled_file,
            delta=delta,
            monitor=create_monitor(),
            **reader.column_options,
        )
    if output is not None:
        result.save(output)
    if as_json:
        print_json(result.to_dict() | {"model": output})
    else:
        print_lines([str(result)])
    print_diagnostic("nothing was saved; pass --output FILE to save the model" if output is None else f"saved {output}")

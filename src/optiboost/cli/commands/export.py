"""optiboost export"""

import click

from optiboost.cli.messages import print_diagnostic
from optiboost.cli.output import open_output, validate_output_path


@click.command(short_help="Write a model as ONNX.")
@click.argument("path", metavar="MODEL", type=click.Path(readable=False))
@click.option("--output", "-o", metavar="FILE", required=True, help="The ONNX file to write.")
def export(path: str, output: str) -> None:
    """Write MODEL as ONNX, to serve it without optiboost. The outputs are the labels and the probabilities.

    \b
    Example:
      optiboost export churn.model --output churn.onnx
    """
    validate_output_path(output, path)
    from optiboost.serialization import onnx, read_fitted_model

    content = onnx.to_onnx(read_fitted_model(path)).SerializeToString()
    with open_output(output) as file:
        file.write(content)
    print_diagnostic(f"saved {output}")

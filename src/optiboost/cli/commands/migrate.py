"""optiboost migrate"""

import click

from optiboost.cli.messages import print_diagnostic
from optiboost.cli.output import open_output, validate_output_path


@click.command(short_help="Convert a pickle or joblib file from optiboost 0.1.0.")
@click.argument("path", metavar="OLD", type=click.Path(readable=False))
@click.option("--output", "-o", metavar="NEW", required=True, help="The pickle to write.")
def migrate(path: str, output: str) -> None:
    """Convert OLD, a pickle or joblib file that holds models of optiboost 0.1.0, so that this version loads it.

    NEW holds the same objects, and both pickle.load and joblib.load read it. Model files from `save` or `train`
    need no conversion. Reading a pickle can execute arbitrary code, so pass only trusted files.

    \b
    Example:
      optiboost migrate churn.pickle --output churn-new.pickle
    """
    validate_output_path(output, path)
    from optiboost.serialization.legacy.convert import migrate_pickle

    migrated = migrate_pickle(path)
    with open_output(output) as file:
        file.write(migrated.content)
    if migrated.unresolved_names:
        print_diagnostic(f"as before, the program that loads it must have {', '.join(migrated.unresolved_names)}")
    print_diagnostic(f"saved {output}; open it with pickle.load or joblib.load")

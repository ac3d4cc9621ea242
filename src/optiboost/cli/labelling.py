"""The two modes of `optiboost label`. This module imports scikit-learn, so the command imports it on use."""

from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from optiboost.cli.messages import print_diagnostic
from optiboost.cli.output import open_output, print_json, print_lines
from optiboost.estimators.optimal import OptimalBoostClassifier
from optiboost.labelling.pool_file import PoolFile
from optiboost.labelling.project import LabellingProject
from optiboost.labelling.review_project.project import ReviewProject
from optiboost.labelling.sheet.store import SheetStore
from optiboost.reporting.labelling_summary import format_labelling_summary, format_next_step
from optiboost.reporting.page import import_report_dependencies
from optiboost.reporting.review_summary import format_review_instruction, format_review_summary
from optiboost.workflows.review_report import build_review_report


def run_training_round(
    pool: PoolFile,
    sheet_path: Path,
    *,
    rows: int,
    n_jobs: int | None,
    as_json: bool,
    output: str | None,
    delta: float,
    text_model: str | None,
    encoding: str | None,
    accept_changes: bool,
    **parameters: Any,
) -> None:
    """Run one round of a `LabellingProject`, which takes `parameters`."""
    store = SheetStore(sheet_path, encoding=encoding, accept_changes=accept_changes)
    estimator = OptimalBoostClassifier(text_model=text_model, n_jobs=n_jobs)
    project = LabellingProject(pool, store, estimator=estimator, log_diagnostic=print_diagnostic, **parameters)
    if output is not None:
        project.validate_model_path(output)
    summary = project.update(delta)
    if output is not None and hasattr(project.learner_, "model_"):
        project.save_model(output)
        print_diagnostic(f"saved {output}")
    elif output is not None:
        print_diagnostic(f"{output} was not written, since a model needs labels of two classes")
        output = None
    if not as_json:  # Printed first, since adding rows fails while the sheet is open.
        print_lines(format_labelling_summary(summary))
    batch = project.add_batch(rows)
    if as_json:
        print_json(summary.to_dict() | {"model": output, "added": len(batch.rows)})
    else:
        print_lines(["", format_next_step(batch, sheet_path, pool.table.layout.target)])


def run_review_round(
    pool: PoolFile,
    sheet_path: Path,
    *,
    rows: int,
    n_jobs: int | None,
    as_json: bool,
    export: str | None,
    report: str | None,
    **parameters: Any,
) -> None:
    """Run one round of a `ReviewProject`, which takes `parameters`."""
    project = ReviewProject(pool, sheet_path, log_diagnostic=print_diagnostic, **parameters)
    if export is not None:
        project.validate_export_path(export)
    if report is not None:
        project.validate_output_path(report)
        import_report_dependencies()
    with threadpool_limits(n_jobs):
        project.update()
        try:
            batch = project.add_batch(rows)
        except ValueError:  # The sheet is open, for example. The labels are logged, so the progress is known.
            if not as_json:
                print_lines(format_review_summary(project.summarise()))
            raise
        summary = project.summarise()
    if export is not None:
        project.export(export)
        print_diagnostic(f"saved {export}{'' if summary.is_complete else ', although the target is not met yet'}")
    if report is not None:
        page = build_review_report(summary, Path(pool.path).name)
        with open_output(report) as file:
            file.write(page.encode())
        print_diagnostic(f"saved {report}")
    if as_json:
        counts = {"status": batch.status, "added": len(batch.rows), "pending": batch.n_pending}
        print_json(summary.to_dict() | counts | {"export": export, "report": report})
        return
    instruction = format_review_instruction(batch, summary, sheet_path, pool.table.layout.target)
    if summary.is_complete and export is None:
        instruction += " --export FILE writes the labels, and --report FILE a report."
    print_lines([*format_review_summary(summary), "", instruction])

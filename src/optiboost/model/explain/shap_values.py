"""SHAP values of a fitted model. They are additive, so each learner's hypotheses have their own explainer."""

import numpy as np

from optiboost.data.encoding import Encoder
from optiboost.data.table import Table
from optiboost.learners.toolkit.explainer import Explainer, ExplainerSettings
from optiboost.model.explain.explanation import Explanation
from optiboost.model.fitted import FittedModel
from optiboost.model.voters import Voters
from optiboost.runtime.blas import serial_blas
from optiboost.runtime.chunks import make_chunk_slices
from optiboost.runtime.free_memory import get_available_memory
from optiboost.runtime.progress import track_progress
from optiboost.runtime.threads import map_on_threads, resolve_thread_count
from optiboost.runtime.validation import validate_parameter

_MAX_CHUNK_ROWS = 128
_MAX_CHUNK_CELLS = 1 << 22
_MEMORY_CHECK_MIN_BYTES = 1 << 26


def _create_explainers(voters: Voters, background: Table | None, n_permutations: int, seed: int) -> list[Explainer]:
    explainers = []
    for component_index, component in enumerate(voters.components):
        settings = ExplainerSettings(voters.n_classes, background, n_permutations, (seed, component_index))
        explainers.append(component.hypotheses.create_explainer(component.weights / voters.n_voters, settings))
    return explainers


def _check_output_size(table: Table, n_outputs: int) -> None:
    if len(table.values.shape) != 2:
        raise ValueError(f"X must have 2 dimensions to be explained. Got shape {table.values.shape}.")
    n_rows, n_columns = table.values.shape
    required_bytes = 8 * n_rows * n_columns * (n_outputs + 1)
    if required_bytes > _MEMORY_CHECK_MIN_BYTES and required_bytes > get_available_memory():
        raise ValueError(
            f"The SHAP values of {n_rows:,} rows and {n_columns:,} columns would "
            f"take {required_bytes / 2**30:,.1f} GiB, "
            "which exceeds the available memory. Explain fewer rows at a time."
        )


def _sample_background(background: Table, max_rows: int | None, seed: int) -> Table:
    row_indices = np.random.default_rng(seed).permutation(len(background))[:max_rows]
    return background.to_row_major().select_rows(np.sort(row_indices))


def _convert_scores_to_outputs(scores: np.ndarray, total: float, n_classes: int) -> np.ndarray:
    """Return the margin, or each class's score. Explainers skip the first class, so it is derived from `total`."""
    scores[..., 0] = total - scores[..., 1:].sum(axis=-1)
    return scores[..., 1] - scores[..., 0] if n_classes == 2 else scores[..., :n_classes]


def _get_category_names(encoder: Encoder) -> dict[int, tuple[str, ...]]:
    """Return category names by column, including the ordered categories, whose codes are ranks."""
    return {column: column_type.levels for column, column_type in encoder.types.items() if column_type.levels}


def explain_model(
    fitted: FittedModel,
    table: Table,
    background: Table | None = None,
    *,
    n_permutations: int = 16,
    max_background: int | None = 100,
    seed: int = 0,
    n_jobs: int | None = None,
    verbose: int | str = 0,
) -> Explanation:
    """Compute the SHAP values of encoded rows.

    Parameters
    ----------
    fitted : FittedModel
    table : Table
        The rows to explain.
    background : Table or None, default=None
        Reference rows. None uses the hypotheses' stored statistics of their training rows.
    n_permutations : int, default=16
        The minimum number of column permutations to sample, for each learner in each voter group.
    max_background : int or None, default=100
        A larger background is sampled down to this many rows.
    seed : int, default=0
    n_jobs : int or None, default=None
    verbose : int or "auto", default=0

    Returns
    -------
    Explanation
        It has one column for each input column. Calendar features are attributed to their date column.
    """
    validate_parameter("n_permutations", n_permutations, minimum=1)
    validate_parameter("max_background", max_background, None, minimum=1)
    validate_parameter("random_state", seed, minimum=0)
    voters = fitted.ensemble.voters
    encoder = fitted.encoder
    n_classes = len(fitted.classes)
    n_threads = resolve_thread_count(n_jobs)
    table = table.to_row_major()
    _check_output_size(table, 1 if n_classes == 2 else n_classes)
    if background is not None:
        background = _sample_background(background, max_background, seed)

    def explain_chunk(chunk: slice) -> None:
        rows = table.select_rows(chunk)
        scores = np.zeros((len(rows), encoder.n_encoded_columns, voters.n_classes))
        for explainer in explainers:
            if len(explainer.features):
                scores[:, explainer.features] += explainer.compute_shap_values(rows)
            monitor.advance(len(rows) / len(explainers))
        for derived_column in range(encoder.n_columns, encoder.n_encoded_columns):
            scores[:, encoder.source_columns[derived_column]] += scores[:, derived_column]
        values[chunk] = _convert_scores_to_outputs(scores[:, : encoder.n_columns], 0.0, n_classes)

    with serial_blas, track_progress(verbose, len(table), "Explaining") as monitor:
        explainers = _create_explainers(voters, background, int(n_permutations), int(seed))
        base_scores = voters.offsets.mean(axis=0) + sum(explainer.base_values for explainer in explainers)
        base_values = _convert_scores_to_outputs(base_scores, 1.0, n_classes)
        values = np.empty((len(table), encoder.n_columns, *np.shape(base_values)))
        rows_per_thread = -(-len(table) // n_threads)
        chunk_rows = min(
            _MAX_CHUNK_ROWS, rows_per_thread, _MAX_CHUNK_CELLS // (encoder.n_encoded_columns * voters.n_classes)
        )
        map_on_threads(explain_chunk, make_chunk_slices(len(table), 1, chunk_rows), n_threads, monitor)
    return Explanation(
        values=values,
        base_values=np.repeat([base_values], len(table), axis=0),
        data=np.array(table.to_dense()[:, : encoder.n_columns]),
        feature_names=encoder.display_names,
        output_names=None if n_classes == 2 else [str(label) for label in fitted.classes],
        levels=_get_category_names(encoder),
        texts=dict(table.texts),
    )

"""Size limits that are checked before a fit starts."""

import math

from optiboost.runtime.free_memory import get_available_memory

MAX_ROWS = 2**31 - 2  # Kernels use 32-bit row indices.
MAX_COLUMNS = 10_000_000
MAX_CLASSES = 5_000
MAX_NUMERIC_CLASSES = 1_000
MAX_CATEGORIES = 5_000_000
MAX_MODEL_BYTES = 4 << 30
MAX_VOTER_ROWS_PER_THREAD = 2 * 10**9  # for n_voters="all"
_NEGLIGIBLE_BYTES = 1 << 26
_SECONDS_PER_CELL = 2e-10  # Approximate cost per voter, row, column and round for stumps, the fastest learner.


def check_shape(n_rows: int, n_columns: int) -> None:
    """Raise ValueError if `n_rows` or `n_columns` exceeds its limit."""
    if n_rows > MAX_ROWS:
        raise ValueError(f"X has {n_rows:,} rows; the limit is {MAX_ROWS:,}. Train on a random sample of them.")
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"X has {n_columns:,} columns; the limit is {MAX_COLUMNS:,}. Select or hash columns first.")


def check_class_count(n_classes: int, is_numeric: bool) -> None:
    """Raise ValueError if `n_classes` exceeds its limit, which is lower for numeric labels."""
    if is_numeric and n_classes > MAX_NUMERIC_CLASSES:
        raise ValueError(
            f"The target has {n_classes:,} distinct numbers, so this is probably a regression problem, and "
            "optiboost only classifies. Group the values into ranges or, if they are classes, give them as "
            "text."
        )
    if n_classes > MAX_CLASSES:
        raise ValueError(
            f"The target has {n_classes:,} classes; the limit is {MAX_CLASSES:,}. Check that it is the "
            "right column, or merge rare classes."
        )


def check_category_count(column_name: str, n_categories: int) -> None:
    """Raise ValueError if `n_categories` exceeds its limit. `column_name` is already formatted for the message."""
    if n_categories > MAX_CATEGORIES:
        raise ValueError(
            f"Column {column_name} has {n_categories:,} repeated categories; "
            f"the limit is {MAX_CATEGORIES:,}. Exclude the "
            "column, or merge rare categories."
        )


def check_memory(n_voters: int, model_bytes: float, working_bytes: float) -> None:
    """Raise ValueError if the fit would exceed the available memory.

    Parameters
    ----------
    n_voters : int
    model_bytes : float
        The expected size of the model.
    working_bytes : float
        The minimum additional memory that training needs.
    """
    if model_bytes + working_bytes < _NEGLIGIBLE_BYTES:
        return
    available_bytes = get_available_memory()
    max_model_bytes = min(MAX_MODEL_BYTES, available_bytes / 2)  # Concatenating the batches copies the model once.
    if model_bytes > max_model_bytes:
        raise ValueError(
            f"A model of {n_voters:,} voter(s) would take about {model_bytes / 2**30:,.1f} GiB of memory, "
            f"and the limit here is {max_model_bytes / 2**30:.1f} GiB. Set n_voters to a few dozen (such as "
            "n_voters=27), or lower n_estimators or the depth of the trees."
        )
    if working_bytes > available_bytes:
        raise ValueError(
            f"Training would take about {working_bytes / 2**30:,.1f} GiB of memory, and "
            f'{available_bytes / 2**30:.1f} GiB is free. Use fewer rows or classes, or set sampling="partition".'
        )


def check_all_voters_cost(n_voters: int, n_rows: int, cells_per_row: int, n_threads: int, model_bytes: float) -> None:
    """Raise ValueError if `n_voters="all"` would take too long.

    Parameters
    ----------
    n_voters : int
    n_rows : int
        The maximum number of rows per voter.
    cells_per_row : int
        Columns times rounds.
    n_threads : int
    model_bytes : float
        The expected size of the model.
    """
    if n_voters * n_rows > MAX_VOTER_ROWS_PER_THREAD * n_threads:
        minutes = n_voters * n_rows * cells_per_row * _SECONDS_PER_CELL / n_threads / 60
        raise ValueError(
            f'n_voters="all" means {n_voters:,} voters on up to {n_rows:,} rows each. That would take about '
            f"{model_bytes / 2**30:,.1f} GiB of memory and, on {n_threads} thread(s), roughly "
            f"{math.ceil(minutes):,} minute(s) or more. Set n_voters to a few dozen (such as n_voters=27), "
            "or use more threads or a Dask cluster."
        )


def check_client_memory(table_bytes: int) -> None:
    """Raise ValueError if the client lacks the memory to gather an encoded Dask collection of `table_bytes`."""
    available_bytes = get_available_memory()
    if 2 * table_bytes > available_bytes:  # Concatenating the blocks copies them.
        raise ValueError(
            f"This sampling needs two copies of the full table of {table_bytes / 2**30:,.1f} GiB on the "
            f'client, and {available_bytes / 2**30:.1f} GiB is free. Set sampling="partition".'
        )

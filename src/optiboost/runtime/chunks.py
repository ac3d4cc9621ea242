"""Split rows into chunks that fit in the CPU cache."""


def make_chunk_slices(n_rows: int, cells_per_row: int, max_cells: int = 1 << 17) -> list[slice]:
    """Split `n_rows` rows into consecutive slices of at most `max_cells` cells, and at least one row, each.

    Examples
    --------
    >>> make_chunk_slices(5, 2, max_cells=6)
    [slice(0, 3, None), slice(3, 5, None)]
    """
    chunk_size = max(1, max_cells // max(1, cells_per_row))
    return [slice(start, min(start + chunk_size, n_rows)) for start in range(0, n_rows, chunk_size)]

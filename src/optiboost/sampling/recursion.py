"""Sub-Sample (Algorithm 1). Rows are the indices 0 to m − 1, and a set of rows is a list of ranges."""

from functools import lru_cache


@lru_cache
def split_quarters(n_rows: int) -> tuple[range, tuple[range, ...]]:
    """Return A0, and the three quarters A1, A2 and A3 that follow it."""
    quarter_size = n_rows // 4
    first_block_size = n_rows - 3 * quarter_size
    return range(first_block_size), tuple(
        range(start, start + quarter_size) for start in range(first_block_size, n_rows, quarter_size)
    )


@lru_cache
def compute_recursion_depth(n_rows: int) -> int:
    """Return the recursion depth of Sub-Sample, which generates 3 ** depth sub-samples."""
    if n_rows <= 3:
        return 0
    return 1 + compute_recursion_depth(n_rows - 3 * (n_rows // 4))


def get_sub_sample(n_rows: int, index: int) -> list[range]:
    """Return the rows of sub-sample `index`, counted from 0 in the order in which Algorithm 1 returns them.

    The paper materialises all three recursive calls, which takes 157 GB for a million rows. Here each base-3 digit of
    `index` selects one call, by specifying the quarter that is excluded at that depth.
    """
    n_sub_samples = 3 ** compute_recursion_depth(n_rows)
    if not 0 <= index < n_sub_samples:
        raise ValueError(f"index must be from 0 to {n_sub_samples - 1} for n_rows={n_rows}, got {index}.")
    return _build_sub_sample(n_rows, [], index, n_sub_samples)


def _build_sub_sample(n_rows: int, retained_ranges: list[range], index: int, n_sub_samples: int) -> list[range]:
    """Compute SubSample(A, B), where A is the first `n_rows` rows and B is `retained_ranges`."""
    if n_rows <= 3:
        return [range(n_rows), *retained_ranges]
    first_block, quarters = split_quarters(n_rows)
    excluded_quarter, index = divmod(index, n_sub_samples // 3)
    retained_ranges = [*quarters[:excluded_quarter], *quarters[excluded_quarter + 1 :], *retained_ranges]
    return _build_sub_sample(len(first_block), retained_ranges, index, n_sub_samples // 3)

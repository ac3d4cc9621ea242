"""Checks that a Dask collection's rows match the other arguments, and keep their order when computed again."""

import zlib
from collections.abc import Callable
from typing import Any

import dask
import numpy as np
import pandas as pd
from pandas.util import hash_array, hash_pandas_object
from scipy import sparse

from optiboost.dask.blocks import is_dask_array, make_delayed, to_row_blocks
from optiboost.data.labels import is_permutation_of


def compute_block_checksum(block: Any) -> int:
    """Return a checksum of the values of `block` and of their order."""
    if isinstance(block, pd.DataFrame | pd.Series):
        return zlib.crc32(hash_pandas_object(block, index=False, categorize=False).to_numpy().data)
    if sparse.issparse(block):
        rows = block.tocsr()
        return zlib.crc32(
            repr([compute_block_checksum(part) for part in (rows.indptr, rows.indices, rows.data)]).encode()
        )
    values = np.asarray(block).ravel()
    if values.dtype.kind not in "biufmM":
        values = hash_array(values.astype(object), categorize=False)
    return zlib.crc32(values.view(np.uint8).data)


def _get_index(block: Any) -> Any:
    return block.index


def _is_dask_frame(values: Any) -> bool:
    return dask.is_dask_collection(values) and not is_dask_array(values)


def _is_possibly_sorted(index: Any) -> bool:
    """Detect a sorted, non-contiguous integer index, which `from_pandas` produces from a shuffled split."""
    if not (len(index) and index.dtype.kind in "iu" and index.is_monotonic_increasing and index.is_unique):
        return False
    return bool(index[-1] - index[0] >= len(index))


def _is_partitioned_like(values: Any, X: Any) -> bool:
    """Whether `values` is a Dask series with the partitions of `X`, and both are known to be sorted, or neither."""
    return _is_dask_frame(values) and _is_dask_frame(X) and values.divisions == X.divisions


def check_dask_alignment(compute: Callable[[list[Any]], Any], X: Any, **row_inputs: Any) -> None:
    """Raise if X may be misaligned with `row_inputs`: Dask sorts a frame by its index, but not in-memory labels."""
    inputs = {
        name: values
        for name, values in row_inputs.items()
        if hasattr(values, "__len__") and not is_dask_array(values) and not _is_partitioned_like(values, X)
    }
    if not (_is_dask_frame(X) and inputs):
        return

    def compute_index(frame: Any) -> Any:
        first_index, *other_indexes = compute([make_delayed(_get_index)(block) for block in to_row_blocks(frame)])
        return first_index.append(other_indexes)

    index = compute_index(X)
    for name, values in inputs.items():
        if not (_is_dask_frame(values) or isinstance(values, pd.DataFrame | pd.Series)):
            if _is_possibly_sorted(index):
                raise ValueError(
                    f"X's index is not contiguous, so Dask may have sorted its rows, and {name} has no index to "
                    f"verify that it is in the same order. Make {name} a column of the Dask frame."
                )
        elif is_permutation_of(compute_index(values) if _is_dask_frame(values) else values.index, index):
            raise ValueError(
                f"{name} has the same index as X in another order, since Dask sorts a frame by its index. Make "
                f"{name} a column of the Dask frame, or pass {name}.sort_index()."
            )

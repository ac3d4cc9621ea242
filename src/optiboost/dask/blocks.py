"""Dask arrays and data frames as row blocks that span all columns."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import dask
import dask.array
import numpy as np
import pandas as pd
from scipy import sparse


def is_dask_array(collection: Any) -> bool:
    return isinstance(collection, dask.array.Array)


def merge_column_chunks(array: Any) -> Any:
    return array.rechunk(dict.fromkeys(range(1, array.ndim), -1)) if array.numblocks[0] < array.npartitions else array


def to_row_blocks(collection: Any) -> list[Any]:
    """Return the delayed row blocks in order. The graph is not optimised, so that X and y share common tasks."""
    if is_dask_array(collection):
        return merge_column_chunks(collection).to_delayed(optimize_graph=False).ravel().tolist()
    return collection.to_delayed(optimize_graph=False)


def wrap_constant(value: Any) -> Any:
    """Wrap `value` for delayed calls to share, so that Dask neither hashes nor traverses it."""
    return dask.delayed(value, name=f"optiboost-{uuid.uuid4().hex}", traverse=False)


def make_delayed(function: Callable[..., Any], **options: Any) -> Any:
    """Like `dask.delayed`, but with `pure=False` regardless of configuration, so each call is a separate task."""
    return dask.delayed(function, pure=False, **options)


def concatenate_blocks(blocks: list[Any]) -> Any:
    if isinstance(blocks[0], pd.DataFrame | pd.Series):
        return pd.concat(blocks)
    return sparse.vstack(blocks, "csr") if sparse.issparse(blocks[0]) else np.concatenate(blocks)


@contextmanager
def annotate_block_errors(block_index: int) -> Iterator[None]:
    """Prefix a ValueError with `block_index`, since the row indices in its message are relative to the block."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In partition {block_index} of X: {error}") from error

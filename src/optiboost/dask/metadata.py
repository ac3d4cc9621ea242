"""Infer a Dask collection's schema and read its labels without gathering its rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import dask
import numpy as np

from optiboost.dask.blocks import annotate_block_errors, make_delayed, to_row_blocks, wrap_constant
from optiboost.dask.cluster import ClusterSession
from optiboost.dask.row_order import check_dask_alignment, compute_block_checksum
from optiboost.dask.summaries import infer_encoder, summarise_block
from optiboost.data.columns import factorize_cells, to_object_array
from optiboost.data.encoding import Encoder
from optiboost.data.errors import Diagnostic
from optiboost.data.table import Table
from optiboost.runtime import limits


@dataclass(frozen=True)
class CollectionMetadata:
    blocks: list[Any]
    block_sizes: list[int]
    encoder: Encoder
    diagnostics: list[Diagnostic]
    placeholder_table: Table  # has the encoded table's shape and dtype, and allocates no memory
    y: Any
    sample_weight: Any
    groups: Any
    block_checksums: list[int]  # from the pass that also read y, sample_weight and groups


def to_interned_array(block: Any) -> np.ndarray:
    """Convert a block of labels or weights to an array. Equal strings share one object, which is serialised once."""
    values = np.asarray(block)
    if values.dtype != object:
        return values
    codes, unique_values = factorize_cells(values.ravel())
    return to_object_array(unique_values)[codes].reshape(values.shape)


def _apply_to_block(function: Callable[..., Any], block: Any, block_index: int, arguments: tuple[Any, ...]) -> Any:
    with annotate_block_errors(block_index):
        return function(block, *arguments) if block.shape[0] else None


def _concatenate_or_default(blocks: list[np.ndarray], default: Any) -> Any:
    """Concatenate `blocks`, ignoring the dtype of empty ones. An in-memory input has none, and is `default`."""
    return np.concatenate([block for block in blocks if len(block)] or blocks) if blocks else default


def collect_metadata(
    cluster: ClusterSession,
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    categorical_features: Any,
    text_features: Any = None,
) -> CollectionMetadata:
    """Read X once, or up to four times if its blocks' types disagree or a column has very many categories."""
    check_dask_alignment(cluster.compute, X, y=y, sample_weight=sample_weight, groups=groups)
    blocks = to_row_blocks(X)

    def make_tasks(function: Callable[..., Any], *arguments: Any) -> list[Any]:
        shared_arguments = wrap_constant(arguments)
        return [
            make_delayed(_apply_to_block)(function, block, block_index, shared_arguments)
            for block_index, block in enumerate(blocks)
        ]

    def map_blocks(function: Callable[..., Any], *arguments: Any) -> list[Any]:
        return [result for result in cluster.compute(make_tasks(function, *arguments)) if result is not None]

    input_blocks = [
        to_row_blocks(items) if dask.is_dask_collection(items) else [] for items in (y, sample_weight, groups)
    ]
    tasks = make_tasks(summarise_block, categorical_features, text_features) + make_tasks(compute_block_checksum)
    tasks += [make_delayed(to_interned_array)(block) for items in input_blocks for block in items]
    results = iter(cluster.compute(tasks))
    summaries, checksums, labels, weights, group_keys = (
        [next(results) for _ in items] for items in (blocks, blocks, *input_blocks)
    )
    block_sizes = [summary.n_rows if summary else 0 for summary in summaries]
    summaries = list(filter(None, summaries))
    if not summaries:
        raise ValueError("X has no rows.")
    limits.check_shape(sum(block_sizes), summaries[0].untyped_encoder.n_columns)
    encoder, diagnostics = infer_encoder(map_blocks, summaries, categorical_features, text_features)
    zero = np.zeros((), np.result_type(*{summary.matrix_dtype or np.dtype(float) for summary in summaries}))
    texts = dict.fromkeys(encoder.text_columns, np.broadcast_to(np.array("", object), sum(block_sizes)))
    return CollectionMetadata(
        blocks,
        block_sizes,
        encoder,
        diagnostics,
        Table(np.broadcast_to(zero, (sum(block_sizes), encoder.n_encoded_columns)), encoder.categorical_mask, texts),
        _concatenate_or_default(labels, y),
        _concatenate_or_default(weights, sample_weight),
        _concatenate_or_default(group_keys, groups),
        checksums,
    )

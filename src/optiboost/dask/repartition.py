"""Shuffle a Dask collection's rows into the voters' partitions, directly between workers.

The client shuffles row indices exactly as a local fit does, independently of the labels, so the partitions are the
same random samples however the collection is sorted or chunked. Each block is split into one chunk per partition.
"""

import uuid
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import partial
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.sizeof import sizeof
from dask.task_spec import Task, TaskRef
from distributed import Future

from optiboost.dask.blocks import annotate_block_errors, concatenate_blocks
from optiboost.dask.cluster import ClusterSession
from optiboost.dask.metadata import CollectionMetadata
from optiboost.dask.row_order import compute_block_checksum
from optiboost.data.encoding import Encoder
from optiboost.data.table import Table
from optiboost.training.job import TrainingJob

# Dask spills synchronously only once stored data fill 60% of a worker's memory, which leaves too little for the
# interpreter and for training. Its polling monitor can react too late. Inflated sizes make it spill at 20%.
_SIZE_INFLATION_FACTOR = 3


@dataclass(frozen=True)
class _Chunk:
    values: Any  # encoded rows
    texts: dict[int, np.ndarray]
    row_indices: np.ndarray  # within the partition

    def __sizeof__(self) -> int:
        n_characters = sum(sum(map(len, cells)) for cells in self.texts.values())
        return _SIZE_INFLATION_FACTOR * (sizeof(self.values) + self.row_indices.nbytes + n_characters)


class _PartitionJob(TrainingJob):
    def __sizeof__(self) -> int:
        return _SIZE_INFLATION_FACTOR * super().__sizeof__()


class _BlockDestinations(NamedTuple):
    block_index: int
    shuffled_indices: np.ndarray  # each row's index in the shuffled order, or -1 if it has zero weight
    partition_starts: np.ndarray  # the shuffled index at which each partition starts
    checksum: int  # of the block in the first pass


def _split_block(destinations: _BlockDestinations, encoder: Encoder, block: Any) -> list[_Chunk]:
    if block.shape[0] != len(destinations.shuffled_indices) or compute_block_checksum(block) != destinations.checksum:
        raise ValueError(
            f"Partition {destinations.block_index} gave other rows, or another order, "
            f"when it was computed again, as can "
            "happen after a merge, a shuffle or a random sample. Write the table to Parquet or persist it, "
            "then fit."
        )
    with annotate_block_errors(destinations.block_index):
        table = encoder.transform(block, warn_unknown=False).to_row_major()
    order = np.argsort(destinations.shuffled_indices)
    chunks = []
    rows_by_partition = np.split(
        order, np.searchsorted(destinations.shuffled_indices[order], destinations.partition_starts)
    )[1:]
    for rows, start in zip(rows_by_partition, destinations.partition_starts, strict=True):
        subtable = table.select_rows(rows)
        chunks.append(_Chunk(subtable.values, subtable.texts, destinations.shuffled_indices[rows] - start))
    return chunks


def _assemble_partition(
    job_slice: TrainingJob, source_rows: np.ndarray | None, dependency: None, *chunks: _Chunk
) -> TrainingJob:
    placeholder_table = job_slice.table
    if isinstance(chunks[0].values, np.ndarray):
        values = np.empty((len(job_slice.rows), placeholder_table.values.shape[1]), placeholder_table.values.dtype)
        for chunk in chunks:
            values[chunk.row_indices] = chunk.values
    else:
        values = concatenate_blocks([chunk.values for chunk in chunks])[
            np.argsort(concatenate_blocks([chunk.row_indices for chunk in chunks]))
        ]
    texts = {column: np.empty(len(job_slice.rows), object) for column in chunks[0].texts}
    for chunk in chunks:
        for column, cells in chunk.texts.items():
            texts[column][chunk.row_indices] = cells
    table = Table(values, placeholder_table.categorical_mask, texts)
    if source_rows is not None:
        table = table.select_rows(source_rows)
    for config in job_slice.configs:
        config.learner.check(table, len(job_slice.class_names))
    return _PartitionJob(**{**vars(job_slice), "table": table})


def _signal_assembled(partition: TrainingJob) -> None:
    """Do nothing. Another partition can depend on this task to wait for `partition` without fetching it."""


def build_partitions(
    cluster: ClusterSession, metadata: CollectionMetadata, job: TrainingJob, source_rows: np.ndarray | None
) -> list[Future]:
    """Return a future per voter group: its slice of `job`, with real rows in place of the placeholder table.

    `source_rows` has, for each row, the row of its group whose values replace its own.
    """
    partitions = [group.training_ranges[0] for group in job.voter_groups]
    shuffled_indices = np.full(len(job.table), -1, np.int32)
    shuffled_indices[job.rows] = np.arange(len(job.rows), dtype=np.int32)
    # The layer is built directly: with delayed calls, a task per block and partition takes minutes to construct.
    token = uuid.uuid4().hex
    sources = []
    splits = []
    layer: dict[Any, Any] = {}

    def add_task(name: str, index: tuple[int, ...], function: Callable[..., Any], *arguments: Any) -> TaskRef:
        key: Any = (f"optiboost-{name}-{token}", *index)
        layer[key] = Task(key, function, *arguments)
        return TaskRef(key)

    encoder = add_task("encoder", (0,), copy, metadata.encoder)
    partition_starts = np.array([job.order.get_offset(partition.start) for partition in partitions], np.int32)
    for index, block_indices in enumerate(np.split(shuffled_indices, np.cumsum(metadata.block_sizes)[:-1])):
        if len(block_indices):
            block = metadata.blocks[index]
            destinations = _BlockDestinations(index, block_indices, partition_starts, metadata.block_checksums[index])
            splits.append(add_task("split", (index,), partial(_split_block, destinations), encoder, TaskRef(block.key)))
            sources.append(block)
    partition_refs: list[Any] = []
    max_concurrency = cluster.count_threads()
    for index, partition in enumerate(partitions):
        chunks = [add_task("piece", (i, index), getitem, split, index) for i, split in enumerate(splits)]
        # Limit concurrent assembly, or workers would fetch the chunks of all partitions at once.
        dependency = (
            add_task("turn", (index,), _signal_assembled, partition_refs[-max_concurrency])
            if index >= max_concurrency
            else None
        )
        partition_sources = None
        if source_rows is not None:
            partition_sources = shuffled_indices[source_rows[job.order.get_rows(partition)]] - partition_starts[index]
        partition_refs.append(
            add_task(
                "part",
                (index,),
                partial(_assemble_partition, job.extract_block(partition), partition_sources),
                dependency,
                *chunks,
            )
        )
    graph = HighLevelGraph.from_collections(token, layer, sources)
    return cluster.submit_graph([Delayed(partition.key, graph, layer=token) for partition in partition_refs])

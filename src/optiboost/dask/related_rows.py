"""Access to the workers' partitions, for the detection of related rows."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from optiboost.dask.executors import PartitionedExecutor
from optiboost.leakage.chunked_table import ChunkedTable, ChunkFunction
from optiboost.training.job import TrainingJob


def _apply_to_table(function: ChunkFunction, partition: TrainingJob) -> Any:
    return function(partition.table)


class PartitionedTable(ChunkedTable):
    """The rows of non-zero weight, in their original order. Each chunk is one voter's partition."""

    def __init__(self, executor: PartitionedExecutor, job: TrainingJob) -> None:
        self._executor = executor
        weighted_rows = np.sort(job.rows)
        self._chunk_rows = [
            np.searchsorted(weighted_rows, job.order.get_rows(voter_group.training_ranges[0]))
            for voter_group in job.voter_groups
        ]

    def get_chunk_rows(self) -> Sequence[np.ndarray]:
        return self._chunk_rows

    def apply_to_chunks(self, functions: Sequence[ChunkFunction]) -> list[Any]:
        return self._executor.map_partitions([partial(_apply_to_table, function) for function in functions])

"""Memory requirements of a job on Dask workers."""

import math

from optiboost.dask.cluster import Worker
from optiboost.training.job import TrainingJob
from optiboost.training.resources import estimate_min_working_bytes

_TABLE_MEMORY_FRACTION = 0.8  # Dask pauses a worker at this fraction of its memory limit.
# The remaining memory is for the interpreter, and for queued chunks and partitions.
_PARTITION_MEMORY_FRACTION = 0.2


def check_worker_memory(job: TrainingJob, workers: list[Worker]) -> None:
    """Raise ValueError if any worker lacks the memory for the job's full table and its working memory."""
    for worker in workers:
        required_bytes = job.table_bytes + estimate_min_working_bytes(job) * min(worker.n_threads, job.plan.n_voters)
        if required_bytes > _TABLE_MEMORY_FRACTION * worker.memory_limit:
            raise ValueError(
                f"Every Dask worker needs the full table, about {required_bytes / 2**20:,.0f} MiB with working memory, "
                f"which is too much for a memory limit of {worker.memory_limit / 2**20:,.0f} MiB. Give the workers "
                'more memory, or pass a Dask array or data frame and set sampling="partition".'
            )


def compute_min_partitions(job: TrainingJob, workers: list[Worker]) -> int:
    """Return the minimum odd partition count at which each thread can hold two copies of one, as assembly needs."""
    total_bytes = 2 * job.table_bytes + estimate_min_working_bytes(job) * job.plan.n_voters
    max_partition_bytes = _PARTITION_MEMORY_FRACTION * min(worker.memory_limit / worker.n_threads for worker in workers)
    return math.ceil(total_bytes / max_partition_bytes) | 1

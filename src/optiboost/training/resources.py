"""Memory estimates for a job, and validation against the resource limits."""

from typing import NamedTuple

from optiboost.boosting.config import BoostingConfig
from optiboost.runtime import limits
from optiboost.training.job import TrainingJob

_EXPECTED_ROUNDS = 1000  # With `gamma`, most voters stop long before the theoretical limit.


class MemoryFootprint(NamedTuple):
    """Bytes of working memory."""

    voter_group_bytes: int  # the sample and bins, which the voter group's batches share
    batch_bytes: int  # independent of the batch size
    voter_bytes: int

    def compute_batch_bytes(self, batch_size: int) -> int:
        return self.batch_bytes + batch_size * self.voter_bytes


def estimate_footprint(job: TrainingJob, config: BoostingConfig) -> MemoryFootprint:
    n_classes = len(job.class_names)
    n_rows = job.n_rows_per_voter_group
    table = job.table
    learner = config.learner
    weights_per_row = n_classes if config.should_start_on_pairs(n_classes) else 1
    bin_bytes = 12 * table.values.nnz // len(table) if table.is_sparse else 8 + table.values.shape[1]
    uses_lanes = learner.lanes > 1 and n_classes == 2
    voter_group_bytes = 24 + 8 * (not job.weighting.is_uniform) + bin_bytes * (1 + uses_lanes)
    batch_bytes = 32 + (4 * learner.lanes if uses_lanes else 8 * weights_per_row)
    voter_bytes = weights_per_row * (22 + 16 * (config.weight_cap is not None) + 16 * (weights_per_row > 1))
    hypothesis_bytes = 3 * learner.hypothesis_bytes(n_rows, n_classes)  # A deep tree's nodes, with their class weights.
    return MemoryFootprint(n_rows * voter_group_bytes, n_rows * batch_bytes + hypothesis_bytes, n_rows * voter_bytes)


def _estimate_rounds(config: BoostingConfig) -> int:
    return config.n_rounds or _EXPECTED_ROUNDS


def estimate_model_bytes(job: TrainingJob) -> int:
    sizes = [
        config.learner.hypothesis_bytes(job.n_rows_per_voter_group, len(job.class_names)) for config in job.configs
    ]
    bytes_per_voter = sum(
        600 + _estimate_rounds(config) * (32 + size) for config, size in zip(job.configs, sizes, strict=True)
    )
    return job.plan.n_voters * bytes_per_voter


def estimate_min_working_bytes(job: TrainingJob, n_threads: int = 1) -> int:
    """Estimate the working memory with single-voter batches, at the schedule's minimum concurrency."""
    sizes = []
    for config in job.configs:
        footprint = estimate_footprint(job, config)
        n_concurrent = 1 if config.learner.uses_spare_threads else min(n_threads, job.plan.n_voters)
        sizes.append(footprint.voter_group_bytes + n_concurrent * footprint.compute_batch_bytes(1))
    return max(sizes)


def check_resources(job: TrainingJob, n_threads: int, is_local: bool = True) -> None:
    """Raise an error if `job` exceeds the limits. Unless `is_local`, this machine holds only the model."""
    n_voters = job.plan.n_voters
    model_bytes = estimate_model_bytes(job)
    limits.check_memory(n_voters, model_bytes, estimate_min_working_bytes(job, n_threads) if is_local else 0)
    if job.plan.uses_all_sub_samples:
        cells_per_row = job.table.values.shape[1] * sum(map(_estimate_rounds, job.configs))
        limits.check_all_voters_cost(n_voters, job.n_rows_per_voter_group, cells_per_row, n_threads, model_bytes)

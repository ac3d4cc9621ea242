"""Training on a table that no single machine holds. Each voter's partition is assembled on one worker."""

from collections.abc import Callable
from dataclasses import replace

from optiboost.dask.cluster import ClusterSession
from optiboost.dask.executors import PartitionedExecutor
from optiboost.dask.metadata import CollectionMetadata
from optiboost.dask.related_rows import PartitionedTable
from optiboost.dask.repartition import build_partitions
from optiboost.sampling.order import RowOrder
from optiboost.training.fitting import TrainingData
from optiboost.training.group_structure import GroupStructure, get_table_source_rows, read_group_structure
from optiboost.training.job import TrainingJob
from optiboost.training.rare_categories import CategoryRemoval, RareCategoryRule


class PartitionedBackend:
    """Partitions the rows by their declared groups, and again if leakage detection changes the groups or columns."""

    def __init__(
        self,
        cluster: ClusterSession,
        metadata: CollectionMetadata,
        data: TrainingData,
        create_job: Callable[[GroupStructure], tuple[TrainingJob, RowOrder]],
    ) -> None:
        self.data = data
        self._cluster = cluster
        self._create_job = create_job
        self._metadata = metadata
        metadata.encoder.warn_about_columns(metadata.diagnostics)
        self._rare_category_rule: RareCategoryRule | None = None
        self._declared_groups = (
            GroupStructure() if data.groups is None else read_group_structure(data.groups, data.targets)
        )
        self._partition_rows(self._declared_groups)

    def remove_categories(self, removal: CategoryRemoval) -> PartitionedBackend:
        self.data = self.data._replace(encoder=removal.encoder)
        self._metadata = replace(self._metadata, encoder=removal.encoder)
        self._rare_category_rule = removal.rule
        self._partition_rows(self._declared_groups)
        return self

    def _partition_rows(self, group_structure: GroupStructure) -> None:
        self._job, self._row_order = self._create_job(group_structure)
        self._job = replace(self._job, rare_category_rule=self._rare_category_rule)
        source_rows = group_structure.source_rows
        if source_rows is not None:
            source_rows = get_table_source_rows(self.data.targets, source_rows)
        partitions = build_partitions(self._cluster, self._metadata, self._job, source_rows)
        self._executor = PartitionedExecutor(self._cluster, partitions)

    def get_rows(self) -> PartitionedTable:
        return PartitionedTable(self._executor, self._job)

    def set_up_job(self, group_structure: GroupStructure) -> tuple[TrainingJob, RowOrder, PartitionedExecutor]:
        if group_structure.has_inferred_groups or group_structure.id_columns:
            encoder = replace(self._metadata.encoder, id_columns=group_structure.id_columns)
            self._metadata = replace(self._metadata, encoder=encoder)
            self._partition_rows(group_structure)
        return self._job, self._row_order, self._executor

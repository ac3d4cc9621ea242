"""The shuffled order that maps a sampling plan's unit indices to rows of the table."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class ShuffledRows(NamedTuple):
    """Rows sorted by sampling unit. A unit is one row, or one group of related rows."""

    rows: np.ndarray  # int32 indices into the table
    unit_offsets: np.ndarray | None = None  # with groups: the offset of each unit in `rows`, followed by len(rows)
    first_unit: int = 0  # nonzero only in the result of `select_block`

    @property
    def n_units(self) -> int:
        return len(self.rows) if self.unit_offsets is None else len(self.unit_offsets) - 1

    def get_offset(self, unit_index: int) -> int:
        """Return the index in `rows` at which the unit starts."""
        unit_index -= self.first_unit
        return unit_index if self.unit_offsets is None else int(self.unit_offsets[unit_index])

    def get_rows(self, block: range) -> np.ndarray:
        return self.rows[self.get_offset(block.start) : self.get_offset(block.stop)]

    def _get_unit_sizes(self, block: range) -> np.ndarray:
        assert self.unit_offsets is not None
        return np.diff(self.unit_offsets[block.start - self.first_unit :][: len(block) + 1])

    def get_unit_indices(self, block: range) -> np.ndarray:
        """Return the unit index of each row of `block`."""
        unit_indices = np.arange(block.start, block.stop, dtype=np.int32)
        return unit_indices if self.unit_offsets is None else unit_indices.repeat(self._get_unit_sizes(block))

    def select_block(self, block: range) -> ShuffledRows:
        """Return the order for a table that contains only the rows of `block`, as `get_rows` lists them."""
        rows = np.arange(len(self.get_rows(block)), dtype=np.int32)
        unit_offsets = None if self.unit_offsets is None else np.append(0, self._get_unit_sizes(block).cumsum())
        return ShuffledRows(rows, unit_offsets, block.start)


@dataclass(frozen=True)
class RowOrder:
    """The shuffle of the rows passed to `fit`. It depends on neither the labels nor the group sizes."""

    n_input_rows: int
    dropped_rows: np.ndarray  # rows of weight zero
    seed: int | None  # None: not shuffled
    group_ids: np.ndarray | None = None  # of each retained row, numbered from 0 in order of first appearance
    groups_are_inferred: bool = False  # whether leakage detection found the groups

    def _shuffle(self, values: np.ndarray) -> np.ndarray:
        return values if self.seed is None else np.random.RandomState([self.seed, 0]).permutation(values)

    def shuffle_rows(self) -> ShuffledRows:
        retained_rows = np.delete(np.arange(self.n_input_rows, dtype=np.int32), self.dropped_rows)
        if self.group_ids is None:
            return ShuffledRows(self._shuffle(retained_rows))
        shuffled_group_ids = self._shuffle(np.arange(self.group_ids.max() + 1))
        unit_indices = np.argsort(shuffled_group_ids)[self.group_ids]
        unit_offsets = np.append(0, np.bincount(unit_indices).cumsum())
        return ShuffledRows(retained_rows[np.argsort(unit_indices, kind="stable")], unit_offsets)

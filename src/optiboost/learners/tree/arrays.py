"""The nodes of fitted trees, as flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

_LARGE_TREE_NODES = 400


def concatenate_ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the concatenation of `arange(start, start + size)` for each start and size."""
    return np.repeat(starts - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())


@dataclass(frozen=True)
class TreeArrays:
    """Each tree's nodes are consecutive, with the root first and children after their parent.

    A row goes right if its value is above the threshold, or is missing and `missing_right` is set. At a node
    with a set of categories it goes right if its category is in the set, and otherwise left, also when missing.
    """

    sizes: np.ndarray  # int32, nodes in each tree
    depths: np.ndarray  # int32
    feature: np.ndarray  # int32, -1 in a leaf
    threshold: np.ndarray  # float64; inf in a leaf, with a set, or to separate missing values from all others
    missing_right: np.ndarray  # bool
    left: np.ndarray  # int32, relative to the root; 0 in a leaf. The right child is the next node
    label: np.ndarray  # int16, an index into `classes_`
    n_rows: np.ndarray  # int32, training rows that reached the node
    gain: np.ndarray  # float32, the split's fraction of the tree's gain
    set_size: np.ndarray  # int32
    members: np.ndarray  # int32, all sets in node order, each sorted
    class_weights: np.ndarray  # float64, nodes × classes, or nodes × 0 if not kept

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def is_mergeable(self) -> bool:
        """Small trees spend much of their time copying rows into tiles, a cost that concatenated forests share."""
        return len(self.feature) <= _LARGE_TREE_NODES * len(self)

    @cached_property
    def roots(self) -> np.ndarray:
        return self.sizes.cumsum(dtype=np.int64) - self.sizes

    @cached_property
    def set_starts(self) -> np.ndarray:
        return np.append(0, self.set_size.cumsum(dtype=np.int64))

    def select(self, indices: np.ndarray) -> Self:
        nodes = concatenate_ranges(self.roots[indices], self.sizes[indices])
        indices_by_field = {
            "sizes": indices,
            "depths": indices,
            "members": concatenate_ranges(self.set_starts[nodes], self.set_size[nodes]),
        }
        return type(self)(
            *(getattr(self, field.name)[indices_by_field.get(field.name, nodes)] for field in fields(self))
        )

    @classmethod
    def concatenate(cls, collections: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(forest, field.name) for forest in collections]) for field in fields(cls)))

"""Forest prediction by traversing each tree for each row."""

import numpy as np

from optiboost.data.table import Table
from optiboost.learners.tree.arrays import TreeArrays
from optiboost.learners.tree.kernels.traversal import TILE_ROWS, TraversalForest, add_votes
from optiboost.runtime.chunks import make_chunk_slices
from optiboost.runtime.pointers import as_read_only, pack_struct

_MAX_TILE_COLUMNS = 4096  # 4 MB
_DENSE_CELLS_PER_CHUNK = 1 << 20  # for densifying a sparse table


def _encode_sets_as_bits(forest: TreeArrays) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pack each set into a byte-aligned bitset, after one zero byte for all other nodes. Sparse sets are truncated."""
    first_bits = np.zeros(len(forest.set_size) if len(forest.members) else 0, np.int64)
    last_bits = np.zeros_like(first_bits)
    nodes = np.flatnonzero(forest.set_size)
    sizes = forest.set_size[nodes].astype(np.int64)
    last_bits[nodes] = np.minimum(forest.members[sizes.cumsum() - 1] + 2, 1024 + 32 * sizes)
    lengths = 8 * (last_bits[nodes] // 8 + 1)
    first_bits[nodes] = 8 + lengths.cumsum() - lengths
    member_nodes = np.repeat(nodes, sizes)
    bits = np.zeros(8 + lengths.sum(), bool)
    bits[first_bits[member_nodes] + np.minimum(forest.members + 1, last_bits[member_nodes])] = True
    return np.packbits(bits, bitorder="little"), first_bits, last_bits


class TraversalPredictor:
    def __init__(self, forest: TreeArrays) -> None:
        # A tile has a column for each feature and side to which its missing values go.
        keys = 2 * np.maximum(forest.feature, 0) + forest.missing_right
        is_used = np.bincount(keys) > 0
        self._sources, missing_right = np.divmod(np.flatnonzero(is_used), 2)
        # A large tree would be evicted from the cache between tiles, so it processes many tiles at once.
        self._max_tiles = 1 if forest.is_mergeable else -(-_MAX_TILE_COLUMNS // len(self._sources))
        lefts = np.where(forest.feature >= 0, forest.left + np.repeat(forest.roots, forest.sizes), np.arange(len(keys)))
        # A missing value that goes right is inf, which must be above the threshold.
        finite_thresholds = np.minimum(forest.threshold, np.finfo(float).max)
        set_bits, first_bits, last_bits = _encode_sets_as_bits(forest)
        forest_arrays = TraversalForest(
            n_sources=len(self._sources),
            fill_values=np.where(missing_right, np.inf, -np.inf),
            n_trees=len(forest),
            roots=forest.roots,
            depths=forest.depths.copy(),
            has_sets=np.add.reduceat(forest.set_size, forest.roots) > 0,
            columns=((is_used.cumsum() - 1) * TILE_ROWS).astype(np.uint32)[keys],
            thresholds=np.where(forest.missing_right, finite_thresholds, forest.threshold),
            lefts=lefts.astype(np.uint32),
            labels=forest.label.copy(),
            set_bits=set_bits,
            first_bits=first_bits,
            last_bits=last_bits,
            set_starts=forest.set_starts if len(forest.members) else first_bits,
            members=forest.members.copy(),
        )
        self._forest_arrays = pack_struct(forest_arrays)

    def add_scores(self, table: Table, voters: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
        n_sources = len(self._sources)
        n_tiles = min(max(1, -(-len(table) // TILE_ROWS)), self._max_tiles)
        scratch = np.empty(n_sources * TILE_ROWS * n_tiles), np.empty(TILE_ROWS, np.uint32)
        if not table.is_sparse:
            add_votes(
                self._forest_arrays, as_read_only(table.to_dense()), self._sources, voters, weights, scores, *scratch
            )
            return
        used_columns = Table(table.values[:, self._sources], table.categorical_mask)
        for rows in make_chunk_slices(len(table), n_sources, _DENSE_CELLS_PER_CHUNK):
            values = as_read_only(used_columns.to_dense(rows))
            chunk_scores = np.ascontiguousarray(scores[..., rows])
            add_votes(self._forest_arrays, values, np.arange(n_sources), voters, weights, chunk_scores, *scratch)
            scores[..., rows] = chunk_scores

"""The two layouts of a binned table."""

from dataclasses import dataclass, field

import numpy as np

from optiboost.learners.tree.kernels.bins import BLOCK_WIDTH


@dataclass(frozen=True)
class BinnedTable:
    features: np.ndarray  # each column's index in the original table
    categorical: np.ndarray
    bin_starts: np.ndarray  # start of each column's bins in `bin_min` and `bin_max`
    bin_min: np.ndarray
    bin_max: np.ndarray
    # Whether `max_bins` is None. A voter's trees must then depend on its own rows alone, and so not on the bins.
    is_unbinned: bool = field(default=False, kw_only=True)

    @property
    def n_bins(self) -> np.ndarray:
        return np.diff(self.bin_starts)


@dataclass(frozen=True)
class DenseBins(BinnedTable):
    """A narrow column has one-byte codes, in a lane beside seven others (blocks × rows × lanes). A wide column has
    four-byte codes, after the blocks."""

    n_rows: int
    codes: np.ndarray  # bytes
    code_starts: np.ndarray
    lanes: np.ndarray  # lane index across all blocks, or -1 for a wide column

    def get_column_codes(self, column: int) -> np.ndarray:
        codes = self.codes[self.code_starts[column] :]
        if self.lanes[column] >= 0:
            return codes[: self.n_rows * BLOCK_WIDTH : BLOCK_WIDTH]
        return codes[: 4 * self.n_rows].view(np.uint32)


@dataclass(frozen=True)
class SparseBins(BinnedTable):
    """The stored values, sorted by column and then by value, with missing ones last."""

    entry_rows: np.ndarray
    entry_columns: np.ndarray
    entry_codes: np.ndarray
    zero_bins: np.ndarray  # for each column

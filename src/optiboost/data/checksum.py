"""A checksum of a table's rows that is independent of chunk boundaries."""

import zlib
from collections.abc import Sequence

import numpy as np

from optiboost.data.normalization import JOIN_SEPARATOR


class Checksum:
    """A 32-bit checksum: long enough to distinguish files, and too short to reveal their values."""

    def __init__(self) -> None:
        self._crc_by_column: dict[int, int] = {}

    def add_columns(self, columns: Sequence[np.ndarray]) -> Checksum:
        for column_index, column in enumerate(columns):
            if column.dtype == object:
                content = (JOIN_SEPARATOR.join(filter(None, column.tolist())) + JOIN_SEPARATOR).encode(errors="replace")
                content = content.lstrip(b"\0")
            else:
                content = column[~np.isnan(column)].tobytes()
            self._crc_by_column[column_index] = zlib.crc32(content, self._crc_by_column.get(column_index, 0))
        return self

    def to_hex(self) -> str:
        return f"{zlib.crc32(repr(self._crc_by_column).encode()):08x}"

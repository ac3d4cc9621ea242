"""Conversion between Arrow and NumPy. Arrow's `array`, `scalar` and `to_numpy` import pandas, which is slow."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from optiboost.data.columns import Column, to_object_array


def make_string_array(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.Array.from_buffers(pa.string(), len(texts), [None, *map(pa.py_buffer, (offsets, b"".join(encoded)))])


def to_numpy(cells: pa.ChunkedArray, null_literal: str = "nan") -> np.ndarray:
    """Convert numeric `cells` to an array, replacing nulls with the number in `null_literal`."""
    if cells.null_count:
        cells = cells.fill_null(make_string_array([null_literal]).cast(cells.type)[0])
    return np.concatenate([np.from_dlpack(chunk) for chunk in cells.chunks])


def to_text_column(cells: pa.ChunkedArray) -> Column:
    """Dictionary-encode `cells`, creating one Python string per distinct value. Null becomes the empty string."""
    if cells.get_total_buffer_size() >= 2**31:
        cells = cells.cast(pa.large_string())
    dictionary_chunks = cells.dictionary_encode("encode").chunks
    codes = np.concatenate([np.from_dlpack(chunk.indices) for chunk in dictionary_chunks], dtype=np.intp)
    return Column(to_object_array([text or "" for text in dictionary_chunks[-1].dictionary.to_pylist()]), codes)

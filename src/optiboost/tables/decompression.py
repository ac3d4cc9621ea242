"""Decompression of the formats that the standard library supports."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Iterator
from compression import zstd
from typing import BinaryIO

from optiboost.data.errors import TableError, summarise_error

COMPRESSION_PATTERNS = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\0",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
}
_CHUNK_BYTES = 2**20


def iter_decompressed(file: BinaryIO, compression: str) -> Iterator[bytes]:
    """Yield the content of `file` in chunks of bounded size. `compression` is a key of `COMPRESSION_PATTERNS`."""
    try:
        if compression in ("gzip", "zstd"):
            with gzip.open(file) if compression == "gzip" else zstd.open(file) as stream:
                yield from iter(lambda: stream.read(_CHUNK_BYTES), b"")
        else:
            yield from _iter_streams(file, bz2.BZ2Decompressor if compression == "bzip2" else lzma.LZMADecompressor)
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        raise TableError(f"the {compression} file is corrupt: {summarise_error(error)}") from None


def _iter_streams(
    file: BinaryIO, decompressor_class: type[bz2.BZ2Decompressor | lzma.LZMADecompressor]
) -> Iterator[bytes]:
    """Decompress concatenated streams. `bz2.open` and `lzma.open` stop silently at a corrupt one after the first."""
    data = b""
    while data or (data := file.read(2**16)):
        if not (data := data.lstrip(b"\0")):  # xz allows padding between streams.
            continue
        decompressor = decompressor_class()
        while not decompressor.eof:
            if decompressor.needs_input and not data and not (data := file.read(2**16)):
                raise EOFError("it ends before its end-of-stream marker")
            yield decompressor.decompress(data, _CHUNK_BYTES)
            data = b""
        data = decompressor.unused_data

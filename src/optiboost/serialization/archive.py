"""The containers of a JSON manifest and its arrays: an uncompressed ZIP file, or a dictionary within a pickle.

ZIP's checksums detect corruption. Nothing is compressed, so memory use on reading is proportional to the file size.
"""

import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, TypedDict

from optiboost.learners.toolkit.arrays import ArrayReader, ArrayWriter, check_condition
from optiboost.runtime.atomic_write import open_atomic
from optiboost.runtime.limits import MAX_MODEL_BYTES
from optiboost.serialization.versions import FileFormat, ModelFileError, check_version, serialize_manifest

MANIFEST_NAME = "model.json"
ARRAYS_NAME = "arrays.bin"
MAX_MANIFEST_BYTES = 1 << 30
ZIP_SIGNATURE = b"PK"
_PICKLE_SIGNATURE = b"\x80"
_HEADER_BYTES = 1024  # an upper bound on ZIP's overhead for two members
_CORRUPT_FILE_ERRORS = (
    zipfile.BadZipFile,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


class PickledModel(TypedDict):
    manifest: str  # JSON, as in a model file. The parameters stay attributes of the estimator.
    arrays: bytes
    objects: list[object]  # the labels, and hypotheses that are not built in
    metadata: dict[str, Any] | None


def pack_manifest(manifest: dict[str, Any], writer: ArrayWriter, metadata: dict[str, Any] | None) -> PickledModel:
    """Combine a manifest with the arrays and objects that it refers to."""
    return {
        "manifest": serialize_manifest(manifest, writer),
        "arrays": b"".join(writer.get_buffers()),
        "objects": writer.objects,
        "metadata": metadata,
    }


def write_archive(path: str | os.PathLike[str], manifest: dict[str, Any], writer: ArrayWriter) -> None:
    """Write a manifest and its arrays, atomically replacing any existing file."""
    manifest_bytes = serialize_manifest(manifest, writer).encode()
    n_bytes = _HEADER_BYTES + len(manifest_bytes) + sum(array.nbytes for array in writer.arrays)
    if len(manifest_bytes) > MAX_MANIFEST_BYTES or n_bytes > MAX_MODEL_BYTES:
        raise ValueError(
            f"This model is too large for a model file, which holds {MAX_MODEL_BYTES >> 30} GiB, and at most "
            f"{MAX_MANIFEST_BYTES >> 30} GiB of names and metadata. Use pickle or joblib."
        )
    # A ZipInfo has a fixed date, so the same model always gives the same bytes.
    with open_atomic(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(MANIFEST_NAME), manifest_bytes)
        with archive.open(zipfile.ZipInfo(ARRAYS_NAME), "w", force_zip64=True) as arrays_member:
            for buffer in writer.get_buffers():
                arrays_member.write(buffer)


@contextmanager
def open_archive(path: str | os.PathLike[str], file_format: FileFormat) -> Iterator[tuple[dict[str, Any], ArrayReader]]:
    """Yield the manifest and arrays. Exceptions from interpreting them are also reported as a corrupt file."""
    name = os.fspath(path)
    with open(path, "rb") as file:
        try:
            yield _read_archive(file, name, file_format)
        except ModelFileError:
            raise
        except _CORRUPT_FILE_ERRORS as error:
            reason = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
            raise ModelFileError(f"{name} is corrupt: {reason.rstrip('.') or 'it is incomplete'}.") from error


def _read_archive(file: BinaryIO, name: str, file_format: FileFormat) -> tuple[dict[str, Any], ArrayReader]:
    """Read the manifest and arrays from an open file. `name` identifies it in error messages."""
    n_bytes = os.fstat(file.fileno()).st_size
    if n_bytes > MAX_MODEL_BYTES:
        raise ModelFileError(
            f"{name} has {n_bytes / 2**30:,.1f} GiB, and a model file has at most {MAX_MODEL_BYTES >> 30} GiB."
        )
    _check_signature(file.read(2), name, file_format.description)
    check_condition(zipfile.is_zipfile(file), "it is incomplete")
    with zipfile.ZipFile(file) as archive:
        if MANIFEST_NAME not in archive.namelist():
            raise ModelFileError(f"{name} is not an optiboost {file_format.description}.")
        manifest = json.loads(_read_member(archive, MANIFEST_NAME, min(n_bytes, MAX_MANIFEST_BYTES)))
        check_version(manifest, name, file_format)
        return manifest, ArrayReader(manifest["arrays"], _read_member(archive, ARRAYS_NAME, n_bytes))


def _check_signature(signature: bytes, name: str, description: str) -> None:
    if not signature:
        raise ModelFileError(f"{name} is empty, not an optiboost {description}.")
    if signature.startswith(_PICKLE_SIGNATURE):
        raise ModelFileError(
            f"{name} is not an optiboost {description}. It looks like a pickle: if you trust it, use pickle.load."
        )
    if signature != ZIP_SIGNATURE:
        raise ModelFileError(f"{name} is not an optiboost {description}.")


def _read_member(archive: zipfile.ZipFile, name: str, max_bytes: int) -> bytes:
    info = archive.getinfo(name)
    check_condition(info.compress_type == zipfile.ZIP_STORED, f"{name} is compressed")
    check_condition(max(info.file_size, info.compress_size) <= max_bytes, f"{name} is larger than {max_bytes:,} bytes")
    return archive.read(info)

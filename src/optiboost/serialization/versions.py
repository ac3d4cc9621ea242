"""The format name and version, which both model files and pickles store."""

import json
from typing import Any, NamedTuple

from optiboost.learners.toolkit.arrays import ArrayWriter, validate_integer

FORMAT_NAME = "optiboost"
FORMAT_VERSION = 3  # `legacy.upgrade` converts older versions.


class FileFormat(NamedTuple):
    name: str
    version: int  # The latest.
    description: str


MODEL_FORMAT = FileFormat(FORMAT_NAME, FORMAT_VERSION, "model file")


class ModelFileError(ValueError):
    """The file is not a model that this version can load. The message says why.

    Examples
    --------
    >>> import os, optiboost
    >>> try:
    ...     optiboost.load(os.devnull)
    ... except optiboost.ModelFileError as error:
    ...     print(str(error).removeprefix(os.devnull).strip())
    is empty, not an optiboost model file.
    """


def serialize_manifest(manifest: dict[str, Any], writer: ArrayWriter) -> str:
    """Return the manifest as JSON, with the array layout and, unless `manifest` has one, the current version."""
    return json.dumps({"format": FORMAT_NAME, "version": FORMAT_VERSION, **manifest, "arrays": writer.get_layout()})


def check_version(manifest: dict[str, Any], name: str, file_format: FileFormat = MODEL_FORMAT) -> None:
    """Raise `ModelFileError` for another format or a newer format version."""
    if manifest.get("format") != file_format.name:
        raise ModelFileError(f"{name} is not an optiboost {file_format.description}.")
    version = validate_integer(manifest["version"], "the version", min_value=1)
    if version > file_format.version:
        raise ModelFileError(
            f"{name} has format version {version}, and this optiboost reads up to version {file_format.version}. "
            f"Upgrade optiboost."
        )

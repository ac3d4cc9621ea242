"""The files of a pretrained text model, in a directory or on the Hugging Face Hub."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from optiboost.runtime.optional_dependencies import import_optional

_TENSOR_DTYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "I64": "<i8", "I32": "<i4", "I8": "i1", "BOOL": "?"}


class _DisabledProgressBar(tqdm):
    """Suppresses the Hub client's progress bars, which it would show at every fit, even with nothing to download."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs | {"disable": True})


class ModelFiles:
    """Fetches a model's files, all from one commit.

    Attributes
    ----------
    revision : str or None
        The Hub commit. If none is provided, the first fetch resolves the main branch. None for a directory.
    """

    def __init__(self, name: str, allow_download: bool, revision: str | None) -> None:
        self._name = name
        self._allow_download = allow_download
        self._is_directory = Path(name).is_dir()
        self.revision = None if self._is_directory else revision

    def fetch_files(self, files: Sequence[str]) -> Path:
        """Download those of `files` that the model has, if necessary, and return the model's local directory."""
        if self._is_directory:
            return Path(self._name)
        directory = Path(self._download_snapshot(files))
        self.revision = directory.name  # The Hub's cache names each snapshot directory after its commit.
        return directory

    def read_files(self, files: Sequence[str]) -> dict[str, bytes]:
        """Return the contents of those of `files` that the model has."""
        directory = self.fetch_files(files)
        return {file: (directory / file).read_bytes() for file in files if (directory / file).is_file()}

    def _download_snapshot(self, files: Sequence[str]) -> str:
        hub = import_optional("huggingface_hub", "embeddings")
        download = partial(hub.snapshot_download, self._name, revision=self.revision, allow_patterns=files)
        try:
            return download(local_files_only=not self._allow_download, tqdm_class=_DisabledProgressBar)
        except Exception as error:  # The Hub's client also raises the errors of its HTTP library, such as ProxyError.
            if self._allow_download:
                with suppress(OSError, ValueError):
                    return download(local_files_only=True)
            reason = (
                "could not be downloaded" if self._allow_download else "has not been downloaded: pass it as text_model"
            )
            raise FileNotFoundError(f"The text model {self._name!r} is not a directory, and {reason}.") from error


def read_tensors(path: Path) -> dict[str, np.ndarray]:
    """Read a safetensors file. Unlike `safetensors.numpy`, this converts bfloat16, which NumPy lacks."""
    safetensors = import_optional("safetensors", "embeddings")
    try:
        entries = safetensors.deserialize(path.read_bytes())
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path.name} is invalid ({error})") from error
    tensors = {}
    for name, entry in entries:
        if entry["dtype"] == "BF16":  # The upper 16 bits of a float32.
            values = (np.frombuffer(entry["data"], "<u2").astype(np.uint32) << 16).view(np.float32)
        elif entry["dtype"] in _TENSOR_DTYPES:
            values = np.frombuffer(entry["data"], _TENSOR_DTYPES[entry["dtype"]])
        else:
            raise ValueError(f"the tensor {name!r} has the unsupported dtype {entry['dtype']}")
        tensors[name] = values.reshape(entry["shape"])
    return tensors

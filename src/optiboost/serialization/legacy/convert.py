"""Conversion of a pickle or joblib file from 0.1.0 to a current pickle."""

import io
import os
import pickle
import pkgutil
from contextlib import suppress
from typing import Any, NamedTuple

from joblib.numpy_pickle import NumpyUnpickler
from joblib.numpy_pickle_utils import _validate_fileobject_and_memmap

from optiboost.serialization.archive import ZIP_SIGNATURE
from optiboost.serialization.legacy.records import LEGACY_RECORD_CLASSES
from optiboost.serialization.legacy.stubs import StubPickler, create_stub

_PUBLIC_MODULES = {
    ("optiboost.certificate", "Certificate"): "optiboost",
    ("optiboost.dask.estimator", "DaskOptimalBoostClassifier"): "optiboost.dask",
    ("optiboost.estimators.adaboost", "AdaBoostClassifier"): "optiboost",
    ("optiboost.estimators.optimal", "OptimalBoostClassifier"): "optiboost",
    ("optiboost.estimators.star", "AdaBoostStarClassifier"): "optiboost",
    ("optiboost.learners.finite", "FiniteClass"): "optiboost",
    ("optiboost.learners.random_features", "RandomFeatures"): "optiboost",
    ("optiboost.learners.trees", "Stump"): "optiboost",
    ("optiboost.learners.trees", "Tree"): "optiboost",
}


class MigrationResult(NamedTuple):
    """A converted file.

    Attributes
    ----------
    content : bytes
        A pickle, which `pickle.load` and `joblib.load` both read.
    unresolved_names : list of str
        The classes and functions that could not be imported and were copied by name. Loading the pickle needs them.
    """

    content: bytes
    unresolved_names: list[str]


def migrate_pickle(path: str | os.PathLike[str]) -> MigrationResult:
    """Convert every classifier in a file, and preserve other objects. As with any pickle, reading it can run code.

    Parameters
    ----------
    path : str or path
        A file from `pickle.dump` or `joblib.dump`, which may be compressed.

    Returns
    -------
    MigrationResult
    """
    name = os.fspath(path)
    with open(path, "rb") as file:
        if file.read(2) == ZIP_SIGNATURE:
            raise ValueError(f"{name} is not a pickle. A model file from `save` or `train` needs no migration.")
        file.seek(0)
        try:
            return _convert_pickle(file)
        except Exception as error:  # Unpickling can raise anything.
            cause = "it is incomplete" if isinstance(error, EOFError) else str(error).rstrip(".")
            if isinstance(error, LookupError | pickle.UnpicklingError):
                cause = "it is corrupt, or is not a pickle or joblib file"
            raise ValueError(f"{name} cannot be migrated: {cause}.") from error


def _convert_pickle(file: io.BufferedReader) -> MigrationResult:
    resolver = _ClassResolver()

    class Unpickler(NumpyUnpickler):
        find_class = resolver.find_class

        def load(self) -> list[Any]:
            """Load all objects, since `pickle.dump` may have been called several times on one file."""
            objects = [super().load()]
            while self.file_handle.peek(1):
                self.memo.clear()
                objects.append(super().load())
            return objects

    # joblib.load accepts no custom unpickler, so only its detection of the compression format is reused.
    with _validate_fileobject_and_memmap(file, file.name) as (decompressed, _):
        objects = Unpickler(file.name, decompressed, ensure_native_byte_order=True).load()
    output = io.BytesIO()
    for obj in objects:
        StubPickler(output, protocol=5).dump(obj)
    return MigrationResult(output.getvalue(), sorted(resolver.stubs))


class _ClassResolver:
    """Resolves the names in a 0.1.0 pickle to current classes, legacy records or stubs."""

    def __init__(self) -> None:
        self.stubs: dict[str, type] = {}

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in LEGACY_RECORD_CLASSES:
            return LEGACY_RECORD_CLASSES[module, name]
        module = _PUBLIC_MODULES.get((module, name), module)
        if module != "__main__":  # That name refers to the script that wrote the file, not to this process.
            with suppress(ImportError, AttributeError):
                return _import_object(module, name)
        if module.startswith("optiboost.") and module != "optiboost.dask":  # Dask may just not be installed.
            raise ValueError(f"it holds a {name} of optiboost 0.1.0 that is not part of a classifier")
        return self.stubs.setdefault(f"{module}.{name}", create_stub(module, name))


def _import_object(module: str, name: str) -> Any:
    if "." in name:
        return pkgutil.resolve_name(f"{module}:{name}")
    # A new unpickler also maps the Python 2 names that the oldest protocols use.
    return pickle.Unpickler(io.BytesIO()).find_class(module, name)

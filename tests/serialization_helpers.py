"""Helpers that inspect model files and pickles, following docs/model-format.md."""

import io
import json
import pickle
import zipfile

import numpy as np


def read_model_file(path):
    with zipfile.ZipFile(path) as file:
        return json.loads(file.read("model.json")), bytearray(file.read("arrays.bin"))


def write_model_file(path, manifest, array_buffer, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as file:
        file.writestr("model.json", json.dumps(manifest))
        file.writestr("arrays.bin", bytes(array_buffer))


def get_array_views(manifest, array_buffer):
    """Return a flat view of `array_buffer` for each array in `manifest`."""
    arrays = []
    offset = 0
    for dtype, shape in manifest["arrays"]:
        arrays.append(np.frombuffer(array_buffer, dtype, int(np.prod(shape)), offset))
        offset += arrays[-1].nbytes
    return arrays


def find_optiboost_globals(content):
    """Return the optiboost globals that the pickle `content` references."""
    names = set()

    class Scanner(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    Scanner(io.BytesIO(content)).load()
    return {name for name in names if name.startswith("optiboost")}

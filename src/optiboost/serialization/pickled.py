"""The pickled form of a fitted model: the model file format, plus the objects that require pickle.

It is a dictionary of plain values, so it refers to no internal class, and those classes can be moved or renamed.
"""

import json
from dataclasses import replace

from optiboost.learners.toolkit.arrays import ArrayReader, ArrayWriter
from optiboost.model.fitted import FittedModel
from optiboost.serialization.archive import PickledModel, pack_manifest
from optiboost.serialization.legacy.upgrade import upgrade_manifest
from optiboost.serialization.manifest import deserialize_fitted_model, serialize_fitted_model
from optiboost.serialization.versions import check_version


def to_pickled_model(fitted: FittedModel, class_name: str) -> PickledModel:
    """Serialize a model fitted by the built-in classifier `class_name`, or by a subclass of it."""
    writer = ArrayWriter(for_pickle=True)
    classes = {"object": writer.add_object(fitted.classes, "the labels")}  # Labels may be of any class.
    manifest = {"class": class_name, "classes": classes, **serialize_fitted_model(fitted, writer)}
    return pack_manifest(manifest, writer, fitted.metadata)


def from_pickled_model(pickled: PickledModel) -> FittedModel:
    """Invert `to_pickled_model`, with the same validation as for a model file."""
    manifest = json.loads(pickled["manifest"]) | {"metadata": pickled["metadata"]}
    check_version(manifest, "The pickled model")
    reader = ArrayReader(manifest["arrays"], pickled["arrays"], pickled["objects"])
    upgrade_manifest(manifest, reader)
    return replace(deserialize_fitted_model(manifest, reader), metadata=manifest["metadata"])

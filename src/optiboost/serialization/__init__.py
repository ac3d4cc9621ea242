"""The stored form of a model: a versioned format that holds data only. `docs/model-format.md` describes it."""

from optiboost.serialization.manifest import SAVED_CLASSES, SavedModel, read_fitted_model, read_model, write_model
from optiboost.serialization.versions import ModelFileError

__all__ = ["SAVED_CLASSES", "ModelFileError", "SavedModel", "read_fitted_model", "read_model", "write_model"]

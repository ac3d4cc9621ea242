"""Fitted hypotheses that are objects of any class with a `predict` method."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from optiboost.data.encoding import Encoder
from optiboost.data.table import Table
from optiboost.learners.hypotheses import Hypotheses
from optiboost.learners.toolkit.arrays import ArrayReader, ArrayWriter


def encode_predicted_labels(predicted: Any, class_labels: np.ndarray, n_rows: int) -> np.ndarray:
    """Return the index of each predicted label in the sorted `class_labels`."""
    predicted = np.ravel(predicted)
    if len(predicted) != n_rows:
        raise ValueError(f"A weak hypothesis made {len(predicted)} predictions for {n_rows} rows.")
    indices = np.searchsorted(class_labels, predicted).clip(max=len(class_labels) - 1)
    unknown_mask = class_labels[indices] != predicted
    if unknown_mask.any():
        raise ValueError(
            f"A weak hypothesis predicted {predicted[unknown_mask][0]}, which is not one of {class_labels}."
        )
    return indices


@dataclass(frozen=True)
class ConstantClassifier:
    """Replaces a classifier when the training rows have a single class, which most classifiers reject."""

    label: Any

    def predict(self, X: Any) -> np.ndarray:
        return np.full(X.shape[0], self.label)


def recode_categories(X: Any, category_codes: dict[int, np.ndarray], offset: int) -> Any:
    """Replace each code by `offset` plus its index in `category_codes[column]`, which is -1 if it is not there.

    NaN is not used, since some classifiers reject it.
    """
    X = X.copy() if category_codes else X
    for column, known_codes in category_codes.items():
        X[:, column] = np.where(np.isin(X[:, column], known_codes), np.searchsorted(known_codes, X[:, column]), -1)
        X[:, column] += offset
    return X


@dataclass(frozen=True)
class RecodingClassifier:
    """A hypothesis with category codes derived from its voter's rows, since the table's codes depend on all rows."""

    model: Any
    category_codes: dict[int, np.ndarray]
    code_offset: int

    def predict(self, X: Any) -> np.ndarray:
        return self.model.predict(recode_categories(X, self.category_codes, self.code_offset))

    @property
    def feature_importances_(self) -> np.ndarray:
        return self.model.feature_importances_


@dataclass(frozen=True)
class CustomHypotheses(Hypotheses):
    """Models fitted by a user-defined learner or a scikit-learn classifier. They can only be stored with pickle."""

    prediction_cost = 10

    models: list[Any]
    class_labels: np.ndarray  # the sorted labels that the models predict
    classes: np.ndarray  # the index of each of these labels in `classes_`

    def __len__(self) -> int:
        return len(self.models)

    def select(self, indices: np.ndarray) -> Self:
        return type(self)([self.models[i] for i in indices], self.class_labels, self.classes)

    @classmethod
    def concatenate(cls, collections: Sequence[Self]) -> Self:
        models = [model for collection in collections for model in collection.models]
        return cls(models, collections[0].class_labels, collections[0].classes)

    def add_scores(self, table: Table, voters: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
        rows = np.arange(len(table))
        for model, voter, weight in zip(self.models, voters, weights, strict=True):
            predicted = encode_predicted_labels(model.predict(table.values), self.class_labels, len(rows))
            scores[voter, self.classes[predicted], rows] += weight

    def compute_importances(self, weights: np.ndarray, n_features: int) -> np.ndarray:
        total = np.zeros(n_features)
        for model, weight in zip(self.models, weights, strict=True):
            if not isinstance(model, ConstantClassifier):
                total += weight * model.feature_importances_
        return total

    def to_arrays(self, writer: ArrayWriter) -> dict[str, Any]:
        description = "the hypotheses of a weak learner that is not built in"
        return {
            "models": writer.add_object([_serialize_model(model) for model in self.models], description),
            "names": writer.add_object(self.class_labels, description),
            "classes": writer.add(self.classes),
        }

    @classmethod
    def from_arrays(cls, entry: dict[str, Any], reader: ArrayReader, encoder: Encoder, n_classes: int) -> Self:
        models = [_deserialize_model(state) for state in reader.read_object(entry["models"])]
        class_labels = reader.read_object(entry["names"])
        classes = reader.read_array(entry, "classes", np.int64, min_value=0, max_value=n_classes - 1)
        return cls(models, class_labels, classes)


def _serialize_model(model: Any) -> dict[str, Any]:
    """Convert a hypothesis to a dict, because a pickle must not reference private optiboost classes."""
    if isinstance(model, ConstantClassifier):
        return {"label": model.label}
    if isinstance(model, RecodingClassifier):
        return {"model": model.model, "levels": model.category_codes, "code_offset": model.code_offset}
    return {"model": model}


def _deserialize_model(state: dict[str, Any]) -> Any:
    if "label" in state:
        return ConstantClassifier(state["label"])
    if "levels" in state:
        return RecodingClassifier(state["model"], state["levels"], state.get("code_offset", 0))
    return state["model"]

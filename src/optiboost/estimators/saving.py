"""A classifier's fitted state, and its storage in a model file or a pickle."""

import copy
import inspect
import os
from dataclasses import dataclass, replace
from typing import Any, Self

from sklearn.exceptions import NotFittedError

from optiboost.learners.toolkit.arrays import make_pickle_required_error
from optiboost.model.fitted import FittedModel
from optiboost.runtime.pickling import StablePickleMixin, iter_public_bases
from optiboost.serialization import SavedModel, write_model
from optiboost.serialization.archive import PickledModel
from optiboost.serialization.pickled import from_pickled_model, to_pickled_model


@dataclass(frozen=True)
class _LazyPickledModel:
    """Serializes the model only on pickling or deep copying. A shallow copy shares it, at no cost."""

    fitted: FittedModel
    class_name: str

    def __reduce__(self) -> tuple[type, tuple[PickledModel]]:
        return dict, (to_pickled_model(self.fitted, self.class_name),)


class FittedStateMixin(StablePickleMixin):
    """Owns a classifier's `FittedModel`, and stores it in model files and pickles in the same format."""

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    @property
    def _model(self) -> FittedModel:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first.")
        return self._fitted

    def _copy_with_model(self, fitted: FittedModel) -> Self:
        estimator = copy.copy(self)
        estimator._fitted = fitted
        if fitted.evidence.oob_score is None:
            vars(estimator).pop("_oob_probabilities", None)
        return estimator

    @property
    def _fitted(self) -> FittedModel:
        # Deserialized here, since a subclass may override `__setstate__`.
        fitted = vars(self).get("_fitted")
        if fitted is None:
            raise AttributeError("_fitted")
        if not isinstance(fitted, FittedModel):
            fitted = fitted.fitted if isinstance(fitted, _LazyPickledModel) else from_pickled_model(fitted)
            self._fitted = fitted
        return fitted

    @_fitted.setter
    def _fitted(self, fitted: FittedModel) -> None:
        vars(self)["_fitted"] = fitted

    @property
    def metadata_(self) -> dict[str, Any]:
        """The dictionary that was given to `save`. Only a loaded model has it, and only until it is refitted."""
        if self._model.metadata is None:
            raise AttributeError("Only a model that was loaded from a file has metadata_.")
        return self._model.metadata

    def save(self, path: str | os.PathLike[str], metadata: dict[str, Any] | None = None) -> None:
        """Write a model file, which holds data only and which `optiboost.load` reads.

        Parameters
        ----------
        path : str or path
            An existing file is replaced atomically.
        metadata : dict or None, default=None
            Any JSON-serializable values. None keeps the metadata of a loaded model.

        Raises
        ------
        ValueError
            If the model contains user-defined code, such as a weak learner or a subclass. Pickle it instead.

        Examples
        --------
        >>> import tempfile, optiboost
        >>> model = optiboost.AdaBoostClassifier().fit([[0], [1]], ["no", "yes"])
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     model.save(f"{directory}/a.model", metadata={"owner": "sales"})
        ...     optiboost.load(f"{directory}/a.model").metadata_
        {'owner': 'sales'}
        """
        fitted = self._model
        if type(self).__module__.partition(".")[0] != "optiboost":
            raise make_pickle_required_error(f"the subclass {type(self).__name__}")
        if metadata is None:
            metadata = fitted.metadata or {}
        if not isinstance(metadata, dict):
            raise TypeError(f"metadata must be a dict, not a {type(metadata).__name__}.")
        saved_class = self._get_saved_class()
        parameters = {name: getattr(self, name) for name in sorted(inspect.signature(saved_class).parameters)}
        write_model(path, SavedModel(saved_class.__name__, parameters, replace(fitted, metadata=metadata)))

    def _get_saved_class(self) -> type:
        """Return the built-in classifier class that this object's class is, or derives from."""
        return next(iter_public_bases(type(self)))

    def __getstate__(self) -> dict[str, Any]:
        state: Any = super().__getstate__()
        if "_fitted" not in state:
            return state
        return state | {"_fitted": _LazyPickledModel(self._fitted, self._get_saved_class().__name__)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_fitted" in state:
            self._fitted  # noqa: B018  A pickle that cannot be read should fail now, not at the first prediction.

"""Reading a classifier from a model file."""

import os
from typing import Any

from optiboost.estimators.adaboost import AdaBoostClassifier
from optiboost.estimators.base import BoostingClassifier
from optiboost.estimators.optimal import OptimalBoostClassifier
from optiboost.estimators.star import AdaBoostStarClassifier
from optiboost.serialization import SavedModel, read_model

_CLASSIFIERS = {cls.__name__: cls for cls in (OptimalBoostClassifier, AdaBoostStarClassifier, AdaBoostClassifier)}


def load(path: str | os.PathLike[str], *, text_model: str | os.PathLike[str] | None = None) -> Any:
    """Read a model that `save` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path
        The model file.
    text_model : str, path or None, default=None
        The hub name or directory of the text model that it was fitted with, if that is at another path on this
        machine or is not yet downloaded. A different model is rejected.

    Returns
    -------
    OptimalBoostClassifier, AdaBoostStarClassifier or AdaBoostClassifier
        The fitted classifier, with its parameters. Its `metadata_` is what was given to `save`.

    Raises
    ------
    ModelFileError
        If the file is corrupt, is not a model file, or needs a later version of optiboost.

    Examples
    --------
    >>> import tempfile, optiboost
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     optiboost.AdaBoostClassifier().fit([[0], [1]], ["no", "yes"]).save(f"{directory}/a.model")
    ...     model = optiboost.load(f"{directory}/a.model")
    >>> model.predict([[1]]).tolist()
    ['yes']
    """
    return read_model(path, _build_classifier, text_model)


def _build_classifier(saved_model: SavedModel) -> BoostingClassifier:
    classifier = _CLASSIFIERS[saved_model.class_name](**saved_model.parameters)
    classifier._fitted = saved_model.fitted
    return classifier

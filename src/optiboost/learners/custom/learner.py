"""Adapters from user-defined learners and scikit-learn classifiers to the `Learner` interface."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.utils.validation import has_fit_parameter

from optiboost.learners.base import Batch, HypothesisSearch, Learner, Weights
from optiboost.learners.custom.hypotheses import (
    ConstantClassifier,
    CustomHypotheses,
    RecodingClassifier,
    encode_predicted_labels,
    recode_categories,
)
from optiboost.runtime.validation import ParameterError


def _find_repeated_codes(column: np.ndarray) -> np.ndarray:
    codes, counts = np.unique(column, return_counts=True)
    return codes[(counts > 1) & ~np.isnan(codes)]


class _CustomSearch(HypothesisSearch):
    """Calls the learner once per round, for a batch of one voter."""

    def __init__(self, learner: CustomLearner, batch: Batch) -> None:
        sample = batch.sample
        (row_mask,) = batch.membership_mask
        rows = np.flatnonzero(row_mask)
        self._rows = rows[np.argsort(sample.unit_indices[rows])]  # Some learners fit poorly on rows sorted by class.
        self._learner = learner
        self._classes = sample.classes
        self._class_labels = learner.get_class_labels(batch)
        X = sample.table.values[sample.rows[self._rows]]
        # A text column is recoded as a categorical column with no categories, since most classifiers reject its NaN.
        columns = [*np.flatnonzero(sample.table.categorical_mask).tolist(), *sample.table.texts]
        self._category_codes = {column: _find_repeated_codes(X[:, column]) for column in columns}
        self._code_offset = learner.get_code_offset()
        self._X = recode_categories(X, self._category_codes, self._code_offset)
        self._y = self._class_labels[sample.labels[self._rows]]
        self._rng = learner.create_rng(int(batch.seeds[0]))
        self._predictions = np.zeros(batch.membership_mask.shape, np.int16)
        self._models: list[Any] = []

    def fit_round(self, weights: Weights, voters: np.ndarray) -> np.ndarray:
        X, y, row_weights = self._build_training_set(weights.get_voter_weights(0)[self._rows])
        model = self._learner.learn(X, y, row_weights, self._rng)
        self._models.append(model)
        self._predictions[0, self._rows] = encode_predicted_labels(
            model.predict(self._X), self._class_labels, len(self._rows)
        )
        return self._predictions

    def _build_training_set(self, weights: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:
        if weights.ndim == 1:
            return self._X, self._y, weights
        # With pair weights, repeat each row per class with a nonzero reward. Minimising the error maximises the reward.
        rows, labels = np.nonzero(weights)
        return self._X[rows], self._class_labels[labels], weights[rows, labels] / weights.sum()

    def get_hypotheses(self, voters: np.ndarray, rounds: np.ndarray) -> CustomHypotheses:
        models = [self._models[t] for t in rounds]
        if self._category_codes:
            models = [
                model
                if isinstance(model, ConstantClassifier)
                else RecodingClassifier(model, self._category_codes, self._code_offset)
                for model in models
            ]
        return CustomHypotheses(models, self._class_labels, self._classes)


class CustomLearner(Learner):
    """Adapts a `WeakLearner` to the `Learner` interface."""

    def __init__(self, learner: Any) -> None:
        self.learner = learner

    def start(self, batch: Batch) -> HypothesisSearch:
        return _CustomSearch(self, batch)

    def get_class_labels(self, batch: Batch) -> np.ndarray:
        """Return the labels that represent the sample's classes in the `y` that is passed to `learn`."""
        return np.array([-1, 1]) if len(batch.sample.class_names) == 2 else batch.sample.classes

    def get_code_offset(self) -> int:
        """Return the code of the first category. An unknown category's code is one less."""
        return 0

    def create_rng(self, seed: int) -> Any:
        """Create the random number generator that is passed to `learn`."""
        return np.random.default_rng(seed)

    def learn(self, X: Any, y: np.ndarray, weights: np.ndarray, rng: Any) -> Any:
        """Fit the hypothesis of one round."""
        hypothesis = self.learner.learn(X, y, weights, rng)
        if not hasattr(hypothesis, "predict"):
            raise TypeError(f"`learn` must return an object with a `predict` method, but returned {hypothesis!r}.")
        return hypothesis


class SklearnLearner(CustomLearner):
    """Fits a clone of a scikit-learn classifier each round, on a resample if it does not accept `sample_weight`."""

    # Weights that sum to 1 would make a regularised classifier act as if it had a single row.
    rescales_weights = True

    def get_class_labels(self, batch: Batch) -> np.ndarray:
        sample = batch.sample
        is_named = sample.classes < len(sample.class_names)  # Single-class data has an unnamed placeholder class.
        return sample.class_names[sample.classes[is_named]]

    def get_code_offset(self) -> int:
        # A pipeline's tags do not include `positive_only` of its steps.
        nested = self.learner.get_params().values() if isinstance(self.learner, BaseEstimator) else ()
        estimators = (value for value in (self.learner, *nested) if isinstance(value, BaseEstimator))
        return int(any(estimator.__sklearn_tags__().input_tags.positive_only for estimator in estimators))

    def create_rng(self, seed: int) -> Any:
        return np.random.RandomState(seed)

    def learn(self, X: Any, y: np.ndarray, weights: np.ndarray, rng: Any) -> Any:
        model = clone(self.learner, safe=False)
        if hasattr(model, "get_params"):
            seed_parameters = sorted(name for name in model.get_params() if name.split("__")[-1] == "random_state")
            model.set_params(**{name: rng.randint(np.iinfo(np.int32).max) for name in seed_parameters})
        fit_params = {}
        if has_fit_parameter(model, "sample_weight"):
            fit_params["sample_weight"] = weights * len(y) if self.rescales_weights else weights
        else:
            resampled_rows = rng.choice(len(y), len(y), p=weights / weights.sum())
            X = X[resampled_rows]
            y = y[resampled_rows]
        if (y == y[0]).all():
            return ConstantClassifier(y[0])
        model.fit(X, y, **fit_params)
        return model


def as_learner(estimator: Any) -> Learner:
    """Convert the value of an `estimator` parameter to a `Learner`."""
    if isinstance(estimator, Learner):
        return estimator
    if not isinstance(estimator, type):
        if hasattr(estimator, "learn"):
            return CustomLearner(estimator)
        regressor = hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator)
        if hasattr(estimator, "fit") and hasattr(estimator, "predict") and not regressor:
            return SklearnLearner(estimator)
    raise ParameterError(
        "The 'estimator' parameter must be a built-in weak learner, a scikit-learn classifier or an object "
        f"with a `learn` method. Got {estimator!r} instead."
    )

"""The types of the estimators' parameters."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from sklearn.base import ClassifierMixin

from optiboost.learners.base import Learner, WeakLearner
from optiboost.training.targets import ClassWeight as ClassWeight

# An array, a sparse matrix, a list of rows, a dict of columns, or a data frame of any library that narwhals supports.
type TableLike = Any
type Auto = Literal["auto"]
type Columns = Auto | Sequence[str] | Sequence[int] | np.ndarray
type RandomState = int | np.random.RandomState | np.random.Generator | None
type Verbose = bool | int | Auto
type AnyLearner = Learner | WeakLearner | ClassifierMixin

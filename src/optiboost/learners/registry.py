"""The registry of built-in weak learners. It is not extensible, so a model file cannot reference other code."""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from optiboost.learners.base import Learner
    from optiboost.learners.hypotheses import Hypotheses


class LearnerSpec(NamedTuple):
    """Classes are referenced by name, because learners import scikit-learn and loading a model must not."""

    package: str  # the subpackage that contains `learner.py` and `hypotheses.py`
    hypotheses_class_name: str  # the name of its `Hypotheses` subclass
    type_name: str  # the identifier of that class in a model file
    cli_name: str | None  # the value of `--learner`, or None if the command line does not support the learner
    display_name: str  # the label of its hypotheses in plots


LEARNERS = {
    "Stump": LearnerSpec("tree", "Forest", "trees", "stump", "trees"),
    "Tree": LearnerSpec("tree", "Forest", "trees", "tree", "trees"),
    "RandomFeatures": LearnerSpec("fourier", "FourierModels", "fourier", "random-features", "random features"),
    "Linear": LearnerSpec("linear", "LinearModels", "linear", "linear", "linear models"),
    "FiniteClass": LearnerSpec("finite", "FiniteHypotheses", "finite", None, "finite class"),
}
_SPECS_BY_TYPE_NAME = {spec.type_name: spec for spec in LEARNERS.values()}
_SPECS_BY_TYPE_NAME["text"] = LearnerSpec("text", "TextHypotheses", "text", None, "learner")
_SPECS_BY_TYPE_NAME["custom"] = LearnerSpec("custom", "CustomHypotheses", "custom", None, "learner")  # Only in pickles.


def get_learner_class(name: str) -> type[Learner]:
    module = import_module(f"optiboost.learners.{LEARNERS[name].package}.learner")
    return getattr(module, name)


def get_hypotheses_class(type_name: str) -> type[Hypotheses]:
    spec = _SPECS_BY_TYPE_NAME[type_name]
    module = import_module(f"optiboost.learners.{spec.package}.hypotheses")
    return getattr(module, spec.hypotheses_class_name)


def get_hypotheses_type_name(hypotheses: Hypotheses) -> str:
    type_names = {spec.hypotheses_class_name: type_name for type_name, spec in _SPECS_BY_TYPE_NAME.items()}
    return type_names[type(hypotheses).__name__]

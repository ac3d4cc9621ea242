"""Mixins that control pickling: no cached attributes, and public names that survive a move."""

import inspect
import sys
from collections.abc import Iterator
from dataclasses import fields
from functools import cache
from typing import Any

import optiboost


class PickleFieldsMixin:
    """Pickles only a dataclass's fields. Its other attributes must be caches."""

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]


class StablePickleMixin:
    """A mixin for scikit-learn estimators. It must precede `BaseEstimator` in the base classes.

    A subclass that `optiboost` exports is pickled under that public name. A parameter that is missing from an
    older pickle takes its default.
    """

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__.startswith("optiboost.") and cls.__name__ in dir(optiboost):
            # doctest skips a class whose __module__ is another module, unless __test__ lists it.
            vars(sys.modules[cls.__module__]).setdefault("__test__", {})[cls.__name__] = cls
            cls.__module__ = "optiboost"
            # inspect would apply this line number to optiboost/__init__.py. `type` deletes it itself; ABCMeta does not.
            if "__firstlineno__" in vars(cls):
                delattr(cls, "__firstlineno__")

    def __setstate__(self, state: dict[str, Any]) -> None:
        for base in iter_public_bases(type(self)):
            vars(self).update(_get_parameter_defaults(base))
        super().__setstate__(state)  # type: ignore[misc]  # BaseEstimator defines it.


def iter_public_bases(cls: type) -> Iterator[type]:
    """Yield the classes in the MRO of `cls` that `optiboost` exports."""
    return (base for base in cls.__mro__ if base.__module__ == "optiboost")


@cache
def _get_parameter_defaults(cls: type) -> dict[str, Any]:
    parameters = inspect.signature(cls).parameters
    return {
        name: parameter.default for name, parameter in parameters.items() if parameter.default is not parameter.empty
    }

"""Stubs that copy objects from one pickle to another without importing their classes.

A weak learner is often defined in the script that trained the model, where no other program can import it.
"""

import copyreg
import pickle
from typing import Any, Self


class StubType(type):
    """The metaclass of a stub for a class or function, which stores only its name."""

    def __getattr__(cls, name: str) -> StubType:
        """Return a nested stub, since pickle looks up an enum member or class method as an attribute."""
        if name.startswith("_"):
            raise AttributeError(name)
        return create_stub(cls.__module__, f"{cls.__qualname__}.{name}")


class _Stub(metaclass=StubType):
    """Records the operations by which pickle builds an object, and is pickled as the same operations."""

    _args: tuple[Any, ...]
    _kwargs: dict[str, Any]
    _was_called = False
    _state: Any = None

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        self._args = args
        self._kwargs = kwargs
        return self

    def __init__(self, *args: Any) -> None:
        self._was_called = True

    def __setstate__(self, state: Any) -> None:
        self._state = state

    def append(self, item: Any) -> None:
        vars(self).setdefault("_items", []).append(item)

    def __setitem__(self, key: Any, value: Any) -> None:
        vars(self).setdefault("_pairs", []).append((key, value))

    def __reduce__(self) -> tuple[Any, ...]:
        attributes = vars(self)
        args = attributes.get("_args", ())  # The oldest protocols skip __new__.
        contents = self._state, iter(attributes.get("_items", ())), iter(attributes.get("_pairs", ()))
        if self._was_called:
            return type(self), args, *contents
        constructor = copyreg.__newobj_ex__  # type: ignore[attr-defined]
        return constructor, (type(self), args, attributes.get("_kwargs", {})), *contents


def create_stub(module: str, name: str) -> StubType:
    """Create a stub for a class or function that cannot be imported."""
    return StubType(name, (_Stub,), {"__module__": module, "__qualname__": name})


class StubPickler(pickle._Pickler):  # The C pickler has no way to write a name without importing it.
    """Writes a stub under the name of the original class or function. Requires protocol 4 or later."""

    def save_global(self, obj: Any, name: str | None = None) -> None:
        pickler: Any = super()
        if not isinstance(obj, StubType):
            pickler.save_global(obj, name)
            return
        pickler.save(obj.__module__)
        pickler.save(obj.__qualname__)
        vars(self)["write"](pickle.STACK_GLOBAL)

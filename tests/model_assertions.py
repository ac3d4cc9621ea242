"""Assertions that two fitted models are equal."""

import dataclasses

import numpy as np


def assert_same_model(first, second, X=None, second_X=None):
    """Assert that two classifiers have bit-identical fitted state. Their parameters may differ.

    With `X`, only the voters' weights and the probabilities of `X` are compared, so the models may have been fitted
    on different representations of the data. `second_X` is then the second model's representation of `X`.
    """
    if X is None:
        for name in ("encoder", "classes", "ensemble", "compression"):
            assert_deep_equal(getattr(first._model, name), getattr(second._model, name), name)
        return
    assert_deep_equal(
        [voter.weights for voter in first.voters_], [voter.weights for voter in second.voters_], "weights"
    )
    np.testing.assert_array_equal(first.predict_proba(X), second.predict_proba(X if second_X is None else second_X))


def assert_deep_equal(first, second, path="value"):
    """Assert that nested values are equal and have the same types. A failure reports the `path` of the difference."""
    if isinstance(first, np.generic | float | int | str | None):
        assert first == second or (first != first and second != second), f"{path}: {first!r} != {second!r}"
        return
    assert type(first) is type(second), f"{path}: {type(first)} != {type(second)}"
    if isinstance(first, np.ndarray):
        np.testing.assert_array_equal(first, second, err_msg=path, strict=True)
    elif isinstance(first, list | tuple):
        assert len(first) == len(second), f"{path}: the lengths differ"
        for index, pair in enumerate(zip(first, second, strict=True)):
            assert_deep_equal(*pair, f"{path}[{index}]")
    elif isinstance(first, dict):
        assert first.keys() == second.keys(), f"{path}: the keys differ"
        for key in first:
            assert_deep_equal(first[key], second[key], f"{path}.{key}")
    elif dataclasses.is_dataclass(first):
        for field in dataclasses.fields(first):
            if field.compare:
                assert_deep_equal(getattr(first, field.name), getattr(second, field.name), f"{path}.{field.name}")
    elif type(first).__eq__ is object.__eq__:
        assert_deep_equal(first.__getstate__(), second.__getstate__(), path)
    else:
        assert first == second, f"{path}: {first!r} != {second!r}"

"""Parameter validation, with errors that name the parameter and its allowed values."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np


class ParameterError(ValueError, TypeError):
    """Both a ValueError and a TypeError, like scikit-learn's InvalidParameterError."""


def validate_parameter(
    name: str, value: Any, *choices: Any, minimum: int | None = None, interval: str | None = None
) -> None:
    """Raise unless `value` satisfies at least one of the constraints.

    Parameters
    ----------
    name : str
        The parameter's name.
    value : object
    *choices : object
        Allowed literal values.
    minimum : int, optional
        Allow any integer greater than or equal to `minimum`.
    interval : str, optional
        Allow any number in this interval, such as "(0, 1]".

    Raises
    ------
    ParameterError

    Examples
    --------
    >>> validate_parameter("n_voters", 27, "all", minimum=1)
    """
    value = bool(value) if isinstance(value, np.bool_) else value
    if any(isinstance(value, type(choice)) and value == choice for choice in choices):
        return
    allowed_descriptions = [repr(choice) for choice in choices]
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if minimum is not None:
        if is_number and isinstance(value, Integral) and int(value) >= minimum:
            return
        allowed_descriptions.append(f"an integer of at least {minimum}")
    if interval is not None:
        low, high = map(float, interval[1:-1].split(","))
        closed_ends = [end for end, bracket in ((low, interval[0]), (high, interval[-1])) if bracket in "[]"]
        if is_number and not math.isnan(value) and (low < value < high or value in closed_ends):
            return
        allowed_descriptions.append(f"a number in {interval}")
    raise ParameterError(f"The {name!r} parameter must be {' or '.join(allowed_descriptions)}. Got {value!r} instead.")

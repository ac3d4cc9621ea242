"""The statement of a proven bound."""

import math
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal


@dataclass(frozen=True)
class Certificate:
    """A proven bound on a metric, by default an upper bound on a model's error rate. It prints as one sentence.

    Attributes
    ----------
    bound : float or None
        It holds with probability at least 1 − `delta`. None where no bound can be proved.
    delta : float
        The probability, over the draw of the rows, that the bound is false.
    basis : str
        The assumptions of the bound or, if `bound` is None, the reason.
    population : str
        The rows on which the metric is defined.
    metric : str
        The name of the bounded rate, such as "error rate" or "recall".
    direction : "upper" or "lower"
        Whether the metric is at most or at least `bound`.

    Examples
    --------
    >>> from optiboost import Certificate
    >>> Certificate(0.1234, 0.05, "provided that the rows are independent")
    With probability at least 95%, this model's error rate on new rows is at most 12.34%.
    """

    bound: float | None
    delta: float
    basis: str
    population: str = "new rows"
    metric: str = "error rate"
    direction: Literal["upper", "lower"] = "upper"

    def __post_init__(self) -> None:
        if self.direction not in ("upper", "lower"):
            raise ValueError(f'direction must be "upper" or "lower". Got {self.direction!r}.')

    @property
    def unit(self) -> str:
        """An alias of `population`."""
        return self.population

    def to_dict(self) -> dict[str, Any]:
        """Convert the certificate to JSON-serializable values.

        Returns
        -------
        dict
            One entry for each attribute, and `unit`.
        """
        return {
            "bound": self.bound,
            "delta": self.delta,
            "basis": self.basis,
            "unit": self.population,
            "population": self.population,
            "metric": self.metric,
            "direction": self.direction,
        }

    def __str__(self) -> str:
        if self.bound is None:
            return f"No certificate: {self.basis}."
        # The bound is rounded outwards and the probability not at all, so that the sentence stays true.
        round_outwards, relation = (math.ceil, "at most") if self.direction == "upper" else (math.floor, "at least")
        percent = round_outwards(Decimal(repr(float(self.bound))) * 10_000) / 100
        decimal_delta = Decimal(repr(float(self.delta)))
        has_few_digits = decimal_delta == round(decimal_delta, 8)
        confidence = f"{(100 - 100 * decimal_delta).normalize():f}%" if has_few_digits else f"1 − {decimal_delta:g}"
        return (
            f"With probability at least {confidence}, this model's {self.metric} on {self.population} is "
            f"{relation} {percent:g}%."
        )

    __repr__ = __str__

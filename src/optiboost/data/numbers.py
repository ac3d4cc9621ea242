"""Parsing of localized numbers: decimal and thousands separators, accounting signs, currencies and units."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from optiboost.data.normalization import is_full_match

EXACT_INTEGER_LIMIT = 2**53  # From this magnitude, distinct integers can round to the same float64.
BOOLEAN_LITERALS = {"false": 0, "true": 1}
BOOLEAN_ALIAS_PAIRS = (("false", "true"), ("no", "yes"), ("f", "t"), ("n", "y"), ("0", "1"))
BOOLEAN_ALIASES = {alias: value for pair in BOOLEAN_ALIAS_PAIRS for value, alias in enumerate(pair)}
OTHER_SEPARATOR = {".": ",", ",": "."}

_CURRENCY_PATTERN = (
    r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪₫₱₦฿]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN|Rs\.?|kr\.?|zł)"
)
# Without a space, an uppercase or single-letter suffix usually indicates a code, such as 4WD or 2b.
_UNIT_PATTERN = (
    r"\ ?%|\ ?°[CF]?|\ [^\W\d_]{1,12}[23]?(?:/[^\W\d_]{1,4})?"
    r"|[gmshlx]|(?!st|nd|rd|th)[a-zμ][^\W\d_]{1,7}[23]?(?:/\w{1,4})?"
)
_AMOUNT_PATTERN = re.compile(
    rf"([-+(]?) ?(?:({_CURRENCY_PATTERN}) ?)?([-+(]?)([0-9.,](?:[0-9.,'’_ ]*[0-9.])?(?:[eE][-+]?[0-9]+)?)"
    rf"(?: ?({_CURRENCY_PATTERN})|({_UNIT_PATTERN}))? ?([-)]?)"
)


def build_number_pattern(decimal_separators: str) -> str:
    """Return the regular expression for a number without digit grouping or a unit."""
    return rf"[-+]?(?:[0-9]++(?:[{decimal_separators}][0-9]*+)?|[{decimal_separators}][0-9]++)(?:[eE][-+]?[0-9]++)?"


def _compile_localized_pattern(decimal_separator: str) -> re.Pattern[str]:
    thousands_separator = OTHER_SEPARATOR[decimal_separator]
    # Two-digit groups are from the Indian numbering system: 1,23,456.
    digit_groups = (
        rf"(?:[{thousands_separator} '’][0-9]{{3}})+|(?:,[0-9]{{2}})+,[0-9]{{3}}"
        if decimal_separator == "."
        else r"(?:[. '’][0-9]{3})+"
    )
    return re.compile(
        rf"{build_number_pattern(decimal_separator)}|[1-9][0-9]{{0,2}}(?:{digit_groups})(?:[{decimal_separator}][0-9]*)?"
    )


_LOCALIZED_PATTERNS = {separator: _compile_localized_pattern(separator) for separator in ".,"}
_TO_FLOAT_LITERAL = {separator: str.maketrans(separator, ".", OTHER_SEPARATOR[separator] + " '’") for separator in ".,"}
_AMBIGUOUS_POINT_PATTERN = re.compile(r"[-+]?[1-9][0-9]{0,2}\.[0-9]{3}")
_NAMED_VALUES = BOOLEAN_LITERALS | {
    sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")
}


class ParsedNumbers(NamedTuple):
    """Values parsed with each decimal separator (NaN where parsing fails), and their units."""

    by_separator: dict[str, np.ndarray]
    units: np.ndarray

    @property
    def parsable_mask(self) -> np.ndarray:
        return ~(np.isnan(self.by_separator["."]) & np.isnan(self.by_separator[","]))

    @property
    def ambiguous_mask(self) -> np.ndarray:
        return (self.by_separator["."] < self.by_separator[","]) | (self.by_separator["."] > self.by_separator[","])

    @property
    def detected_separators(self) -> set[str]:
        """The decimal separators that at least one value requires in order to parse."""
        return {
            decimal_separator
            for decimal_separator in ".,"
            if (self.parsable_mask & np.isnan(self.by_separator[OTHER_SEPARATOR[decimal_separator]])).any()
        }


def has_large_integers(array: np.ndarray) -> bool:
    """Return whether `array` has integers that float64 cannot represent exactly."""
    is_64_bit = array.dtype.kind in "iu" and array.dtype.itemsize == 8 and array.size > 0
    return is_64_bit and max(int(array.max()), -int(array.min())) >= EXACT_INTEGER_LIMIT


def shorten_float32(value: float) -> float:
    """Undo the widening of a float32, which turns 0.1 into 0.10000000149. Return any other `value` unchanged."""
    if abs(value) < 2**24 and float(narrowed := np.float32(value)) == value:  # Larger float32 values are integers.
        return float(str(narrowed))
    return value


def is_currency(unit: str) -> bool:
    return re.fullmatch(_CURRENCY_PATTERN, unit) is not None


def _parse_amount(text: str) -> tuple[float, float, str]:
    """Return the value parsed with a decimal point, the value parsed with a decimal comma, and the unit."""
    match = _AMOUNT_PATTERN.fullmatch(unicodedata.normalize("NFKC", text).replace("−", "-").replace("–", "-"))
    if match is None:
        value = _NAMED_VALUES.get(text.lower(), math.nan)
        return value, value, ""
    outer_sign, leading_currency, inner_sign, digits, currency, unit, trailing_sign = match.groups("")
    signs = outer_sign + inner_sign + trailing_sign
    if signs not in ("", "+", "-", "()") or (leading_currency and (currency or unit)):
        return math.nan, math.nan, ""
    sign = 1 if signs in ("", "+") else -1
    with_point, with_comma = (
        sign * float(digits.translate(_TO_FLOAT_LITERAL[decimal_separator]))
        if _LOCALIZED_PATTERNS[decimal_separator].fullmatch(digits)
        else math.nan
        for decimal_separator in ".,"
    )
    return with_point, with_comma, leading_currency or currency or unit.strip()


def parse_numbers(texts: Sequence[str]) -> ParsedNumbers:
    filled_texts = [text or "0" for text in texts]
    if not is_full_match(build_number_pattern("."), filled_texts):
        point_values, comma_values, units = zip(*map(_parse_amount, texts), strict=True)
        return ParsedNumbers(
            {".": np.array(point_values, float), ",": np.array(comma_values, float)}, np.array(units, object)
        )
    with_point = np.array([float(text or "nan") for text in texts])
    with_comma = with_point.copy()
    for index, text in enumerate(texts):
        if "." in text:
            with_comma[index] = float(text.replace(".", "")) if _AMBIGUOUS_POINT_PATTERN.fullmatch(text) else math.nan
    return ParsedNumbers({".": with_point, ",": with_comma}, np.full(len(texts), "", object))


def normalize_unit(unit: str) -> str:
    """Normalize case and plural, so that `1 year` and `2 Years` have the same unit."""
    return unit.lower().removesuffix("s") if len(unit) > 2 else unit

"""Canonical string forms of values. Strings are joined, so that each normalization step is a single call."""

import datetime
import re
import unicodedata
from collections.abc import Collection, Sequence
from decimal import Decimal

import numpy as np

JOIN_SEPARATOR = "\0"  # Normalized strings contain no NUL.
TIMESTAMP_TYPES = (datetime.date, np.datetime64)
DURATION_TYPES = (datetime.timedelta, np.timedelta64)
_ZERO_FRACTION_PATTERN = re.compile(r"\0([-+]?\d+)[.,]00?(?=\0)")


def is_missing(value: object) -> bool:
    try:
        return value is None or value is np.ma.masked or bool(value != value)
    except TypeError:  # pandas.NA
        return True


def to_canonical_string(value: object) -> str:
    """Convert `value` to a library-independent string. A missing value becomes the empty string."""
    if isinstance(value, str):
        return value
    if is_missing(value):
        return ""
    if isinstance(value, DURATION_TYPES):
        return f"PT{get_total_seconds(value):.6f}S"
    if isinstance(value, float | np.floating | Decimal):
        return str(int(value)) if float(value).is_integer() else str(float(value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if hasattr(value, "to_timestamp"):  # pandas.Period
        value = value.to_timestamp()
    if isinstance(value, datetime.datetime) and value.tzinfo is not None:
        return value.astimezone(datetime.UTC).replace(tzinfo=None).isoformat() + "Z"
    if isinstance(value, TIMESTAMP_TYPES):
        return str(np.datetime_as_string(np.datetime64(value, "us"), "auto"))  # type: ignore[call-overload]
    return str(value)


def get_total_seconds(duration: datetime.timedelta | np.timedelta64) -> float:
    return float(np.timedelta64(duration).astype("m8[us]").astype(np.int64) / 1e6)


def normalize_strings(texts: Sequence[str]) -> list[str]:
    """Strip whitespace, remove NUL and zero-width characters, and apply Unicode NFC."""
    joined = JOIN_SEPARATOR.join(texts)
    if joined.count(JOIN_SEPARATOR) >= len(texts):
        joined = JOIN_SEPARATOR.join(text.replace(JOIN_SEPARATOR, "") for text in texts)
    if not joined.isascii():
        joined = unicodedata.normalize("NFC", joined.replace("\u200b", "").replace("\ufeff", ""))
    return list(map(str.strip, joined.split(JOIN_SEPARATOR))) if len(texts) else []


def compute_match_keys(texts: Sequence[str], keep_case: bool = False) -> list[str]:
    """Return keys that are equal for variants of a normalized string: case, spacing, full-width forms, 1 and 1.0."""
    joined = " ".join(unicodedata.normalize("NFKC", JOIN_SEPARATOR.join(["", *texts, ""])).split())
    joined = _ZERO_FRACTION_PATTERN.sub(JOIN_SEPARATOR + r"\1", joined.replace("’", "'"))
    return (joined if keep_case else joined.casefold()).split(JOIN_SEPARATOR)[1:-1]


def compute_membership_mask(texts: Sequence[str], candidates: Collection[str]) -> np.ndarray:
    return np.fromiter(map(candidates.__contains__, texts), bool, len(texts))


def is_full_match(pattern: str, texts: Sequence[str]) -> bool:
    return re.fullmatch(f"(?:(?:{pattern})\0)*+", JOIN_SEPARATOR.join([*texts, ""])) is not None

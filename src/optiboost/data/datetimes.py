"""Parsing of dates, times of day and durations in common formats, and extraction of calendar fields."""

import contextlib
import datetime
import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from optiboost.data.normalization import is_full_match

SECONDS_PER_HOUR = 3600
SECONDS_PER_DAY = 24 * SECONDS_PER_HOUR
DAYS_IN_400_YEARS = 146_097  # The period of the Gregorian calendar.
CALENDAR_FIELDS = ("hour", "weekday", "month")
OTHER_DATE_ORDER = {"dmy": "mdy", "mdy": "dmy"}

_NAT = np.iinfo(np.int64).min
_EPOCH = datetime.date(1970, 1, 1)
_MICROSECONDS_DTYPE = np.dtype("m8[us]")
_ONE_SECOND = np.timedelta64(10**6, "us")
# The months of one period from 1970. NaN sorts after the last, so its month is NaN.
_MONTH_END_DAYS = np.arange(1, 4801).astype("M8[M]").astype("M8[D]").view(np.int64).astype(float)
_MONTH_NUMBERS = np.append(np.arange(4800) % 12 + 1, np.nan)
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTH_BY_NAME = {name[:length]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, None)}
_ISO_TIMESTAMP_PATTERN = r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,9})?)?)?"
_TIMESTAMP_PATTERN = re.compile(
    r"(.*?)(?:(?:t|,? +(?:at )?)(\d\d?:\d\d[\d:.,]*(?: ?[ap]\.?m\.?)?) ?(z|utc|gmt)? ?(?:([-+])(\d\d):?(\d\d)?)?)?",
    re.ASCII | re.DOTALL,
)
_DATE_PATTERN = re.compile(
    r"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )?
        (\d{1,4}|[a-z]{3,9}) (?:st|nd|rd|th)? (\.?\ |[-/.]) (\d\d?|[a-z]{3,9}) (?:st|nd|rd|th)?
        (?:[.,]?\ |\2) (\d{1,4})""",
    re.VERBOSE | re.ASCII,
)
# Other date formats. A month or quarter parses as its first day.
_YEAR_PATTERN = r"(?P<year>(?:1[6-9]|2[01])\d\d)"
_SHORT_DATE_PATTERNS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"{_YEAR_PATTERN}(?P<month>\d\d)(?P<day>\d\d)",
        rf"{_YEAR_PATTERN}年(?P<month>\d\d?)月(?:(?P<day>\d\d?)日)?",
        rf"{_YEAR_PATTERN}[-/](?P<month>\d\d)",
        rf"(?P<month>\d\d(?=/)|[a-z]{{3,9}})[-/ ]{_YEAR_PATTERN}",
        rf"{_YEAR_PATTERN}[- ]?q(?P<quarter>[1-4])",
    )
]
_TIME_PATTERN = re.compile(r"(\d\d?):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?(?: ?([ap])\.?m\.?)?", re.ASCII)
_DURATION_PATTERN = re.compile(
    r"(?:(-?\d{1,6}) days?,? ?)?(?:([-+]?)(\d{1,7}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?)?", re.ASCII
)
_ISO_DURATION_PATTERN = re.compile(
    r"(-?)p(?=.*\d)(?:(-?\d{1,6})d)?(?:t(?:(\d{1,7})h)?(?:(\d{1,9})m)?(?:(-?\d{1,11}(?:\.\d+)?)s)?)?", re.ASCII
)


class ParsedDates(NamedTuple):
    """Timestamps parsed in each day and month order (NaT where parsing fails), with UTC offsets subtracted."""

    by_order: dict[str, np.ndarray]
    has_time_zone: np.ndarray
    utc_offsets: np.ndarray  # In seconds.

    @property
    def parsable_mask(self) -> np.ndarray:
        return ~(np.isnat(self.by_order["dmy"]) & np.isnat(self.by_order["mdy"]))

    @property
    def ambiguous_mask(self) -> np.ndarray:
        return (self.by_order["dmy"] < self.by_order["mdy"]) | (self.by_order["dmy"] > self.by_order["mdy"])

    @property
    def detected_orders(self) -> set[str]:
        """The date orders that at least one value requires in order to parse."""
        return {
            order
            for order, other in OTHER_DATE_ORDER.items()
            if (self.parsable_mask & np.isnat(self.by_order[other])).any()
        }


def _to_epoch_days(year: str, month: str, day: str) -> int | None:
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
    try:
        return (datetime.date(century + int(year), _MONTH_BY_NAME.get(month) or int(month), int(day)) - _EPOCH).days
    except ValueError:
        return None


def _parse_date(text: str) -> tuple[int | None, int | None]:
    """Return the days since 1970 in day-first order and in month-first order."""
    if match := _DATE_PATTERN.fullmatch(text):
        first, separator, second, last = match.groups()
        is_dotted = separator.startswith(".")
        if first.isdigit() and len(first) == 4:
            epoch_days = _to_epoch_days(first, second, last)
        elif len(last) not in (2, 4) or (is_dotted and len(last) == 2 and 1 in (len(first), len(second))):
            epoch_days = None  # 1.2.10 is a version.
        elif first.isalpha():
            epoch_days = _to_epoch_days(last, first, second)
        elif second.isalpha() or is_dotted:
            epoch_days = _to_epoch_days(last, second, first)
        else:
            return _to_epoch_days(last, second, first), _to_epoch_days(last, first, second)
        return epoch_days, epoch_days
    for pattern in _SHORT_DATE_PATTERNS:
        if match := pattern.fullmatch(text):
            date_fields = match.groupdict()
            month = date_fields.get("month") or str(3 * int(date_fields["quarter"]) - 2)
            epoch_days = _to_epoch_days(date_fields["year"], month, date_fields.get("day") or "1")
            return epoch_days, epoch_days
    return None, None


def _parse_time(text: str) -> float | None:
    """Parse a time of day as seconds since midnight."""
    if not (match := _TIME_PATTERN.fullmatch(text)):
        return None
    hour = int(match[1])
    if hour > (12 if match[4] else 23):
        return None
    if match[4]:
        hour = hour % 12 + 12 * (match[4] == "p")
    return hour * SECONDS_PER_HOUR + int(match[2]) * 60 + float((match[3] or "0").replace(",", "."))


def _parse_duration(text: str) -> float | None:
    """Parse `1 days 02:00:00`, `26:00:00` or `P1DT2H` as seconds."""
    if text and (match := _DURATION_PATTERN.fullmatch(text)):
        days, sign, hours, minutes, seconds = match.groups("0")
        time_seconds = int(hours) * SECONDS_PER_HOUR + int(minutes) * 60 + float(seconds)
        return int(days) * SECONDS_PER_DAY + (-time_seconds if sign == "-" else time_seconds)
    if match := _ISO_DURATION_PATTERN.fullmatch(text):
        sign, days, hours, minutes, seconds = match.groups("0")
        return (-1 if sign else 1) * (
            int(days) * SECONDS_PER_DAY + int(hours) * SECONDS_PER_HOUR + int(minutes) * 60 + float(seconds)
        )
    return _parse_time(text)


def _normalize_text(text: str) -> str:
    return " ".join(text.lower().split())


def _to_microseconds(seconds: float | None) -> int:
    return _NAT if seconds is None else round(seconds * 1e6)


def parse_dates(texts: Sequence[str]) -> ParsedDates:
    has_time_zone = np.zeros(len(texts), bool)
    utc_offsets = np.zeros(len(texts), int)
    if is_full_match(f"{_ISO_TIMESTAMP_PATTERN}|", texts):
        with contextlib.suppress(ValueError):  # An invalid date, which the general path sets to NaT.
            return ParsedDates(dict.fromkeys(OTHER_DATE_ORDER, np.array(texts, "M8[us]")), has_time_zone, utc_offsets)
    parse_date = functools.cache(_parse_date)
    parse_time = functools.cache(_parse_time)
    timestamps = np.full((2, len(texts)), _NAT)
    for index, text in enumerate(texts):
        match = _TIMESTAMP_PATTERN.fullmatch(_normalize_text(text[:80]))
        assert match  # The date group matches any text that is not a time.
        date_text, time_text, zone, sign, hours, minutes = match.groups()
        seconds = parse_time(time_text) if time_text else 0
        if seconds is None:
            continue
        if sign:
            utc_offsets[index] = offset = int(sign + "1") * (int(hours) * SECONDS_PER_HOUR + int(minutes or 0) * 60)
            seconds -= offset
        has_time_zone[index] = bool(zone or sign)
        for order_index, epoch_days in enumerate(parse_date(date_text)):
            if epoch_days is not None:
                timestamps[order_index, index] = epoch_days * SECONDS_PER_DAY * 10**6 + _to_microseconds(seconds)
    return ParsedDates(dict(zip(OTHER_DATE_ORDER, timestamps.view("M8[us]"), strict=True)), has_time_zone, utc_offsets)


def parse_times(texts: Sequence[str]) -> np.ndarray:
    """Parse times of day as durations since midnight."""
    return np.array([_to_microseconds(_parse_time(_normalize_text(text))) for text in texts], np.int64).view("m8[us]")


def parse_durations(texts: Sequence[str]) -> np.ndarray:
    return np.array([_to_microseconds(_parse_duration(_normalize_text(text))) for text in texts], np.int64).view(
        "m8[us]"
    )


def to_seconds(values: np.ndarray) -> np.ndarray:
    """Convert microsecond timestamps to seconds since 1970, or microsecond durations to seconds."""
    return values.view(_MICROSECONDS_DTYPE) / _ONE_SECOND


def extract_calendar_field(seconds: np.ndarray, calendar_field: str) -> np.ndarray:
    """Return the hour (from 0), the weekday (Monday is 0) or the month (January is 1)."""
    if calendar_field == "hour":
        return seconds // SECONDS_PER_HOUR % 24
    days = seconds // SECONDS_PER_DAY
    if calendar_field == "weekday":
        return (days + 3) % 7
    return _MONTH_NUMBERS[_MONTH_END_DAYS.searchsorted(days % DAYS_IN_400_YEARS, "right")]

"""Time zones as tables of UTC offsets, which NumPy and an ONNX graph evaluate identically."""

import datetime
import itertools
import re
from bisect import bisect_left
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

_FIXED_OFFSET_PATTERN = re.compile(r"([-+])([01]\d|2[0-3]):?([0-5]\d)")
_SAMPLED_SECONDS = range(-2_208_988_800, 4_102_444_800, 7 * 86_400)  # Weekly, from 1900 to 2100.


def format_offset(seconds: int) -> str | None:
    """Return the name of a fixed UTC offset, such as +09:00, or None for UTC."""
    hours, minutes = divmod(abs(seconds) // 60, 60)
    return f"{'-' if seconds < 0 else '+'}{hours:02}:{minutes:02}" if 0 < abs(seconds) < 86_400 else None


def get_time_zone_name(zone: datetime.tzinfo) -> str | None:
    """Return the IANA name of a zoneinfo or pytz `zone`, or else its offset in January 2020."""
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return name
    offset = zone.utcoffset(datetime.datetime(2020, 1, 1)) or datetime.timedelta()
    return format_offset(int(offset.total_seconds()))


def normalize_time_zone(name: str) -> str | None:
    """Return the IANA `name`, its offset if that has been constant since 1970, or None for UTC."""
    transitions, offsets = get_offset_table(name)
    return name if len(transitions) and transitions[-1] > 0 else format_offset(int(offsets[-1]))


@lru_cache
def get_offset_table(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the times at which the zone's UTC offset changes, and the offsets before, between and after them."""
    if match := _FIXED_OFFSET_PATTERN.fullmatch(name):
        return np.empty(0), np.array([float(match[1] + "1") * (3600 * int(match[2]) + 60 * int(match[3]))])
    try:
        zone = ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise ValueError(f"The time zone {name!r} is not in this system's time zone database.") from None
    epoch = datetime.datetime.fromtimestamp(0, datetime.UTC)

    def get_offset(seconds: int) -> float:
        offset = (epoch + datetime.timedelta(seconds=seconds)).astimezone(zone).utcoffset()
        assert offset is not None
        return offset.total_seconds()

    def find_transition(start: int, stop: int) -> int:
        offset = get_offset(start)
        return start + bisect_left(range(start, stop), True, key=lambda seconds: get_offset(seconds) != offset)

    samples = [(seconds, get_offset(seconds)) for seconds in _SAMPLED_SECONDS]
    transitions = [
        find_transition(start, stop)
        for (start, before), (stop, after) in itertools.pairwise(samples)
        if before != after
    ]
    return np.array(transitions, float), np.array([samples[0][1], *map(get_offset, transitions)])


def to_local_seconds(seconds: np.ndarray, time_zone: str | None) -> np.ndarray:
    """Add the UTC offset that `time_zone` has at each of `seconds` since 1970."""
    if time_zone is None:
        return seconds
    transitions, offsets = get_offset_table(time_zone)
    return seconds + offsets[transitions.searchsorted(seconds, "right")]

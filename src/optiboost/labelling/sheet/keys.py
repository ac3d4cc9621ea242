"""Row keys, which map sheet rows to pool rows regardless of how the sheet is sorted or saved."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from optiboost.data.errors import TableError
from optiboost.data.normalization import compute_match_keys

KEY_COLUMN = "optiboost_key"
# A key starts and ends with letters, so spreadsheets neither parse it as a number or date nor auto-increment it.
_KEY_PATTERN = re.compile(r"b(\d{1,9})r(\d{1,12})-(v?)[a-z]{6}")  # The v marks the keys of a review.
_CHECKSUM_ALPHABET = "bcdfghjkmnpqrstz"


class RowLocation(NamedTuple):
    batch: int  # 1-based
    row: int  # 0-based index into the pool


@dataclass(frozen=True)
class RowKeyCodec:
    """Encodes keys such as b3r1042-kqzfmb: batch 3, row 1,042, and a checksum of the pool, seed and location."""

    pool_fingerprint: str
    seed: int

    def encode(self, location: RowLocation) -> str:
        return _encode_key(location, f"{self.pool_fingerprint} {self.seed}")

    def decode(self, key: str) -> RowLocation | None:
        """Return None if `key` is malformed, or was encoded for another pool or seed."""
        return parse_key(key) if _KEY_PATTERN.fullmatch(key) and self.encode(parse_key(key)) == key else None


def encode_review_key(location: RowLocation, cells: Sequence[str]) -> str:
    """The checksum covers only the row's own cells, so it can be verified without a log, and after the pool grows."""
    return _encode_key(location, json.dumps(list(filter(None, compute_match_keys(cells)))), "v")


def is_review_key(key: str) -> bool:
    match = _KEY_PATTERN.fullmatch(key)
    return bool(match and match[3])


def parse_key(key: str) -> RowLocation:
    """Return the location in a well-formed key, without verifying its checksum."""
    match = _KEY_PATTERN.fullmatch(key)
    if match is None:
        raise ValueError(f"{key!r} is not a row key")
    return RowLocation(batch=int(match[1]), row=int(match[2]) - 1)


def _encode_key(location: RowLocation, context: str, marker: str = "") -> str:
    prefix = f"b{location.batch}r{location.row + 1}"
    digest = hashlib.sha256(f"{context} {prefix}".encode()).digest()
    checksum = "".join(_CHECKSUM_ALPHABET[byte % len(_CHECKSUM_ALPHABET)] for byte in digest[:6])
    return f"{prefix}-{marker}{checksum}"


def validate_target_name(target: str) -> None:
    """Raise `TableError` unless `target` can be the heading of a sheet's label column."""
    if target.strip() in ("", KEY_COLUMN):
        raise TableError(f"the target column needs a name, other than {KEY_COLUMN}; got {target!r}")


def is_labelling_sheet(column_names: list[str]) -> bool:
    """Whether a file with these columns was written by `optiboost label`."""
    return KEY_COLUMN in map(str.lower, column_names)

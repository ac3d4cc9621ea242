"""The upgrade of a manifest to the current format, one version at a time, so that there is only one reader."""

from collections.abc import Callable
from typing import Any

from optiboost.learners.toolkit.arrays import ArrayReader
from optiboost.serialization.legacy.evidence import upgrade_evidence
from optiboost.serialization.legacy.format_1 import upgrade_format_1
from optiboost.serialization.versions import FORMAT_VERSION

# The step for version n converts a manifest to version n + 1, in place. It need not validate, since the reader does.
_UPGRADE_BY_VERSION: dict[int, Callable[[dict[str, Any], ArrayReader], None]] = {
    1: upgrade_format_1,
    2: upgrade_evidence,
}


def upgrade_manifest(manifest: dict[str, Any], reader: ArrayReader) -> None:
    """Convert `manifest` to `FORMAT_VERSION` in place, and add any new arrays to `reader`."""
    for version in range(manifest["version"], FORMAT_VERSION):
        _UPGRADE_BY_VERSION[version](manifest, reader)

"""The memory available to this process, given the host's free memory and cgroup limits."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import psutil

_PROC_CGROUP_PATH = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")


class _CgroupFiles(NamedTuple):
    subdirectory: str
    limit_files: tuple[str, ...]
    usage_file: str
    page_cache_keys: tuple[str, ...]  # entries of memory.stat


_CGROUP_V1_FILES = _CgroupFiles(
    "memory", ("memory.limit_in_bytes",), "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")
)
_CGROUP_V2_FILES = _CgroupFiles("", ("memory.max", "memory.high"), "memory.current", ("active_file", "inactive_file"))


def get_available_memory() -> int:
    """Return the minimum of the memory available on the host and under each enclosing cgroup.

    Returns
    -------
    int
        Bytes. The page cache counts as available, since the OS evicts it on demand.

    Examples
    --------
    >>> get_available_memory() > 0
    True
    """
    available_bytes = psutil.virtual_memory().available
    for cgroup_directory, files in _iter_enclosing_cgroups():
        for limit_file in files.limit_files:
            with suppress(OSError, ValueError):  # There is no such limit, or it is "max".
                limit = int((cgroup_directory / limit_file).read_text())
                available_bytes = min(available_bytes, limit - _read_used_bytes(cgroup_directory, files))
    return max(0, available_bytes)


def _iter_enclosing_cgroups() -> Iterator[tuple[Path, _CgroupFiles]]:
    """Yield the process's cgroup and its ancestors. A container may see only its own, mounted as the root."""
    try:
        memberships = _PROC_CGROUP_PATH.read_text().splitlines()
    except OSError:  # This is not Linux.
        return
    for membership in memberships:
        _, controllers, name = membership.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        files = _CGROUP_V1_FILES if controllers else _CGROUP_V2_FILES
        cgroup = PurePosixPath(name.lstrip("/"))
        for ancestor in (cgroup, *cgroup.parents):
            yield _CGROUP_ROOT / files.subdirectory / ancestor, files


def _read_used_bytes(cgroup_directory: Path, files: _CgroupFiles) -> int:
    try:
        usage = int((cgroup_directory / files.usage_file).read_text())
        statistics = dict(line.split() for line in (cgroup_directory / "memory.stat").read_text().splitlines())
    except OSError:  # Some sandboxes expose only the limit file.
        return psutil.Process().memory_info().rss
    return usage - sum(int(statistics.get(key, 0)) for key in files.page_cache_keys)

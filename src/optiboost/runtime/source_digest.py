"""A digest of the source that a kernel is compiled from.

Numba's cache checks only a kernel's own file, so it would miss a change to a callee or a constant in another.
"""

import hashlib
import re
from functools import cache
from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_IMPORT_PATTERN = re.compile(rb"^ *(?:from|import) optiboost\.([\w.]+)", re.MULTILINE)


def compute_source_digest(path: Path, package_directory: Path = _PACKAGE_DIRECTORY) -> str:
    """Hash a source file together with the package files that it imports, transitively.

    Parameters
    ----------
    path : Path
        The file that defines a kernel.
    package_directory : Path, default: the optiboost package directory
        The directory in which imported modules are resolved.

    Returns
    -------
    str
        Ten hexadecimal digits.
    """
    contents: dict[Path, bytes] = {}
    pending_paths = [path]
    while pending_paths:
        source_path = pending_paths.pop()
        if source_path not in contents:
            contents[source_path], imported_paths = _read_source(source_path, package_directory)
            pending_paths += imported_paths
    return hashlib.sha256(b"".join(contents.values())).hexdigest()[:10]


@cache
def _read_source(path: Path, package_directory: Path) -> tuple[bytes, list[Path]]:
    """Return a file's content and the paths that it imports. Importing from a package counts all its modules."""
    content = path.read_bytes()
    imported_paths = []
    for module in _IMPORT_PATTERN.findall(content):
        target = package_directory.joinpath(*module.decode().split("."))
        imported_paths += sorted(target.glob("*.py")) if target.is_dir() else [target.with_suffix(".py")]
    return content, imported_paths

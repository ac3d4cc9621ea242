"""The SQLite file that holds a review project's state. A commit is atomic and durable."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from optiboost.data.errors import TableError
from optiboost.labelling.review_project.settings import ProjectSettings

_FORMAT_VERSION = 1
_CORRUPTION_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


@dataclass
class PoolRecord:
    """What later runs need to parse the pool identically, and to verify that its rows are unchanged."""

    file_digest: str
    row_count: int
    feature_types: dict[str, str]
    identity_columns: list[str]  # Those that `Review` does not hash: identifiers and suggestions.
    identity_digest: str


@dataclass
class ProjectRecord:
    """The state of a project, apart from its `Review`."""

    settings: ProjectSettings
    pool: PoolRecord
    keys: list[str] = field(default_factory=list)  # Those of all rows that were offered.
    labels: dict[str, str] = field(default_factory=dict)  # As entered, by key.
    previous_labels: dict[str, list[str]] = field(default_factory=dict)
    is_restarted: bool = False  # Whether the evidence was restarted after the loss of a log.


class ProjectLog:
    """Each write checks the revision that was read, so that concurrent runs cannot discard each other's rounds."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._revision = 0

    def read(self) -> tuple[ProjectRecord, bytes] | None:
        """Return the record and the content of the review file, or None if nothing was committed."""
        self._revision = 0
        if not self.path.exists():
            return None
        with self._connect() as connection:
            if not self._read_version(connection):
                return None
            rows = connection.execute("SELECT revision, record, review FROM project").fetchall()
        try:
            ((revision, text, content),) = rows
            stored = json.loads(text)
            nested = {"settings": ProjectSettings(**stored["settings"]), "pool": PoolRecord(**stored["pool"])}
            record = ProjectRecord(**stored | nested)
        except ValueError, TypeError, KeyError:
            raise self.build_corruption_error() from None
        self._revision = revision
        return record, content

    def write(self, record: ProjectRecord, review_content: bytes) -> None:
        with self._connect() as connection:
            connection.execute("PRAGMA synchronous = EXTRA")  # Also syncs the directory after the journal is deleted.
            connection.execute("BEGIN IMMEDIATE")
            if not self._read_version(connection):
                connection.execute("CREATE TABLE project (revision INTEGER, record TEXT, review BLOB)")
                connection.execute("INSERT INTO project (revision) VALUES (0)")
                connection.execute(f"PRAGMA user_version = {_FORMAT_VERSION}")
            cursor = connection.execute(
                "UPDATE project SET revision = revision + 1, record = ?, review = ? WHERE revision = ?",
                (json.dumps(asdict(record)), review_content, self._revision),
            )
            if cursor.rowcount != 1:
                raise TableError(f"another run changed {self.path} during this one, which saved nothing; run again")
            connection.execute("COMMIT")
        self._revision += 1

    def build_corruption_error(self) -> TableError:
        return TableError(f"{self.path} is corrupt; move it away to keep the sheet's labels and restart the evidence")

    def _read_version(self, connection: sqlite3.Connection) -> int:
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > _FORMAT_VERSION:
            raise TableError(
                f"{self.path} has format version {version}, but this release reads versions up to {_FORMAT_VERSION}; "
                "upgrade optiboost"
            )
        return version

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        """Closing the connection rolls back an uncommitted transaction."""
        try:
            with closing(sqlite3.connect(self.path, autocommit=True)) as connection:
                yield connection
        except sqlite3.Error as error:
            if error.sqlite_errorcode & 0xFF in _CORRUPTION_CODES:
                raise self.build_corruption_error() from None
            raise OSError(f"{self.path}: {error}") from None

"""The interface between a labelling project and the storage of its labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from optiboost.data.errors import TableError, format_value
from optiboost.labelling.pool_file import PoolFile

type DiagnosticHandler = Callable[[str], object]


@dataclass(frozen=True)
class LabelEntry:
    """A row that was offered to the labeller, with its current label.

    Attributes
    ----------
    row : int
        The index into the pool.
    batch : int
        The number of the batch that offered the row, starting at 1.
    key : str
        The name by which error messages refer to the entry.
    label : str
        The label as it was entered: "" if there is none, and "?" if the row was skipped explicitly.
    """

    row: int
    batch: int
    key: str
    label: str = ""


@dataclass
class ProjectState:
    """The settings and history that a `LabelStore` keeps for its project.

    Attributes
    ----------
    pool_digest, pool_fingerprint : str
        The hashes of the pool file's bytes, and of its feature values as first parsed.
    seed : int
        The seed of the holdout set.
    budget : int or None
        The budget that the certificate uses.
    classes : list of str
        The classes that the user has confirmed.
    progress : list of dict
        The metrics of each round, as JSON values.
    """

    pool_digest: str
    pool_fingerprint: str
    seed: int
    budget: int | None
    classes: list[str] = field(default_factory=list)
    progress: list[dict[str, Any]] = field(default_factory=list)


class LabelStore(Protocol):
    """The persistent storage of a `LabellingProject`, through which the labeller receives rows and returns labels.

    Each `LabellingProject.update` calls `read_state`, `read_entries` and `write_state`, in that order.
    A store validates its own data. The project matches it with the pool and interprets the labels.

    Attributes
    ----------
    paths : sequence of Path
        The store's files, which a project never overwrites. Messages refer to the store by the first.

    Examples
    --------
    >>> from optiboost import LabelStore, SheetStore
    >>> store: LabelStore = SheetStore("labels.csv")
    """

    @property
    def paths(self) -> Sequence[Path]: ...

    def read_state(self, pool: PoolFile) -> ProjectState | None:
        """Read the stored state, without writing any file.

        Parameters
        ----------
        pool : PoolFile
            The project's pool.

        Returns
        -------
        state : ProjectState or None
            None if there is no state, or if no entry depends on it yet.
        """

    def read_entries(self, state: ProjectState, log_diagnostic: DiagnosticHandler) -> list[LabelEntry]:
        """Read every row that has been offered, with its current label.

        Parameters
        ----------
        state : ProjectState
            The result of `read_state` after its validation against the pool, or a new state.
        log_diagnostic : callable
            Receives a message about each recovery or correction.

        Returns
        -------
        entries : list of LabelEntry
            In any order.
        """

    def write_state(self, state: ProjectState) -> None:
        """Replace the stored state atomically.

        Parameters
        ----------
        state : ProjectState
            The state after the current round.
        """

    def add_entries(self, rows: Sequence[int], batch: int, log_diagnostic: DiagnosticHandler) -> list[LabelEntry]:
        """Offer rows to the labeller, atomically.

        Parameters
        ----------
        rows : sequence of int
            Indices into the pool. It may be empty.
        batch : int
            The number of the batch to create or extend.
        log_diagnostic : callable
            As for `read_entries`.

        Returns
        -------
        entries : list of LabelEntry
            One unlabelled entry for each of `rows`.
        """


def build_pool_mismatch_error(cause: str, pool: PoolFile) -> TableError:
    return TableError(
        f"{cause}. The bound is valid only for the same rows in the same order, so use the original pool. "
        f"Or copy the labels into a column {format_value(pool.table.layout.target)} of this pool, "
        "and start a sheet under a new name. The sheet is unchanged"
    )

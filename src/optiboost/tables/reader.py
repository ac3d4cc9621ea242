"""The interface that the reader of each file format implements."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping

from optiboost.data.columns import Column
from optiboost.data.schema import ColumnType, ParseOptions


class TableReader(ABC):
    """The reader of one file format. It supplies untyped columns; `optiboost.data` infers and applies their types."""

    names: list[str]  # As in the file, so a name may be repeated.
    file_format: str
    separator = ","  # The delimiter for a text file that is written from this one.
    worksheet: str | None = None
    has_header = True
    stores_types = True  # Whether the format distinguishes numbers from strings.
    multi_valued_indices: Collection[int] = ()  # The columns in which some cell joins several values.
    default_types: Mapping[str, str] | None = None  # The features and their types, if the format defines them.
    _model_types: Mapping[int, ColumnType] = {}

    def detect_parse_options(self, parse_options: ParseOptions, numeric_indices: Collection[int]) -> ParseOptions:
        """Return `parse_options` with the number formats that the file's first rows imply."""
        return parse_options

    def set_model_types(self, types: Mapping[int, ColumnType]) -> None:
        """Declare the type that a model expects of each column, for stored types that have several conversions."""
        self._model_types = types

    @abstractmethod
    def iter_blocks(
        self,
        text_indices: Collection[int],
        numeric_indices: Collection[int],
        parse_options: ParseOptions,
        read_all: bool,
        keep_empty_rows: bool,
    ) -> Iterator[dict[int, Column]]:
        """Yield non-empty blocks of rows as columns by index, or a single block if `read_all` is set.

        The columns in `text_indices` are dictionary-encoded strings. Those in `numeric_indices` may be arrays instead.
        """

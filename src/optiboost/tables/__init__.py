"""Readers of table files, and a CSV writer that escapes spreadsheet formulas."""

from optiboost.data.checksum import Checksum as Checksum
from optiboost.data.errors import TableError
from optiboost.data.text_labels import sort_labels as sort_labels
from optiboost.tables.file_input import RawTable as RawTable
from optiboost.tables.file_input import read_cells as read_cells
from optiboost.tables.file_input import read_reference_records as read_reference_records
from optiboost.tables.header import compute_name_keys as compute_name_keys
from optiboost.tables.layout import FileOptions, Layout
from optiboost.tables.prediction import Chunk, read_chunks
from optiboost.tables.training import TrainingTable, read_training
from optiboost.tables.writer import CsvWriter
from optiboost.tables.writer import escape_formula as escape_formula

__all__ = ["Chunk", "CsvWriter", "FileOptions", "Layout", "TableError", "TrainingTable", "read_chunks", "read_training"]

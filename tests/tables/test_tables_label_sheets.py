"""The formats and limits of label sheets, which the table reader parses."""

import lzma

import pytest

from optiboost.labelling.sheet import formats
from optiboost.labelling.sheet.keys import KEY_COLUMN
from optiboost.labelling.sheet.snapshot import Sheet
from optiboost.tables import FileOptions, TableError, read_cells


@pytest.mark.parametrize(
    "content",
    [lzma.compress(f"{KEY_COLUMN},y\nk,a\n".encode()), f'{{"{KEY_COLUMN}": "k", "y": "a"}}'],
    ids=["xz", "JSON Lines"],
)
def test_sheet_in_read_only_format_is_rejected(write_file, content):
    with pytest.raises(TableError, match="rows cannot be added"):
        Sheet.read(write_file(content), "y")


def test_workbook_sheet_respects_excel_limits(write_file):
    cells = read_cells(write_file(formats.create_workbook([["y"], ["a" + "😀" * 20_000]])), FileOptions(), ["y"])
    assert cells.columns == [["a" + "😀" * 15_999 + "..."]]
    with pytest.raises(TableError, match="16,384 columns"):
        formats.create_workbook([["a"] * 16_385])

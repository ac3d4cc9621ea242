"""Builders and readers of table files, shared by the tests of `optiboost.tables`."""

import io

import openpyxl

from optiboost.tables import FileOptions, read_cells, read_chunks, read_training


def make_workbook(**sheets):
    excel_workbook = openpyxl.Workbook()
    excel_workbook.remove(excel_workbook.active)
    for name, rows in sheets.items():
        sheet = excel_workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    excel_workbook.save(content := io.BytesIO())
    return content.getvalue()


def read_pool_rows(path, **options):
    """Return the names and rows that `label` displays, after checking that it and `predict` parse as many rows."""
    file_options = FileOptions(**options)
    cells = read_cells(path, file_options, ["absent target"])
    types = dict.fromkeys(cells.names[:1], "text")
    pool = read_training(path, "absent target", file_options, types=types, all_rows=True)
    assert pool.layout.names == [*cells.names, "absent target"]
    assert len(pool.labels) == sum(map(len, read_chunks(path, pool.layout, file_options))) == len(cells.columns[0])
    return cells.names, list(map(list, zip(*cells.columns, strict=True)))

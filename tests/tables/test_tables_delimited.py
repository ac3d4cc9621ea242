"""Quoting, single columns and headers in delimited text."""

import csv

import pytest
from table_files import make_workbook, read_pool_rows

from optiboost.tables import FileOptions, TableError, read_cells, read_chunks, read_training

SENTENCES = [f"the parcel {index} came {'very ' * (index % 4)}late" for index in range(120)]


def format_lines(rows, separator=","):
    return "".join(separator.join(row) + "\n" for row in rows)


@pytest.mark.parametrize("chunk_size", [64, 2**18])
@pytest.mark.parametrize(
    "replacements",
    [
        {10: '"never again', 40: 'the screen is 15"'},
        {110: '"Next day" meant next week'},
        {3: '"quoted"', 119: '5" nail'},
    ],
)
def test_tsv_without_quoting_is_read_as_written(write_file, monkeypatch, replacements, chunk_size):
    monkeypatch.setattr("optiboost.tables.file_input._CHUNK_SIZE", chunk_size)
    rows = [[replacements.get(index, text), "ab"[index % 2]] for index, text in enumerate(SENTENCES)]
    path = write_file(format_lines([["text", "y"], *rows], "\t"))
    assert read_pool_rows(path) == (["text", "y"], rows)
    table = read_training(path, "y")
    assert table.columns["text"].tolist() == [text for text, _ in rows]
    assert "read quotes as ordinary characters" in table.notes[0]


def test_stray_quotes_in_csv_require_option(write_file):
    rows = [['"never again', "a"], ["fine", "b"], ['it is 15"', "a"]]
    path = write_file(format_lines([["text", "y"], *rows]))
    with pytest.raises(TableError, match=r"data row 1 has an unmatched quote.*--no-quoting.*--quoting"):
        read_training(path, "y")
    assert read_pool_rows(path, quoting=False)[1] == rows
    assert read_pool_rows(path, quoting=True)[1] == [["never again,a\nfine,b\nit is 15", "a"]]


def test_removal_of_optional_quotes_in_tsv_is_reported(write_file):
    path = write_file('text\ty\n"so-called"\ta\n')
    assert "--no-quoting keeps them" in read_training(path, "y").notes[0]
    assert read_pool_rows(path, quoting=False)[1] == [['"so-called"', "a"]]


@pytest.mark.parametrize("header", ["text", "review text", None])
@pytest.mark.parametrize(
    "sentences",
    [
        SENTENCES,
        [f"Well, {text}" for text in SENTENCES],
        [f"{'Well, ' * (index % 3)}{text}" for index, text in enumerate(SENTENCES, 1)],
        [*SENTENCES, '"Next day" meant next week', "it is y"],
        [f"这个包裹来得太晚了{index}" for index in range(30)],
    ],
    ids=["plain", "one comma", "commas", "quotes", "Chinese"],
)
def test_sentences_are_one_column(write_file, header, sentences):
    path = write_file("\n".join(filter(None, [header, *sentences])))
    assert read_pool_rows(path) == ([header or "column1"], [[text] for text in sentences])


def test_sentences_of_equal_length_are_one_column_under_a_name(write_file):
    rows = [[f"order {index} was late"] for index in range(30)]
    assert read_pool_rows(write_file(format_lines([["text"], *rows]))) == (["text"], rows)


def test_quoted_single_column_is_unquoted(write_file):
    path = write_file('text\n"one\ntwo"\n"late, again"\nfine\n')
    assert read_pool_rows(path) == (["text"], [["one\ntwo"], ["late, again"], ["fine"]])
    assert read_pool_rows(write_file("a;b\n1;2\n"), separator="none") == (["a;b"], [["1;2"]])


@pytest.mark.parametrize("as_workbook", [False, True])
@pytest.mark.parametrize(
    ("preamble", "header", "names"),
    [
        ([], ["title", "", "year", "journal"], ["title", "Unnamed: 1", "year", "journal"]),
        ([], ["title", "kind", "year", ""], ["title", "kind", "year", "Unnamed: 3"]),
        ([["Exported", "today", "", ""]], ["title", "", "year", "journal"], ["title", "Unnamed: 1", "year", "journal"]),
        ([["", "Group", "More"]], ["title", "kind", "year", "journal"], ["title", "kind", "year", "journal"]),
    ],
)
def test_header_is_independent_of_target(write_file, preamble, header, names, as_workbook):
    rows = [[f"paper {index}", f"k{index % 2}", str(2000 + index), f"j{index}"] for index in range(8)]
    lines = [*preamble, header, *rows]
    path = write_file(make_workbook(s=lines) if as_workbook else format_lines(lines))
    assert read_pool_rows(path) == (names, rows)
    assert read_training(path, "year", types={"year": "category"}).layout.names == names


@pytest.mark.parametrize("header", ["title,year,journal", "title,year,journal,"])
def test_header_without_target_allows_trailing_separator(write_file, header):
    path = write_file(header + "\na,2001,p,\nb,2002,q,\n")
    assert read_pool_rows(path) == (
        ["title", "year", "journal", "Unnamed: 3"],
        [["a", "2001", "p", ""], ["b", "2002", "q", ""]],
    )


def test_survey_header_rows_are_skipped_with_diagnostic(write_file):
    content = 'Q1,Q2\nHow old?,Happy?\n"{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"\n31,yes\n45,no\n'
    table = read_training(write_file(content), "Q2")
    assert (table.columns["Q1"].tolist(), table.layout.labels) == ([31, 45], ["no", "yes"])
    assert "skipped 2 rows" in table.notes[0]
    assert read_pool_rows(write_file(content))[1] == [["31", "yes"], ["45", "no"]]


def test_row_of_units_is_named_and_can_be_skipped(write_file):
    path = write_file("mass,height,y\nkg,cm,class\n" + "1,2,a\n2,3,b\n" * 3)
    with pytest.raises(TableError, match="'mass' has 'kg' above its numbers; pass --skip-rows 1"):
        read_training(path, "y")
    table = read_training(path, "y", FileOptions(skip_rows=1))
    assert (table.layout.labels, table.columns["mass"].tolist()) == (["a", "b"], [1, 2] * 3)
    assert len(read_training(path, "y", FileOptions(skip_rows=0)).labels) == 7
    assert len(read_training(path, "y", missing=["kg", "cm"]).labels) == 7


def test_repeated_names_are_numbered(write_file):
    path = write_file("x,keep,d,d,d.1\n1,a,2,3,4\n5,b,6,7,8\n")
    table = read_training(path, "keep")
    (chunk,) = read_chunks(path, table.layout)
    for result in (table, chunk):
        assert {name: column[0] for name, column in result.columns.items()} == {"x": 1, "d": 2, "d.2": 3, "d.1": 4}
    assert "'d.2'" in table.notes[0]
    assert read_pool_rows(path)[0] == ["x", "keep", "d", "d.2", "d.1"]
    with pytest.raises(TableError, match="more than one column is named 'x'"):
        list(read_chunks(write_file("x,x,d,d,d.1\n1,2,3,4,5\n"), table.layout))


def test_repeat_of_label_column_is_not_a_feature(write_file):
    table = read_training(write_file("x,y,y\n1,a,a\n2,b,b\n"), "y")
    assert list(table.columns) == ["x"]
    assert "repeats the name of the label column" in table.notes[1]


def test_all_unparsable_columns_are_named_at_once(write_file):
    rows = [[str(index * 7 % 61)] * 4 + ["ab"[index % 2]] for index in range(60)]
    layout = read_training(write_file(format_lines([list("pqrsy"), *rows])), "y").layout
    rows[9][0], rows[19][1], rows[29][3] = "1 - 2", "e1234", "xii"
    path = write_file(format_lines([list("pqrsy"), *rows]))
    for read in (lambda: read_training(path, "y"), lambda: list(read_chunks(path, layout))):
        with pytest.raises(TableError, match=r"3 columns.*'p', data row 10.*'q', data row 20.*'s', data row 30"):
            read()


def test_nul_bytes_are_reported(write_file):
    assert "removed 2 NUL bytes" in read_training(write_file("x,y\n1\0,a\n2,\0b\n"), "y").notes[0]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_byte_order_mark_requires_option(write_file, encoding):
    path = write_file("x,y\r\n1,да\r\n2,нет\r\n".encode(encoding))
    with pytest.raises(TableError, match="--encoding utf-16-le or utf-16-be"):
        read_training(path, "y")
    assert read_training(path, "y", FileOptions(encoding=encoding)).labels.tolist() == ["да", "нет"]


@pytest.mark.parametrize(
    ("text", "encoding"), [("Wrocław", "cp1250"), ("Muğla", "cp1254"), ("Αθήνα", "cp1253"), ("北京", "gbk")]
)
def test_other_code_pages_require_option(write_file, text, encoding):
    with pytest.raises(TableError, match="pass --encoding"):
        read_training(write_file(f"x,y\n{text},a\n".encode(encoding)), "y")


def test_day_counts_are_reported(write_file):
    notes = read_training(write_file("a,birth date,salary,y\n45010,25000,25000,a\n45003,31000,45000,b\n"), "y").notes
    assert [note.split("'")[1] for note in notes if "counts of days" in note] == ["a", "birth date"]


def test_long_cell_does_not_change_global_csv_limit(write_file):
    limit = csv.field_size_limit()
    cells = read_cells(write_file(f"x,y\n{'a' * (limit + 1)},b\n"), FileOptions(), ["y"])
    assert len(cells.columns[0][0]) == limit + 1 == csv.field_size_limit() + 1

import io
from datetime import time, timedelta

import openpyxl
import pytest

from adheed.datasets import tables
from adheed.errors import InputError

COLUMNS = ("file", "start_s")


def read(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return [(row.text("file"), row.seconds("start_s", 14400)) for row in tables.read(tmp_path / "t.csv", COLUMNS)]


@pytest.mark.parametrize(
    "text",
    [
        "file,start_s\né.mp4,1.5\n",
        "\ufeffFile;Start (s)\r\né.mp4;1,5\r\n;\r\n",
        "START_S\t FILE \t\n\n 1.5\té.mp4 \t\n",
        'Labels, March\n\nsep=,\n"file", "start_s"\n"é.mp4", "1,5"',
        "file,start_s\ré.mp4,1.5\rfile,start_s\r",
        "# a preamble\n" * 40 + "file,start_seconds\né.mp4,0:01.5\n\ufefffile,start_seconds\n",
        'file;"Start\n(s)"\n="é.mp4";0:00:01,5',
    ],
)
def test_files_as_people_save_them_give_the_same_rows(tmp_path, text):
    assert read(tmp_path, text) == [("é.mp4", 1.5)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,start_s\na,1,5", "line 2: it has more cells than the header"),
        ("file;start_s\na;1,500", "line 2: start_s is '1,500', which could be thousands or a decimal"),
        ("file,start_s\n\na,soon", "line 3: start_s is 'soon'; it must be a number from 0 to 14400"),
        ("file,start_s\n,1", "line 2: file is empty"),
        ("file,begin\na,1", "no header row with the columns file, start_s"),
        ("file,start_s,File\na,1,b", "file is there twice"),
        ("file,start_s\né,1".encode("cp1252"), "save it as CSV UTF-8"),
        (b"PK\x03\x04\x14\x00\xff", "it is a workbook"),
        ('file,start_s,note\na,1,"big\nb,2,small\n', 'line 2: a cell that starts with " must end with one'),
        ("file,start_s\na,1\nfile,end_s\nb,2", "line 3: it is a header unlike that of line 1"),
        ("file,start_s\na,01:30:00", "line 2: start_s is '01:30:00', .* made of m:ss; write 90 or 5400"),
        ("file,start_s\na,1:75", "it must be seconds, m:ss or h:mm:ss"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1,000.5;NA", 1000.5),
        ("1.000,5;2", 1000.5),
        ("-1 000;2", -1000),
        ("1,234;0,5", 1.234),
        ("123,456;2", None),
        ("1.234;0,5", None),
        ("1.234;987", None),
        ("1.234;0.5", 1.234),
        ("1,234;0.5", 1234),
        ("1.234.567;2", 1234567),
        ("1'234.5;2", 1234.5),
        ("−12,5 %;2", -0.125),
        ("TRUE;2", 1),
    ],
)
def test_thousands_are_read_where_they_are_beyond_doubt_and_refused_elsewhere(cells, expected):
    table = tables.Table(f"a;b\n{cells}".encode(), "t.csv", ["a", "b"])
    if expected is None:
        with pytest.raises(InputError, match=r"line 2: a is .*could be thousands"):
            table.numbers(["a"])
    else:
        assert table.numbers(["a"]).item() == expected


@pytest.mark.parametrize("text", ['a,b\n"1,234",2', "a\tb\n1,234\t2", 'a,b\n"1,234",clip1.2.mp4'])
def test_a_comma_marks_no_thousands_without_a_decimal_point_to_show_it(text):
    with pytest.raises(InputError, match="write 1234 or 1,2340"):
        tables.Table(text.encode(), "t.csv", ["a"]).numbers(["a"])


def test_a_clock_with_seconds_shows_that_hours_are_meant(tmp_path):
    assert read(tmp_path, "file,start_s\na,0:01:00\nb,0:01:02\nc,61:02") == [("a", 60), ("b", 62), ("c", 3662)]


def test_what_we_write_is_read_back():
    rows = [{"id": "-x", "आयु": "=1+1", "note": 'a, "b"\nc'}]
    assert [row.cells for row in tables.Table(tables.write(rows).encode(), "t.csv", ["id"])] == rows


def test_a_title_that_is_the_one_required_name_is_no_header():
    assert [row.cells for row in tables.Table(b"ID\nid;a\n1;2", "t.csv", ["id"])] == [{"id": "1", "a": "2"}]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-16-le"])
def test_utf_16_as_excel_and_qualtrics_save_it(tmp_path, encoding):
    assert read(tmp_path, "file\tstart_s\r\né.mp4\t1,5\r\n".encode(encoding)) == [("é.mp4", 1.5)]


def workbook(*sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def test_a_workbook_gives_the_first_sheet_that_has_the_columns(tmp_path):
    times = [1.234, timedelta(minutes=1, seconds=2.5), time(0, 1, 3), "1:04"]
    content = workbook([["About"]], [["Labels"], [], ["File", "Start (s)"], *([7.0, when] for when in times)])
    assert read(tmp_path, content) == [("7", 1.234), ("7", 62.5), ("7", 63), ("7", 64)]
    with pytest.raises(InputError, match="line 2: start_s is 'soon'"):
        read(tmp_path, workbook([COLUMNS, ["a", "soon"]]))


def test_a_workbook_that_rounded_an_id_or_unpacks_too_far_is_refused(monkeypatch):
    (row,) = tables.Table(workbook([["id", "a"], [1.23456789012345e17, 1]]), "t.xlsx", ["id"])
    with pytest.raises(InputError, match="rounded"):
        row.id("id")
    content = workbook([["id", "a"], *[["x" * 1000, 1]] * 100])
    monkeypatch.setattr(tables, "MAX_BYTES", 2 * len(content))
    with pytest.raises(InputError, match="the limit is"):
        tables.Table(content, "t.xlsx", ["id"])

import pytest

from adheed import tables
from adheed.errors import InputError

COLUMNS = ("file", "start_s")


def read(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return [(row.text("file"), row.number("start_s", 0, 14400)) for row in tables.read(tmp_path / "t.csv", COLUMNS)]


@pytest.mark.parametrize(
    "text",
    [
        "file,start_s\né.mp4,1.5\n",
        "\ufeffFile;Start (s)\r\né.mp4;1,5\r\n;\r\n",
        "START_S\t FILE \t\n\n 1.5\té.mp4 \t\n",
        'Labels, March\n\nsep=,\n"file", "start_s"\n"é.mp4", "1,5"',
        "file,start_s\ré.mp4,1.5\rfile,start_s\r",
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
    ],
)
def test_thousands_are_read_where_they_are_beyond_doubt_and_refused_elsewhere(cells, expected):
    (row,) = tables.parse(f"a;b\n{cells}".encode(), "t.csv", ["a", "b"])
    if expected is None:
        with pytest.raises(InputError, match="could be thousands"):
            row.number_or_nan("a")
    else:
        assert row.number_or_nan("a") == expected

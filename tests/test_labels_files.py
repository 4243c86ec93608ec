"""Labels and sources as spreadsheets and Windows write them."""

import pytest

from adheed.datasets import footage
from adheed.errors import InputError


@pytest.fixture
def table(tmp_path):
    (tmp_path / "clips").mkdir()
    (tmp_path / "clips" / "é.mp4").touch()

    def write(text):
        (tmp_path / "t.csv").write_text(text, "utf-8")
        return tmp_path / "t.csv"

    return write


def test_names_people_and_times_as_they_are_typed(table, tmp_path):
    rows = "Clips\\E\u0301.MP4;P1;0:05;1:02,5;Yawning\nclips/é.mp4;p1;1,250;2,5;no face"
    found = footage.read_labels(table(f"File;Person;Start (s);End (s);Behavior\n{rows}"))
    assert {(label.path, label.person) for label in found} == {(tmp_path / "clips" / "é.mp4", "P1")}
    assert [label.numbers for label in found] == [(5, 62.5), (1.25, 2.5)]


def test_an_unlicensed_file_is_left_out_however_it_is_spelt(table, tmp_path):
    sources = table("file,Open license\nclips\\É.mp4,0\nother.mp4,TRUE")
    assert footage.unlicensed(sources) == {(tmp_path / "clips" / "é.mp4").resolve()}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,person,from,to,behaviour\nclips/é.mp4,p,0,1,yawning", "spans need the columns start_s and end_s"),
        ("file,person,looking_at_camera\nclips/é.mp4,p,-1", "line 2: looking_at_camera is '-1'"),
        ("file,person,behaviour\n" + "x" * 300 + ",p,yawning", "line 2: there is no file"),
    ],
    ids=["times", "switch", "long name"],
)
def test_what_would_be_misread_is_refused(table, text, message):
    with pytest.raises(InputError, match=message):
        footage.read_labels(table(text))

import pytest

from adheed import tables
from adheed.errors import InputError
from adheed.studies import segments
from tests.support.servers import on_both_stores


def matched(ids, participants):
    content = "\n".join(["ParticipantID,n", *(f"{one},{n}" for n, one in enumerate(ids))]).encode()
    rows, unknown = segments._matched(tables.Table(content, "t.csv", ["participant"]), participants)
    return {who: row.line for who, row in rows.items()}, unknown


def test_an_id_that_a_spreadsheet_changed_matches_unless_its_owner_has_a_row():
    found = matched(["7", "AB 1", "'-x", "8", "008"], {"007", "ab  1", "-x", "008"})
    assert found == ({"007": 2, "ab  1": 3, "-x": 4, "008": 6}, ["line 5"])


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (["7"], "line 2: participant is '7', which could be '007' or '07'"),
        (["1.23457E+11"], "line 2: .* format the column as text"),
        (["A", "A"], "line 3: .* twice.* line 2"),
    ],
)
def test_an_id_in_doubt_is_refused(ids, message):
    with pytest.raises(InputError, match=message):
        matched(ids, {"007", "07", "a"})


def test_the_list_of_unknown_lines_is_bounded():
    assert matched(range(1003), set())[1][-2:] == ["line 1001", "and 3 more"]


@on_both_stores
async def test_an_import_spans_commits_and_can_be_repeated(server, monkeypatch):
    monkeypatch.setattr(segments, "_SESSIONS_A_COMMIT", 2)
    study = await server.study()
    for number in range(3):
        await server.session(study, f"00{number}", consent=False, segments={"Age": "old"})
    for _ in range(2):
        imported = await server.post(f"{study}/segments", content=b"participant;segment.Age\n0;20\n1;#N/A\n2;22")
        assert imported == {"sessions": 3, "fields": ["Age"], "unknown": []}
    found = [session["segments"] for session in (await server.get(f"{study}/sessions"))["items"]]
    assert found == [{"Age": "20"}, {"Age": "old"}, {"Age": "22"}]

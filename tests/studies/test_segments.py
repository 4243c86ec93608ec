import pytest

from adheed.errors import InputError
from adheed.schema.studies import SegmentColumns
from adheed.studies import segments
from adheed.studies.segment_columns import SegmentFile
from tests.support.servers import on_both_stores


def matched(ids, participants):
    content = "\n".join(["ParticipantID,n", *(f"{one},{n}" for n, one in enumerate(ids))]).encode()
    rows, unknown = segments._matched(SegmentFile(content, SegmentColumns(), participants), participants)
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


QUALTRICS = """\
StartDate,Status,IPAddress,ResponseId,RecipientLastName,RecipientEmail,{id},LocationLatitude,Q1,Q2,Q3
Start Date,Response Type,IP Address,Response ID,Recipient Last Name,Recipient Email,External Data Reference,\
Location Latitude,What is your gender?,What is your name?,Where can we reach you?
"{{""ImportId"":""startDate"",""timeZone"":""UTC""}}","{{""ImportId"":""status""}}","{{""ImportId"":""ipAddress""}}",\
"{{""ImportId"":""_recordId""}}","{{""ImportId"":""recipientLastName""}}","{{""ImportId"":""recipientEmail""}}",\
"{{""ImportId"":""externalDataReference""}}","{{""ImportId"":""locationLatitude""}}","{{""ImportId"":""QID1""}}",\
"{{""ImportId"":""QID2_TEXT""}}","{{""ImportId"":""QID3_TEXT""}}"
2027-01-02 10:00:00,Survey Preview,,R_0,,,,,Male,,
2027-01-02 10:05:00,IP Address,203.0.113.9,R_1,Surname,a@mail.example,p1,51.5,Female,Someone,at a@mail.example
"""
PROLIFIC = """\
Submission id,Participant id,Status,Started at,Time taken,Completion code,Total approvals,Age,Sex,Student status
s1,p1,APPROVED,2027-01-02T10:00:00Z,300,C0DE,12,31,Female,DATA_EXPIRED
s2,p1,RETURNED,2027-01-02T09:00:00Z,,,12,CONSENT_REVOKED,CONSENT_REVOKED,CONSENT_REVOKED
"""


@pytest.mark.parametrize(
    ("heading", "query"), [("ExternalReference", ""), ("participant", ""), ("Panel no.", "?id_column=panel no")]
)
async def test_a_qualtrics_export_gives_its_answers_and_nothing_that_identifies(server, heading, query):
    study = await server.study()
    session = await server.session(study)
    imported = await server.post(f"{study}/segments{query}", content=QUALTRICS.format(id=heading).encode())
    assert (await server.get(session))["segments"] == {"q1": "Female"}
    assert (imported["unknown"], imported.get("id_column", "participant")) == (["line 4"], heading)
    identifying = [name for name, why in imported["left_out"].items() if why == "could identify a person"]
    assert identifying == [
        "IPAddress",
        "ResponseId",
        "RecipientLastName",
        "RecipientEmail",
        "LocationLatitude",
        "Q2",
        "Q3",
    ]


async def test_a_prolific_export_keeps_real_values_and_columns_can_be_chosen(server):
    study = await server.study()
    session = await server.session(study, segments={"student_status": "No"})
    await server.post(f"{study}/segments", content=PROLIFIC.encode())
    assert (await server.get(session))["segments"] == {"student_status": "No", "age": "31", "sex": "Female"}
    chosen = await server.post(f"{study}/segments?column=Total approvals", content=PROLIFIC.encode())
    assert (chosen["fields"], chosen["left_out"]["Age"]) == (["total_approvals"], "not chosen")
    for query, content, message in (("?column=shoe", PROLIFIC, "no column 'shoe'"), ("", "who,age", "id_column")):
        assert message in (await server.request("POST", f"{study}/segments{query}", content=content)).json()["detail"]


def test_a_plain_table_loses_only_what_could_identify():
    kept = ["status", "brand name", "mobile", "uses email", "region", "time"]
    left = ["Name", "firstName", "E-mail", "Phone number", "ZIP", "Date of birth", "x"]
    content = f"participant,{','.join(kept + left)}\np1,{'a,' * 5}10:20:30,{'a,' * 6}2001:db8::1"
    assert list(SegmentFile(content.encode(), SegmentColumns(), {"p1"}).fields) == [n.replace(" ", "_") for n in kept]


@pytest.mark.parametrize(
    "heading",
    ["Contact details - Phone", "What is your Prolific ID?", "Please enter your mobile", "user_id", "customer name"],
)
def test_a_qualtrics_export_with_two_header_rows_is_judged_by_its_questions(heading):
    rows = "StartDate,ResponseId,pid,Q1,Q2,Q3\n"
    rows += f'Start Date,Response ID,Panel id,{heading},Gender,Where\n1,R_1,p1,x,F,"51.5,-0.12"'
    file = SegmentFile(rows.encode(), SegmentColumns(), {"p1"})
    assert [file.values(row) for row in file] == [{"q2": "F"}]

"""Whatever is stored reads back the same."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from adheed.errors import InputError
from adheed.measurements import DTYPE, FIELDS, Status
from adheed.storage import backup, chunks, verdict_log
from adheed.storage.records import SessionRef
from adheed.verdicts.ad_clock import EventKind, PlayerEvent

REF = SessionRef("t", "stu", "ses")
NEWLINE = np.frombuffer(b"\n\n\n\n", "<f4").item()
SECONDS, TEXT = st.floats(0, 1000), st.text(max_size=20)
EVENTS = st.builds(PlayerEvent, SECONDS, st.sampled_from(EventKind), TEXT, SECONDS, TEXT)


class Table:
    def __init__(self, values):
        self._rows = [(f"{number:04}", value) for number, value in enumerate(values)]

    async def scan(self, table, after="", limit=1000):
        return [row for row in self._rows if row[0] > after][:limit]


@given(
    table=arrays("<f4", (12, len(FIELDS)), elements=st.floats(width=32) | st.just(NEWLINE)),
    parts=st.lists(st.tuples(st.lists(st.integers(0, 11), unique=True), st.lists(EVENTS, max_size=3)), max_size=4),
)
async def test_chunks_give_back_their_rows_and_events(profile, table, parts):
    """Numbers and text may hold the newline that ends a chunk's header."""
    rows = table.view(DTYPE)[:, 0]
    rows["status"] = Status.SEEN
    stored = [chunks.append(REF, chunks.Header(ticks=ticks, events=events), rows).value for ticks, events in parts]
    timeline, kept = (
        (await chunks.load(Table(stored), REF, profile)).timeline,
        sorted({t for ticks, _ in parts for t in ticks}),
    )
    assert timeline.events == [event for _, events in parts for event in events]
    assert timeline.log.rows[kept].tobytes() == rows[kept].tobytes()
    assert np.flatnonzero(timeline.log.rows["status"]).tolist() == kept


@given(st.lists(st.tuples(st.tuples(TEXT, TEXT), st.binary())))
def test_a_backups_group_is_one_line_that_gives_back_its_rows(rows):
    line = backup.RowGroup(rows=[backup.BackupRow.of(*row) for row in rows]).model_dump_json().encode()
    assert b"\n" not in line
    assert [(row[:2], row.raw) for row in backup.RowGroup.model_validate_json(line).rows] == rows


@given(st.text() | st.from_regex(r"\d{0,14}-\d{0,11}\n?", fullmatch=True))
def test_a_cursor_is_a_place_in_the_log_or_is_refused(text):
    try:
        place, seen = verdict_log.parse_cursor(text)
    except InputError:
        return
    assert 1 <= place < 10**12
    assert verdict_log.parse_cursor(f"{place}-{seen}") == (place, seen)

"""Segments from a spreadsheet, added to sessions that exist already."""

from __future__ import annotations

import asyncio
import heapq
import unicodedata
from array import array
from collections.abc import AsyncIterator, Collection
from functools import partial

from pydantic import TypeAdapter, ValidationError

from adheed.analytics.selection import SEGMENT
from adheed.datasets import tables
from adheed.errors import explain
from adheed.schema.base import Segments
from adheed.schema.studies import Imported, SegmentColumns
from adheed.storage import records
from adheed.storage.base import Expect, Key, Step
from adheed.storage.records import Records, SessionRef
from adheed.storage.rows import ExposureRecord, SessionRecord
from adheed.studies.access import Caller
from adheed.studies.catalog import Catalog
from adheed.studies.segment_columns import SegmentFile

_SEGMENTS = TypeAdapter[dict[str, str]](Segments)
_SESSIONS_A_COMMIT = 100
_MOST_UNKNOWN = 1000
_composed = partial(unicodedata.normalize, "NFC")  # Some programs save an accent as a character of its own.


class SegmentImport:
    def __init__(self, data: Records, catalog: Catalog) -> None:
        self._data = data
        self._catalog = catalog

    async def run(self, caller: Caller, study: str, content: AsyncIterator[bytes], columns: SegmentColumns) -> Imported:
        """The whole file is checked before anything is changed. An empty cell changes nothing."""
        caller.must_be_platform()
        await self._catalog.load(ref := caller.study(study))
        received = bytearray()
        async for piece in content:
            received += piece
            if len(received) > tables.MAX_BYTES:
                break
        sessions = [
            (ref.session(one.id), _composed(one.participant), one.segments)
            async for one in self._data.each(ref.table("sessions"), SessionRecord)
        ]
        participants = {participant for _, participant, _ in sessions}
        file = await asyncio.to_thread(SegmentFile, bytes(received), columns, participants)
        rows, unknown = await asyncio.to_thread(_matched, file, participants)
        changes = await asyncio.to_thread(
            list, ((session, _new(file, rows[who], old)) for session, who, old in sessions if who in rows)
        )
        for start in range(0, len(changes), _SESSIONS_A_COMMIT):
            await records.retried(partial(self._apply, changes[start : start + _SESSIONS_A_COMMIT]))
        fields = sorted({name for _, new in changes for name in new})
        return Imported(
            sessions=len(changes),
            fields=fields,
            unknown=unknown,
            id_column=None if file.id_column == "participant" else file.table.heading(file.id_column),
            left_out={file.table.heading(name): why for name, why in file.left_out.items()},
        )

    async def _apply(self, changes: list[tuple[SessionRef, dict[str, str]]]) -> object:
        store = self._data.store
        steps: list[Step] = []
        copies: dict[Key, dict[str, str]] = {}
        for (ref, new), raw in zip(changes, await store.get([ref.key for ref, _ in changes]), strict=True):
            if raw is None:  # erased meanwhile
                continue
            session = SessionRecord.model_validate_json(raw)
            if not new.items() <= session.segments.items():
                session.segments |= new
                steps += Expect(ref.key, raw), records.put(ref.key, session)
                copies |= {ref.exposure(*one): session.segments for one in session.exposures}
        for (key, segments), raw in zip(copies.items(), await store.get(list(copies)), strict=True):
            if raw:
                copy = ExposureRecord.model_validate_json(raw).model_copy(update={"segments": segments})
                steps += Expect(key, raw), records.put(key, copy)
        return await store.commit(*steps)


def _matched(file: SegmentFile, participants: Collection[str]) -> tuple[dict[str, tables.Row], list[str]]:
    """Each participant's row, and the lines left over. One whose exact id is in no row takes a row like it."""
    alike: dict[str, list[str]] = {}
    for participant in participants:
        alike.setdefault(tables.loose(participant), []).append(participant)
    rows: dict[str, tables.Row] = {}
    near: dict[str, tables.Row] = {}
    unknown = array("L")
    for row in file:
        written = _composed(row.get(file.id_column))
        if written in participants:
            _add(file, rows, written, row)
        elif written and tables.loose(row.id(file.id_column)) in alike:
            _add(file, near, written, row)
        else:  # A survey's previews have no id at all.
            unknown.append(row.line)
    exact = set(rows)
    for written, row in near.items():
        free = sorted(set(alike[tables.loose(written)]) - exact)
        if len(free) > 1:
            raise row.refusal(file.id_column, f", which could be {free[0]!r} or {free[1]!r}; write it exactly")
        if free:
            _add(file, rows, free[0], row)
        else:
            unknown.append(row.line)
    lines = [f"line {line}" for line in heapq.nsmallest(_MOST_UNKNOWN, unknown)]
    if len(unknown) > _MOST_UNKNOWN:
        lines.append(f"and {len(unknown) - _MOST_UNKNOWN} more")
    return rows, lines


def _add(file: SegmentFile, rows: dict[str, tables.Row], participant: str, row: tables.Row) -> None:
    """Someone who began twice has two rows. The fuller one counts, unless they disagree."""
    first = rows.setdefault(participant, row)
    if first is row or file.values(row).items() <= file.values(first).items():
        return
    if not file.values(first).items() <= file.values(row).items():
        raise row.error(f"this participant is there twice, with different values; keep this or line {first.line}")
    rows[participant] = row


def _new(file: SegmentFile, row: tables.Row, old: dict[str, str]) -> dict[str, str]:
    """A field keeps the spelling that it has, also if its column is named as the exports name it."""
    spelling = {tables.word(prefix + name): name for prefix in (SEGMENT, "") for name in old}
    new = {spelling.get(name, name): _composed(value) for name, value in file.values(row).items()}
    try:
        _SEGMENTS.validate_python(old | new)
    except ValidationError as error:
        raise row.error(f"{explain(error.errors())}; choose the columns to import with `column`") from error
    return new

"""Segments from a spreadsheet, added to sessions that exist already."""

from __future__ import annotations

import asyncio
import heapq
import unicodedata
from array import array
from collections.abc import AsyncIterator, Collection
from functools import partial

from pydantic import TypeAdapter, ValidationError

from adheed import tables
from adheed.analytics.table import SEGMENT
from adheed.errors import explain
from adheed.store.base import Expect, Key, Step
from adheed.studies import records
from adheed.studies.access import Caller
from adheed.studies.catalog import Catalog
from adheed.studies.models import Imported, Segments
from adheed.studies.records import ExposureRecord, Records, SessionRecord, SessionRef

_SEGMENTS = TypeAdapter[dict[str, str]](Segments)
_SESSIONS_A_COMMIT, _MOST_UNKNOWN = 100, 1000
_composed = partial(unicodedata.normalize, "NFC")  # Some programs save an accent as a character of its own.


class SegmentImport:
    def __init__(self, data: Records, catalog: Catalog) -> None:
        self._data, self._catalog = data, catalog

    async def run(self, caller: Caller, study: str, content: AsyncIterator[bytes]) -> Imported:
        """The whole file is checked before anything is changed. An empty cell changes nothing."""
        caller.must_be_platform()
        await self._catalog.load(ref := caller.study(study))
        file = bytearray()
        async for piece in content:
            file += piece
            if len(file) > tables.MAX_BYTES:
                break
        table = await asyncio.to_thread(tables.Table, bytes(file), "the file", ["participant"])
        sessions = [
            (ref.session(one.id), _composed(one.participant), one.segments)
            async for one in self._data.each(ref.table("sessions"), SessionRecord)
        ]
        rows, unknown = await asyncio.to_thread(_matched, table, {participant for _, participant, _ in sessions})
        changes = await asyncio.to_thread(
            list, ((session, _new(rows[who], old)) for session, who, old in sessions if who in rows)
        )
        for start in range(0, len(changes), _SESSIONS_A_COMMIT):
            await records.retried(partial(self._apply, changes[start : start + _SESSIONS_A_COMMIT]))
        fields = sorted({name for _, new in changes for name in new})
        return Imported(sessions=len(changes), fields=fields, unknown=unknown)

    async def _apply(self, changes: list[tuple[SessionRef, dict[str, str]]]) -> object:
        store, steps, copies = self._data.store, list[Step](), dict[Key, dict[str, str]]()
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


def _matched(table: tables.Table, participants: Collection[str]) -> tuple[dict[str, tables.Row], list[str]]:
    """Each participant's row, and the lines left over. One whose exact id is in no row takes a row like it."""
    alike: dict[str, list[str]] = {}
    for participant in participants:
        alike.setdefault(tables.loose(participant), []).append(participant)
    rows, near, unknown = dict[str, tables.Row](), dict[str, tables.Row](), array("L")
    for row in table:
        if (written := _composed(row.text("participant"))) in participants:
            _add(rows, written, row)
        elif tables.loose(row.id("participant")) in alike:
            _add(near, written, row)
        else:
            unknown.append(row.line)
    exact = set(rows)
    for written, row in near.items():
        if len(free := sorted(set(alike[tables.loose(written)]) - exact)) > 1:
            raise row.refusal("participant", f", which could be {free[0]!r} or {free[1]!r}; write it exactly")
        if free:
            _add(rows, free[0], row)
        else:
            unknown.append(row.line)
    more = [f"and {len(unknown) - _MOST_UNKNOWN} more"] if len(unknown) > _MOST_UNKNOWN else []
    return rows, [f"line {line}" for line in heapq.nsmallest(_MOST_UNKNOWN, unknown)] + more


def _add(rows: dict[str, tables.Row], participant: str, row: tables.Row) -> None:
    first = rows.setdefault(participant, row)
    if first is not row and any(
        first.get(name) != row.get(name) for name in row.table.columns.keys() - {"participant"}
    ):
        raise row.error(f"this participant is there twice, with different values; keep this or line {first.line}")


def _new(row: tables.Row, old: dict[str, str]) -> dict[str, str]:
    """A field keeps the spelling that it has, also if its column is named as the exports name it."""
    spelling = {tables.word(prefix + name): name for prefix in (SEGMENT, "") for name in old}
    cells = ((name, _composed(value)) for name, value in row.cells.items() if name != "participant")
    new = {spelling.get(name, name): value for name, value in cells if value and value not in tables.FAILED}
    try:
        _SEGMENTS.validate_python(old | new)
    except ValidationError as error:
        raise row.error(explain(error.errors())) from error
    return new

"""Segments from a spreadsheet, added to sessions that exist already."""

from __future__ import annotations

import asyncio
import unicodedata
from collections.abc import AsyncIterator
from functools import partial

from pydantic import TypeAdapter, ValidationError

from adheed import tables
from adheed.errors import explain
from adheed.studies import records
from adheed.studies.access import Caller
from adheed.studies.catalog import Catalog
from adheed.studies.models import Imported, Segments
from adheed.studies.records import Records, SessionRecord, SessionRef

_SEGMENTS = TypeAdapter[dict[str, str]](Segments)
_composed = partial(unicodedata.normalize, "NFC")  # Some programs save an accent as a character of its own.


class SegmentImport:
    def __init__(self, data: Records, catalog: Catalog) -> None:
        self._data, self._catalog = data, catalog

    async def run(self, caller: Caller, study: str, content: AsyncIterator[bytes]) -> Imported:
        """The whole file is checked before anything is changed. An empty cell changes nothing."""
        caller.must_be_platform()
        await self._catalog.load(caller.study(study))
        file = bytearray()
        async for piece in content:
            file += piece
            if len(file) > tables.MAX_BYTES:
                break
        rows: dict[str, tables.Row] = {}
        for row in await asyncio.to_thread(tables.parse, bytes(file), "the file", ["participant"]):
            if rows.setdefault(_composed(row.text("participant")), row).cells != row.cells:
                raise row.error("this participant is there twice, with different values")

        changes, matched = [], set()
        async for session in self._data.each(caller.study(study).table("sessions"), SessionRecord):
            if row_of := rows.get(_composed(session.participant)):
                spelling = {tables.word(name): name for name in session.segments}
                new = {
                    spelling.get(name, name): value
                    for name, value in row_of.cells.items()
                    if value and name != "participant"
                }
                try:
                    _SEGMENTS.validate_python(session.segments | new)
                except ValidationError as error:
                    raise row_of.error(explain(error.errors())) from error
                changes.append((caller.study(study).session(session.id), new))
                matched.add(_composed(session.participant))
        for ref, new in changes:
            await records.retried(partial(self._apply, ref, new))
        return Imported(
            sessions=len(changes),
            fields=sorted({name for _, new in changes for name in new}),
            unknown=[row.where.rpartition(", ")[2] for participant, row in rows.items() if participant not in matched],
        )

    async def _apply(self, ref: SessionRef, new: dict[str, str]) -> object:
        session, unchanged = await self._data.read(ref.key, SessionRecord, "session")
        _, exposures = await self._data.session_with_exposures(ref)
        session.segments |= new
        copies = [one.model_copy(update={"segments": session.segments}) for one in exposures]
        steps = [records.put(ref.exposure(copy.ad, copy.number), copy) for copy in copies]
        return await self._data.store.commit(unchanged, records.put(ref.key, session), *steps)

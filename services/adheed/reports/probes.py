"""A study's answered thought probes, each with the features of the viewing before it."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator

from adheed.datasets import tables
from adheed.storage.records import Records, StudyRef
from adheed.storage.rows import SessionRecord
from adheed.studies.catalog import Catalog, areas_of
from adheed.wandering import session as sessions


async def as_csv(data: Records, catalog: Catalog, ref: StudyRef, window_seconds: int) -> AsyncIterator[bytes]:
    """For `adheed wandering`. `person` is a keyed hash, with a letter so that no spreadsheet reads a number."""
    study = await catalog.load(ref)
    areas = areas_of(study.ads)
    blank = dict.fromkeys(
        ("person", "session", "ad", "label", "window_seconds", *sorted(sessions.known_features(areas)))
    )
    header, _, _ = tables.write([blank]).partition("\n")
    yield f"{header}\n".encode()
    async for session in data.each(ref.table("sessions"), SessionRecord):
        timeline = (await catalog.past(ref.session(session.id), study)).timeline
        person = "p" + data.pairing(ref.tenant, session.participant)
        about = blank | {"person": person, "session": session.id, "window_seconds": window_seconds}
        found = await asyncio.to_thread(list, sessions.probes(timeline, areas, window_seconds))
        rows = [about | {"ad": f"ad {ad}", "label": int(label)} | values for ad, label, values in found]
        yield tables.write(rows, header=False).encode()

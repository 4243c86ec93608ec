"""Reads one ad's exposures from the store, a page at a time and off the event loop."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence

from pydantic_core import from_json

from adheed.analytics.selection import Selection
from adheed.analytics.table import Chosen, ExposureTable
from adheed.schema.studies import Ad
from adheed.storage.records import Records, StudyRef


async def choose(data: Records, ref: StudyRef, ad: Ad, selection: Selection, reads: Sequence[str] = ()) -> Chosen:
    table = ExposureTable(selection, reads)
    prefix = f"{ad.id}."

    def add(page: list[tuple[str, bytes]]) -> None:
        rows = [raw for name, raw in page if name.startswith(prefix)]
        table.add(from_json(b"[" + b",".join(rows) + b"]"))  # One call parses faster than a thousand.

    after = prefix
    while after.startswith(prefix) and (page := await data.store.scan(ref.table("exposures"), after)):
        await asyncio.to_thread(add, page)
        after, _ = page[-1]
    return await asyncio.to_thread(table.choose, ad.duration_seconds)

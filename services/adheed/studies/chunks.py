"""A session's measurements and events are stored as they come, in chunks that are only ever appended.

A chunk is a line of JSON, and then a row of little-endian 32-bit floats for each of its ticks.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from pydantic import BaseModel

from adheed.measurements import DTYPE, FIELDS, Measurements, rows_of
from adheed.store import base
from adheed.store.base import Append, Store
from adheed.studies.records import SessionRef
from adheed.verdicts.ad_clock import PlayerEvent
from adheed.verdicts.device import DeviceFacts
from adheed.verdicts.profile import Profile
from adheed.verdicts.timeline import Timeline


class Header(BaseModel):
    ticks: list[int] = []
    events: list[PlayerEvent] = []
    last_event_number: int = 0
    live: list[tuple[int, int]] = []  # the exposure and second of each live verdict given
    # These hold until a later chunk gives them again.
    fields: list[str] | None = None
    facts: dict[int, DeviceFacts] | None = None
    origin: float | None = None  # the client's timestamp of tick 0
    upload: str | None = None  # for a recording: the hashes of its Idempotency-Key and its request


def append(ref: SessionRef, header: Header, rows: Measurements) -> Append:
    line = header.model_dump_json(exclude_defaults=True).encode()
    return Append(ref.table("chunks"), line + b"\n" + rows[header.ticks].tobytes() if header.ticks else line)


@dataclass
class Past:
    timeline: Timeline
    origin: float | None = None
    last_event_number: int = 0
    live: set[tuple[int, int]] = field(default_factory=set)
    uploads: set[str] = field(default_factory=set)


async def load(store: Store, ref: SessionRef, profile: Profile) -> Past:
    past, names = Past(Timeline(DeviceFacts(), profile)), list(FIELDS)
    timeline, ticks, parts, facts = past.timeline, list[int](), list[bytes](), None
    async for _, raw in base.rows(store, ref.table("chunks")):
        line, _, numbers = raw.partition(b"\n")
        header = Header.model_validate_json(line)
        names, facts = header.fields or names, header.facts or facts
        ticks += header.ticks
        parts.append(rows_of(np.frombuffer(numbers, "<f4").reshape(-1, len(names)), names).tobytes())
        for event in header.events:
            timeline.add_event(event)
        past.origin = past.origin if header.origin is None else header.origin
        past.last_event_number = max(past.last_event_number, header.last_event_number)
        past.live.update(header.live)
        past.uploads.update(filter(None, [header.upload]))
    timeline.put_many(np.array(ticks, np.intp), np.frombuffer(b"".join(parts), DTYPE))
    timeline.facts = facts or timeline.facts
    return past

"""A session's measurements and events are stored as they come, in chunks that are only ever appended.

A chunk is a line of JSON, and then a row of little-endian 32-bit floats for each of its ticks.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from pydantic import BaseModel

from adheed import code_versions
from adheed.measurements import DTYPE, FIELDS, Measurements, rows_of
from adheed.storage import base
from adheed.storage.base import Append, Store
from adheed.storage.records import SessionRef
from adheed.verdicts.ad_clock import EventKind, PlayerEvent
from adheed.verdicts.device import DeviceFacts
from adheed.verdicts.profile import Profile
from adheed.verdicts.timeline import Timeline

_UNMARKED = "0.1.0"  # the release whose chunks do not say what measured them


class Header(BaseModel):
    ticks: list[int] = []
    events: list[PlayerEvent] = []
    last_event_number: int = 0
    live: list[tuple[int, int]] = []  # the exposure and second of each live verdict given
    # These hold until a later chunk gives them again.
    fields: list[str] | None = None
    measured_by: str | None = None  # the version of the measuring code; it comes with `fields`
    facts: dict[int, DeviceFacts] | None = None
    origin: float | None = None  # the client's timestamp of tick 0
    upload: str | None = None  # for a recording: the hashes of its Idempotency-Key and its request


def append(ref: SessionRef, header: Header, rows: Measurements) -> Append:
    if header.fields:
        header.measured_by = code_versions.measuring()
    chunk = header.model_dump_json(exclude_defaults=True).encode()
    if header.ticks:
        chunk += b"\n" + rows[header.ticks].tobytes()
    return Append(ref.table("chunks"), chunk)


@dataclass
class Past:
    timeline: Timeline
    origin: float | None = None
    last_event_number: int = 0
    live: set[tuple[int, int]] = field(default_factory=set)
    uploads: set[str] = field(default_factory=set)


async def load(store: Store, ref: SessionRef, profile: Profile, durations: Mapping[str, float] | None = None) -> Past:
    timeline = Timeline(DeviceFacts(), profile, durations)
    past = Past(timeline)
    names = list(FIELDS)
    measured_by = _UNMARKED
    facts = None
    ticks: list[int] = []
    parts: list[bytes] = []
    async for _, raw in base.rows(store, ref.table("chunks")):
        line, _, numbers = raw.partition(b"\n")
        header = Header.model_validate_json(line)
        if header.fields:
            names = header.fields
            measured_by = header.measured_by or _UNMARKED
        if header.ticks:
            timeline.measured_by.add(measured_by)
        facts = header.facts or facts
        ticks += header.ticks
        parts.append(rows_of(np.frombuffer(numbers, "<f4").reshape(-1, len(names)), names).tobytes())
        for event in header.events:
            timeline.add_event(event)
        if header.origin is not None:
            past.origin = header.origin
        past.last_event_number = max(past.last_event_number, header.last_event_number)
        past.live.update(header.live)
        if header.upload:
            past.uploads.add(header.upload)
    timeline.put_many(np.array(ticks, np.intp), np.frombuffer(b"".join(parts), DTYPE))
    timeline.facts = facts or timeline.facts
    return past


async def passed_camera_check(store: Store, ref: SessionRef) -> bool:
    """Whether video arrived, and the session got as far as the target or an ad. It reads no further than it must."""
    has_video = has_begun = False
    async for _, raw in base.rows(store, ref.table("chunks"), page_size=50):
        header = Header.model_validate_json(raw.partition(b"\n")[0])
        has_video |= bool(header.ticks)
        has_begun |= any(event.kind in (EventKind.TARGET_SHOWN, EventKind.PLAYING) for event in header.events)
        if has_video and has_begun:
            return True
    return False

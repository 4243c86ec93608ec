"""Each study's sequenced log of verdicts, which subscribers follow by cursor.

The log only points to batches. The batches lie with their session, so that erasing a session erases its verdicts.
"""

from __future__ import annotations

import asyncio
import json
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import NamedTuple

from adheed.errors import InputError
from adheed.schema.results import FollowedVerdict, SessionVerdict
from adheed.storage import base, records
from adheed.storage.base import SEQUENCE_DIGITS, Append, Delete, Key, Put, Step, Store
from adheed.storage.records import SessionRef, StudyRef
from adheed.verdicts.rule import Verdict

POLL_SECONDS = 0.1
_RECHECK_SECONDS = 5
_PAGE = 200
_RECENT_SECONDS = 10


class _Pointer(NamedTuple):
    place: str  # in the log
    session: str
    batch: Key


def append(ref: SessionRef, verdicts: Sequence[Verdict]) -> list[Step]:
    if not verdicts:
        return []
    batch = records.new_id("b")
    return [
        Put(Key(ref.table("verdicts"), batch), _encoded(verdicts)),
        Append(ref.parent.table("log"), f"{ref.session} {batch}".encode()),
    ]


async def replace_final(store: Store, ref: SessionRef, verdicts: Sequence[Verdict]) -> list[Step]:
    """A session keeps one batch of final verdicts. Subscribers hear of it again only if it has changed."""
    table = ref.table("verdicts")
    finals = [(row, raw) async for row, raw in base.rows(store, table) if json.loads(raw)[0]["final"]]
    steps: list[Step] = [Delete(Key(table, row)) for row, _ in finals]
    if finals and finals[-1][1] == _encoded(verdicts):
        return steps[:-1]
    return steps + append(ref, verdicts)


def _encoded(verdicts: Sequence[Verdict]) -> bytes:
    return json.dumps([verdict.to_json() for verdict in verdicts]).encode()


async def of_session(store: Store, ref: SessionRef) -> list[SessionVerdict]:
    batches = [json.loads(raw) async for _, raw in base.rows(store, ref.table("verdicts"))]
    return [SessionVerdict(**fields, session=ref.session) for batch in batches for fields in batch]


async def latest(store: Store, ref: SessionRef) -> SessionVerdict | None:
    """Batches sort by age, so while an ad plays only the last few are read."""
    table = ref.table("verdicts")
    batches = await store.scan(table, records.first_id_at("b", time.time() - _RECENT_SECONDS))
    batches = batches or [batch async for batch in base.rows(store, table)]
    if not batches:
        return None
    _, raw = batches[-1]
    return SessionVerdict(**json.loads(raw)[-1], session=ref.session)


def parse_cursor(cursor: str) -> tuple[int, int]:
    """A batch's place in the log, and how many of its verdicts were seen."""
    if not re.fullmatch(r"([0-9]{1,12}-[0-9]{1,9})?", cursor):
        raise InputError("a cursor must be one that came with a verdict", "bad_cursor")
    place, _, seen = (cursor or "1-0").partition("-")
    return max(int(place), 1), int(seen)


async def follow(
    store: Store,
    ref: StudyRef,
    start: tuple[int, int],
    session: str | None,
    wait: bool,
    still_allowed: Callable[[], Awaitable[object]],
) -> AsyncIterator[list[FollowedVerdict]]:
    """Everything after a cursor's place, in runs. With `wait` it goes on until `still_allowed` raises.

    An empty run comes every few seconds, for keeping a quiet connection open.
    """
    after = f"{start[0] - 1:0{SEQUENCE_DIGITS}}"
    checked = time.monotonic()
    while True:
        page = await store.scan(ref.table("log"), after, _PAGE)
        wanted = [entry for entry in _entries(ref, page) if session in (None, entry.session)]
        batches = await store.get([entry.batch for entry in wanted]) if wanted else []
        run: list[FollowedVerdict] = []
        for (place, owner, _), batch in zip(wanted, batches, strict=True):
            for count, fields in enumerate(json.loads(batch or b"[]"), 1):
                if (int(place), count) > start:
                    run.append(FollowedVerdict(**fields, session=owner, cursor=f"{int(place)}-{count}"))
            if len(run) >= _PAGE:
                yield run
                run = []
                await asyncio.sleep(0)  # A page of final verdicts is long work, and live sessions share the loop.
        if run:
            yield run
        if page:
            after, _ = page[-1]
        if len(page) < _PAGE:
            if not wait:
                return
            await asyncio.sleep(POLL_SECONDS)
        if time.monotonic() > checked + _RECHECK_SECONDS:
            await still_allowed()
            checked = time.monotonic()
            yield []


async def trim(store: Store, ref: StudyRef) -> None:
    """Takes the pointers to erased batches off the old end."""
    while page := _entries(ref, await store.scan(ref.table("log"), limit=_PAGE)):
        batches = await store.get([entry.batch for entry in page])
        dead = [
            Delete(Key(ref.table("log"), place)) for (place, *_), batch in zip(page, batches, strict=True) if not batch
        ]
        if not dead:
            return
        await store.commit(*dead)


def _entries(ref: StudyRef, page: list[tuple[str, bytes]]) -> list[_Pointer]:
    pointers = []
    for place, raw in page:
        session, batch = raw.decode().split()
        pointers.append(_Pointer(place, session, Key(ref.session(session).table("verdicts"), batch)))
    return pointers

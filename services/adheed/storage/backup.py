"""Backups in one format for every store: a ZIP file of the ads, and of `rows.jsonl`.

Its first line is the store's `meta` row. Each line is a group of rows that belong together, such as a whole session:
{"study": [tenant, id] or null, "session": id or null, "log_end": n or null, "rows": [[table, id, base64], ...]}.
"""

from __future__ import annotations

import base64
import os
import shutil
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from adheed.errors import AdheedError, InputError
from adheed.schema.sessions import Ending
from adheed.storage import base, records
from adheed.storage.base import Advance, Key, Put, Step, Store
from adheed.storage.journal import Entry, Journal
from adheed.storage.lease import LeaseRecord
from adheed.storage.media import ad_file
from adheed.storage.records import KEYS, META, REQUESTS, TENANTS, WEBHOOKS, Records, StudyRef
from adheed.storage.rows import KeyRecord, Meta, SessionRecord, StudyRecord

_ROWS = "rows.jsonl"
_MEDIA = "media/"
_AT_ONCE = 500
# The log goes on this far past the backup's, so that a subscriber's cursor from after the backup misses nothing new.
_LOG_GAP = 10**9


class BackupRow(NamedTuple):
    table: str
    id: str
    value: str

    @classmethod
    def of(cls, key: Key, value: bytes) -> BackupRow:
        return cls(*key, base64.b64encode(value).decode())

    @property
    def raw(self) -> bytes:
        return base64.b64decode(self.value, validate=True)


class RowGroup(BaseModel):
    study: StudyRef | None = None
    session: str | None = None
    log_end: int | None = None  # with a study's own row: the last place that its log had given
    rows: list[BackupRow]


async def write(data: Records, media: Path, file: Path) -> Counter[str]:
    """While the service runs. Each session is whole, as it was at some moment of the backup."""
    counts = Counter[str]()
    videos: list[Path] = []
    with tempfile.NamedTemporaryFile(dir=file.parent, prefix=f".{file.name}.") as scratch:  # for its owner alone
        with zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            with archive.open(_ROWS, "w", force_zip64=True) as out:
                async for group in _groups(data):
                    out.write(group.model_dump_json().encode() + b"\n")
                    counts["sessions"] += bool(group.session)
                    if group.study and group.log_end is not None:
                        counts["studies"] += 1
                        videos += _videos(media, group.study, StudyRecord.model_validate_json(group.rows[0].raw))
            for video in videos:
                archive.write(video, f"{_MEDIA}{video.parent.name}/{video.name}", zipfile.ZIP_STORED)
        scratch.flush()
        os.fsync(scratch.fileno())
        os.link(scratch.name, file)  # It appears whole or not at all, and replaces nothing.
    return counts + Counter(videos=len(videos))


def _videos(media: Path, ref: StudyRef, study: StudyRecord) -> list[Path]:
    files = [ad_file(media, ref, ad.id) for ad in study.ads if ad.media_type]
    if not all(file.exists() for file in files):
        raise AdheedError(
            f"{media} lacks an uploaded ad of {study.id}; give the service's --media, "
            "or upload it again with same_video=true"
        )
    return files


async def _groups(data: Records) -> AsyncIterator[RowGroup]:
    """From the top down, so that a row never lacks what it belongs to, and erasure can find every one."""
    store = data.store
    tenants = [tenant async for tenant, _ in base.rows(data.store, TENANTS)]
    for table in (META.table, TENANTS, KEYS, REQUESTS, WEBHOOKS, *map(records.receipts_of, tenants)):
        async for rows in _pages(store, table):
            yield RowGroup(rows=rows)
    for tenant in tenants:
        async for study, raw in base.rows(store, records.studies_of(tenant)):
            ref = StudyRef(tenant, study)
            yield RowGroup(study=ref, log_end=await store.last(ref.table("log")), rows=[BackupRow.of(ref.key, raw)])
            async for session, _ in base.rows(store, ref.table("sessions")):
                if rows := await _session(data, ref.session(session)):
                    yield RowGroup(study=ref, session=session, rows=rows)
            async for rows in _pages(store, ref.table("log")):
                yield RowGroup(study=ref, rows=rows)


async def _pages(store: Store, table: str) -> AsyncIterator[list[BackupRow]]:
    after = ""
    while page := await store.scan(table, after, _AT_ONCE):
        yield [BackupRow.of(Key(table, row), raw) for row, raw in page]
        after = page[-1][0]


async def _session(data: Records, ref: records.SessionRef) -> list[BackupRow]:
    """Its own row first. Chunks are only appended, and all else changes along with that row."""

    async def attempt() -> list[BackupRow] | None:
        raw = await base.value(data.store, ref.key)
        if raw is None:
            return []
        session = SessionRecord.model_validate_json(raw)
        index = Key(data.person(ref.tenant, session.participant), ref.session)
        logged = []
        for name in ("chunks", "verdicts"):
            async for rows in _pages(data.store, ref.table(name)):
                logged += rows
        keys = [ref.key, index, ref.lease, *(ref.exposure(*one) for one in session.exposures)]
        found = await data.store.get(keys)
        if found[0] != raw:
            return None
        return [BackupRow.of(key, value) for key, value in zip(keys, found, strict=True) if value is not None] + logged

    return await records.retried(attempt)


async def restore(store: Store, media: Path, file: Path, without_journal: bool) -> Counter[str]:
    """Into an empty store, which no server will open until this has ended. After a failure it can be run again."""
    try:
        with zipfile.ZipFile(file) as archive:
            if archive.testzip():
                raise zipfile.BadZipFile("a checksum is wrong")
            return await _restore(store, media, archive, without_journal)
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, StopIteration, IndexError) as error:
        raise InputError(f"{file} is not a whole backup by adheed") from error


async def _restore(store: Store, media: Path, archive: zipfile.ZipFile, without_journal: bool) -> Counter[str]:
    groups = _read(archive)
    meta = Meta.model_validate_json(next(groups).rows[0].raw)
    records.check_format(meta, "backup")
    journal = Journal(media, Records(store, meta.secret))
    counts = Counter[str]()
    studies: set[str] = set()
    if not without_journal and not journal.has(Entry.BEGUN, journal.store_id):
        raise AdheedError(
            f"{journal.folder} is not the erasure journal of this backup's store, so people erased since could come "
            "back. Give the service's --media, or pass --without-journal and erase them again yourself."
        )
    unfinished = records.put(META, meta.model_copy(update={"restoring": True}))
    if await base.value(store, META) != unfinished.value and await store.scan(TENANTS, limit=1):
        raise AdheedError("the store is not empty; restore into a new data folder or an empty Redis")
    await store.commit(unfinished)
    await journal.begin()
    waiting = journal.for_restore()
    for group in groups:
        owners = [group.session, group.study.study if group.study else None]
        if any(journal.has(Entry.GONE, owner) for owner in owners if owner):
            counts["sessions left out as erased"] += bool(group.session)
            continue
        counts["sessions"] += bool(group.session)
        if group.study:
            studies.add(group.study.study)
        waiting += _steps(group, journal)
        if len(waiting) >= _AT_ONCE:
            await store.commit(*waiting)
            waiting = []
    for name in archive.namelist():
        study, _, ad = name.removeprefix(_MEDIA).partition("/")
        if study in studies and study.isidentifier() and ad.isalnum():
            (media / study).mkdir(exist_ok=True)
            with archive.open(name) as video, (media / study / ad).open("wb") as out:
                shutil.copyfileobj(video, out)
            counts["videos"] += 1
    await store.commit(*waiting, records.put(META, meta))
    return counts + Counter(studies=len(studies))


def _read(archive: zipfile.ZipFile) -> Iterator[RowGroup]:
    with archive.open(_ROWS) as lines:
        yield from map(RowGroup.model_validate_json, lines)


def _steps(group: RowGroup, journal: Journal) -> list[Step]:
    puts = [Put(Key(row.table, row.id), row.raw) for row in group.rows]
    if puts[0].key.table == KEYS:
        return [put for put in puts if not journal.has(Entry.GONE, KeyRecord.model_validate_json(put.value).id)]
    if group.study and group.log_end is not None:
        return [*puts, Advance(group.study.table("log"), group.log_end + _LOG_GAP)]
    if not (group.study and group.session):
        return list(puts)
    ref = group.study.session(group.session)
    session = SessionRecord.model_validate_json(puts[0].value)
    if journal.has(Entry.DECLINED, ref.session) and session.ending is not Ending.DECLINED:
        session.ending = Ending.DECLINED
        session.ended_at = records.now()
        session.exposures = []
        session.quality = None
        return [records.put(ref.key, session), puts[1]]
    steps: list[Step] = [puts[0]._replace(personal=True), *puts[1:]]
    chunk_numbers = [int(put.key.id) for put in puts if put.key.table == ref.table("chunks")]
    if chunk_numbers:
        steps.append(Advance(ref.table("chunks"), chunk_numbers[-1]))
    for put in puts:
        if put.key == ref.lease:  # No server has it now. Unless its viewer comes back, it is ended as abandoned.
            steps.append(records.put(ref.lease, LeaseRecord.fresh(ref)))
    return steps

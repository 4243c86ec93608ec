"""Deleting sessions and studies. Each deletion is noted in the journal first, and is finished whatever happens next."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress

from adheed.errors import NotFoundError
from adheed.schema.sessions import Ending
from adheed.sessions.connections import ERASED, Connections
from adheed.sessions.finalize import Finalizer
from adheed.storage import base, records
from adheed.storage.base import Delete, DropTable, Key, Step
from adheed.storage.journal import Entry, Journal
from adheed.storage.records import REQUESTS, TENANTS, Records, SessionRef, StudyRef
from adheed.storage.rows import SessionRecord
from adheed.studies.access import Access
from adheed.studies.ads import Ads
from adheed.studies.catalog import Catalog


class Erasure:
    def __init__(
        self,
        data: Records,
        access: Access,
        catalog: Catalog,
        ads: Ads,
        connections: Connections,
        finalizer: Finalizer,
        journal: Journal,
    ) -> None:
        self._data = data
        self._access = access
        self._catalog = catalog
        self._ads = ads
        self._connections = connections
        self._finalizer = finalizer
        self._journal = journal
        self._looked_before: set[str] | None = None  # the entries that were unfinished at the last look

    async def erase_sessions(self, refs: Sequence[SessionRef]) -> bool:
        """Gives whether the store's files were scrubbed too."""
        ids = [ref.session for ref in refs]
        await self._journal.note(Entry.GONE, *ids)
        for ref in refs:
            await self.remove_session(ref)
        scrubbed = await self._data.store.scrub()
        await self._journal.finish(Entry.GONE, *ids)
        return scrubbed

    async def delete_study(self, ref: StudyRef) -> None:
        await self._journal.note(Entry.GONE, ref.study)
        await self._remove_study(ref)
        await self._data.store.scrub()
        await self._journal.finish(Entry.GONE, ref.study)

    async def finish_interrupted(self) -> None:
        """After its first look, a server leaves an entry for one more look, since its own deletion may be running."""
        unfinished = await self._journal.unfinished()
        ids = unfinished[Entry.GONE] | unfinished[Entry.DECLINED]
        due = ids if self._looked_before is None else ids & self._looked_before
        self._looked_before = ids
        if not due:
            return
        gone = unfinished[Entry.GONE] & due
        declined = unfinished[Entry.DECLINED] & due

        for key in (await self._access.keys()).values():
            if key.id in gone:
                with suppress(NotFoundError):
                    await self._access.revoke(key.id, self._journal)
        async for tenant, _ in base.rows(self._data.store, TENANTS):
            for study in _of_kind("stu", gone):
                await self._remove_study(StudyRef(tenant, study))
        # An entry holds nothing but an id, so its session has to be searched for.
        if _of_kind("ses", due):
            async for ref in self._all_sessions():
                if ref.session in gone:
                    await self.remove_session(ref)
                elif ref.session in declined:
                    with suppress(NotFoundError):
                        await self._finalizer.end(ref, Ending.DECLINED)
        await self._data.store.scrub()
        await self._journal.finish(Entry.GONE, *gone)
        await self._journal.finish(Entry.DECLINED, *declined)

    async def remove_session(self, ref: SessionRef, only_if: Callable[[SessionRecord], bool] | None = None) -> bool:
        """One commit takes the lease away with the data, so no write can come after it."""

        async def attempt() -> bool | None:
            try:
                session, unchanged = await self._data.read(ref.key, SessionRecord, "session")
            except NotFoundError:
                return False
            if only_if and not only_if(session):
                return False
            keys = [ref.key, ref.lease, Key(self._data.person(ref.tenant, session.participant), ref.session)]
            if session.request:
                keys.append(Key(REQUESTS, session.request))
            steps: list[Step] = [*map(Delete, keys), *records.measured(ref, session)]
            return None if await self._data.store.commit(unchanged, *steps) is None else True

        removed = await records.retried(attempt)
        if removed:
            await self._connections.hand_over(ref, ERASED)
        return removed

    async def _remove_study(self, ref: StudyRef) -> None:
        """Its own row goes first, so that it takes no new session while the old ones go."""
        await self._data.store.commit(Delete(ref.key))
        async for session, _ in base.rows(self._data.store, ref.table("sessions")):
            await self.remove_session(ref.session(session))
        await self._data.store.commit(DropTable(ref.table("log")), DropTable(ref.table("rotation")))
        self._ads.remove_videos(ref)

    async def _all_sessions(self) -> AsyncIterator[SessionRef]:
        async for study, _ in self._catalog.of_all_tenants():
            async for session, _ in base.rows(self._data.store, study.table("sessions")):
                yield study.session(session)


def _of_kind(kind: str, ids: set[str]) -> list[str]:
    return [one for one in ids if one.startswith(f"{kind}_")]

"""A participant's rights, and the end of a study's retention."""

from __future__ import annotations

from datetime import timedelta

from adheed.errors import NotFoundError
from adheed.store import base
from adheed.store.base import Delete, Drop, Key, Step
from adheed.studies import records, verdict_log, views
from adheed.studies.access import Caller
from adheed.studies.catalog import Catalog
from adheed.studies.connections import ERASED, Connections
from adheed.studies.journal import Entry, Journal
from adheed.studies.models import Export, ExportedSession, Receipt, Study
from adheed.studies.records import REQUESTS, TENANTS, Records, SessionRecord, SessionRef, StudyRef
from adheed.studies.results import Results


class Privacy:
    def __init__(
        self, data: Records, catalog: Catalog, connections: Connections, results: Results, journal: Journal
    ) -> None:
        self._journal = journal
        self._data, self._catalog, self._connections, self._results = data, catalog, connections, results

    async def export(self, caller: Caller, participant: str) -> Export:
        exported = []
        for ref in await self._sessions_of(caller, participant):
            session, exposures = await self._data.session_with_exposures(ref)
            exported.append(
                ExportedSession(
                    session=views.session(session),
                    exposures=list(map(views.exposure, exposures)),
                    verdicts=await self._results.all_verdicts(ref),
                    measurements=await self._results.measurements(ref),
                )
            )
        return Export(participant=participant, sessions=exported)

    async def erase(self, caller: Caller, participant: str) -> Receipt:
        """In all of the tenant's studies."""
        found = await self._sessions_of(caller, participant)
        await self._journal.note(Entry.GONE, *(ref.session for ref in found))
        erased = [ref.session for ref in found if await self._remove(ref)]
        scrubbed = await self._data.store.scrub()
        receipt = Receipt(id=records.new_id("era"), erased_at=records.now(), sessions=erased, files_scrubbed=scrubbed)
        await self._data.store.commit(records.put(Key(records.receipts_of(caller.tenant), receipt.id), receipt))
        return receipt

    async def receipt(self, caller: Caller, receipt_id: str) -> Receipt:
        return (await self._data.read(Key(records.receipts_of(caller.tenant), receipt_id), Receipt, "receipt"))[0]

    async def delete_study(self, caller: Caller, study: str) -> None:
        """Sessions go first, so that a failure halfway can be finished by asking again."""
        caller.must_be_platform()
        ref = caller.study(study)
        await self._catalog.load(ref)
        await self._journal.note(Entry.GONE, study)
        await self._remove_sessions(ref)
        await self._data.store.commit(Delete(ref.key), Drop(ref.table("log")), Drop(ref.table("rotation")))
        await self._remove_sessions(ref)  # any that were made meanwhile
        self._catalog.remove_media(ref)
        await self._data.store.scrub()

    async def enforce_retention(self) -> None:
        removed, store = 0, self._data.store
        async for tenant, _ in base.rows(store, TENANTS):
            async for study, raw in base.rows(store, records.studies_of(tenant)):
                ref, days = StudyRef(tenant, study), Study.model_validate_json(raw).retention_days
                removed += await self._remove_sessions(ref, older_than=timedelta(days))
                await verdict_log.trim(store, ref)
        if removed:
            await store.scrub()

    async def _sessions_of(self, caller: Caller, participant: str) -> list[SessionRef]:
        caller.must_be_platform()
        index = base.rows(self._data.store, self._data.person(caller.tenant, participant))
        return [SessionRef(caller.tenant, study.decode(), session) async for session, study in index]

    async def _remove_sessions(self, ref: StudyRef, older_than: timedelta | None = None) -> int:
        removed = 0
        async for session, raw in base.rows(self._data.store, ref.table("sessions")):
            if older_than and SessionRecord.model_validate_json(raw).created_at > records.now() - older_than:
                break  # Ids sort by age.
            removed += await self._remove(ref.session(session))
        return removed

    async def _remove(self, ref: SessionRef) -> bool:
        """One commit takes the lease away with the data, so no write can come after it."""

        async def attempt() -> bool | None:
            try:
                session, unchanged = await self._data.read(ref.key, SessionRecord, "session")
            except NotFoundError:
                return False
            keys = [ref.key, ref.lease, Key(self._data.person(ref.tenant, session.participant), ref.session)]
            keys += [Key(REQUESTS, session.request)] if session.request else []
            steps: list[Step] = [*map(Delete, keys), *records.measured(ref, session)]
            return None if await self._data.store.commit(unchanged, *steps) is None else True

        removed = await records.retried(attempt)
        await self._connections.hand_over(ref, ERASED)
        return removed

"""A participant's rights, and the end of a study's retention."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime, timedelta

from adheed.errors import NotFoundError
from adheed.privacy.erasure import Erasure
from adheed.schema.privacy import Export, ExportedSession, Receipt
from adheed.sessions.results import Results
from adheed.storage import base, records, replies, verdict_log
from adheed.storage.base import Key
from adheed.storage.records import Records, SessionRef, StudyRef
from adheed.storage.rows import ReceiptRecord, SessionRecord
from adheed.studies.access import Caller
from adheed.studies.catalog import Catalog


class Privacy:
    def __init__(self, data: Records, catalog: Catalog, results: Results, erasure: Erasure) -> None:
        self._data = data
        self._catalog = catalog
        self._results = results
        self._erasure = erasure

    async def export(self, caller: Caller, participant: str) -> Export:
        exported = []
        for ref in await self._sessions_of(caller, participant):
            session, exposures = await self._data.session_with_exposures(ref)
            exported.append(
                ExportedSession(
                    session=replies.session(session),
                    exposures=list(map(replies.exposure, exposures)),
                    verdicts=await self._results.all_verdicts(ref),
                    measurements=await self._results.measurements(ref),
                )
            )
        return Export(participant=participant, sessions=exported)

    async def erase(self, caller: Caller, participant: str, key: str | None = None) -> Receipt:
        """In all of the tenant's studies. A repeat with the same idempotency `key` gets the first receipt."""
        found = await self._sessions_of(caller, participant)
        sessions = [ref.session for ref in found]
        receipt_id = records.new_id("era")
        if key:
            receipt_id = "era_" + self._data.digest("receipt", caller.tenant, participant, key).hex()[:30]
            with suppress(NotFoundError):
                sessions = (await self.receipt(caller, receipt_id)).sessions + sessions
        scrubbed = await self._erasure.erase_sessions(found)  # also with none, for files that an earlier try left
        if not sessions:
            raise NotFoundError(
                "no session has this participant, so nothing was erased; case and spaces matter in an id",
                "participant_not_found",
            )
        receipt = ReceiptRecord(id=receipt_id, erased_at=records.now(), sessions=sessions, files_scrubbed=scrubbed)
        await self._data.store.commit(records.put(Key(records.receipts_of(caller.tenant), receipt.id), receipt))
        return replies.receipt(receipt)

    async def receipt(self, caller: Caller, receipt_id: str) -> Receipt:
        record, _ = await self._data.read(Key(records.receipts_of(caller.tenant), receipt_id), ReceiptRecord, "receipt")
        return replies.receipt(record)

    async def delete_study(self, caller: Caller, study: str) -> None:
        caller.must_be_platform()
        await self._catalog.load(caller.study(study))
        await self._erasure.delete_study(caller.study(study))

    async def enforce_retention(self) -> None:
        removed = 0
        async for ref, study in self._catalog.of_all_tenants():
            removed += await self._remove_expired(ref, records.now() - timedelta(study.retention_days))
            await verdict_log.trim(self._data.store, ref)
        if removed:
            await self._data.store.scrub()

    async def _sessions_of(self, caller: Caller, participant: str) -> list[SessionRef]:
        caller.must_be_platform()
        index = base.rows(self._data.store, self._data.person(caller.tenant, participant))
        return [SessionRef(caller.tenant, study.decode(), session) async for session, study in index]

    async def _remove_expired(self, study: StudyRef, cutoff: datetime) -> int:
        def has_expired(session: SessionRecord) -> bool:
            if session.ended_at:
                return session.ended_at <= cutoff
            if session.consent:
                return session.consent.given_at <= cutoff
            return session.link_expires_at <= records.now()  # An invitation stays while it can be taken up.

        removed = 0
        async for session in self._data.each(study.table("sessions"), SessionRecord):
            if session.created_at > cutoff:
                break  # Ids sort by age.
            ref = study.session(session.id)
            # One with a lease is under way. It will end, if only as abandoned.
            if has_expired(session) and await base.value(self._data.store, ref.lease) is None:
                removed += await self._erasure.remove_session(ref, has_expired)
        return removed

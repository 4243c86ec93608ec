"""Sessions as a platform handles them: making links, recording consent, ending."""

from __future__ import annotations

import hashlib
import secrets
from datetime import timedelta
from typing import Literal

from adheed.errors import ConflictError, SessionEndedError
from adheed.schema.base import Page
from adheed.schema.roles import Role
from adheed.schema.sessions import Ending, NewSession, Session
from adheed.schema.studies import Study
from adheed.sessions.finalize import Finalizer
from adheed.storage import base, idempotency, records, replies
from adheed.storage.base import Append, Delete, Expect, Key, Put
from adheed.storage.lease import Lease
from adheed.storage.records import Records, SessionRef
from adheed.storage.rows import ConsentRecord, SessionRecord
from adheed.studies.access import Access, Caller, Purpose, Token
from adheed.studies.catalog import Catalog


class Sessions:
    """`site` is the address that participants reach this service on."""

    def __init__(self, data: Records, access: Access, catalog: Catalog, finalizer: Finalizer) -> None:
        self._data = data
        self._access = access
        self._catalog = catalog
        self._finalizer = finalizer

    async def create(self, caller: Caller, study_id: str, new: NewSession, key: str | None, site: str) -> Session:
        caller.must_be_platform()
        study = await self._catalog.load(caller.study(study_id))

        def steps(session_id: str, request: str | None) -> list[Put]:
            now = records.now()
            session = SessionRecord(
                id=session_id,
                study=study_id,
                participant=new.participant,
                segments=new.segments,
                completion_code=study.exits.completion_code or secrets.token_hex(4).upper(),
                created_at=now,
                link_expires_at=now + timedelta(hours=new.link_hours),
                request=request,
            )
            index = Key(self._data.person(caller.tenant, new.participant), session_id)
            return [records.put(caller.study(study_id).session(session_id).key, session), Put(index, study_id.encode())]

        session_id = await idempotency.create(self._data, f"{caller.tenant}/{study_id}", key, new, "ses", steps)
        if await base.value(self._data.store, caller.study(study_id).key) is None:  # deleted meanwhile
            await self._data.store.commit(*(Delete(step.key) for step in steps(session_id, None)))
        return await self.get(caller, study_id, session_id, site)

    async def get(self, caller: Caller, study: str, session: str, site: str) -> Session:
        record, _ = await self._data.read(caller.study(study).session(session).key, SessionRecord, "session")
        return self._shown(caller, record, site)

    async def page(self, caller: Caller, study: str, after: str, limit: int, site: str) -> Page[Session]:
        await self._catalog.load(caller.study(study))
        page = await self._data.page(caller.study(study).table("sessions"), SessionRecord, after, limit)
        return Page(items=[self._shown(caller, record, site) for record in page.items], next=page.next)

    async def record_consent(self, caller: Caller, study: str, session: str, version: str) -> Session:
        caller.must_be_platform()
        return replies.session(await self.consent(caller.study(study).session(session), version, "platform"))

    async def end(self, caller: Caller, study: str, session: str, ending: Ending) -> Session:
        caller.must_be_platform()
        return replies.session(await self._finalizer.end(caller.study(study).session(session), ending))

    async def consent(self, ref: SessionRef, version: str, by: Literal["participant", "platform"]) -> SessionRecord:
        study = await self._catalog.load(ref.parent)

        async def attempt() -> SessionRecord | None:
            session, unchanged = await self._data.read(ref.key, SessionRecord, "session")
            if session.ending:
                raise SessionEndedError
            if session.consent:
                return session
            if version != study.consent.version:
                raise ConflictError(f"the consent text is now at version {study.consent.version!r}", "consent_outdated")
            digest = hashlib.sha256(study.consent.text.encode()).hexdigest()
            session.consent = ConsentRecord(version=version, text_sha256=digest, given_at=records.now(), recorded_by=by)
            session.log_after = await self._data.store.last(ref.parent.table("log"))
            session.ad_order = await self._rotated(ref, study)
            consented = records.put(ref.key, session)
            if await self._data.store.commit(unchanged, consented) is None:
                return None
            if by == "participant":  # Starts the grace period, for someone who leaves before the camera connects.
                await Lease(self._data.store, ref).take(Expect(ref.key, consented.value), Expect(ref.lease, None))
            return session

        return await records.retried(attempt)

    async def _rotated(self, ref: SessionRef, study: Study) -> list[str]:
        """Each consenting participant starts one ad later than the last, so each ad is in each place equally often."""
        table = ref.parent.table("rotation")
        ads = [ad.id for ad in study.ads]
        appended = await self._data.store.commit(Append(table, b""))  # The table's sequence is a shared counter.
        assert appended
        (number,) = appended
        await self._data.store.commit(Delete(Key(table, number)))
        turn = (int(number) - 1) % max(len(ads), 1)
        return ads[turn:] + ads[:turn]

    def _shown(self, caller: Caller, record: SessionRecord, site: str) -> Session:
        session = replies.session(record)
        if caller.role is not Role.PLATFORM:
            session.completion_code = ""
        elif not (record.consent or record.ending):
            token = Token(Purpose.LINK, caller.tenant, record.study, record.id)
            session.link_token = self._access.sign(token, record.link_expires_at.timestamp())
            # After the #, so that it reaches no proxy's log.
            session.link = f"{site}/watch/#{session.link_token}"
        return session

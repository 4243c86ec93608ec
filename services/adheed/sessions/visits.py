"""A session as its participant's browser handles it, with a token for that session alone."""

from __future__ import annotations

import asyncio
import secrets
from dataclasses import dataclass

from adheed.errors import ConflictError, ForbiddenError, SessionEndedError, UnauthenticatedError
from adheed.schema.sessions import Ending, Visit, VisitAd, VisitEnd
from adheed.schema.studies import Study
from adheed.sessions.finalize import Finalizer
from adheed.sessions.invitations import Sessions
from adheed.sessions.progress import Progress
from adheed.sessions.recorder import FLUSH_SECONDS
from adheed.storage import base, records
from adheed.storage.records import Records, SessionRef
from adheed.storage.rows import SessionRecord
from adheed.studies.access import TOKEN_SECONDS, Access, Purpose, Token
from adheed.studies.ads import Ads
from adheed.studies.catalog import Catalog, ad_of


@dataclass(frozen=True)
class Browser:
    token: str
    foreign_origin: str | None  # the page's origin, unless it is one of our own


class Visits:
    def __init__(
        self, data: Records, access: Access, catalog: Catalog, ads: Ads, sessions: Sessions, finalizer: Finalizer
    ):
        self._data = data
        self._access = access
        self._catalog = catalog
        self._ads = ads
        self._sessions = sessions
        self._finalizer = finalizer

    async def open(self, browser: Browser) -> Visit:
        """Swaps a link for a token. Until consent it can be opened again, as mail scanners do; the last wins."""
        token = self._access.verify(browser.token, Purpose.LINK)
        study = await self._study(token, browser)

        def claim(session: SessionRecord) -> None:
            if session.consent or session.ending:
                raise ConflictError("this link has been used", "link_used")
            session.opened_at = session.opened_at or records.now()
            session.nonce = secrets.token_hex(8)

        session = await self._data.update(token.session.key, SessionRecord, "session", claim)
        return await self._visit(token.session, study, session)

    async def session_of(self, browser: Browser) -> SessionRef:
        ref, _, _ = await self._known(browser)
        return ref

    async def get(self, browser: Browser) -> Visit:
        """With a fresh token."""
        return await self._visit(*await self._known(browser))

    async def consent(self, browser: Browser, version: str) -> Visit:
        ref, study, _ = await self._known(browser)
        return await self._visit(ref, study, await self._sessions.consent(ref, version, "participant"))

    async def end(self, browser: Browser, end: VisitEnd) -> Visit:
        ref, study, session = await self._known(browser)
        ending = Ending(end.ending)
        if ending is Ending.COMPLETED and session.consent and not session.ending:
            await self._check_watched(ref, study, session)
        if ending is Ending.DECLINED and session.consent and session.ending is not Ending.DECLINED:
            _check_withdrawal(end.withdraw, session)
        return await self._visit(ref, study, await self._finalizer.end(ref, ending))

    async def _check_watched(self, ref: SessionRef, study: Study, session: SessionRecord) -> None:
        """A refusal leaves the session and its connection as they are, so that the viewer can go on."""
        why = (await self._progress(ref, study, session)).why_incomplete()
        if why and await base.value(self._data.store, ref.lease) is not None:
            await asyncio.sleep(FLUSH_SECONDS + 0.3)  # A connection may not have stored its last moments yet.
            why = (await self._progress(ref, study, session)).why_incomplete()
        if why:
            raise ConflictError(f"the visit is not complete: {why}", "not_watched")

    async def _progress(self, ref: SessionRef, study: Study, session: SessionRecord) -> Progress:
        timeline = (await self._catalog.past(ref, study)).timeline
        ads = [ad_of(study, ad_id) for ad_id in session.ad_order]
        return await asyncio.to_thread(Progress, timeline, study, ads)

    async def _known(self, browser: Browser) -> tuple[SessionRef, Study, SessionRecord]:
        token = self._access.verify(browser.token, Purpose.VISIT)
        study = await self._study(token, browser)
        session, _ = await self._data.read(token.session.key, SessionRecord, "session")
        if token.nonce != session.nonce:
            raise UnauthenticatedError("the link was opened again, in another window", "token_replaced")
        return token.session, study, session

    async def _study(self, token: Token, browser: Browser) -> Study:
        study = await self._catalog.load(token.session.parent)
        if browser.foreign_origin and browser.foreign_origin not in study.origins:
            raise ForbiddenError(f"add {browser.foreign_origin[:200]} to the study's origins", "origin_not_allowed")
        return study

    async def _visit(self, ref: SessionRef, study: Study, session: SessionRecord) -> Visit:
        visit = Visit(
            token=self._access.sign(Token(Purpose.VISIT, *ref, session.nonce)),
            token_seconds=TOKEN_SECONDS,
            consent=study.consent,
            consented=bool(session.consent),
            ads=[],
            allow_skipping=study.allow_skipping,
            labelling=study.labelling,
            probes=study.probes,
            ending=session.ending,
            redirect=None,
            completion_code=session.completion_code if session.ending is Ending.COMPLETED else None,
        )
        if session.ending:
            visit.redirect = study.exits.filled(session.ending, session.participant, visit.completion_code or "")
        elif session.consent:
            progress = await self._progress(ref, study, session)
            visit.target_shown = progress.target_shown
            visit.ads = [
                VisitAd(
                    id=ad_id,
                    url=self._ads.address(ref.parent, ad_of(study, ad_id)),
                    done=progress.is_done(ad_id),
                    resume_seconds=progress.resume_seconds(ad_id),
                )
                for ad_id in session.ad_order
            ]
        return visit


def _check_withdrawal(withdraw: bool | None, session: SessionRecord) -> None:
    """A tab that still shows the consent text knows nothing of what was done in another."""
    if session.ending and not withdraw:
        raise SessionEndedError("; to take consent back and delete what was measured, send withdraw: true")
    if withdraw is False:
        raise ConflictError("consent was given meanwhile, in another window", "already_consented")

"""A session as its participant's browser handles it, with a token for that session alone."""

from __future__ import annotations

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from urllib.parse import quote

from adheed.errors import ConflictError, ForbiddenError, UnauthenticatedError
from adheed.studies import records
from adheed.studies.access import TOKEN_SECONDS, Access, Purpose, Token
from adheed.studies.catalog import Catalog, ad_of, video_address
from adheed.studies.fieldwork import Fieldwork
from adheed.studies.models import Ending, Study, Visit, VisitAd
from adheed.studies.records import Records, SessionRecord, SessionRef
from adheed.studies.sessions import Sessions


@dataclass(frozen=True)
class Browser:
    token: str
    foreign_origin: str | None  # the page's origin, unless it is one of our own


class Visits:
    def __init__(self, data: Records, access: Access, catalog: Catalog, sessions: Sessions, fieldwork: Fieldwork):
        self._data, self._access, self._catalog = data, access, catalog
        self._sessions, self._fieldwork = sessions, fieldwork

    async def open(self, browser: Browser) -> Visit:
        """Swaps a link for a token. Until consent it can be opened again, as mail scanners do; the last wins."""
        token = self._access.verify(browser.token, Purpose.LINK)
        study = await self._study(token, browser)

        def claim(session: SessionRecord) -> None:
            if session.consent or session.ending:
                raise ConflictError("this link has been used", "link_used")
            session.opened_at, session.nonce = session.opened_at or records.now(), secrets.token_hex(8)

        return self._visit(
            token.session, study, await self._data.update(token.session.key, SessionRecord, "session", claim)
        )

    async def session_of(self, browser: Browser) -> SessionRef:
        return (await self._known(browser))[0]

    async def get(self, browser: Browser) -> Visit:
        """With a fresh token."""
        return self._visit(*await self._known(browser))

    async def consent(self, browser: Browser, version: str) -> Visit:
        return await self._after(browser, lambda ref: self._sessions.consent(ref, version, "participant"))

    async def end(self, browser: Browser, ending: Ending) -> Visit:
        return await self._after(browser, lambda ref: self._fieldwork.end(ref, ending))

    async def _after(self, browser: Browser, act: Callable[[SessionRef], Awaitable[SessionRecord]]) -> Visit:
        ref, study, _ = await self._known(browser)
        return self._visit(ref, study, await act(ref))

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

    def _visit(self, ref: SessionRef, study: Study, session: SessionRecord) -> Visit:
        playing = [] if session.ending else [ad_of(study, ad_id) for ad_id in session.ad_order]
        ads = [VisitAd(id=ad.id, url=video_address(self._access, ref.parent, ad)) for ad in playing]
        exits = {Ending.COMPLETED: study.exits.completed, Ending.DECLINED: study.exits.declined}
        redirect = exits.get(session.ending, study.exits.failed) if session.ending else None
        code = session.completion_code if session.ending is Ending.COMPLETED else None
        for name, value in (("{participant}", session.participant), ("{code}", code or "")):
            redirect = redirect and redirect.replace(name, quote(value, safe=""))
        return Visit(
            token=self._access.sign(Token(Purpose.VISIT, *ref, session.nonce)),
            token_seconds=TOKEN_SECONDS,
            consent=study.consent,
            consented=bool(session.consent),
            ads=ads,
            labelling=study.labelling,
            probes=study.probes,
            ending=session.ending,
            redirect=redirect,
            completion_code=code,
        )

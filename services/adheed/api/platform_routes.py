"""The REST API for platforms and analysts."""

import json
from collections.abc import AsyncIterator
from functools import partial
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import APIRouter, Body, Header, Query
from fastapi.responses import StreamingResponse

from adheed.api.requests import (
    ONLY_KNOWN_QUERY,
    PROBLEMS,
    After,
    App,
    Caller,
    Credential,
    Facts,
    Limit,
    RetryKey,
    Served,
    Site,
    Upload,
    raw_body,
)
from adheed.errors import AdheedError
from adheed.schema.base import AdSeconds, Id, Page
from adheed.schema.privacy import Export, Person, Receipt
from adheed.schema.results import Exposure, FollowedVerdict, Rescored, SessionMeasurements, SessionVerdict
from adheed.schema.sessions import End, Ending, GivenConsent, NewEvent, NewSession, Session, TryLink, Uploaded
from adheed.schema.studies import Ad, NewAd, NewStudy, Study

router = APIRouter(prefix="/v1", responses=PROBLEMS)
STUDY = "/studies/{study}"
SESSION = "/studies/{study}/sessions/{session}"
SameVideo = Annotated[
    bool, Query(description="It is the creative that was watched, at another address or in another file.")
]


@router.get("/service", tags=["service"])
async def service(_: Caller, backend: Served) -> dict[str, str | int | bool]:
    """The version, and how to reach the gRPC services."""
    return {"version": version("adheed"), "grpc_port": backend.grpc_port, "grpc_tls": bool(backend.settings.tls_cert)}


@router.post("/try", tags=["service"])
async def make_try_link(app: App, caller: Caller, site: Site) -> TryLink:
    """A link to a page that shows you your own verdicts. It lasts 15 minutes, and nothing is stored."""
    return TryLink(link=app.access.try_link(caller, site))


@router.post("/studies", status_code=201, tags=["studies"])
async def create_study(app: App, caller: Caller, study: NewStudy, key: RetryKey = None) -> Study:
    return await app.catalog.create(caller, study, key)


@router.get("/studies", tags=["studies"])
async def list_studies(app: App, caller: Caller, after: After = "", limit: Limit = 100) -> Page[Study]:
    return await app.catalog.page(caller, after, limit)


@router.get(STUDY, tags=["studies"])
async def get_study(app: App, caller: Caller, study: Id) -> Study:
    return await app.catalog.get(caller, study)


@router.patch(STUDY, tags=["studies"])
async def change_study(app: App, caller: Caller, study: Id, changes: Annotated[dict[str, Any], Body()]) -> Study:
    """Takes any of a new study's fields but `ads`. Each replaces the old value whole. Nothing is scored again."""
    return await app.catalog.change(caller, study, changes)


@router.delete(STUDY, status_code=204, tags=["studies"])
async def delete_study(app: App, caller: Caller, study: Id) -> None:
    """With its sessions, results and uploaded ads."""
    await app.privacy.delete_study(caller, study)


@router.put(STUDY + "/ads/{ad}", tags=["studies"])
async def put_ad(app: App, caller: Caller, study: Id, ad: Id, fields: NewAd, same_video: SameVideo = False) -> Ad:
    return await app.ads.put(caller, study, ad, fields, same_video)


@router.put(STUDY + "/ads/{ad}/video", tags=["studies"], openapi_extra=raw_body("application/octet-stream"))
async def upload_ad(content: Upload, app: App, caller: Caller, study: Id, ad: Id, same_video: SameVideo = False) -> Ad:
    """The body is H.264 in MP4, or WebM. Once the ad has been watched, another video is refused."""
    return await app.ads.upload(caller, study, ad, content, same_video)


@router.post(STUDY + "/sessions", status_code=201, tags=["sessions"])
async def create_session(
    app: App, caller: Caller, site: Site, study: Id, session: NewSession, key: RetryKey = None
) -> Session:
    """A session for one participant, with its link."""
    return await app.sessions.create(caller, study, session, key, site)


@router.get(STUDY + "/sessions", tags=["sessions"])
async def list_sessions(
    app: App, caller: Caller, site: Site, study: Id, after: After = "", limit: Limit = 100
) -> Page[Session]:
    return await app.sessions.page(caller, study, after, limit, site)


@router.get(SESSION, tags=["sessions"])
async def get_session(app: App, caller: Caller, site: Site, study: Id, session: Id) -> Session:
    return await app.sessions.get(caller, study, session, site)


@router.post(SESSION + "/consent", tags=["sessions"])
async def record_consent(app: App, caller: Caller, study: Id, session: Id, consent: GivenConsent) -> Session:
    """For consent that you took yourself, before you send frames or a recording. It spends the session's link."""
    return await app.sessions.record_consent(caller, study, session, consent.version)


@router.post(
    SESSION + "/recordings",
    tags=["sessions"],
    dependencies=[ONLY_KNOWN_QUERY],
    openapi_extra=raw_body("application/octet-stream"),
)
async def upload_recording(
    content: Upload,
    app: App,
    caller: Caller,
    study: Id,
    session: Id,
    facts: Facts,
    ad: Id,
    ad_starts_seconds: Annotated[AdSeconds, Query(description="Where in the recording the ad starts.")] = 0,
    more: Annotated[bool, Query(description="Leave the session open, for another recording within 5 minutes.")] = False,
    key: RetryKey = None,
) -> Uploaded:
    """The body is a video of the viewer while one ad played. It is analysed, and not kept."""
    return await app.uploads.add(
        caller,
        study,
        session,
        content,
        ad_id=ad,
        ad_starts_seconds=ad_starts_seconds,
        facts=facts,
        more=more,
        key=key,
    )


@router.post(SESSION + "/events", status_code=204, tags=["sessions"])
async def add_event(app: App, caller: Caller, study: Id, session: Id, event: NewEvent) -> None:
    """A player event, while a WHIP sender with no data channel is connected."""
    caller.must_be_platform()
    await app.connections.add_event(caller.study(study).session(session), event)


@router.post(SESSION + "/end", tags=["sessions"])
async def end_session(app: App, caller: Caller, study: Id, session: Id, end: End | None = None) -> Session:
    return await app.sessions.end(caller, study, session, Ending((end or End()).ending))


@router.get(STUDY + "/exposures", tags=["results"])
async def list_exposures(app: App, caller: Caller, study: Id, after: After = "", limit: Limit = 100) -> Page[Exposure]:
    """Of sessions that have ended."""
    return await app.results.exposures(caller, study, after, limit)


@router.get(SESSION + "/exposures", tags=["results"])
async def list_session_exposures(app: App, caller: Caller, study: Id, session: Id) -> Page[Exposure]:
    return await app.results.session_exposures(caller.study(study).session(session))


@router.get(SESSION + "/verdicts", tags=["results"])
async def list_verdicts(
    app: App, caller: Caller, study: Id, session: Id, after: After = "", limit: Limit = 1000
) -> Page[SessionVerdict]:
    """Final verdicts once the session has ended, and the live ones until then."""
    return await app.results.verdicts(caller, study, session, after, limit)


@router.get(SESSION + "/measurements", tags=["results"])
async def get_measurements(app: App, caller: Caller, study: Id, session: Id) -> SessionMeasurements:
    return await app.results.measurements(caller.study(study).session(session))


class _EventStream(StreamingResponse):
    media_type = "text/event-stream"


@router.get(STUDY + "/verdicts", tags=["results"], response_class=_EventStream)
async def follow_verdicts(
    app: App,
    caller: Caller,
    key: Credential,
    study: Id,
    cursor: str = "",
    session: Id | None = None,
    wait: Annotated[bool, Query(description="False stops at the end of what is stored.")] = True,
    last_event_id: Annotated[str, Header()] = "",
) -> _EventStream:
    """Server-sent events: live verdicts as they are decided, and final ones as each session ends."""
    key_is_good = partial(app.access.caller, key)
    runs = await app.results.follow(caller, study, last_event_id or cursor, session, wait, key_is_good)
    return _EventStream(_events(runs), headers={"X-Accel-Buffering": "no"})


async def _events(runs: AsyncIterator[list[FollowedVerdict]]) -> AsyncIterator[str]:
    """A run at a time: FastAPI's own way, an event at a time, takes seven times as long."""
    try:
        async for run in runs:
            yield "".join(f"data: {one.model_dump_json()}\nid: {one.cursor}\n\n" for one in run) or ": ping\n\n"
    except AdheedError as error:
        yield f"event: problem\ndata: {json.dumps({'code': error.code, 'detail': str(error)})}\n\n"


@router.post(STUDY + "/rescore", tags=["results"])
async def rescore(app: App, caller: Caller, study: Id, after: After = "") -> Rescored:
    """Scores the next 50 sessions again, with the server's models and the study's thresholds as they are now."""
    return await app.results.rescore(caller, study, after)


@router.post("/participants/export", tags=["privacy"])
async def export_participant(app: App, caller: Caller, person: Person) -> Export:
    """All that is kept about one participant. The id goes in the body, to stay out of proxies' logs."""
    return await app.privacy.export(caller, person.participant)


@router.post("/participants/erase", tags=["privacy"])
async def erase_participant(app: App, caller: Caller, person: Person, key: RetryKey = None) -> Receipt:
    """Ends their live streams, and erases them from all of your studies. An id that has no session gets 404."""
    return await app.privacy.erase(caller, person.participant, key)


@router.get("/erasures/{receipt}", tags=["privacy"])
async def get_receipt(app: App, caller: Caller, receipt: Id) -> Receipt:
    return await app.privacy.receipt(caller, receipt)

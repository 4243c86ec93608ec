"""What browsers call, with a token: their visit, WHIP, and the ads."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse

from adheed.api import routing
from adheed.api.requests import PROBLEMS, App, Facts, FromBrowser, Served, raw_body, refusals_counted
from adheed.errors import TooLargeError
from adheed.ingest import turn
from adheed.schema.base import Id
from adheed.schema.sessions import GivenConsent, NewEvent, Visit, VisitEnd
from adheed.verdicts.device import DeviceFacts

MAX_OFFER_BYTES = 64 << 10
_SDP = "application/sdp"
_ICE_FRAGMENT = "application/trickle-ice-sdpfrag"

router = APIRouter(prefix="/v1", responses=PROBLEMS, tags=["browsers"])
media = APIRouter(include_in_schema=False)


@router.post("/visit")
async def open_visit(app: App, browser: FromBrowser) -> Visit:
    """Swaps a session's `link_token` for a short-lived token, which the other calls here need."""
    return await app.visits.open(browser)


@router.get("/visit")
async def get_visit(app: App, browser: FromBrowser) -> Visit:
    """With a fresh token."""
    return await app.visits.get(browser)


@router.post("/visit/consent")
async def consent(app: App, browser: FromBrowser, given: GivenConsent) -> Visit:
    return await app.visits.consent(browser, given.version)


@router.post("/visit/end")
async def end_visit(app: App, browser: FromBrowser, end: VisitEnd) -> Visit:
    """`completed` is granted only if the ads were played through with the camera on. `declined` after consent takes
    the consent back, and deletes what was measured.
    """
    return await app.visits.end(browser, end)


@router.post("/visit/events", status_code=204)
async def add_visit_event(app: App, browser: FromBrowser, event: NewEvent) -> None:
    """A player event, while a WHIP sender with no data channel is connected."""
    await app.connections.add_event(await app.visits.session_of(browser), event)


def _check_type(request: Request, media_type: str) -> None:
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != media_type:
        raise HTTPException(415, f"the Content-Type must be {media_type}")


@router.post(
    "/whip",
    status_code=201,
    response_class=Response,
    responses={201: {"content": {_SDP: {}}}},
    openapi_extra=raw_body(_SDP),
)
async def connect(
    request: Request,
    backend: Served,
    browser: FromBrowser,
    facts: Facts,
    ad: Annotated[Id | None, Query(description="An ad that starts with the first frame.")] = None,
) -> Response:
    """Starts WebRTC (WHIP, RFC 9725). With a visit's token it is that session's camera. With a platform key it is a
    stream of your own: live verdicts come on the data channel, and nothing is stored.
    """
    with refusals_counted():
        tenant, open_session = await backend.app.streams.over_webrtc(browser, facts, ad)
    _check_type(request, _SDP)
    if len(offer := await request.body()) > MAX_OFFER_BYTES:
        raise TooLargeError(f"an offer can have at most {MAX_OFFER_BYTES} bytes")
    if backend.router and (passed_on := await backend.router.pass_on(backend.router.emptiest(), request)):
        return passed_on
    host = backend.settings.public_address or routing.reached_at(request)
    name, answer = await backend.whip.open(tenant, offer.decode(errors="replace"), open_session, host, ad)
    answer = await backend.public_addresses.added_to(answer)
    return Response(answer, 201, {"Location": f"{request.url.path}/{name}"} | turn.links(backend.settings), _SDP)


@router.get("/whip", status_code=204, include_in_schema=False)
@router.get("/whip/{connection}", status_code=204, include_in_schema=False)
async def nothing_to_get() -> None:
    """RFC 9725 asks for an empty success."""


@router.options("/whip", include_in_schema=False)
async def what_to_post() -> Response:
    """For clients that ask before they offer. A browser's preflight is answered before it gets here."""
    return Response(headers={"Accept-Post": _SDP})


@router.patch("/whip/{connection}", status_code=204, include_in_schema=False)
async def trickle(request: Request, app: App, browser: FromBrowser) -> None:
    """Candidates are dropped, like those in the offer. `If-Match: *` marks a restart."""
    await app.streams.over_webrtc(browser, DeviceFacts())
    _check_type(request, _ICE_FRAGMENT)
    if request.headers.get("if-match", "").strip('"') == "*":
        raise HTTPException(422, "ICE cannot be restarted; send a new offer")


@router.delete("/whip/{connection}", response_model=dict[str, Any])
async def disconnect(connection: str, backend: Served, browser: FromBrowser) -> Response:
    """For a stream of your own, gives its final verdicts, and can be repeated for ten minutes."""
    tenant, _ = await backend.app.streams.over_webrtc(browser, DeviceFacts())
    return Response(await backend.whip.end(tenant, connection), media_type="application/json")


@media.get("/media/{signed}")
async def ad_video(app: App, signed: str) -> FileResponse:
    file, media_type = await app.ads.video(signed)
    return FileResponse(file, media_type=media_type, headers={"Cache-Control": "private, max-age=900"})

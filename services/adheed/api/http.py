"""The HTTP API."""

import dataclasses
from dataclasses import dataclass
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import prometheus_client
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException as StarletteHTTPException

from adheed.api import keys
from adheed.api.whip import Whip
from adheed.errors import BusyError, InputError
from adheed.stages.client import SharedStages
from adheed.verdicts.device import Camera, Device, DeviceFacts

MAX_OFFER_BYTES = 64 << 10
_SDP = "application/sdp"
_SDP_BODY = {"content": {_SDP: {"schema": {"type": "string"}}}}


@dataclass(frozen=True)
class Backend:
    key: str
    whip: Whip
    stages: SharedStages
    grpc_port: int
    public_address: str | None


async def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


Served = Annotated[Backend, Depends(_backend)]


async def _authorised(
    request: Request, backend: Served, _: Annotated[Any, Depends(HTTPBearer(auto_error=False))]
) -> None:
    if not keys.accepts(backend.key, request.headers.get("authorization", "")):
        raise HTTPException(401, "send the header `Authorization: Bearer KEY`", {"WWW-Authenticate": "Bearer"})


ops = APIRouter(tags=["operations"])
v1 = APIRouter(prefix="/v1", dependencies=[Depends(_authorised)])


@ops.get("/healthz")
async def healthz() -> dict[str, str]:
    """The process is alive."""
    return {"status": "ok"}


@ops.get("/readyz")
async def readyz(backend: Served) -> dict[str, str]:
    """The models are loaded, and every remote stage passes its health check."""
    if unhealthy := await backend.stages.unhealthy():
        raise HTTPException(503, f"these stages do not answer: {', '.join(unhealthy)}")
    return {"status": "ready"}


@ops.get("/metrics", response_class=Response)
async def metrics() -> Response:
    """For Prometheus."""
    return Response(prometheus_client.generate_latest(), media_type=prometheus_client.CONTENT_TYPE_LATEST)


@v1.get("/service")
async def service(backend: Served) -> dict[str, str | int]:
    """The version, and where the gRPC stream is."""
    return {"version": version("adheed"), "grpc_port": backend.grpc_port}


@v1.post(
    "/whip",
    status_code=201,
    response_class=Response,
    responses={201: _SDP_BODY},
    openapi_extra={"requestBody": _SDP_BODY | {"required": True}},
)
async def open_session(
    request: Request,
    backend: Served,
    device: Device | None = None,
    camera: Camera | None = None,
    screen_width_cm: float = 0,
    screen_height_cm: float = 0,
) -> Response:
    """Starts a WebRTC session (WHIP, RFC 9725). Live verdicts come on a data channel named `adheed`."""
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != _SDP:
        raise HTTPException(415, f"the offer's Content-Type must be {_SDP}")
    offer = b""
    async for chunk in request.stream():
        offer += chunk
        if len(offer) > MAX_OFFER_BYTES:
            raise HTTPException(413, f"an offer can have at most {MAX_OFFER_BYTES} bytes")
    screen = screen_width_cm, screen_height_cm
    facts = DeviceFacts(device, camera, screen if any(screen) else None)
    host = backend.public_address or request.scope["server"][0]  # the address that this client reached us on
    name, answer = await backend.whip.open(offer.decode(errors="replace"), facts, host)
    return Response(answer, 201, {"Location": f"{request.url.path}/{name}"}, _SDP)


@v1.get("/whip", status_code=204, include_in_schema=False)
@v1.get("/whip/{session}", status_code=204, include_in_schema=False)
async def nothing_to_get() -> None:
    """RFC 9725 asks for an empty success."""


@v1.delete("/whip/{session}")
async def end_session(session: str, backend: Served) -> dict[str, Any]:
    """Ends the session, and gives its final verdicts. It can be repeated for ten minutes."""
    outcome = await backend.whip.end(session)
    if outcome is None:
        raise HTTPException(404, "there is no such session, or it ended over ten minutes ago")
    return {"verdicts": [v.to_json() for v in outcome.verdicts], "summary": dataclasses.asdict(outcome.summary)}


async def _problem(_: Request, error: Exception) -> JSONResponse:
    status, detail, headers = 400, str(error), None
    if isinstance(error, StarletteHTTPException):
        status, detail, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, RequestValidationError):
        detail = "; ".join(f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())
    elif isinstance(error, BusyError):
        status, headers = 503, {"Retry-After": "5"}
    body = {"title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    return JSONResponse(body, status, headers, "application/problem+json")


def application(backend: Backend) -> FastAPI:
    # FastAPI's own documentation pages load scripts from a third party.
    app = FastAPI(title="adheed", version=version("adheed"), docs_url=None, redoc_url=None)
    app.state.backend = backend
    for kind in (StarletteHTTPException, RequestValidationError, InputError, BusyError):
        app.add_exception_handler(kind, _problem)
    # Any page may call, since a call proves itself with the key and never with a cookie.
    app.add_middleware(
        CORSMiddleware,
        allow_origins=["*"],
        allow_methods=["GET", "POST", "DELETE"],
        allow_headers=["Authorization", "Content-Type"],
        expose_headers=["Location", "Retry-After"],
    )
    app.include_router(ops)
    app.include_router(v1)
    app.mount("/try", StaticFiles(directory=Path(__file__).parents[1] / "web" / "try", html=True))
    return app

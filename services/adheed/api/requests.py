"""What the HTTP routes take from a request."""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import urlsplit

from fastapi import Depends, Header, HTTPException, Query, Request
from fastapi.dependencies.models import Dependant
from fastapi.security import HTTPBearer

from adheed import metrics
from adheed.api.routing import WorkerRouter
from adheed.application import Application
from adheed.errors import InputError, StoreUnavailableError
from adheed.ingest import receiving
from adheed.ingest.public_addresses import PublicAddresses
from adheed.schema.base import Problem
from adheed.sessions.visits import Browser
from adheed.sessions.whip import Whip
from adheed.settings import Settings
from adheed.stages.client import SharedStages
from adheed.studies import access
from adheed.verdicts.device import Camera, Device, DeviceFacts

PROBLEM_JSON = "application/problem+json"
PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {
        "description": "A problem, with a stable `code`.",
        "content": {PROBLEM_JSON: {"schema": Problem.model_json_schema()}},
    }
    for status in ("4XX", "503")
}


@dataclass(frozen=True)
class Backend:
    app: Application
    whip: Whip
    stages: SharedStages
    grpc_port: int
    settings: Settings
    router: WorkerRouter | None
    public_addresses: PublicAddresses


@contextmanager
def refusals_counted() -> Iterator[None]:
    """Around the check of a new session's credential: its first call to the store. Slots counts the other causes."""
    try:
        yield
    except StoreUnavailableError:
        metrics.SESSIONS_REFUSED.labels("store").inc()
        raise


def raw_body(media_type: str) -> dict[str, Any]:
    return {
        "requestBody": {"required": True, "content": {media_type: {"schema": {"type": "string", "format": "binary"}}}}
    }


async def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


Served = Annotated[Backend, Depends(_backend)]


async def _application(backend: Served) -> Application:
    return backend.app


async def _credential(request: Request, _: Annotated[Any, Depends(HTTPBearer(auto_error=False))]) -> str:
    return access.bearer(request.headers.get("authorization", ""))


async def _site(request: Request, backend: Served) -> str:
    return (backend.settings.public_url or str(request.base_url)).rstrip("/")


App = Annotated[Application, Depends(_application)]
Credential = Annotated[str, Depends(_credential)]
Site = Annotated[str, Depends(_site)]


async def _caller(app: App, key: Credential) -> access.Caller:
    return await app.access.caller(key)


async def _browser(request: Request, token: Credential, site: Site) -> Browser:
    origin = request.headers.get("origin")
    ours = not origin or origin.partition("://")[2] in (urlsplit(site).netloc, request.headers.get("host"))
    return Browser(token, None if ours else origin)


async def _body(request: Request, _: Annotated[access.Caller, Depends(_caller)]) -> AsyncIterator[bytes]:
    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        raise HTTPException(415, "send the file itself as the body, and not a form: curl --data-binary @FILE")
    receiving.check_size(int(request.headers.get("content-length", 0)))
    return request.stream()


async def _known_query(request: Request) -> None:
    if unknown := request.query_params.keys() - _query_names(request.scope["route"].dependant):
        raise InputError(f"this call has no parameter {min(unknown)!r}")


def _query_names(needs: Dependant) -> set[str]:
    return {field.alias for field in needs.query_params}.union(*map(_query_names, needs.dependencies))


async def _facts(
    device: Device | None = None, camera: Camera | None = None, screen_width_cm: float = 0, screen_height_cm: float = 0
) -> DeviceFacts:
    screen = screen_width_cm, screen_height_cm
    return DeviceFacts(device, camera, screen if any(screen) else None)


Caller = Annotated[access.Caller, Depends(_caller)]
FromBrowser = Annotated[Browser, Depends(_browser)]
Upload = Annotated[AsyncIterator[bytes], Depends(_body)]
ONLY_KNOWN_QUERY = Depends(_known_query)
Facts = Annotated[DeviceFacts, Depends(_facts)]
RetryKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        max_length=255,
        description="A repeat with the same key, within a day, creates nothing.",
    ),
]
After = Annotated[str, Query(pattern=r"^[\w.-]{0,100}$", description="The last page's `next`.")]
Limit = Annotated[int, Query(ge=1, le=1000)]

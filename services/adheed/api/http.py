"""The HTTP application: its routes, errors, limits and headers."""

import re
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException as StarletteHTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from adheed import errors
from adheed.api import analyst_routes, browser_routes, ops_routes, platform_routes
from adheed.api.requests import PROBLEM_JSON, Backend
from adheed.schema.base import Problem

MAX_BODY_BYTES = 1 << 20
# These have a limit of their own, and are read only after the key is checked.
_UPLOADS = re.compile(r"/v1/studies/[^/]+/(segments|ads/[^/]+/video|sessions/[^/]+/recordings)")
_FOR_OTHER_SITES = ("/v1/visit", "/v1/whip", "/sdk/")
_WEB = Path(__file__).parents[1] / "web"
_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"referrer-policy", b"no-referrer")]
_STATUS = {
    errors.TooLargeError: 413,
    errors.InputError: 400,
    errors.UnauthenticatedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.AdheedError: 503,
}
# A balancer that works by connection can take the next try elsewhere only if this one is closed.
_EXTRA_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "5", "Connection": "close"}}
_CODES = {404: "not_found", 405: "wrong_method", 413: "too_large", 415: "wrong_media_type"}


async def _problem(_: Request, error: Exception) -> JSONResponse:
    status = 400
    code = errors.InputError.code
    detail = str(error)
    headers = {}
    if isinstance(error, errors.AdheedError):
        status = next(status for kind, status in _STATUS.items() if isinstance(error, kind))
        code = error.code
    elif isinstance(error, StarletteHTTPException):
        status = error.status_code
        detail = error.detail
        headers = dict(error.headers or {})
        code = _CODES.get(status, code)
    elif isinstance(error, RequestValidationError):
        status, detail = _explained(error)
        code = _CODES.get(status, code)
    problem = Problem(
        title=HTTPStatus(status).phrase, status=status, code=code, detail=detail.encode(errors="replace").decode()
    )
    return JSONResponse(problem.model_dump(), status, headers | _EXTRA_HEADERS.get(status, {}), PROBLEM_JSON)


def _explained(error: RequestValidationError) -> tuple[int, str]:
    first = error.errors()[0]
    if isinstance(error.body, bytes) and error.body:
        return 415, "send JSON, with the header Content-Type: application/json"
    if first["type"] == "json_invalid":
        return 400, f"the body is not JSON: {first['ctx']['error']}, at character {first['loc'][-1]}"
    if first["loc"][0] == "path":
        return 400, f"give the {first['loc'][1]}'s id, not its name: up to 64 letters, digits, - and _"
    return 400, errors.explain(error.errors())


class _Edge:
    """Limits bodies, and opens the browsers' paths, and no others, to other sites.

    A preflight brings no token, so any site passes it. The call itself is checked against its study's origins.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._shared = CORSMiddleware(
            app,
            allow_origins=["*"],
            allow_methods=["GET", "POST", "PATCH", "DELETE"],
            allow_headers=["Authorization", "Content-Type", "If-Match"],
            expose_headers=["Link", "Location", "Retry-After"],
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        received = 0
        upload = _UPLOADS.fullmatch(path)
        caching = b"no-store" if path.startswith("/v1/") else b"no-cache"

        async def limited() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MAX_BODY_BYTES and not upload:
                raise HTTPException(413, f"a request can have at most {MAX_BODY_BYTES} bytes")
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = list(message["headers"])
                if b"cache-control" not in dict(headers):
                    headers.append((b"cache-control", caching))
                message["headers"] = headers + _HEADERS
            await send(message)

        await (self._shared if path.startswith(_FOR_OTHER_SITES) else self._app)(scope, limited, with_headers)


def application(backend: Backend) -> FastAPI:
    # FastAPI's own documentation pages load scripts from a third party.
    app = FastAPI(
        title="adheed",
        version=version("adheed"),
        docs_url=None,
        redoc_url=None,
        # A collector that a cluster injects would get refused requests' values, and the tokens in ads' addresses.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.backend = backend
    for kind in (StarletteHTTPException, RequestValidationError, ClientDisconnect, errors.AdheedError):
        app.add_exception_handler(kind, _problem)
    app.add_middleware(_Edge)
    for router in (
        ops_routes.router,
        platform_routes.router,
        analyst_routes.router,
        analyst_routes.pages,
        browser_routes.router,
        browser_routes.media,
    ):
        app.include_router(router)
    for folder in ("sdk", "watch", "try", "dashboard"):
        app.mount(f"/{folder}", StaticFiles(directory=_WEB / folder, html=True))
    return app

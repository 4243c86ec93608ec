"""The paths that balancers and Prometheus use."""

import ipaddress

import prometheus_client
from fastapi import APIRouter, Request, Response

from adheed import errors
from adheed.api.requests import PROBLEMS, Credential, Served
from adheed.metrics import exposition
from adheed.settings import Settings
from adheed.stages import client

router = APIRouter(tags=["operations"])


@router.get("/healthz")
async def healthz() -> dict[str, str]:
    """The process is alive."""
    return {"status": "ok"}


@router.get("/readyz", responses=PROBLEMS)
async def readyz(backend: Served, stages: bool = True) -> dict[str, str]:
    """The models are warm, the store and every remote stage answer, and the server is not stopping.

    A balancer should pass `stages=false`: all servers share the stages, and would all be taken out with one.
    """
    if backend.app.slots.draining:
        raise errors.DrainingError
    await backend.app.data.check()
    if stages and (faults := await client.faults(backend.stages.remotes)):
        raise errors.StageUnavailableError(faults)
    return {"status": "ready"}


@router.get("/metrics", response_class=Response, responses=PROBLEMS)
async def metrics(request: Request, backend: Served, key: Credential) -> Response:
    """For Prometheus. From the internet, or through a proxy, it needs a key."""
    if _from_outside(request, backend.settings):
        await backend.app.access.caller(key)
    return Response(exposition(), media_type=prometheus_client.CONTENT_TYPE_LATEST)


def _from_outside(request: Request, settings: Settings) -> bool:
    forwarded = any(name in request.headers for name in ("forwarded", "x-forwarded-for", "x-real-ip"))
    by_public_name = f"https://{request.headers.get('host')}" == (settings.public_url or "").rstrip("/")
    return forwarded or by_public_name or not request.client or ipaddress.ip_address(request.client.host).is_global

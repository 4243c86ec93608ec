"""What `adheed doctor` checks. Each check does what the service would, and keeps nothing."""

from __future__ import annotations

import socket
import tempfile
from collections.abc import AsyncIterator
from contextlib import ExitStack, aclosing

from adheed import tls
from adheed.errors import AdheedError
from adheed.face import weights
from adheed.face.provider import Provider
from adheed.ingest.shared_port import RECEIVE_BUFFER_BYTES, bound_socket
from adheed.processes import cores
from adheed.server import service
from adheed.settings import Settings
from adheed.stages import client
from adheed.stages.stages import FACE
from adheed.storage import base, records
from adheed.storage.opening import check_safe, open_store
from adheed.storage.rows import Meta
from adheed.verdicts import profile

OK = "ok"
WARNING = "warn"
FAILED = "FAIL"


class _Doubt(AdheedError):
    """The service would start."""


async def run(settings: Settings) -> AsyncIterator[tuple[str, str, str]]:
    """Each check's name, outcome and detail."""
    for check in (_weights, _provider, _profile, _cores, _ports, _tls, _store, _folders, _stages):
        try:
            outcome = OK
            detail = await check(settings)
        except AdheedError as error:
            outcome = WARNING if isinstance(error, _Doubt) else FAILED
            detail = str(error)
        yield check.__name__[1:], outcome, detail


async def _weights(settings: Settings) -> str:
    if FACE in client.addresses(settings):
        return "not needed: the face stage is elsewhere"
    weights.load(settings.models)
    return f"verified in {settings.models or weights.default_folder()}"


async def _provider(settings: Settings) -> str:
    if FACE in client.addresses(settings):
        return "not needed: the face stage is elsewhere"
    from adheed.face import runtime
    from adheed.face.engine import FaceEngine

    provider = FaceEngine(settings.models, settings.provider).provider
    if settings.provider is Provider.AUTO and provider is Provider.CPU and runtime.cuda_present():
        raise _Doubt("cpu, though there is a GPU: its libraries did not load; install adheed[gpu]")
    return provider.value


async def _profile(settings: Settings) -> str:
    return ", ".join(f"{name} {value}" for name, value in profile.load(settings.profile).versions.items())


async def _cores(settings: Settings) -> str:
    found = f"{settings.workers} worker(s) on {cores()} core(s)"
    if settings.workers > cores():
        raise _Doubt(f"{found}: each counts on a whole core, so too many sessions would be admitted")
    return found


async def _ports(settings: Settings) -> str:
    host = settings.host
    last = settings.port + settings.workers - 1
    with ExitStack() as stack:
        for port in (settings.port, settings.wanted_grpc_port):
            stack.enter_context(service.listen(host, port))
        udp_ports = range(settings.port, last + 1) if settings.port else [0]
        udp = [stack.enter_context(bound_socket(host, port)) for port in udp_ports]
        buffer = udp[0].getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF)
    found = (
        f"TCP {settings.port} and {settings.wanted_grpc_port}, and UDP {settings.port} to {last}, are free on {host}"
    )
    if buffer < RECEIVE_BUFFER_BYTES:
        raise _Doubt(f"{found}; but a busy worker may lose packets unless net.core.rmem_max is {RECEIVE_BUFFER_BYTES}")
    return found


async def _tls(settings: Settings) -> str:
    if tls.for_public(settings):
        return "on, for HTTP and gRPC"
    if not settings.on_loopback and not (settings.public_url or "").startswith("https:"):
        raise _Doubt("off, and public_url is not https: browsers give the camera only to https pages")
    return "off"


async def _store(settings: Settings) -> str:
    async with aclosing(open_store(settings)) as store:
        await check_safe(store, settings)
        if raw := await base.value(store, records.META):
            records.check_format(Meta.model_validate_json(raw), "store")
        kind = "Redis" if settings.store else "SQLite"
        state = "in use" if raw else "new"
        found = f"{kind} answers, and is {state}"
        if dangers := await store.dangers():
            raise _Doubt(f"{found}; but {'; '.join(dangers)}")
    return found


async def _folders(settings: Settings) -> str:
    for folder in (settings.data_folder, settings.media_folder):
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise AdheedError(f"cannot write in {folder}: {error.strerror}") from error
    return f"{settings.data_folder} and {settings.media_folder} can be written"


async def _stages(settings: Settings) -> str:
    async with client.channels(settings) as channels:
        if faults := await client.faults(channels):
            raise AdheedError(faults)
        return f"these answer: {', '.join(channels)}" if channels else "all in process"

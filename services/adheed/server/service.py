"""Starts and stops the whole service."""

from __future__ import annotations

import asyncio
import errno
import gc
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, contextmanager
from dataclasses import dataclass

import structlog
import uvicorn

from adheed import metrics, processes, wire
from adheed.api import grpc_api, http
from adheed.api.requests import Backend
from adheed.api.routing import WorkerRouter
from adheed.application import Application
from adheed.errors import AdheedError
from adheed.face.jobs import Engine
from adheed.ingest.public_addresses import PublicAddresses
from adheed.ingest.shared_port import SharedPort
from adheed.server import first_key
from adheed.sessions.whip import Whip
from adheed.settings import Settings
from adheed.stages import client
from adheed.storage import records
from adheed.storage.opening import check_safe, open_store
from adheed.verdicts import profile as profiles


@dataclass(frozen=True)
class Place:
    url: str
    udp_port: int
    grpc_port: int


@dataclass(frozen=True)
class Running(Place):
    app: Application


class _Http(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The command line stops the service, and HTTP only as one part of it."""
        yield


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        hint = "; a server takes its port and the next, for gRPC" if error.errno == errno.EADDRINUSE else ""
        raise AdheedError(f"cannot listen on {wire.address(host, port)}: {error.strerror}{hint}") from error
    # asyncio sets this only on sockets that it made. Without it every small answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def scheme(settings: Settings) -> str:
    return "https" if settings.tls_cert else "http"


def run(
    settings: Settings,
    make_engine: Callable[[], Engine],
    ready: Callable[[Place], None],
    listener: socket.socket | None = None,
    router: WorkerRouter | None = None,
) -> None:
    """As all that this process does, until it is told to stop."""

    async def serve() -> None:
        async with running(settings, make_engine, listener, router) as up:
            gc.freeze()  # Or each full collection walks every library, and holds up live sessions.
            stop = processes.Stop()
            ready(Place(up.url, up.udp_port, up.grpc_port))
            await stop.asked.wait()
            metrics.DRAINING.set(1)
            structlog.get_logger().info("draining", sessions=up.app.slots.active)
            await up.app.connections.drain(settings.drain_seconds, stop.hurried)

    asyncio.run(serve())


@asynccontextmanager
async def running(
    settings: Settings,
    make_engine: Callable[[], Engine],
    listener: socket.socket | None = None,
    router: WorkerRouter | None = None,
) -> AsyncIterator[Running]:
    host = settings.host
    index = router.index if router else 0
    profile = profiles.load(settings.profile)
    async with AsyncExitStack() as stack:
        listeners = [stack.enter_context(listener or listen(host, settings.port))]
        udp_port = settings.port + index if settings.port else 0
        udp = await stack.enter_async_context(SharedPort.opened(host, udp_port))
        data = await stack.enter_async_context(records.opened(open_store(settings)))
        await check_safe(data.store, settings)
        stages = await stack.enter_async_context(client.connect(settings, make_engine))
        application = Application(data, stages, profile, settings)
        await application.journal.begin()
        await first_key.ensure(settings.data_folder, application.access)
        if router:
            application.slots.report = router.report
            router.socket(index).unlink(missing_ok=True)
            listeners.append(
                stack.enter_context(socket.create_server(str(router.socket(index)), family=socket.AF_UNIX))
            )
        await stack.enter_async_context(application.upkeep())
        whip = await stack.enter_async_context(aclosing(Whip(udp, application.rpc)))
        grpc_port = await stack.enter_async_context(grpc_api.serving(application, settings, bool(router)))
        metrics.PROFILE.labels(**profile.versions).set(1)
        for stage in stages.remotes:
            metrics.REMOTE_STAGE.labels(stage).set(1)
        stack.enter_context(metrics.WORKERS.track_inprogress())

        config = uvicorn.Config(
            http.application(
                Backend(application, whip, stages, grpc_port, settings, router, PublicAddresses(settings))
            ),
            log_config=None,
            access_log=False,
            lifespan="off",
            timeout_graceful_shutdown=2,
            ssl_certfile=settings.tls_cert,
            ssl_keyfile=settings.tls_key,
        )
        server = _Http(config)
        url = f"{scheme(settings)}://{wire.address(host, listeners[0].getsockname()[1])}"
        serving = asyncio.create_task(server.serve(listeners))
        try:
            yield Running(url, udp.port, grpc_port, application)
        finally:
            await application.connections.drain(0, asyncio.Event())
            server.should_exit = True
            await serving

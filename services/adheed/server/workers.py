"""Runs the service as several processes, one for each core, and replaces any that dies."""

from __future__ import annotations

import dataclasses
import math
import multiprocessing
import os
import signal
import socket
import tempfile
from collections.abc import Callable, MutableSequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import cast

import structlog

from adheed import logs, metrics, processes
from adheed.api.routing import WorkerRouter
from adheed.errors import AdheedError
from adheed.face.jobs import Engine
from adheed.server import service
from adheed.settings import Settings

_SPAWN = multiprocessing.get_context("spawn")
_RETRY_SECONDS = 1


def run(settings: Settings, make_engine: Callable[[], Engine], ready: Callable[[service.Place], None]) -> None:
    """Until SIGTERM or Ctrl-C. Workers share the HTTP and gRPC ports, and each has a UDP port of its own."""
    running: dict[int, BaseProcess] = {}

    def pass_on(number: int, _: object = None) -> None:
        for worker in running.values():
            if worker.pid and worker.is_alive():
                os.kill(worker.pid, number)

    def stop(number: int, _: object) -> None:
        _on_signals(pass_on)
        pass_on(number)
        raise KeyboardInterrupt

    def wait_for_all() -> None:
        pass_on(signal.SIGTERM)
        for worker in running.values():
            if worker.pid:
                worker.join()

    _on_signals(stop)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        listener = stack.enter_context(service.listen(settings.host, settings.port))
        # Workers share it by SO_REUSEPORT, which would let them join another server's unnoticed.
        with service.listen(settings.host, settings.wanted_grpc_port) as probe:
            settings = dataclasses.replace(settings, grpc_port=probe.getsockname()[1])
        folder = os.environ[metrics.SHARED_FOLDER] = stack.enter_context(tempfile.TemporaryDirectory())
        sessions = cast(MutableSequence[float], _SPAWN.RawArray("d", [math.inf] * settings.workers))
        stack.callback(wait_for_all)

        def start(index: int) -> service.Place:
            ours, theirs = _SPAWN.Pipe(duplex=False)
            given = (
                settings,
                make_engine,
                listener,
                WorkerRouter(index, service.scheme(settings), Path(folder), sessions),
                theirs,
            )
            running[index] = _SPAWN.Process(target=_work, args=given)
            with ours:
                with theirs:
                    running[index].start()
                try:
                    said: service.Place | str = ours.recv()
                except EOFError:
                    said = f"worker {index} stopped as it started"
            if isinstance(said, str):
                raise AdheedError(said)
            return said

        # In turn, so that the first alone makes the key and fetches the models.
        places = [start(index) for index in range(settings.workers)]
        ready(places[0])
        while True:
            ended = wait([worker.sentinel for worker in running.values()])
            dead = {index: worker for index, worker in running.items() if worker.sentinel in ended}
            for index, worker in dead.items():
                worker.join()
                structlog.get_logger().error("worker ended; starting another", worker=index, status=worker.exitcode)
                sessions[index] = math.inf
                metrics.forget_worker(worker.pid)
                try:
                    start(index)
                except AdheedError as error:
                    structlog.get_logger().error("worker did not start", worker=index, cause=str(error))
                    wait([], _RETRY_SECONDS)


def _on_signals(handler: Callable[[int, object], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handler)


def _work(
    settings: Settings,
    make_engine: Callable[[], Engine],
    listener: socket.socket,
    router: WorkerRouter,
    parent: Connection,
) -> None:
    processes.follow_parent()
    logs.configure(settings.log_level, worker=router.index)
    try:
        service.run(settings, make_engine, parent.send, listener, router)
    except AdheedError as error:
        parent.send(str(error))

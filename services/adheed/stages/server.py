"""One stage as a gRPC server."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import grpc

from adheed import logs, tls, wire
from adheed.errors import InputError, StageUnavailableError
from adheed.face.jobs import Engine
from adheed.settings import Settings
from adheed.stages import in_process, messages
from adheed.stages.batching import Batcher
from adheed.stages.stages import FACE, NAMES, SESSIONS_HEADER, check_name
from adheed.v1 import face_pb2, face_pb2_grpc, signal_pb2, signal_pb2_grpc

Context = grpc.aio.ServicerContext[Any, Any]

_FIRST_PORT = 7001
# A caller looks our name up again only when a connection ends, and that is how it finds new replicas.
_OPTIONS = [("grpc.max_connection_age_ms", 60_000)]


class _Stage(face_pb2_grpc.FaceServiceServicer, signal_pb2_grpc.SignalServiceServicer):
    def __init__(self, stage: str, ask: Batcher[Any, Any]) -> None:
        self._stage, self._ask = stage, ask

    async def Measure(self, request: face_pb2.MeasureRequest, context: Context) -> face_pb2.MeasureResponse:
        return messages.measure_response(await self._work(partial(messages.face_jobs, request), context))

    async def Score(self, request: signal_pb2.ScoreRequest, context: Context) -> signal_pb2.ScoreResponse:
        return messages.score_response(await self._work(partial(messages.windows, self._stage, request), context))

    async def _work(self, jobs: Callable[[], Sequence[Any]], context: Context) -> list[Any]:
        said = {name: str(value) for name, value in context.invocation_metadata() or ()}
        try:
            answers, sessions = [], iter(said.get(SESSIONS_HEADER, "").split(","))
            for job in jobs():
                logs.SESSION.set(next(sessions, "")[:64])
                answers.append(self._ask(job))
            return await asyncio.gather(*answers)
        except InputError as error:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
        except StageUnavailableError as error:  # Another replica may be well.
            await context.abort(grpc.StatusCode.UNAVAILABLE, str(error))


@asynccontextmanager
async def serving(stage: str, make_engine: Callable[[], Engine], settings: Settings) -> AsyncIterator[int]:
    """Gives the port."""
    check_name(stage)
    credentials = tls.for_stage(settings)
    if not (settings.on_loopback or credentials):
        raise InputError("off loopback, a stage needs stage_secret, or stage_ca with stage_cert and stage_key")
    async with in_process.batched(stage, make_engine, "server") as ask:
        server, servicer = wire.server(more=_OPTIONS), _Stage(stage, ask)
        if stage == FACE:
            face_pb2_grpc.add_FaceServiceServicer_to_server(servicer, server)
            service = face_pb2.DESCRIPTOR.services_by_name["FaceService"].full_name
        else:
            signal_pb2_grpc.add_SignalServiceServicer_to_server(servicer, server)
            service = signal_pb2.DESCRIPTOR.services_by_name["SignalService"].full_name
        port = _FIRST_PORT + NAMES.index(stage) if settings.stage_port is None else settings.stage_port
        bound = await wire.start(server, [service], settings.host, port, credentials)
        try:
            yield bound
        finally:
            await server.stop(grace=2)

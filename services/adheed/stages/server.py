"""One stage as a gRPC server."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import grpc

from adheed import wire
from adheed.errors import InputError
from adheed.face.jobs import Engine
from adheed.face.tracker import Ask
from adheed.signals import registry
from adheed.stages import face, messages
from adheed.stages.stages import FACE
from adheed.v1 import face_pb2, face_pb2_grpc, signal_pb2, signal_pb2_grpc

Context = grpc.aio.ServicerContext[Any, Any]

# The work is done on the event loop itself: a stage is one core's worth, and a call takes milliseconds.


class _Face(face_pb2_grpc.FaceServiceServicer):
    def __init__(self, ask: Ask) -> None:
        self._ask = ask

    async def Measure(self, request: face_pb2.MeasureRequest, context: Context) -> face_pb2.MeasureResponse:
        try:
            return messages.measure_response(await asyncio.gather(*map(self._ask, messages.face_jobs(request))))
        except InputError as error:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))


class _Signal(signal_pb2_grpc.SignalServiceServicer):
    def __init__(self, stage: str) -> None:
        self._stage = stage

    async def Score(self, request: signal_pb2.ScoreRequest, context: Context) -> signal_pb2.ScoreResponse:
        try:
            return messages.score_response(registry.judge(self._stage, messages.windows(self._stage, request)))
        except InputError as error:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))


@asynccontextmanager
async def serving(stage: str, make_engine: Callable[[], Engine], host: str, port: int) -> AsyncIterator[int]:
    """Gives the port. The health service answers for the stage's name, so a caller can tell it has the right one."""
    async with AsyncExitStack() as stack:
        server = wire.server()
        if stage == FACE:
            ask = await stack.enter_async_context(face.batched(make_engine()))
            face_pb2_grpc.add_FaceServiceServicer_to_server(_Face(ask), server)
            service = face_pb2.DESCRIPTOR.services_by_name["FaceService"].full_name
        else:
            signal_pb2_grpc.add_SignalServiceServicer_to_server(_Signal(stage), server)
            service = signal_pb2.DESCRIPTOR.services_by_name["SignalService"].full_name
        bound = await wire.start(server, [service], host, port, alias=stage)
        stack.push_async_callback(server.stop, grace=2)
        yield bound

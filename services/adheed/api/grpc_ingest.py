"""The public gRPC stream: device facts, player events and frames in, verdicts out."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import grpc

from adheed import wire
from adheed.api import keys
from adheed.errors import BusyError, InputError
from adheed.ingest import grpc_messages as messages
from adheed.pipeline.live import LiveSession
from adheed.pipeline.sessions import Sessions
from adheed.v1 import ingest_pb2, ingest_pb2_grpc
from adheed.v1.ingest_pb2 import StreamRequest, StreamResponse
from adheed.verdicts.device import DeviceFacts
from adheed.verdicts.rule import Verdict

Context = grpc.aio.ServicerContext[StreamRequest, StreamResponse]


class _Ingest(ingest_pb2_grpc.IngestServiceServicer):
    def __init__(self, sessions: Sessions, key: str) -> None:
        self._sessions, self._key = sessions, key

    async def Stream(self, requests: AsyncIterator[StreamRequest], context: Context) -> None:  # type: ignore[override]
        metadata = dict(context.invocation_metadata() or ())
        if not keys.accepts(self._key, str(metadata.get("authorization", ""))):
            await context.abort(grpc.StatusCode.UNAUTHENTICATED, "send the metadata `authorization: Bearer KEY`")

        async def emit(verdict: Verdict) -> None:
            await context.write(StreamResponse(verdict=messages.verdict_message(verdict)))

        try:
            async with self._sessions.open("grpc", DeviceFacts(), emit) as session:
                fault = await _feed(session, requests)
                outcome = await session.finish()
                for verdict in outcome.verdicts:
                    await emit(verdict)
                await context.write(StreamResponse(summary=messages.summary_message(outcome.summary)))
        except BusyError as error:
            await context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, str(error))
        if fault:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, fault)


async def _feed(session: LiveSession, requests: AsyncIterator[StreamRequest]) -> str | None:
    """Stops at a bad message, and says what was wrong. What came before it still gets its final verdicts."""
    read, count = messages.FrameReader(), 0
    try:
        async for request in requests:
            count += 1
            match request.WhichOneof("message"):
                case "frame":
                    if (tick := session.choose(request.frame.capture_seconds)) is not None:
                        await session.see(tick, read(request.frame))
                case "event":
                    session.add_event(messages.event(request.event))
                case "facts":
                    session.timeline.set_facts(messages.facts(request.facts))
                case _:
                    raise InputError("it is empty")
    except InputError as error:
        return f"message {count}: {error}"
    return None


@asynccontextmanager
async def serving(sessions: Sessions, key: str, host: str, port: int) -> AsyncIterator[int]:
    server = wire.server()
    ingest_pb2_grpc.add_IngestServiceServicer_to_server(_Ingest(sessions, key), server)
    bound = await wire.start(server, ingest_pb2.DESCRIPTOR.services_by_name["IngestService"].full_name, host, port)
    try:
        yield bound
    finally:
        await server.stop(grace=1)

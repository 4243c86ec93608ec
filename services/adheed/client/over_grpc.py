"""Streams raw frames over gRPC, as fast as the server takes them."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator

import grpc
import httpx

from adheed import wire
from adheed.client.server import Server
from adheed.errors import AdheedError
from adheed.face.picture import Picture
from adheed.ingest import frames
from adheed.ingest import grpc_messages as messages
from adheed.measurements import TICKS_PER_SECOND
from adheed.v1 import ingest_pb2_grpc
from adheed.v1.ingest_pb2 import StreamRequest
from adheed.verdicts.device import DeviceFacts
from adheed.verdicts.rule import Verdict
from adheed.verdicts.timeline import Summary


async def address(server: Server, http: httpx.AsyncClient) -> str:
    return wire.address(server.host, (await http.get("/v1/service")).json()["grpc_port"])


def metadata(server: Server) -> tuple[tuple[str, str]]:
    return (("authorization", f"Bearer {server.key}"),)


def failure(error: grpc.aio.AioRpcError) -> AdheedError:
    code = dict(list(error.trailing_metadata() or ())).get("adheed-code", "")
    return AdheedError(f"the server answered {error.code().name}: {error.details()}", str(code))


async def stream(
    server: Server, facts: DeviceFacts, pictures: Iterator[tuple[int, Picture]], show: Callable[[Verdict], None]
) -> Summary:
    """`show` gets the live verdicts, then the final ones."""
    async with server.http() as http:
        where = await address(server, http)
    faults: list[AdheedError] = []

    async def requests() -> AsyncIterator[StreamRequest]:
        yield StreamRequest(facts=messages.facts_message(facts))
        try:
            while item := await asyncio.to_thread(next, pictures, None):
                tick, picture = item
                frame = messages.frame_message(tick / TICKS_PER_SECOND, picture.within(frames.MAX_LIVE_PIXELS))
                yield StreamRequest(frame=frame)
        except AdheedError as error:  # gRPC would swallow it, and cancel the call.
            faults.append(error)

    summary = None
    async with grpc.aio.insecure_channel(where, wire.CHANNEL_OPTIONS) as channel:
        call = ingest_pb2_grpc.IngestServiceStub(channel).Stream(requests(), metadata=metadata(server))
        try:
            async for response in call:
                if response.HasField("verdict"):
                    show(messages.verdict(response.verdict))
                else:
                    summary = messages.summary(response.summary)
        except grpc.aio.AioRpcError as error:
            raise failure(error) from error
    if faults or summary is None:
        raise faults[0] if faults else AdheedError("the server ended the stream without a summary")
    return summary

"""Streams raw frames over gRPC, as fast as the server takes them."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path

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


async def channel(server: Server, http: httpx.AsyncClient) -> grpc.aio.Channel:
    """A connection of its own, so that several spread over a server's workers. SSL_CERT_FILE holds as for HTTP."""
    service, trusted = (await http.get("/v1/service")).json(), os.environ.get("SSL_CERT_FILE")
    credentials = None
    if service["grpc_tls"]:
        credentials = grpc.ssl_channel_credentials(
            await asyncio.to_thread(Path(trusted).read_bytes) if trusted else None
        )
    options = [*wire.CHANNEL_OPTIONS, ("grpc.use_local_subchannel_pool", 1)]
    return wire.channel(wire.address(server.host, service["grpc_port"]), credentials, options)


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
        connection = await channel(server, http)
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
    async with connection:
        call = ingest_pb2_grpc.IngestServiceStub(connection).Stream(requests(), metadata=metadata(server))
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

"""A participant of a study who watches one long ad, through the same calls as a real one."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import grpc
import httpx

from adheed.client import over_grpc
from adheed.client.server import Server
from adheed.load import camera
from adheed.load.clips import EncodedClip
from adheed.v1 import ingest_pb2, ingest_pb2_grpc
from adheed.v1.ingest_pb2 import StreamRequest

AD = "ad"
# For the first frames, which the page's clock is tied to.
_BEFORE_AD_SECONDS = 0.5


@asynccontextmanager
async def watching(
    server: Server, http: httpx.AsyncClient, study: dict[str, Any], number: int, clip: EncodedClip, phase: int
) -> AsyncIterator[tuple[str, float]]:
    """Gives the session's id, and when its ad began by `time.monotonic`. JPEG clips go by gRPC."""
    made = await http.post(f"/v1/studies/{study['id']}/sessions", json={"participant": f"load-{number}"})
    session, consent = made.json(), {"version": study["consent"]["version"]}
    path = f"/v1/studies/{study['id']}/sessions/{session['id']}"
    if clip.codec == "jpeg":
        await http.post(f"{path}/consent", json=consent)
        way = _by_grpc(server, await over_grpc.channel(server, http), session, clip, phase)
    else:
        visit = await http.post("/v1/visit", headers={"Authorization": f"Bearer {session['link_token']}"})
        token = {"Authorization": f"Bearer {visit.json()['token']}"}
        await http.post("/v1/visit/consent", json=consent, headers=token)
        way = _by_webrtc(server, http, token, clip, phase)
    async with way as began:
        yield session["id"], began
    await http.post(f"{path}/end", json={"ending": "completed"})


@asynccontextmanager
async def _by_webrtc(
    server: Server, http: httpx.AsyncClient, token: dict[str, str], clip: EncodedClip, phase: int
) -> AsyncIterator[float]:
    addresses = []

    async def exchange(offer: str) -> str:
        answer = await http.post("/v1/whip", content=offer, headers=token | {"Content-Type": "application/sdp"})
        addresses.append(answer.headers["Location"])
        return answer.text

    async with camera.streaming(clip, phase, server.host, exchange) as send:
        send({"type": "device", "device": "desktop"})
        await asyncio.sleep(_BEFORE_AD_SECONDS)
        began = time.monotonic()
        send({"type": "event", "number": 1, "at": began, "kind": "playing", "ad": AD})
        yield began
        await http.delete(addresses[0], headers=token)


@asynccontextmanager
async def _by_grpc(
    server: Server, channel: grpc.aio.Channel, session: dict[str, Any], clip: EncodedClip, phase: int
) -> AsyncIterator[float]:
    admitted, over = asyncio.Event(), asyncio.Event()

    async def requests() -> AsyncIterator[StreamRequest]:
        yield StreamRequest(join=ingest_pb2.Join(study=session["study"], session=session["id"]))
        await admitted.wait()  # A write that crosses a refusal makes grpcio lose the refusal's status.
        yield StreamRequest(event=ingest_pb2.PlayerEvent(kind=ingest_pb2.EVENT_KIND_PLAYING, ad=AD))
        async for index, data in camera.in_real_time(clip, phase):
            if over.is_set():
                return
            frame = ingest_pb2.Frame(capture_seconds=index / clip.fps, format=ingest_pb2.FRAME_FORMAT_JPEG, data=data)
            yield StreamRequest(frame=frame)

    async with channel:
        call = ingest_pb2_grpc.IngestServiceStub(channel).Stream(requests(), metadata=over_grpc.metadata(server))
        try:
            await call.initial_metadata()
            admitted.set()
            began = time.monotonic()
            await call.read()  # its first verdict, or a refusal
            yield began
            over.set()
            while await call.read() is not grpc.aio.EOF:
                pass
        except grpc.aio.AioRpcError as error:
            raise over_grpc.failure(error) from error

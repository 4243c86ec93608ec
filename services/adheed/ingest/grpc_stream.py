"""Feeds a live session from the messages of a gRPC stream."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator

from adheed.errors import AdheedError, InputError
from adheed.ingest import grpc_messages as messages
from adheed.pipeline.live import LiveSession
from adheed.v1.ingest_pb2 import StreamRequest

_MILLISECONDS_FROM = 15  # The step at 60 frames a second, if it is not in seconds.


async def feed_until_stopped(
    session: LiveSession, first: StreamRequest | None, rest: AsyncIterator[StreamRequest]
) -> AdheedError | None:
    feeding = asyncio.create_task(_feed(session, first, rest))
    try:
        await asyncio.wait((feeding, session.stopped), return_when=asyncio.FIRST_COMPLETED)
        return session.stopped.result() if session.stopped.done() else feeding.result()
    finally:
        feeding.cancel()
        await asyncio.gather(feeding, return_exceptions=True)


async def _feed(
    session: LiveSession, first: StreamRequest | None, rest: AsyncIterator[StreamRequest]
) -> AdheedError | None:
    """Stops at a bad message, and says what was wrong. What came before it is not lost."""
    read = messages.FrameReader()
    count = 1 if first else 2
    firsts: list[float] = []
    try:
        request = first or await anext(rest, None)
        while request is not None:
            match request.WhichOneof("message"):
                case "frame":
                    _check_unit(firsts, request.frame.capture_seconds)
                    if (tick := session.choose(request.frame.capture_seconds)) is not None:
                        await session.see(tick, read(request.frame))
                case "event":
                    session.add_event(messages.event(request.event))
                case "facts":
                    session.set_facts(messages.facts(request.facts))
                case _:
                    raise InputError("it is empty, or a `join` that is not first")
            request = await anext(rest, None)
            count += 1
    except InputError as error:
        return InputError(f"message {count}: {error}", error.code)
    return None


def _check_unit(firsts: list[float], capture_seconds: float) -> None:
    """Milliseconds would pass for a long session with hardly any video."""
    if len(firsts) < 3:
        firsts.append(capture_seconds)
        if len(firsts) == 3 and min(firsts[1] - firsts[0], firsts[2] - firsts[1]) >= _MILLISECONDS_FROM:
            raise InputError(f"frames are {firsts[2] - firsts[1]:g} s apart; capture_seconds must be in seconds")

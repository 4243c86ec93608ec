"""Reaches each stage for a server with many sessions: over gRPC if it has an address, and in process if not."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from adheed import wire
from adheed.errors import StageUnavailableError
from adheed.face.jobs import Engine, FaceJob, FaceResult
from adheed.signals import registry
from adheed.signals.signal import Judgement, Window
from adheed.stages import face, messages
from adheed.stages.batching import Batcher
from adheed.stages.stages import FACE, NAMES, Stages
from adheed.v1 import face_pb2_grpc, signal_pb2_grpc

DEADLINE_SECONDS = 2.0
_CHANNEL_OPTIONS = [
    *wire.CHANNEL_OPTIONS,
    ("grpc.lb_policy_name", "round_robin"),
    # gRPC's own back-off grows to two minutes, and every second of it would be unmeasured.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
]

Response = TypeVar("Response")


@dataclass(frozen=True)
class SharedStages(Stages):
    channels: Mapping[str, grpc.aio.Channel]

    async def unhealthy(self) -> list[str]:
        """The remote stages that do not answer to their name."""
        healthy = await asyncio.gather(*(_healthy(stage, channel) for stage, channel in self.channels.items()))
        return [stage for stage, well in zip(self.channels, healthy, strict=True) if not well]


@asynccontextmanager
async def connect(addresses: Mapping[str, str], make_engine: Callable[[], Engine]) -> AsyncIterator[SharedStages]:
    async with AsyncExitStack() as stack:
        channels = {
            stage: await stack.enter_async_context(grpc.aio.insecure_channel(address, _CHANNEL_OPTIONS))
            for stage, address in addresses.items()
        }
        batchers: dict[str, Batcher[Any, Any]] = {}
        for stage in NAMES:
            call: Callable[[list[Any]], Awaitable[list[Any]]]
            if stage in channels and stage == FACE:
                call = partial(_measure_remotely, face_pb2_grpc.FaceServiceStub(channels[stage]))
            elif stage in channels:
                call = partial(_judge_remotely, signal_pb2_grpc.SignalServiceStub(channels[stage]), stage)
            elif stage == FACE:
                batchers[stage] = await stack.enter_async_context(face.batched(make_engine()))
                continue
            else:
                call = partial(_judge_here, stage)
            batcher = Batcher[Any, Any](stage, call, calls_at_once=2 if stage in channels else 1)
            batchers[stage] = await stack.enter_async_context(aclosing(batcher))
        yield SharedStages(batchers.pop(FACE), batchers, channels)


async def _judge_here(stage: str, windows: list[Window]) -> list[dict[str, Judgement]]:
    return registry.judge(stage, windows)


async def _measure_remotely(stub: Any, jobs: list[FaceJob]) -> list[FaceResult]:
    return messages.face_results(await _call(stub.Measure, messages.measure_request(jobs)))


async def _judge_remotely(stub: Any, stage: str, windows: list[Window]) -> list[dict[str, Judgement]]:
    return messages.judgements(await _call(stub.Score, messages.score_request(stage, windows)))


async def _call(method: Callable[..., Awaitable[Response]], request: object) -> Response:
    try:
        return await method(request, timeout=DEADLINE_SECONDS)
    except grpc.aio.AioRpcError as error:
        raise StageUnavailableError(f"{error.code().name}: {error.details()}") from error


async def _healthy(stage: str, channel: grpc.aio.Channel) -> bool:
    try:
        answer = await _call(health_pb2_grpc.HealthStub(channel).Check, health_pb2.HealthCheckRequest(service=stage))
    except StageUnavailableError:
        return False
    return bool(answer.status == health_pb2.HealthCheckResponse.SERVING)

"""Reaches each stage for a server with many sessions: over gRPC if it has an address, and in process if not."""

from __future__ import annotations

import asyncio
import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import grpc

from adheed import metrics, tls, wire
from adheed.errors import InputError, StageUnavailableError
from adheed.face.jobs import Engine
from adheed.settings import Settings, is_ip_address
from adheed.stages import batching, in_process, messages
from adheed.stages.batching import Batcher
from adheed.stages.stages import FACE, NAMES, SESSIONS_HEADER, Stages, check_name
from adheed.v1 import face_pb2_grpc, signal_pb2_grpc

DEADLINE_SECONDS = 2.0
_CALLS_AT_ONCE = 4
# Stages keep no state, so any call can be made again, and round robin takes it to another replica.
_RETRIES = {
    "maxAttempts": 4,
    "initialBackoff": "0.01s",
    "maxBackoff": "0.1s",
    "backoffMultiplier": 3,
    "retryableStatusCodes": ["UNAVAILABLE"],
}
_SERVICE_CONFIG = {
    "loadBalancingConfig": [{"round_robin": {}}],
    "methodConfig": [{"name": [{}], "retryPolicy": _RETRIES}],
}
_CHANNEL_OPTIONS = [
    *wire.CHANNEL_OPTIONS,
    ("grpc.service_config", json.dumps(_SERVICE_CONFIG)),
    ("grpc.service_config_disable_resolution", 1),
    ("grpc.per_rpc_retry_buffer_size", wire.MAX_MESSAGE_BYTES),  # By default a call with five crops is not retried.
    # gRPC's own back-off grows to two minutes, and every second of it would be unmeasured.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    # A replica whose machine has vanished sends no reset.
    ("grpc.keepalive_time_ms", 2000),
    ("grpc.keepalive_timeout_ms", 2000),
    ("grpc.http2.ping_timeout_ms", 2000),
]

# gRPC's own words name addresses, which /readyz must not show.
_NOT_LISTENING = re.compile("refused|resolv|timed out|timeout|unreachable|route", re.IGNORECASE)
_HINTS = dict.fromkeys(("INVALID_ARGUMENT", "UNIMPLEMENTED"), ": another stage or version is at its address")
_HINTS["UNAVAILABLE"] = ": are stage_secret or the certificates the same on both sides?"

Response = TypeVar("Response")
Remote = grpc.aio.Channel


@dataclass(frozen=True)
class SharedStages(Stages):
    remotes: Mapping[str, Remote]

    async def check_face(self) -> None:
        if FACE in self.remotes and (fault := await faults({FACE: self.remotes[FACE]})):
            metrics.SESSIONS_REFUSED.labels("face_stage").inc()
            raise StageUnavailableError(fault)


def addresses(settings: Settings) -> dict[str, str]:
    """gRPC's target for each stage that is elsewhere."""
    found = {}
    for text in settings.stage:
        name, _, places = (part.strip() for part in text.partition("="))
        each = [re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:.]+\]):\d{1,5}", place.strip()) for place in places.split(",")]
        if not all(each) or name in found:
            raise InputError(f"stage takes NAME=HOST:PORT, once for each stage, not {text!r}")
        check_name(name)
        hosts, places = [one[1] for one in each if one], ",".join(one[0] for one in each if one)
        if len(hosts) == 1:
            found[name] = f"dns:///{places}"
        elif all(map(is_ip_address, hosts)) or all(host.startswith("[") for host in hosts):
            found[name] = f"ipv{6 if '[' in places else 4}:{places}"
        else:
            raise InputError(f"a stage's replicas must be one name, or IP addresses of one kind, not {places!r}")
    return found


@asynccontextmanager
async def channels(settings: Settings) -> AsyncIterator[dict[str, Remote]]:
    credentials, options = tls.to_stages(settings)
    async with AsyncExitStack() as stack:
        yield {
            stage: await stack.enter_async_context(wire.channel(target, credentials, [*_CHANNEL_OPTIONS, *options]))
            for stage, target in addresses(settings).items()
        }


@asynccontextmanager
async def connect(settings: Settings, make_engine: Callable[[], Engine]) -> AsyncIterator[SharedStages]:
    async with channels(settings) as remotes, AsyncExitStack() as stack:
        batchers: dict[str, Batcher[Any, Any]] = {}
        for stage in NAMES:
            batchers[stage] = await stack.enter_async_context(
                aclosing(Batcher(stage, _caller(stage, remotes[stage]), _CALLS_AT_ONCE))
                if stage in remotes
                else in_process.batched(stage, make_engine, "caller")
            )
        yield SharedStages(batchers.pop(FACE), batchers, remotes)


async def faults(remotes: Mapping[str, Remote]) -> str:
    """What is wrong with the stages that do not answer an empty batch. Empty if all do."""

    async def fault(stage: str, remote: Remote) -> str:
        try:
            await _caller(stage, remote)([])
        except StageUnavailableError as error:
            status, _, details = str(error).partition(": ")
            unreachable = status == "UNAVAILABLE" and _NOT_LISTENING.search(details)
            return f"the {stage} stage does not answer ({status}{'' if unreachable else _HINTS.get(status, '')})"
        return ""

    return "; ".join(filter(None, await asyncio.gather(*(fault(*pair) for pair in remotes.items()))))


def _caller(stage: str, remote: Remote) -> Callable[[list[Any]], Awaitable[list[Any]]]:
    faces, signals = face_pb2_grpc.FaceServiceStub(remote), signal_pb2_grpc.SignalServiceStub(remote)

    async def call(jobs: list[Any]) -> list[Any]:
        if stage == FACE:
            return messages.face_results(await _call(faces.Measure, messages.measure_request(jobs)))
        return messages.judgements(await _call(signals.Score, messages.score_request(stage, jobs)))

    return call


async def _call(method: Callable[..., Awaitable[Response]], request: object) -> Response:
    metadata = ((SESSIONS_HEADER, ",".join(batching.SESSIONS.get())),)
    try:
        return await method(request, timeout=DEADLINE_SECONDS, metadata=metadata)
    except grpc.aio.AioRpcError as error:
        raise StageUnavailableError(f"{error.code().name}: {error.details()}") from error

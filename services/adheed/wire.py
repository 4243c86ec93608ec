"""What all gRPC adapters share: enums by name, and servers that start alike."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from typing import Any, TypeVar

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from adheed.errors import AdheedError, InputError

WireEnum = Any  # a generated enum, such as ingest_pb2.State
Options = Sequence[tuple[str, object]]
Member = TypeVar("Member", bound=Enum)

# Above the largest raw frame, and the largest batch for a stage.
MAX_MESSAGE_BYTES = 8 << 20
# A proxy from the environment must not come between us and a stage.
CHANNEL_OPTIONS = [("grpc.max_receive_message_length", MAX_MESSAGE_BYTES), ("grpc.enable_http_proxy", 0)]
_SERVER_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.keepalive_time_ms", 4000),  # with the next two, frees a vanished client's slot within 10 s
    ("grpc.keepalive_timeout_ms", 5000),
    ("grpc.http2.ping_timeout_ms", 5000),
    # Probes of bandwidth are pings too. Their answers wait behind frames, and on a slow link would time out.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 4 << 20),  # The window, which those probes would set.
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 1000),
]


def _prefix(wire: WireEnum) -> str:
    return str(wire.Name(0)).removesuffix("UNSPECIFIED")


def to_wire(wire: WireEnum, member: Enum | None) -> Any:
    return 0 if member is None else wire.Value(_prefix(wire) + member.name)


def word_to_wire(wire: WireEnum, word: str | None) -> Any:
    """A word that this release does not know is sent as unspecified."""
    member = wire.DESCRIPTOR.values_by_name.get(_prefix(wire) + (word or "").upper())
    return member.number if member else 0


def from_wire(wire: WireEnum, number: int, ours: type[Member]) -> Member | None:
    if number not in wire.values():
        raise InputError(f"{number} is not a {wire.DESCRIPTOR.name}")
    return ours[wire.Name(number).removeprefix(_prefix(wire))] if number else None


def required(wire: WireEnum, number: int, ours: type[Member]) -> Member:
    member = from_wire(wire, number, ours)
    if member is None:
        raise InputError(f"{wire.DESCRIPTOR.name} must be set")
    return member


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def channel(target: str, credentials: grpc.ChannelCredentials | None, options: Options) -> grpc.aio.Channel:
    return (
        grpc.aio.secure_channel(target, credentials, options)
        if credentials
        else grpc.aio.insecure_channel(target, options)
    )


def server(share_port: bool = False, more: Options = ()) -> grpc.aio.Server:
    """gRPC's default is to share, so that a second server on the port would silently take half the calls."""
    return grpc.aio.server(options=[*_SERVER_OPTIONS, *more, ("grpc.so_reuseport", int(share_port))])


async def start(
    server: grpc.aio.Server,
    services: list[str],
    host: str,
    port: int,
    credentials: grpc.ServerCredentials | None,
) -> int:
    """Starts with health checks and reflection, and gives the port."""
    checks = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    for name in (*services, ""):
        await checks.set(name, health_pb2.HealthCheckResponse.SERVING)
    reflection.enable_server_reflection([*services, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    try:
        where = address(host, port)
        bound = server.add_secure_port(where, credentials) if credentials else server.add_insecure_port(where)
    except RuntimeError as error:
        raise AdheedError(f"cannot listen for gRPC on {address(host, port)}: is the port in use?") from error
    await server.start()
    return bound

"""Everything that reaches into aiortc's and aioice's private parts. Both are pinned to exact versions for it.

They have no option for a shared port, a public address or loopback; and they decode on a thread for each track,
into queues without bounds.
"""

from __future__ import annotations

import asyncio
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple, cast

import pylibsrtp
from aioice import Candidate, Connection
from aioice.candidate import candidate_foundation, candidate_priority
from aioice.ice import StunProtocol
from aioice.utils import random_string
from aiortc import RTCBundlePolicy, RTCConfiguration, RTCPeerConnection, RTCRtpReceiver
from aiortc.rtp import is_rtcp

from adheed import metrics

Address = tuple[str, int]

# Between two beats: as many as the jitter buffer holds, and 40 times what the answer asks for.
_MAX_PACKETS = 512


class Encoded(NamedTuple):
    codec: str
    data: bytes
    timestamp: int  # RTP's
    arrival: float  # of its last packet, by `time.monotonic`


OnFrame = Callable[[Encoded], None]


def peer_connection() -> RTCPeerConnection:
    """With no ICE server: aiortc's default is Google's."""
    return RTCPeerConnection(RTCConfiguration(iceServers=[], bundlePolicy=RTCBundlePolicy.MAX_BUNDLE))


def _ice(peer: RTCPeerConnection) -> Connection:
    """All of a peer's media share one transport."""
    transport = peer.getTransceivers()[0].receiver.transport
    return transport.transport.iceGatherer._connection


def gather_only(peer: RTCPeerConnection, host: str) -> None:
    """Has a client use this local address alone, which may be loopback."""
    ice = _ice(peer)
    gather = ice.get_component_candidates
    ice.get_component_candidates = lambda component, addresses: gather(component, [host])  # type: ignore[method-assign,assignment,misc]


class Link:
    """One peer's share of the worker's port. Its video passes by aioice's and aiortc's queues and threads."""

    def __init__(self, peer: RTCPeerConnection, receiver: RTCRtpReceiver, on_frame: OnFrame) -> None:
        self._ice, self._dtls, self._receiver = _ice(peer), receiver.transport, receiver
        self._protocol, self._on_frame = StunProtocol(self._ice), on_frame
        self._packets: list[tuple[bytes, float]] = []
        self._arrival = 0.0
        # aioice's four characters would collide among many peers.
        self.user = self._ice._local_username = random_string(16)
        self.password = self._ice.local_password.encode()
        self.addresses: set[Address] = set()
        self.heard_at = time.monotonic()
        self.ask_for_keyframe: Callable[[], None] = _private(receiver, "decoder_error").set
        self._missing: dict[int, float] = _private(receiver, "nack_generator").missing
        _private(receiver, "remote_bitrate_estimator").incoming_bitrate = _Bitrate()
        for name in ("decoder_queue", "timestamp_mapper"):
            assert _private(receiver, name)
            setattr(receiver, f"_RTCRtpReceiver__{name}", _Tap(self._frame_is_whole))
        receiver._run_feedback = partial(asyncio.sleep, 0)  # type: ignore[method-assign]

    def use(self, ours: Address, send: Callable[[bytes, Address], None]) -> None:
        async def candidates(component: int, addresses: list[str]) -> list[Candidate]:
            foundation, priority = candidate_foundation("host", "udp", ours[0]), candidate_priority(component, "host")
            self._protocol.local_candidate = Candidate(
                foundation=foundation,
                component=component,
                transport="udp",
                priority=priority,
                host=ours[0],
                port=ours[1],
                type="host",
            )
            close = partial(asyncio.get_running_loop().call_soon, self._protocol.connection_lost, None)
            self._protocol.connection_made(cast(asyncio.BaseTransport, SimpleNamespace(sendto=send, close=close)))
            self._ice._protocols.append(self._protocol)
            return [self._protocol.local_candidate]

        self._ice.get_component_candidates = candidates  # type: ignore[method-assign,assignment]

    def receive(self, data: bytes, address: Address) -> None:
        self.heard_at = time.monotonic()
        if data[0] >> 6 != 2 or is_rtcp(data) or not self._dtls._rx_srtp:
            self._protocol.datagram_received(data, address)
        elif len(self._packets) < _MAX_PACKETS:
            self._packets.append((data, self.heard_at))
        else:
            metrics.PACKETS_DROPPED.inc()  # the newest

    async def take_video(self) -> None:
        """Gives out the frames that are whole by now, and asks again for what is missing."""
        packets, self._packets = self._packets, []
        for data, self._arrival in packets:
            try:
                plain = self._dtls._rx_srtp.unprotect(data)
            except (pylibsrtp.Error, ValueError):  # forged, repeated or too long
                continue
            await self._dtls._handle_rtp_data(plain, int(1000 * self._arrival))
        if self._missing or not packets:
            await self._receiver._retry_feedback()

    def _frame_is_whole(self, codec: str, data: bytes, timestamp: int) -> None:
        self._on_frame(Encoded(codec, data, timestamp, self._arrival or self.heard_at))


def _private(receiver: RTCRtpReceiver, name: str) -> Any:
    return getattr(receiver, f"_RTCRtpReceiver__{name}")


class _Tap:
    """Stands in for the decoder's queue, and for the mapper that takes any step back for a wrap of 13 hours."""

    def __init__(self, on_frame: Callable[[str, bytes, int], None]) -> None:
        self._on_frame = on_frame

    def map(self, timestamp: int) -> int:
        return timestamp

    def get(self) -> None:
        """Tells aiortc's decoder thread, as it starts, that its work is over."""

    def put(self, task: Any) -> None:
        if task is not None:
            self._on_frame(task[0].name.lower(), task[1].data, task[1].timestamp)


class _Bitrate:
    """Gives what aiortc's RateCounter does over a second, without its step for every millisecond."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._packets: deque[tuple[int, int]] = deque()
        self._bytes = self._first_ms = 0

    def add(self, size: int, now_ms: int) -> None:
        self._packets.append((now_ms, size))
        self._bytes, self._first_ms = self._bytes + size, self._first_ms or now_ms

    def rate(self, now_ms: int) -> int | None:
        while self._packets and self._packets[0][0] <= now_ms - 1000:
            self._bytes -= self._packets.popleft()[1]
        window_ms = min(now_ms - self._first_ms + 1, 1000)
        return round(8000 * self._bytes / window_ms) if self._packets and window_ms > 1 else None

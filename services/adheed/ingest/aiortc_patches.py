"""Everything that reaches into aiortc's and aioice's private parts. Both are pinned to exact versions for it.

They have no option for a shared port, a public address or loopback; and they decode on a thread for each track,
into queues without bounds.
"""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Callable
from functools import partial
from typing import Any, cast

from aioice import Candidate, Connection, stun
from aioice.candidate import candidate_foundation, candidate_priority
from aioice.ice import StunProtocol
from aioice.utils import random_string
from aiortc import RTCBundlePolicy, RTCConfiguration, RTCPeerConnection, RTCRtpReceiver

Address = tuple[str, int]

_RECEIVE_BUFFER_BYTES = 4 << 20
# A client has one address for each of its networks. More would only grow our tables.
_MAX_ADDRESSES = 16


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


class SharedPort(asyncio.DatagramProtocol):
    """One UDP socket for all peers. A signed STUN request claims its address; the rest is routed by address."""

    def __init__(self) -> None:
        self.transport: asyncio.DatagramTransport
        self._by_user: dict[str, _PeerPort] = {}
        self._by_address: dict[Address, _PeerPort] = {}

    @classmethod
    async def open(cls, host: str, port: int) -> SharedPort:
        transport, shared = await asyncio.get_running_loop().create_datagram_endpoint(cls, (host, port))
        transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER_BYTES)
        shared.transport = transport
        return shared

    @property
    def port(self) -> int:
        return int(self.transport.get_extra_info("sockname")[1])

    def attach(self, peer: RTCPeerConnection, host: str, heard: Callable[[], None]) -> None:
        """Call between the offer and the answer. The answer will name `host` and this port."""
        ice = _ice(peer)
        ice._local_username = random_string(16)  # aioice's four characters would collide among many peers
        ice.get_component_candidates = partial(self._candidates, ice, host, heard)  # type: ignore[method-assign]

    async def _candidates(
        self, ice: Connection, host: str, heard: Callable[[], None], component: int, addresses: list[str]
    ) -> list[Candidate]:
        protocol = StunProtocol(ice)
        foundation, priority = candidate_foundation("host", "udp", host), candidate_priority(component, "host")
        protocol.local_candidate = Candidate(
            foundation=foundation,
            component=component,
            transport="udp",
            priority=priority,
            host=host,
            port=self.port,
            type="host",
        )
        view = self._by_user[ice.local_username] = _PeerPort(self, ice, protocol, heard)
        protocol.connection_made(cast(asyncio.BaseTransport, view))
        ice._protocols.append(protocol)
        return [protocol.local_candidate]

    def datagram_received(self, data: bytes, addr: tuple[Any, ...]) -> None:
        address = addr[0], addr[1]
        is_binding_request = data[:2] == b"\x00\x01"
        peer = self._claim(data, address) if is_binding_request else self._by_address.get(address)
        if peer:
            peer.heard()
            peer.protocol.datagram_received(data, address)

    def _claim(self, data: bytes, address: Address) -> _PeerPort | None:
        try:
            message = stun.parse_message(data)
            peer = self._by_user[message.attributes["USERNAME"].partition(":")[0]]
        except (ValueError, KeyError):
            return None
        signed = message.check_message_integrity(peer.ice.local_password.encode())
        if not signed or len(peer.addresses | {address}) > _MAX_ADDRESSES:
            return None
        peer.addresses.add(address)
        self._by_address[address] = peer
        return peer

    def detach(self, peer: _PeerPort) -> None:
        self._by_user.pop(peer.ice.local_username, None)
        for address in peer.addresses:
            if self._by_address.get(address) is peer:
                del self._by_address[address]


class _PeerPort:
    """What one peer takes for a socket of its own."""

    def __init__(self, shared: SharedPort, ice: Connection, protocol: StunProtocol, heard: Callable[[], None]):
        self._shared, self.ice, self.protocol, self.heard = shared, ice, protocol, heard
        self.addresses: set[Address] = set()
        self.sendto = shared.transport.sendto

    def close(self) -> None:
        self._shared.detach(self)
        asyncio.get_running_loop().call_soon(self.protocol.connection_lost, None)


def take_frames(receiver: RTCRtpReceiver, on_frame: Callable[[str, bytes, int], bool]) -> None:
    """Sends whole encoded frames to `on_frame(codec, data, rtp_timestamp)`, which says whether they decoded."""
    tap = _Tap(on_frame, getattr(receiver, "_RTCRtpReceiver__decoder_error").set)  # noqa: B009
    for name in ("decoder_queue", "timestamp_mapper"):
        assert hasattr(receiver, f"_RTCRtpReceiver__{name}")
        setattr(receiver, f"_RTCRtpReceiver__{name}", tap)


class _Tap:
    """Stands in for the decoder's queue, and for the mapper that takes any step back for a wrap of 13 hours."""

    def __init__(self, on_frame: Callable[[str, bytes, int], bool], ask_for_keyframe: Callable[[], None]) -> None:
        self._on_frame, self._ask_for_keyframe = on_frame, ask_for_keyframe

    def map(self, timestamp: int) -> int:
        return timestamp

    def get(self) -> None:
        """Tells aiortc's decoder thread, as it starts, that its work is over."""

    def put(self, task: Any) -> None:
        if task is not None and not self._on_frame(task[0].name, task[1].data, task[1].timestamp):
            self._ask_for_keyframe()

"""One UDP socket for all of a worker's viewers, and the beat on which their video is taken in."""

from __future__ import annotations

import asyncio
import socket
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

import structlog
from aioice import stun

from adheed.errors import AdheedError
from adheed.ingest.aiortc_patches import Address, Link
from adheed.measurements import TICKS_PER_SECOND

# Video waits for the next beat. Then all packets are parsed, all frames decoded and all faces measured, each in one
# run while its code and weights are in the processor's cache. Packet by packet, the same work takes half as long again.
BEAT_SECONDS = 1 / TICKS_PER_SECOND
RECEIVE_BUFFER_BYTES = 4 << 20
_MAX_DATAGRAM_BYTES = 2048
# A flood must not keep the event loop from its other work.
_MAX_READS = 1024
# A client has one address for each of its networks. More would only grow our tables.
_MAX_ADDRESSES = 16


@contextmanager
def bound_socket(host: str, port: int) -> Iterator[socket.socket]:
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM) as udp:
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER_BYTES)
        try:
            udp.bind((host, port))
        except OSError as error:
            raise AdheedError(f"cannot listen on {host}:{port} (UDP): {error.strerror}") from error
        yield udp


class SharedPort(asyncio.DatagramProtocol):
    """A signed STUN request claims its address; the rest is routed by address."""

    def __init__(self, udp: socket.socket) -> None:
        self._socket, self.port = udp, int(udp.getsockname()[1])
        self.transport: asyncio.DatagramTransport
        self._by_user: dict[str, Link] = {}
        self._by_address: dict[Address, Link] = {}
        self._in_use = asyncio.Event()

    @classmethod
    @asynccontextmanager
    async def opened(cls, host: str, port: int) -> AsyncIterator[SharedPort]:
        with bound_socket(host, port) as udp:
            shared = cls(udp)
            shared.transport, _ = await asyncio.get_running_loop().create_datagram_endpoint(lambda: shared, sock=udp)
            beating = asyncio.create_task(shared._beat())
            try:
                yield shared
            finally:
                shared.transport.close()
                beating.cancel()
                await asyncio.gather(beating, return_exceptions=True)

    def attach(self, link: Link, host: str) -> None:
        """Call between the offer and the answer. The answer will name `host` and this port."""
        link.use((host, self.port), self.transport.sendto)
        self._by_user[link.user] = link
        self._in_use.set()

    def detach(self, link: Link) -> None:
        self._by_user.pop(link.user, None)
        for address in link.addresses:
            if self._by_address.get(address) is link:
                del self._by_address[address]
        if not self._by_user:
            self._in_use.clear()

    def datagram_received(self, data: bytes, addr: tuple[Any, ...]) -> None:
        self.route(data, addr[:2])
        self.read()

    def read(self) -> None:
        """Empties the socket, where asyncio takes one datagram a turn. Long work calls this, or the socket fills."""
        with suppress(OSError):
            for _ in range(_MAX_READS):
                data, address = self._socket.recvfrom(_MAX_DATAGRAM_BYTES)
                self.route(data, address[:2])

    def route(self, data: bytes, address: Address) -> None:
        is_binding_request = data[:2] == b"\x00\x01"
        link = self._claim(data, address) if is_binding_request else self._by_address.get(address)
        if link and data:
            link.receive(data, address)

    def _claim(self, data: bytes, address: Address) -> Link | None:
        try:
            message = stun.parse_message(data)
            link = self._by_user[message.attributes["USERNAME"].partition(":")[0]]
        except (ValueError, KeyError):
            return None
        if not message.check_message_integrity(link.password) or len(link.addresses | {address}) > _MAX_ADDRESSES:
            return None
        link.addresses.add(address)
        self._by_address[address] = link
        return link

    async def _beat(self) -> None:
        while await self._in_use.wait():
            await asyncio.sleep(BEAT_SECONDS - time.monotonic() % BEAT_SECONDS)
            for link in list(self._by_user.values()):
                try:
                    await link.take_video()
                except Exception:  # It costs that viewer's connection, as it would in aiortc, and nobody else's.
                    structlog.get_logger().exception("a viewer's packets could not be read")
                    self.detach(link)

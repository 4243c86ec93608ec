"""Servers for tests: adheed in this process, Redis, and a platform's own site."""

import asyncio
import itertools
import os
import socket
import subprocess
import time
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass

import grpc
import httpx
import pytest
import redis as redis_client

from adheed.application import Application
from adheed.ingest import aiortc_patches
from adheed.schema.roles import Role
from adheed.server import first_key, service
from adheed.v1 import ingest_pb2_grpc
from adheed.v1.ingest_pb2 import StreamRequest
from tests.support.streams import collect, event, frames
from tests.support.tools import program

_PORTS = itertools.cycle(range(0, 1000, 2))  # A server also takes the next.
on_both_stores = pytest.mark.parametrize("store_url", [None, "redis"], ids=["sqlite", "redis"])


def bearer(credential):
    return {"Authorization": f"Bearer {credential}"}


@dataclass
class Adheed:
    url: str
    udp_port: int
    key: str
    app: Application
    http: httpx.AsyncClient
    channel: grpc.aio.Channel

    @property
    def active(self):
        return self.app.slots.active

    async def request(self, method, path, body=None, key=None, **more):
        return await self.http.request(method, path, json=body, **{"headers": bearer(key or self.key)} | more)

    async def post(self, path, body=None, key=None, method="POST", **more):
        answer = await self.request(method, path, body, key, **more)
        assert answer.is_success, answer.text
        return answer.json()

    async def get(self, path, key=None, **query):
        return await self.post(path, key=key, method="GET", params=query)

    async def refusal(self, *words, **more):
        answer = await self.request(*words, **more)
        assert answer.headers["content-type"] == "application/problem+json", answer.text
        return answer.status_code, answer.json()["code"]

    async def new_key(self, tenant="default", role=Role.PLATFORM):
        return (await self.app.access.make_key(tenant, role, ""))[1]

    async def study(self, **fields):
        """Its path."""
        study = await self.post(
            "/v1/studies", {"name": "Soap", "ads": {"a": {"name": "A"}, "b": {"name": "B"}}} | fields
        )
        return f"/v1/studies/{study['id']}"

    async def session(self, study, participant="p1", consent=True, **fields):
        """Its path."""
        path = f"{study}/sessions/{(await self.post(f'{study}/sessions', {'participant': participant} | fields))['id']}"
        if consent:
            await self.post(f"{path}/consent", {"version": "default-1"})
        return path

    async def visit(self, session):
        """Opens its link and consents, as a browser would. Gives the token."""
        opened = await self.post("/v1/visit", key=(await self.get(session))["link_token"])
        return (await self.post("/v1/visit/consent", {"version": "default-1"}, opened["token"]))["token"]

    def stream(self, requests=None, key=None):
        return ingest_pb2_grpc.IngestServiceStub(self.channel).Stream(
            requests, metadata=[("authorization", f"Bearer {key or self.key}")]
        )

    async def watch(self, session, script):
        """A whole session over gRPC, in which ad `a` plays throughout."""
        return await collect(self.stream([join(session), event(0, "PLAYING", "a"), *frames(script)]))


def join(session):
    *_, study, _, name = session.split("/")
    return StreamRequest(join={"study": study, "session": name})


@asynccontextmanager
async def adheed(settings, engine):
    async with service.running(settings, lambda: engine) as up:
        key = first_key.read(settings.data)
        async with (
            httpx.AsyncClient(base_url=up.url, headers=bearer(key), timeout=60) as http,
            grpc.aio.insecure_channel(f"127.0.0.1:{up.grpc_port}") as channel,
        ):
            yield Adheed(up.url, up.udp_port, key, up.app, http, channel)


def free_port():
    """Below those that the kernel hands out, and from this worker's own thousand, so that nobody takes it meanwhile."""
    first = 20_000 + 1000 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 12)
    for number in itertools.islice(_PORTS, 1000):
        with suppress(OSError), socket.create_server(("127.0.0.1", first + number)):
            return first + number
    return pytest.fail("no port is free")


class Redis:
    def __init__(self, folder):
        self._port = free_port()
        self.url, self.folder = f"redis://127.0.0.1:{self._port}", folder

    def start(self):
        # Uncompressed, so that a search of its files can find what they hold.
        settings = f"--bind 127.0.0.1 --port {self._port} --appendonly yes --appendfsync always --rdbcompression no"
        command = [program("redis-server"), *settings.split(), "--dir", self.folder]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        with redis_client.Redis.from_url(self.url) as client:
            for _ in range(100):
                with suppress(redis_client.ConnectionError):
                    return client.ping()
                time.sleep(0.05)
        return pytest.fail("Redis did not start")

    def kill(self):
        self._process.kill()
        self._process.wait()

    def emptied(self):
        with redis_client.Redis.from_url(self.url) as client:
            client.flushall()
        return self.url


@contextmanager
def redis(folder):
    running = Redis(folder)
    running.start()
    try:
        yield running
    finally:
        running.kill()


def bytes_in(*folders):
    return b"".join(file.read_bytes() for folder in folders for file in folder.rglob("*") if file.is_file())


@dataclass
class Site:
    url: str
    requests: list  # of (request line, headers, body)
    statuses: list  # for the next requests; then 200


@asynccontextmanager
async def site(page="<p>The panel"):
    """Answers everything with one page, and keeps what it was sent."""

    async def answer(reader, writer):
        try:
            line, *rest = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            headers = {name.lower(): value for name, _, value in (text.partition(": ") for text in rest)}
            running.requests.append((line, headers, await reader.readexactly(int(headers.get("content-length", 0)))))
            status = running.statuses.pop(0) if running.statuses else 200
            head = f"HTTP/1.1 {status} X\r\nContent-Type: text/html\r\nLocation: /moved\r\nConnection: close\r\n\r\n"
            writer.write((head + page).encode())
        except asyncio.IncompleteReadError:  # Browsers open spare connections.
            pass
        finally:
            writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as listener:
        running = Site(f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}", [], [])
        yield running


async def offer(*kinds):
    peer = aiortc_patches.peer_connection()
    for kind in kinds:
        peer.addTransceiver(kind, "sendonly")
    aiortc_patches.gather_only(peer, "127.0.0.1")
    await peer.setLocalDescription(await peer.createOffer())
    return peer


async def offer_text(*kinds):
    peer = await offer(*kinds)
    text = peer.localDescription.sdp
    await peer.close()
    return text

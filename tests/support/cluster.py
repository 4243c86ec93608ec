"""Two gateways and two face replicas as real processes, on one Redis, behind a balancer."""

import asyncio
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress

import grpc
import httpx

from adheed.client.server import Server
from adheed.load import local, usage
from adheed.server import first_key
from tests.support import servers
from tests.support.servers import free_port


class Process:
    """It comes back on the same ports."""

    def __init__(self, *words):
        self._words, self._stack = words, ExitStack()

    async def start(self):
        self.process, self.said = await asyncio.to_thread(self._stack.enter_context, local.listening(*self._words))

    async def stop(self):
        """By SIGTERM. Gives the exit status."""
        await asyncio.to_thread(self._stack.close)
        return self.process.returncode

    async def metrics(self):
        url = self.said.get("url") or f"http://127.0.0.1:{self.said['metrics_port']}"
        async with httpx.AsyncClient(base_url=url) as http:
            return await usage.metrics(http)


class Cluster:
    def __init__(self, redis, folder):
        self.redis, ports = redis, [free_port(), free_port()]
        self.faces = [Process("stage", "face", "--port", port, "--metrics-port", 0) for port in ports]
        shared = "--store", redis.url, "--data", folder, "--stage", f"face=127.0.0.1:{ports[0]},127.0.0.1:{ports[1]}"
        self.gateways = [
            Process("serve", "--port", free_port(), "--grpc-port", free_port(), "--abandon-seconds", 4, *shared)
            for _ in ports
        ]

    def server(self, index):
        return Server(self.gateways[index].said["url"], self.key)

    async def balance(self, reader, writer):
        """By connection, to the first gateway that is ready."""
        with suppress(ConnectionError, asyncio.CancelledError), ExitStack() as closing:
            closing.callback(writer.close)
            for url in (httpx.URL(gateway.said["url"]) for gateway in self.gateways):
                with suppress(httpx.HTTPError):
                    if (await self.api[0].http.get(url.join("/readyz"))).is_success:
                        their_reader, their_writer = await asyncio.open_connection(url.host, url.port)
                        await asyncio.gather(_copy(reader, their_writer), _copy(their_reader, writer))
                        return


async def _copy(reader, writer):
    try:
        while data := await reader.read(1 << 16):
            writer.write(data)
    finally:
        writer.close()


@asynccontextmanager
async def running(folder):
    """`api` has a client for each gateway, and `url` is the balancer's."""
    async with AsyncExitStack() as stack:
        cluster = Cluster(stack.enter_context(servers.redis(folder)), folder / "data")
        processes = cluster.faces + cluster.gateways
        stack.push_async_callback(lambda: asyncio.gather(*(one.stop() for one in processes), return_exceptions=True))
        await asyncio.gather(*(one.start() for one in processes))
        cluster.key, cluster.api = first_key.read(folder / "data"), []
        for said in (gateway.said for gateway in cluster.gateways):
            http = httpx.AsyncClient(base_url=said["url"], headers=servers.bearer(cluster.key), timeout=60)
            channel = grpc.aio.insecure_channel(f"127.0.0.1:{said['grpc_port']}")
            opened = [await stack.enter_async_context(one) for one in (http, channel)]
            cluster.api.append(servers.Adheed(said["url"], said["udp_port"], cluster.key, None, *opened))
        balancer = await asyncio.start_server(cluster.balance, "127.0.0.1", 0)
        stack.callback(balancer.close)
        cluster.url = f"http://127.0.0.1:{balancer.sockets[0].getsockname()[1]}"
        yield cluster

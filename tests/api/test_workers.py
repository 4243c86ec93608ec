"""`adheed serve --workers`, as real processes."""

import asyncio
import re
import socket

import httpx
import psutil
import pytest

from adheed.client import over_grpc, over_webrtc
from adheed.load import local, usage
from adheed.simulate import portrait
from adheed.verdicts.device import DeviceFacts
from tests.support.servers import offer_text
from tests.support.tools import spawn, story, until
from tests.support.video import SHORT_SCRIPT, SHORT_STORY

ACTIVE = "adheed_sessions_active", "webrtc"


@pytest.fixture
def two():
    with local.service(["--workers=2", "--max-sessions=2"]) as running:
        yield running


async def offered(server, text):
    """On a new connection, so that any worker may take it."""
    async with httpx.AsyncClient(headers={"Authorization": f"Bearer {server.key}"}) as http:
        return await http.post(f"{server.url}/v1/whip", content=text, headers={"Content-Type": "application/sdp"})


def udp_port(answer):
    return int(re.search(r"127.0.0.1 (\d+) typ host", answer.text)[1])


async def test_sessions_are_spread_evenly_and_any_worker_ends_or_counts_them(two):
    text = await offer_text("video")
    answers = [await offered(two.server, text) for _ in range(5)]
    assert [answer.status_code for answer in answers] == [201] * 4 + [503]
    assert answers.pop().headers["retry-after"]
    ports = sorted(map(udp_port, answers))
    assert ports[0] == ports[1] != ports[2] == ports[3]
    async with two.server.http() as http:  # one connection, and so one worker
        assert (await usage.metrics(http))[ACTIVE] == 4
        for answer in answers:
            assert (await http.delete(answer.headers["location"])).json()["verdicts"] == []

    async def finals(way):
        verdicts = []
        await way.stream(two.server, DeviceFacts(), portrait.pictures(SHORT_SCRIPT), verdicts.append)
        return story([verdict for verdict in verdicts if verdict.final])

    assert await asyncio.gather(finals(over_webrtc), finals(over_webrtc)) == [SHORT_STORY] * 2
    assert await finals(over_grpc) == SHORT_STORY
    async with two.server.http() as http:
        found = await usage.metrics(http)
    assert found["adheed_verdicts_total", "final", "attentive"] == 3 * SHORT_STORY.count("ok")
    assert found["process_resident_memory_bytes",] > 2e8


async def test_a_worker_that_dies_is_replaced_its_gauges_fall_and_none_outlives_the_service(two):
    def workers():
        return {one for one in psutil.Process(two.pids[0]).children() if one.net_connections("udp")}

    text = await offer_text("video")
    port, _ = [udp_port(await offered(two.server, text)) for _ in range(2)]
    before = workers()
    next(one for one in before if one.net_connections("udp")[0].laddr.port == port).kill()
    await until(lambda: workers() - before)
    async with two.server.http() as http:
        assert (await usage.metrics(http))[ACTIVE] <= 1
    last = workers()
    psutil.Process(two.pids[0]).kill()
    await until(lambda: all(not one.is_running() or one.status() == psutil.STATUS_ZOMBIE for one in last))


def test_a_worker_that_cannot_start_stops_the_service_with_the_cause(tmp_path):
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", 0))
        port = taken.getsockname()[1]
        run = spawn("serve", "--workers", 2, "--port", port - 1, "--grpc-port", 0, "--data", tmp_path)
    assert run.status == 1
    assert "cannot listen on 127.0.0.1:" in run.err.splitlines()[-1]
    assert "Traceback" not in run.err

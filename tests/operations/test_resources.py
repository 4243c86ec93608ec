"""What the service holds levels off, and what is quiet stays up."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import grpc
import psutil
import pytest

from adheed.client import over_grpc
from adheed.load import camera, local, usage
from adheed.simulate import portrait
from adheed.simulate.portrait import Act
from adheed.v1 import ingest_pb2_grpc, verdict_pb2, verdict_pb2_grpc
from adheed.verdicts.device import DeviceFacts
from tests.support import servers
from tests.support.streams import collect, event, frames
from tests.support.tools import program, story


async def test_abandoned_calls_and_connect_and_close_cycles_level_off(clip):
    requests = frames([(Act.WATCH, 0.2)])

    async def abandon():
        async with await over_grpc.channel(server, http) as channel:
            call = ingest_pb2_grpc.IngestServiceStub(channel).Stream(metadata=over_grpc.metadata(server))
            for request in requests:
                await call.write(request)
            await asyncio.sleep(0.02)
            call.cancel()

    async def exchange(offer):
        return (await http.post("/v1/whip", content=offer, headers={"Content-Type": "application/sdp"})).text

    async def cycle():
        async with camera.streaming(clip, 0, "127.0.0.1", exchange):
            await asyncio.sleep(0.15)  # for a frame to be decoded

    with local.service() as (server, pids):
        process, levels = psutil.Process(pids[0]), []
        for _ in range(4):
            async with server.http() as http:  # Closed each time, or its idle connections would be counted.
                for _ in range(10):
                    await asyncio.gather(*(cycle() for _ in range(5)), *(abandon() for _ in range(3)))
            await asyncio.sleep(0.6)
            levels.append((process.memory_info().rss / 1e6, process.num_threads(), process.num_fds()))
        async with server.http() as http:
            found = await usage.metrics(http)
    print(levels)
    assert found["adheed_sessions_active", "webrtc"] == found["adheed_sessions_active", "grpc"] == 0
    assert found["adheed_connections_ended_total", "client", "webrtc"] == 200
    growth = [last - second for second, last in zip(levels[1], levels[3], strict=True)]
    assert growth[0] < 20  # Each of the 160 in between took megabytes.
    assert max(growth[1:]) <= 2


@pytest.mark.parametrize("store_url", ["redis"])
async def test_a_quiet_stream_and_quiet_subscriptions_outlast_keepalives_and_timeouts(server, store_url):
    study = await server.study()
    session, stream = await server.session(study), server.stream()
    await stream.write(servers.join(session))
    request, key = verdict_pb2.FollowRequest(study=study.split("/")[-1]), [("authorization", f"Bearer {server.key}")]
    following = verdict_pb2_grpc.VerdictServiceStub(server.channel).Follow(request, metadata=key)
    async with server.http.stream("GET", f"{study}/verdicts") as events:
        await asyncio.sleep(10)  # gRPC's keepalive and its timeout take 9 s; uvicorn's and Redis's timeouts, 5 s.
        for request in [event(0, "PLAYING", "a"), *frames([(Act.WATCH, 2)])]:
            await stream.write(request)
        await stream.done_writing()
        assert story((await collect(stream))[1]) == ["ok", "ok"]
        assert await following.read() is not grpc.aio.EOF
        assert '"state":"attentive"' in await anext(line async for line in events.aiter_lines() if "data:" in line)
    following.cancel()


async def test_on_a_host_of_64_cores_threads_follow_the_limit(tmp_path, monkeypatch):
    """joblib reads a container's quota, and takes this variable as one."""
    shim, counts = tmp_path / "many_cores.so", []
    build = [program("gcc"), "-shared", "-fPIC", "-o", shim, Path(__file__).with_name("many_cores.c")]
    await asyncio.to_thread(subprocess.run, build, check=True)
    for variables in ({}, {"LD_PRELOAD": str(shim), "LOKY_MAX_CPU_COUNT": "2"}):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        with local.service() as (server, pids):
            await over_grpc.stream(server, DeviceFacts(), portrait.pictures([(Act.WATCH, 1)]), lambda _: None)
            async with server.http() as http, await over_grpc.channel(server, http) as channel:
                call = ingest_pb2_grpc.IngestServiceStub(channel).Stream(metadata=over_grpc.metadata(server))
                for request in frames([(Act.WATCH, 2)]):  # JPEG, which goes through FFmpeg's scaler
                    await call.write(request)
                await call.read()
                names = [Path(f"/proc/{pids[0]}/task/{one.id}/comm") for one in psutil.Process(pids[0]).threads()]
                counts.append([name.read_text().strip() for name in names])
    code = "import os; from adheed.processes import cores; print(os.cpu_count(), cores())"
    said = await asyncio.to_thread(subprocess.check_output, [sys.executable, "-c", code], env=os.environ)
    assert said.split() == [b"64", b"2"]
    print(counts)
    # gRPC keeps up to 16 idle threads, and has no setting for it.
    few, many = (len([name for name in names if name != "event_engine"]) for names in counts)
    assert many <= few + 1
    assert len(counts[1]) - many <= 18

import asyncio
from contextlib import closing, suppress
from dataclasses import replace

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from adheed.simulate import portrait
from adheed.simulate.portrait import Act
from adheed.v1.ingest_pb2 import StreamRequest
from tests.support.streams import collect, event, frame, frames
from tests.support.tools import story, until
from tests.support.video import SHORT_SCRIPT, SHORT_STORY


@pytest.mark.parametrize(("kind", "fps"), [("JPEG", 30), ("RGB", 10), ("I420", 10)])
async def test_each_format_gives_live_then_final_verdicts(server, profile, kind, fps):
    live, final, summary, fault = await collect(
        server.stream([StreamRequest(facts={"device": "DEVICE_DESKTOP"}), *frames(SHORT_SCRIPT, kind, fps)])
    )
    assert (story(live), story(final), fault) == (SHORT_STORY, SHORT_STORY, None)
    assert (summary.device, summary.device_inferred) == ("desktop", False)
    assert summary.model_version == profile.versions["model_version"]


async def test_a_frame_on_its_side_is_turned_upright(server):
    images = (np.ascontiguousarray(np.rot90(image)) for image in portrait.frames(SHORT_SCRIPT, 10))
    _, final, summary, _ = await collect(
        server.stream([frame(n / 10, image, rotation_degrees=90) for n, image in enumerate(images)])
    )
    assert (story(final), summary.device) == (SHORT_STORY, "desktop")


async def test_a_live_verdict_comes_one_second_after_its_second(server):
    stream = server.stream()
    for request in frames([(Act.WATCH, 2)]):
        await stream.write(request)
    verdict = (await asyncio.wait_for(stream.read(), 10)).verdict
    assert (verdict.second, verdict.final) == (0, False)
    stream.cancel()


async def test_player_events_put_verdicts_on_the_ads_clock(server):
    script = [(Act.WATCH, 3), (Act.LEAVE, 3), (Act.YAWN, 2), (Act.WATCH, 1)]
    events = [
        event(0, "TARGET_SHOWN"),
        event(2, "TARGET_GONE"),
        event(2, "PLAYING", "soap"),
        event(3, "STOPPED"),  # The viewer is away only while the ad is paused.
        event(6, "PLAYING", "soap", 1),
        event(9, "HIDDEN"),  # and the camera stops
        event(11, "ENDED"),
    ]
    late = {"frame": 0, "event": 0.4}
    requests = sorted(
        [*frames(script), *events],
        key=lambda r: getattr(r, kind := r.WhichOneof("message")).capture_seconds + late[kind],
    )
    live, final, summary, _ = await collect(server.stream(requests))
    assert story(final) == ["ok", "yawning", "yawning", "ok", "page_hidden", "page_hidden"]
    assert [(v.exposure, v.ad, v.second) for v in final] == [(1, "soap", second) for second in range(6)]
    assert story(v for v in live if v.exposure) == story(final)
    assert summary.calibrated


ROOM = portrait.room()


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (frame(9, ROOM, data=b"junk"), "not a JPEG"),
        (frame(9, ROOM, data=b""), "not a JPEG"),
        (frame(9, np.zeros((3000, 3000, 3), np.uint8)), "at most 2,304,000 pixels"),
        (frame(9, ROOM, "RGB", width=100), "has 144000 bytes, not 921600"),
        (frame(9, ROOM, "I420", width=60_000), "the limit is"),
        (frame(9, ROOM, format=0), "format must be"),
        (frame(9, ROOM, rotation_degrees=45), "rotation_degrees is 45"),
        (frame(float("nan"), ROOM), "a timestamp is nan"),
        (frame(9 * 3600, ROOM), "the limit is 14400 s"),
        (event(4, "UNSPECIFIED"), "EventKind must be set"),
        (event(4, "PLAYING", "a", -1), "ad time cannot be negative"),
        (StreamRequest(facts={"screen_width_cm": 1920, "screen_height_cm": 1080}), "from 3 to 300"),
        (StreamRequest(), "it is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_message_is_named_and_what_came_before_is_not_lost(server, bad, message):
    _, final, _, fault = await collect(server.stream([*frames([(Act.WATCH, 1)]), bad]))
    assert fault.code() is grpc.StatusCode.INVALID_ARGUMENT
    assert fault.details().startswith("message 11: ")
    assert message in fault.details()
    assert story(final) == ["ok"]


async def test_an_empty_stream_has_no_verdicts(server):
    live, final, summary, fault = await collect(server.stream([]))
    assert (live, final, summary.calibrated, fault) == ([], [], False, None)


async def test_the_key_is_needed_but_not_for_health(server):
    *_, fault = await collect(server.stream([], key="wrong"))
    assert fault.code() is grpc.StatusCode.UNAUTHENTICATED
    answer = await health_pb2_grpc.HealthStub(server.channel).Check(health_pb2.HealthCheckRequest())
    assert answer.status == health_pb2.HealthCheckResponse.SERVING


async def test_a_full_server_refuses_and_abandoned_calls_free_their_slots(server):
    requests = frames([(Act.WATCH, 2.1)])
    for _ in range(3):
        streams = [server.stream() for _ in range(3)]
        for request in requests:
            await asyncio.gather(*(stream.write(request) for stream in streams))
        await until(lambda: server.active == 3)
        *_, fault = await collect(server.stream([]))
        assert fault.code() is grpc.StatusCode.RESOURCE_EXHAUSTED
        for stream in streams:
            stream.cancel()
        await until(lambda: server.active == 0)


async def test_the_server_does_not_ping_a_client_that_is_sending(server):
    """On a slow link the answer would wait behind the frames, until the server took the client for gone."""
    port, kinds = (await server.get("/v1/service"))["grpc_port"], []

    async def relay(from_client, to_client):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", port)

        async def upwards():
            with closing(to_server):
                while data := await from_client.read(1 << 16):
                    to_server.write(data)

        with closing(to_client), suppress(asyncio.IncompleteReadError, ConnectionError):
            sending = asyncio.create_task(upwards())
            while head := await from_server.readexactly(9):  # of an HTTP/2 frame
                kinds.append((head[3], head[4]))
                to_client.write(head + await from_server.readexactly(int.from_bytes(head[:3])))
        await sending

    async with (
        await asyncio.start_server(relay, "127.0.0.1", 0) as link,
        grpc.aio.insecure_channel(f"127.0.0.1:{link.sockets[0].getsockname()[1]}") as channel,
    ):
        *_, fault = await collect(replace(server, channel=channel).stream(frames([(Act.WATCH, 0.3)], "I420")))
    data, ping = (0, 0), (6, 0)
    assert fault is None
    assert ping not in kinds[: kinds.index(data)]

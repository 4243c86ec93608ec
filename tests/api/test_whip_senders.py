"""A study's camera from a WHIP sender with no data channel, as FFmpeg and OBS are."""

import asyncio
import time

import pytest
from aiortc import RTCSessionDescription

from adheed.client import over_webrtc
from adheed.ingest import aiortc_patches, webrtc
from adheed.simulate import portrait
from adheed.simulate.portrait import Act
from tests.support.servers import bearer
from tests.support.tools import story, until
from tests.support.video import SHORT_SCRIPT, SHORT_STORY


@pytest.fixture
async def visit(server):
    session = await server.session(
        await server.study(ads={ad: {"name": ad, "duration_seconds": 4} for ad in "ab"}), consent=False
    )
    return session, await server.visit(session)


async def send(server, token, script, query=""):
    peer, camera = aiortc_patches.peer_connection(), over_webrtc._Camera(portrait.pictures(script))
    peer.addTransceiver(camera, "sendonly")
    aiortc_patches.gather_only(peer, "127.0.0.1")
    await peer.setLocalDescription(await peer.createOffer())
    headers = bearer(token) | {"Content-Type": "application/sdp"}
    answer = await server.request("POST", f"/v1/whip{query}", content=peer.localDescription.sdp, headers=headers)
    await peer.setRemoteDescription(RTCSessionDescription(answer.text, "answer"))
    await camera.over
    await asyncio.sleep(0.7)
    await server.request("DELETE", answer.headers["location"], key=token)
    await peer.close()
    await until(lambda: server.active == 0)


async def test_the_address_can_start_an_ad_and_a_step_back_of_the_clock_merges_none(server, visit, monkeypatch):
    session, token = visit
    assert await server.refusal("POST", "/v1/whip?ad=typo", key=token) == (404, "ad_not_found")
    await send(server, token, SHORT_SCRIPT, "?ad=a")
    start = webrtc.Connection.__init__

    def six_seconds_behind(self, *given):
        start(self, *given)
        self._epoch -= 6

    monkeypatch.setattr(webrtc.Connection, "__init__", six_seconds_behind)
    await send(server, token, [(Act.LEAVE, 4)], "?ad=b")
    assert (await server.post("/v1/visit/end", {}, token))["ending"] == "completed"
    verdicts = (await server.get(f"{session}/verdicts"))["items"]
    assert ("".join(v["ad"] for v in verdicts), story(verdicts)) == ("aaaabbbb", SHORT_STORY + ["no_face"] * 4)


async def test_events_come_by_rest_to_any_server(server, start_server, visit):
    session, token = visit
    playing = {"kind": "playing", "ad": "a", "number": 1}
    assert await server.refusal("POST", "/v1/visit/events", playing, token) == (409, "not_connected")
    async with start_server() as other:
        sending = asyncio.create_task(send(server, token, [(Act.LEAVE, 6)]))
        await until(lambda: server.active == 1)
        await asyncio.sleep(1.5)
        assert await other.refusal("POST", f"{session}/events", playing | {"ad": "typo"}) == (404, "ad_not_found")
        started = time.monotonic()
        for _ in range(2):
            assert (await other.request("POST", f"{session}/events", playing)).status_code == 204
        await asyncio.sleep(started + 2.5 - time.monotonic())
        await server.request("POST", "/v1/visit/events", {"kind": "ended", "seconds_ago": 0.5}, token)
        await sending
    assert (await server.post(f"{session}/end"))["warnings"] == []
    assert story((await server.get(f"{session}/verdicts"))["items"]) == ["no_face"] * 2


async def test_video_with_no_ad_is_not_completed_in_silence(server, visit):
    session, token = visit
    await send(server, token, [(Act.WATCH, 1)])
    assert await server.refusal("POST", "/v1/visit/end", {}, token) == (409, "not_watched")
    assert "no ad played" in (await server.post(f"{session}/end"))["warnings"][0]


async def test_an_ad_of_unknown_length_ends_with_the_connection(server):
    token = await server.visit(await server.session(await server.study(ads={"a": {"name": "A"}}), consent=False))
    await send(server, token, [(Act.WATCH, 1)], "?ad=a")
    assert (await server.post("/v1/visit/end", {}, token))["ending"] == "completed"

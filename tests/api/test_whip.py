import asyncio
import random
import re
import socket
import threading
from functools import partial

import httpx
import pytest
from aiortc import RTCSessionDescription
from prometheus_client import REGISTRY

from adheed.client import over_webrtc
from adheed.client.server import Server
from adheed.ingest import webrtc
from adheed.ingest.shared_port import SharedPort
from adheed.pipeline.live import LiveSession
from adheed.simulate import portrait
from adheed.simulate.portrait import Act
from adheed.verdicts.device import DeviceFacts
from tests.support.servers import offer, offer_text
from tests.support.tools import story, until
from tests.support.video import SHORT_SCRIPT, SHORT_STORY

SDP = {"Content-Type": "application/sdp"}


@pytest.fixture
def http(server):
    return server.http


async def stream(server, script, codec="vp8"):
    verdicts = []
    await over_webrtc.stream(
        Server(server.url, server.key), DeviceFacts(), portrait.pictures(script), verdicts.append, codec
    )
    return [v for v in verdicts if not v.final], [v for v in verdicts if v.final]


async def test_vp8_and_h264_viewers_share_one_port_and_get_their_own_verdicts(server, http):
    vp8, h264 = await asyncio.gather(
        stream(server, SHORT_SCRIPT), stream(server, [(Act.WATCH, 2), (Act.LEAVE, 2)], "h264")
    )
    for (live, final), expected in ((vp8, SHORT_STORY), (h264, ["ok", "ok", "no_face", "no_face"])):
        assert story(final) == expected
        assert story(live[:2]) == expected[:2]
    assert not [thread for thread in threading.enumerate() if "decoder" in thread.name]
    assert re.search(
        r'adheed_verdicts_total\{kind="final",state="inattentive"\} [1-9]', (await http.get("/metrics")).text
    )


async def test_a_lost_keyframe_and_an_outage_are_unmeasured_and_the_stream_recovers(server, monkeypatch):
    receive, stamps = SharedPort.route, []

    def lossy(self, data, address):
        if data[0] >> 6 == 2 and not 192 <= data[1] <= 223:  # RTP
            stamps.append(int.from_bytes(data[4:8]))  # By timestamp, so that what is sent again is lost too.
            seconds = (stamps[-1] - stamps[0]) % 2**32 / 90_000
            if (seconds == 0 and len(stamps) > 1) or 3 <= seconds < 5:
                return
        receive(self, data, address)

    monkeypatch.setattr(SharedPort, "route", lossy)
    _, final = await stream(server, [(Act.WATCH, 9)])
    assert set(story(final)) == {"ok", "no_frames"}
    assert story(final)[-2:] == ["ok", "ok"]


async def test_ten_percent_loss_costs_little_and_is_never_inattention(server, monkeypatch):
    receive, rng = SharedPort.route, random.Random(0)
    monkeypatch.setattr(SharedPort, "route", lambda *given: rng.random() < 0.1 or receive(*given))
    told = story((await stream(server, [(Act.WATCH, 6)]))[1])
    assert set(told) <= {"ok", "no_frames"}
    assert told.count("ok") >= 3


async def test_60_fps_into_a_slow_face_stage_drops_frames_and_counts_them(server, monkeypatch):
    see, lags = LiveSession.see, []

    async def slowly(self, tick, picture):
        lags.append(self._grid._last_tick - tick)
        await asyncio.sleep(0.25)
        await see(self, tick, picture)

    def count(outcome):
        return REGISTRY.get_sample_value("adheed_frames_total", {"outcome": outcome})

    monkeypatch.setattr(LiveSession, "see", slowly)
    monkeypatch.setattr(over_webrtc, "TICKS_PER_SECOND", 60)
    before = count("dropped"), count("skipped")
    await stream(server, [(Act.WATCH, 24)])  # 240 frames in 4 s
    assert max(lags) <= 2 * webrtc._MAX_WAITING_FRAMES
    assert count("dropped") - before[0] >= 5
    assert count("skipped") - before[1] >= 150


async def test_the_answer_names_our_port_refuses_audio_and_probes_no_candidate(server, http):
    with socket.socket(type=socket.SOCK_DGRAM) as bystander:
        bystander.bind(("127.0.0.1", 0))
        bystander.setblocking(False)
        text = re.sub(
            r"127.0.0.1 \d+ typ", f"127.0.0.1 {bystander.getsockname()[1]} typ", await offer_text("audio", "video")
        )
        answer = await http.post("/v1/whip", content=text, headers=SDP)
        await asyncio.sleep(0.3)
        with pytest.raises(BlockingIOError):
            bystander.recv(100)
    assert (answer.status_code, answer.headers["content-type"]) == (201, "application/sdp")
    assert set(re.findall(r"a=candidate:.* (\S+ \d+) typ", answer.text)) == {f"127.0.0.1 {server.udp_port}"}
    _, audio, video = answer.text.split("\nm=")
    assert "a=inactive" in audio
    assert "a=recvonly" in video
    assert "b=AS:1000" in video
    for _ in range(2):
        assert (await http.delete(answer.headers["location"])).json()["verdicts"] == []


async def test_offers_that_never_connect_fill_the_server_only_for_a_while(server, http, monkeypatch):
    text = await offer_text("video")
    answers = [await http.post("/v1/whip", content=text, headers=SDP) for _ in range(4)]
    assert [answer.status_code for answer in answers] == [201, 201, 201, 503]
    assert answers[3].headers["retry-after"]
    failures = partial(
        REGISTRY.get_sample_value, "adheed_connections_ended_total", {"source": "webrtc", "cause": "ice_failed"}
    )
    before = failures()
    monkeypatch.setattr(webrtc, "SILENCE_SECONDS", 0.2)
    await until(lambda: server.active == 0)
    assert failures() == before + 3


async def test_a_bundle_only_section_needs_no_transport_of_its_own(http):
    peer = await offer("audio", "video")
    audio, video = re.split(r"m=video \d+", peer.localDescription.sdp)
    video = re.sub(r"a=(ice-|fingerprint|setup|rtcp-mux).*\n", "", video)
    answer = await http.post("/v1/whip", content=f"{audio}m=video 0{video}a=bundle-only\r\n", headers=SDP)
    assert answer.status_code == 201, answer.text
    await peer.setRemoteDescription(RTCSessionDescription(answer.text, "answer"))
    await until(lambda: peer.connectionState == "connected")
    await peer.close()


async def test_options_is_answered_and_candidates_may_trickle_but_ice_does_not_restart(http):
    answer = await http.options("/v1/whip")
    assert (answer.status_code, answer.headers.get("accept-post")) == (200, "application/sdp")
    location = (await http.post("/v1/whip", content=await offer_text("video"), headers=SDP)).headers["location"]
    fragment = {"Content-Type": "application/trickle-ice-sdpfrag"}
    for more, status in [({}, 204), ({"If-Match": '"*"'}, 422), (SDP, 415), ({"Authorization": ""}, 401)]:
        answer = await http.patch(location, content="a=end-of-candidates\r\n", headers=fragment | more)
        assert answer.status_code == status


async def test_closing_the_connection_ends_the_session(server, http, monkeypatch):
    monkeypatch.setattr(webrtc, "SILENCE_SECONDS", 60)
    peer = await offer("video")
    answer = await http.post("/v1/whip", content=peer.localDescription.sdp, headers=SDP)
    await peer.setRemoteDescription(RTCSessionDescription(answer.text, "answer"))
    await until(lambda: peer.connectionState == "connected")
    await peer.close()
    await until(lambda: server.active == 0)
    assert (await http.delete(answer.headers["location"])).status_code == 200


@pytest.mark.parametrize(
    ("change", "status", "detail"),
    [
        (lambda _: {"content": "hello"}, 400, "one video track, not 0"),
        (lambda _: {"content": b"m=video \xff"}, 400, "cannot be used"),
        (lambda text: {"content": re.sub(r"a=fingerprint.*\n", "", text)}, 400, "cannot be used"),
        (lambda text: {"content": re.sub("VP8|H264", "AV1", text)}, 400, "VP8 or H.264"),
        (lambda text: {"content": re.sub("42[0e]01f", "64001f", text.replace("VP8", "AV1"))}, 400, "H.264 Baseline"),
        (lambda text: {"content": text.replace("sendonly", "recvonly")}, 400, "must send its video"),
        (lambda _: {"content": "x" * 100_000}, 413, "at most 65536 bytes"),
        (lambda _: {"headers": {"Content-Type": "text/plain"}}, 415, "application/sdp"),
        (lambda _: {"headers": SDP | {"Authorization": "Bearer adh_wrong"}}, 401, "Bearer KEY"),
        (lambda _: {"params": {"device": "toaster"}}, 400, "device: Input should be 'desktop' or 'mobile'"),
        (lambda _: {"params": {"screen_width_cm": 30}}, 400, "each side"),
    ],
)
async def test_a_bad_request_is_a_problem_with_its_cause_and_takes_no_slot(server, http, change, status, detail):
    text = await offer_text("video")
    answer = await http.post("/v1/whip", **{"content": text, "headers": SDP} | change(text))
    assert (answer.status_code, answer.headers["content-type"]) == (status, "application/problem+json")
    assert detail in answer.json()["detail"]
    assert server.active == 0


async def test_no_damage_to_an_offer_is_a_server_error(http):
    lines, rng = (await offer_text("audio", "video")).splitlines(), random.Random(0)
    for index, line in enumerate(lines):
        for damaged in ([], [line[: rng.randrange(len(line))]], [line, line]):
            answer = await http.post(
                "/v1/whip", content="\r\n".join([*lines[:index], *damaged, *lines[index + 1 :], ""]), headers=SDP
            )
            assert answer.status_code in (201, 400), line
            if answer.status_code == 201:
                assert (await http.delete(answer.headers["location"])).status_code == 200


async def test_only_operations_paths_are_open_without_the_key(server):
    async with httpx.AsyncClient(base_url=server.url) as http:
        for path in ("/healthz", "/readyz", "/metrics", "/openapi.json", "/try/"):
            assert (await http.get(path)).status_code == 200
        paths = (await http.get("/openapi.json")).json()["paths"]
        guarded = [(method, path) for path in paths if path.startswith("/v1/") for method in paths[path]]
        assert len(guarded) > 25
        for method, path in guarded:
            body = {"consent": {"version": "1"}, "events": {"kind": "ended"}}.get(path.rpartition("/")[2], {})
            answer = await http.request(method, re.sub("[{}]", "", path), json=body)
            assert (answer.status_code, answer.headers["www-authenticate"]) == (401, "Bearer"), path

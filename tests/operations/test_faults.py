"""Processes are killed and restarted under load, and no finalizer is lost."""

import asyncio
import json
import signal
from collections import Counter
from contextlib import asynccontextmanager

import pytest

from adheed.load import trial, viewers
from adheed.simulate.portrait import Act
from tests.support import browser, participant, servers
from tests.support import cluster as clusters
from tests.support.streams import collect, event, frames
from tests.support.tools import story, until

FACE_CALLS, FACE_ERRORS = (
    ("adheed_stage_seconds_count", "server", "face"),
    ("adheed_stage_errors_total", "caller", "face"),
)

# A platform's own page. Unlike ours, it lets the ad play on while the connection is away.
PAGE = """async (link) => {
    const { Session } = await import("/sdk/adheed.js");
    const session = await Session.open(link);
    await session.consent();
    await session.start();
    const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
    const video = Object.assign(document.body.appendChild(document.createElement("video")), { id: "player" });
    const ads = await Promise.all(session.visit.ads.map(async (ad) => [ad.id, await (await fetch(ad.url)).blob()]));
    window.watch = async (index) => {
        await sleep(500);
        video.src = URL.createObjectURL(ads[index][1]);
        const detach = session.attach(video, ads[index][0]);
        await video.play();
        await new Promise((resolve) => (video.onended = resolve));
        await sleep(0);
        detach();
    };
    window.statuses = [];
    session.addEventListener("status", ({ detail }) => statuses.push(detail));
    window.session = session;
}"""


@pytest.fixture
async def cluster(tmp_path):
    async with clusters.running(tmp_path) as running:
        yield running


@asynccontextmanager
async def visit(cluster, camera, folder, seconds):
    study = await cluster.api[1].study(allow_skipping=True)  # Some tests play only the first ad.
    await participant.add_ads(cluster.api[1], study, folder, seconds)
    session = await cluster.api[1].session(study, consent=False)
    async with browser.chromium(camera) as chromium:
        page = await chromium.new_page()
        await page.goto(f"{cluster.url}/healthz")
        await page.evaluate(PAGE, (await cluster.api[1].get(session))["link_token"])
        yield page, study, session


async def logged(api, study, final):
    lines = (await api.request("GET", f"{study}/verdicts?wait=false")).text.splitlines()
    return [
        verdict for line in lines if line.startswith("data:") and (verdict := json.loads(line[5:]))["final"] is final
    ]


async def test_killing_a_face_replica_loses_no_frame(cluster, clip):
    loads = asyncio.gather(*(trial.run(cluster.server(n), None, [clip], 4, 3) for n in (0, 1)))
    await asyncio.sleep(4)
    assert all([(await face.metrics())[FACE_CALLS] > 5 for face in cluster.faces])
    cluster.faces[0].process.send_signal(signal.SIGSTOP)  # so that calls are sure to be in flight.
    await asyncio.sleep(0.3)
    cluster.faces[0].process.kill()
    assert [(found.admitted, found.measured) for found in await loads] == [(4, 1)] * 2
    assert [(await gateway.metrics())[FACE_ERRORS] for gateway in cluster.gateways] == [0, 0]


async def test_a_killed_gateways_viewer_resumes_on_the_other_and_the_rest_are_closed(cluster, camera, clip, tmp_path):
    api, doomed = cluster.api[1], cluster.server(0)
    async with visit(cluster, camera, tmp_path, 9) as (page, study, _), doomed.http() as http:
        other = await api.post("/v1/studies", {"name": "Load", "ads": {viewers.AD: {"name": "Load"}}})
        stranded = viewers.watching(doomed, http, other, 0, clip, 0)
        left = f"/v1/studies/{other['id']}/sessions/{(await stranded.__aenter__())[0]}"
        load = asyncio.create_task(trial.run(cluster.server(1), None, [clip], 2, 4))
        watching = asyncio.create_task(page.evaluate("watch(0)"))
        await participant.played(page, 2.85)  # just before a write, when most is lost
        cluster.gateways[0].process.kill()
        await stranded.__aexit__(ConnectionError, ConnectionError(), None)
        await watching
        assert await page.evaluate("session.end().then(() => statuses)") == ["reconnecting", "connected"]
    final, live = await logged(api, study, True), await logged(api, study, False)
    print(story(final))
    assert [verdict["second"] for verdict in final] == list(range(9))
    assert set(story(final)) == {"ok", "no_frames"}
    assert story(final).count("no_frames") <= 3
    assert len({verdict["second"] for verdict in live}) == len(live) >= 8
    assert (await load).measured == 1
    for _ in range(100):
        if (await api.get(left))["ending"]:
            break
        await asyncio.sleep(0.1)
    assert (await api.get(left))["ending"] == "abandoned"
    assert story((await api.get(f"{left}/verdicts"))["items"])[:2] == ["ok", "ok"]


async def test_a_rolling_restart_lets_each_ad_finish_and_loses_no_second(cluster, camera, tmp_path):
    async with visit(cluster, camera, tmp_path, 4) as (page, study, _):
        for index, (gateway, face) in enumerate(zip(cluster.gateways, cluster.faces, strict=True)):
            watching = asyncio.create_task(page.evaluate(f"watch({index})"))
            await page.wait_for_function(
                f"() => !{participant.PLAYER}.paused && {participant.PLAYER}.currentTime > 0.5"
            )
            stopping = asyncio.gather(gateway.stop(), face.stop())
            await asyncio.sleep(0.5)
            api = cluster.api[index]
            assert await api.refusal("GET", "/readyz") == (503, "server_draining")
            offer = {"content": await servers.offer_text("video"), "headers": {"Content-Type": "application/sdp"}}
            assert await api.refusal("POST", "/v1/whip", **offer) == (503, "server_draining")
            await watching
            assert await page.evaluate("statuses.length") == 2 * index
            assert await stopping == [0, 0]
            await page.wait_for_function(f"() => statuses.length == {2 * index + 2}")
            await asyncio.gather(gateway.start(), face.start())
        await page.evaluate("session.end()")
    assert story(await logged(cluster.api[1], study, True)) == ["ok"] * 8


async def test_killing_redis_loses_no_verdict_and_admits_nobody_meanwhile(cluster):
    api, video_frames, sent = cluster.api[0], frames([(Act.WATCH, 7)]), Counter()

    async def paced(session):
        for request in [servers.join(session), event(0, "PLAYING", "a"), *video_frames]:
            yield request
            sent[session] += 1
            await asyncio.sleep(0.1)

    study = await api.study()
    whole, cut = await api.session(study, "p1"), await api.session(study, "p2")
    streams = [one.stream(paced(session)) for one, session in zip(cluster.api, (whole, cut), strict=True)]
    told = asyncio.gather(*map(collect, streams), return_exceptions=True)
    await until(lambda: min(sent[whole], sent[cut]) >= 27)
    before = await logged(api, study, False)
    cluster.redis.kill()
    await until(lambda: sent[cut] >= 47)
    streams[1].cancel()  # This viewer leaves while nothing can be stored.
    assert await api.refusal("POST", "/v1/whip", content="") == (503, "store_unavailable")
    found = await cluster.gateways[0].metrics()
    assert found["adheed_sessions_buffering",] == found["adheed_sessions_refused_total", "store"] == 1
    await asyncio.to_thread(cluster.redis.start)
    await api.post(f"{cut}/end", {})  # at the gateway that does not have its data
    (live, final, _, fault), _ = await told
    stored = await logged(api, study, False)
    assert (fault, story(final)) == (None, ["ok"] * 7)
    assert stored[: len(before)] == before != []
    assert [v["second"] for v in stored if v["session"] in whole] == [verdict.second for verdict in live]
    assert story((await api.get(f"{cut}/verdicts"))["items"])[:4] == ["ok"] * 4

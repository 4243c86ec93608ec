"""Chromium and the SDK behind a firewall, and on a line that loses packets."""

import asyncio
import re
from contextlib import ExitStack, nullcontext

import httpx
import pytest

from adheed.load import local
from adheed.server import first_key
from adheed.simulate.portrait import Act
from tests.network.namespaces import SERVER_IP, SERVICE_PORT
from tests.support import browser, servers, video
from tests.support.tools import story

# What a firewall stops, by the transport that it leaves for reaching the relay.
FIREWALLS = {"udp": f"udp dport {SERVICE_PORT}", "tcp": "meta l4proto udp"}
LOSS = "numgen random mod 100 < 5"

ONE_AD = """async ([server, link]) => {
    const peers = [];
    window.RTCPeerConnection = class extends RTCPeerConnection {
        constructor(...settings) {
            peers.push(super(...settings));
        }
    };
    const { Session } = await import(`${server}/sdk/adheed.js`);
    const session = await Session.open(link);
    let reconnections = 0;
    session.addEventListener("status", ({ detail }) => (reconnections += detail === "reconnecting"));
    const video = document.body.appendChild(document.createElement("video"));
    await session.consent();
    video.src = session.visit.ads[0].url;
    session.checking = true;
    const seen = new Promise((resolve) => session.addEventListener("check", ({ detail }) => detail.face && resolve()));
    await session.start();
    await seen;
    session.checking = false;
    session.attach(video, "a");
    await video.play();
    await new Promise((resolve) => (video.onended = resolve));

    const stats = await peers.at(-1).getStats();
    const pair = stats.get([...stats.values()].find(({ type }) => type === "transport").selectedCandidatePairId);
    const relay = stats.get(pair?.localCandidateId)?.relayProtocol ?? null;
    return { relay, reconnections, ending: (await session.end()).ending };
}"""


async def watch(server, camera, folder, seconds):
    """A completed session with each second once. Gives its verdicts, any relay's transport, and the reconnections."""
    ad = video.viewer(folder / "ad.mp4", [(Act.LEAVE, seconds)]).read_bytes()
    # A page on loopback is a secure origin.
    async with servers.site() as panel, browser.chromium(camera, "--no-proxy-server") as chromium:
        study = await server.study(origins=[panel.url], ads={"a": {"name": "A"}})
        await server.post(f"{study}/ads/a/video", method="PUT", content=ad)
        session = await server.session(study, consent=False)
        page = await chromium.new_page()
        await page.goto(panel.url)
        async with asyncio.timeout(seconds + 45):
            told = await page.evaluate(ONE_AD, [server.url, (await server.get(session))["link_token"]])
    verdicts = (await server.get(f"{session}/verdicts"))["items"]
    assert told["ending"] == "completed"
    assert [(v["exposure"], v["second"], v["final"]) for v in verdicts] == [(1, s, True) for s in range(seconds)]
    return verdicts, told["relay"], told["reconnections"]


@pytest.mark.parametrize("transport", FIREWALLS)
async def test_a_viewer_behind_a_firewall_comes_through_the_relay(network, server, camera, tmp_path, transport):
    with network.server.dropping(FIREWALLS[transport]) as firewall:
        verdicts, relay, reconnections = await watch(server, camera, tmp_path, 3)
        assert firewall().dropped > 0
    assert (story(verdicts), relay, reconnections) == (["ok"] * 3, transport, 0)


async def test_behind_a_proxy_video_goes_to_the_public_urls_host(network, as_viewer, camera, tmp_path):
    """The proxy is the kernel's, and every request arrives on an address that the viewer cannot reach."""
    options = f"--data={tmp_path}", "--host=0.0.0.0", "--port=9000", f"--public-url=https://{SERVER_IP}"
    with ExitStack() as stack:
        with network.server.entered():
            stack.enter_context(local.listening("serve", *options, "--drain-seconds=0"))
        network.server.forward_to_loopback(9000)
        async with httpx.AsyncClient(base_url=f"http://{SERVER_IP}:9000", trust_env=False) as http:
            server = servers.Adheed(f"http://{SERVER_IP}:9000", 9000, first_key.read(tmp_path), None, http, None)
            answer = await http.post(
                "/v1/whip",
                content=await servers.offer_text("video"),
                headers=servers.bearer(server.key) | {"Content-Type": "application/sdp"},
            )
            assert re.findall(r"(\S+) 9000 typ host", answer.text) == ["127.0.0.1", SERVER_IP]
            assert story((await watch(server, camera, tmp_path, 2))[0]) == ["ok"] * 2


@pytest.mark.parametrize("transport", [None, "udp"], ids=["direct", "relayed"])
async def test_a_session_survives_five_percent_loss_both_ways(network, server, camera, tmp_path, transport):
    with (
        network.server.dropping(FIREWALLS[transport]) if transport else nullcontext(),
        network.server.dropping(LOSS) as towards_server,
        network.viewer.dropping(LOSS) as towards_viewer,
    ):
        verdicts, relay, reconnections = await watch(server, camera, tmp_path, 12)
        up, down = towards_server(), towards_viewer()
    print(f"up {up}, down {down}, relay {relay}, reconnections {reconnections}: {' '.join(story(verdicts))}")
    assert min(up.dropped, down.dropped) > 0
    assert 0.02 < (up.dropped + down.dropped) / (up.arrived + down.arrived) < 0.09  # 5% of some 900 packets
    states = [verdict["state"] for verdict in verdicts]
    assert "inattentive" not in states
    assert states.count("attentive") >= 0.9 * len(states)
    assert (relay, reconnections) == (transport, 0)

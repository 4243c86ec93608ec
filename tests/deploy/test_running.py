import asyncio
import json
import math
import re
import socket
import subprocess
import zipfile

import httpx
import pytest
from aioice import turn

from adheed.client.server import Server
from adheed.load import clips, trial
from adheed.simulate import portrait
from adheed.stages.stages import NAMES
from tests.deploy import stacks
from tests.support.servers import offer_text
from tests.support.tools import program, until


@pytest.fixture(scope="module", params=[stacks.compose, stacks.kubernetes], ids=["compose", "kubernetes"])
def stack(request, tmp_path_factory, engine):
    """`engine` has fetched the models."""
    with request.param(tmp_path_factory.mktemp("stack")).up() as running:
        yield running


@pytest.fixture(scope="module")
def gateway(stack):
    return Server(
        stack.url("gateway", 8080), stack.run("gateway", ["adheed", "keys", "create"], check=True).stdout.strip()
    )


@pytest.fixture(scope="module")
def clip():
    return clips.encoded("viewer", map(portrait.picture, portrait.frames([(portrait.Act.WATCH, 2)], 10)), "vp8", 10)


@pytest.fixture(scope="module")
def loaded(stack, gateway, clip):
    """A rate needs a scrape from before the load."""

    async def load():
        await until(lambda: sum(query(stack, "up")) == 1 + len(NAMES))
        return await trial.run(gateway, None, [clip], 2, 1)

    return asyncio.run(load())


def query(stack, text):
    try:
        answer = stacks.HTTP.get(f"{stack.url('prometheus', 9090)}/api/v1/query", params={"query": text})
    except httpx.ConnectError:
        return []
    assert answer.is_success, answer.text
    return [float(one["value"][1]) for one in answer.json()["data"]["result"]]


def test_viewers_get_verdicts_from_every_stage(stack, loaded):
    assert (loaded.admitted, loaded.measured) == (2, 1)
    for name in NAMES:
        assert query(stack, f'adheed_stage_batch_count{{service="{name}", stage="{name}", side="server"}} > 0')


def test_promtool_accepts_the_metrics(stack, loaded):
    for name, port in (("gateway", 8080), ("face", 9100)):
        text = stacks.HTTP.get(f"{stack.url(name, port)}/metrics").text
        assert "adheed_stage_seconds_bucket" in text
        subprocess.run([program("promtool"), "check", "metrics"], input=text, text=True, check=True)


def test_every_query_of_the_dashboard_has_data(stack, loaded):
    panels = json.loads((stacks.DEPLOY / "grafana/dashboard.json").read_text())["panels"]
    queries = [one["expr"].replace("$__rate_interval", "1m") for panel in panels for one in panel.get("targets", ())]
    assert queries
    assert [text for text in queries if all(map(math.isnan, query(stack, text)))] == []


def test_every_series_that_an_alert_selects_exists_before_any_fault(stack, loaded):
    (group,) = stacks.HTTP.get(f"{stack.url('prometheus', 9090)}/api/v1/rules").json()["data"]["groups"]
    for rule in group["rules"]:
        selectors = re.findall(r"\b(?:adheed_\w+|up\b)(?:\{.*?\})?", rule["query"])
        assert selectors
        assert [text for text in selectors if not query(stack, text)] == []
        assert rule["health"] == "ok"


class Inbox(asyncio.Queue, asyncio.DatagramProtocol):
    def datagram_received(self, data, sender):
        self.put_nowait((data, sender))

    def error_received(self, error):
        self.put_nowait(str(error))


async def test_the_relay_takes_the_gateways_credentials_and_reaches_only_the_gateway(stack, gateway):
    async with gateway.http() as http:
        answer = await http.post(
            "/v1/whip", content=await offer_text("video"), headers={"Content-Type": "application/sdp"}
        )
        await http.delete(answer.headers["Location"])
    links = re.findall(
        r'<turn:(.*?):(\d+)(?:\?transport=(\w+))?>.*?username="(.*?)"; credential="(.*?)"', answer.headers["Link"]
    )
    assert [transport for _, _, transport, *_ in links] == ["", "tcp"]
    for host, port, transport, user, password in links:
        with socket.socket(type=socket.SOCK_DGRAM) as peer, socket.socket(type=socket.SOCK_DGRAM) as stranger:
            peer.bind((stack.ip["gateway"], 0))
            stranger.bind((stack.stranger, 0))
            peer.setblocking(False)
            relay, inbox = await turn.create_turn_endpoint(
                Inbox, (host, int(port)), user, password, transport=transport or "udp"
            )
            async with asyncio.timeout(5):
                relay.sendto(b"video", named := (stack.public, peer.getsockname()[1]))
                peer.sendto(*await asyncio.get_running_loop().sock_recvfrom(peer, 99))
                assert await inbox.get() == (b"video", named)
                relay.sendto(b"video", stranger.getsockname())
                assert "403" in await inbox.get()
            relay.close()
            await asyncio.sleep(0.05)


def test_a_backup_is_written_while_it_runs(stack):
    """By the CronJob, or by the command in docs/reference/deployment.md."""
    if "backup" in stack.containers:
        stack.run("backup", stack.containers["backup"].words, check=True)
        (file,) = stack.path("backup", "/backups").iterdir()
    else:
        stack.run("gateway", ["adheed", "backup", "/data/backup.zip"], check=True)
        file = stack.path("gateway", "/data") / "backup.zip"
    with zipfile.ZipFile(file) as archive:
        assert b'"keys"' in archive.read("rows.jsonl")

import asyncio
import base64
import hashlib
import hmac
import json
import socket

import pytest

from adheed.simulate.portrait import Act
from adheed.storage import records
from adheed.studies import webhooks
from tests.support import servers
from tests.support.tools import until


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(webhooks, "RETRY_SECONDS", (0.5, 0.5, 60))


@servers.on_both_stores
async def test_a_finished_session_is_announced_signed_until_it_is_taken(server, start_server):
    async with servers.site() as platform, start_server():
        platform.statuses += [500, 307]
        study = await server.study(webhook_url=f"{platform.url}/hook?x=1")
        session = await server.session(study)
        await server.watch(session, [(Act.WATCH, 2)])
        await until(lambda: len(platform.requests) == 3)
        await asyncio.sleep(0.3)
    assert await server.app.data.store.scan(records.WEBHOOKS) == []
    key = base64.b64decode((await server.get(study))["webhook_secret"].removeprefix("whsec_"))
    for line, headers, body in platform.requests:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        assert (
            headers["webhook-signature"] == "v1," + base64.b64encode(hmac.digest(key, signed, hashlib.sha256)).decode()
        )
        assert (line, headers["webhook-id"]) == ("POST /hook?x=1 HTTP/1.1", session.rpartition("/")[2] + "_completed")
    event = json.loads(body)
    assert (event["type"], event["session"]) == ("session.ended", await server.get(session))
    assert event["exposures"][0]["quality"].items() >= {"grade": "good", "coverage": 1, "frames_per_second": 10}.items()


async def test_private_addresses_are_refused_by_default_even_behind_a_name(start_server, monkeypatch, capfd):
    """The only address that anything could be sent to is the test's own server."""
    look_up = socket.getaddrinfo
    monkeypatch.setattr(
        socket,
        "getaddrinfo",
        lambda host, *more, **named: look_up("127.0.0.1" if host == "hook.test" else host, *more, **named),
    )
    async with servers.site() as platform, start_server(allow_private_webhooks=False) as server:
        for host in ("127.0.0.1", "localhost", "[::1]", "[::ffff:127.0.0.1]"):
            fields = {"name": "S", "webhook_url": platform.url.replace("127.0.0.1", host)}
            assert await server.refusal("POST", "/v1/studies", fields) == (400, "private_webhook")
        study = await server.study(webhook_url=platform.url.replace("127.0.0.1", "hook.test"))
        await server.post(f"{await server.session(study)}/end", {})
        await until(lambda: "private_webhook" in "".join(capfd.readouterr()))
        assert platform.requests == []

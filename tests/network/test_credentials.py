"""What coturn makes of the credentials in a WHIP answer."""

import asyncio
import re
import time
from types import SimpleNamespace

import pytest
from aioice import stun
from aioice.turn import create_turn_endpoint

from adheed.ingest import turn
from adheed.settings import Settings
from tests.network import relay
from tests.network.namespaces import SERVER_IP

pytestmark = pytest.mark.usefixtures("coturn", "as_viewer")


class Client(asyncio.DatagramProtocol):
    def __init__(self):
        self.closed = asyncio.Event()

    def connection_lost(self, error):
        self.closed.set()


async def allocate(secret=relay.SECRET):
    """The address that the relay gives to a new credential."""
    link = turn.links(Settings(turn_url=relay.URLS, turn_secret=secret))["Link"]
    credential = re.search(r'username="(.+?)"; credential="(.+?)"', link).groups()
    transport, client = await create_turn_endpoint(Client, (SERVER_IP, relay.PORT), *credential)
    transport.close()
    await client.closed.wait()
    return transport.get_extra_info("sockname")[0]


async def test_a_credential_is_good_for_ten_minutes(monkeypatch):
    monkeypatch.setattr(turn, "time", SimpleNamespace(time=lambda: time.time() - 590))
    assert await allocate() == SERVER_IP
    monkeypatch.setattr(turn, "time", SimpleNamespace(time=lambda: time.time() - 610))
    with pytest.raises(stun.TransactionFailed, match="401"):
        await allocate()


async def test_a_credential_made_with_another_secret_is_refused():
    assert await allocate() == SERVER_IP
    with pytest.raises(stun.TransactionFailed, match="401"):
        await allocate("not-shared-with-the-relay")

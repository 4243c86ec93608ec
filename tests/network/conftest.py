"""The service and its relay are on one side of the cable. Each test, and the browser it starts, is on the other."""

from contextlib import ExitStack

import httpx
import pytest

from adheed.load import local
from adheed.server import first_key
from adheed.simulate import portrait
from adheed.simulate.portrait import Act
from tests.network import namespaces, relay
from tests.network.namespaces import SERVER_IP, SERVICE_PORT
from tests.support import browser, servers


@pytest.fixture(scope="module")
def network():
    with namespaces.network() as made:
        yield made


@pytest.fixture
def as_viewer(network):
    with network.viewer.entered():
        yield


@pytest.fixture(scope="module")
def coturn(network, tmp_path_factory):
    with relay.coturn(network.server, tmp_path_factory.mktemp("coturn")):
        yield


@pytest.fixture(scope="module")
def service(network, coturn, tmp_path_factory):
    """Its URL and key."""
    data = tmp_path_factory.mktemp("data")
    options = [f"--data={data}", f"--host={SERVER_IP}", f"--port={SERVICE_PORT}", f"--public-address={SERVER_IP}"]
    options += [*(f"--turn-url={url}" for url in relay.URLS), f"--turn-secret={relay.SECRET}", "--drain-seconds=0"]
    with ExitStack() as stack:
        with network.server.entered():
            _, said = stack.enter_context(local.listening("serve", *options))
        yield said["url"], first_key.read(data)


@pytest.fixture
async def server(service, as_viewer):
    """As in other tests, but a process of its own, so only its HTTP side is at hand."""
    url, key = service
    async with httpx.AsyncClient(base_url=url, timeout=30, trust_env=False) as http:
        yield servers.Adheed(url, SERVICE_PORT, key, None, http, None)


@pytest.fixture(scope="module")
def camera(tmp_path_factory):
    return browser.camera_file(tmp_path_factory.mktemp("camera") / "a.y4m", portrait.pictures([(Act.WATCH, 7)]))

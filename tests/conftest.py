import asyncio
import os

import pytest
from hypothesis import settings

from adheed.face.engine import FaceEngine
from adheed.face.provider import Provider
from adheed.settings import Settings
from adheed.verdicts import profile as profiles
from tests.support import servers

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the command sets it; the workers of `make test` inherit it
for name in ("key", "server", "config", *vars(Settings()).keys() - {"models"}):
    os.environ.pop(f"ADHEED_{name.upper()}", None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Those that play video in real time go first: they mostly wait, and would leave the cores idle at the end."""
    items.sort(key=lambda item: item.path.parent.name not in ("web", "operations", "network", "deploy", "api"))


@pytest.fixture(scope="session")
def profile():
    return profiles.load()


@pytest.fixture(scope="session")
def engine():
    return FaceEngine(provider=Provider.CPU)


@pytest.fixture
async def no_leaked_tasks():
    before = asyncio.all_tasks()
    yield
    for _ in range(20):
        if not (leaked := asyncio.all_tasks() - before - {asyncio.current_task()}):
            return
        await asyncio.sleep(0.05)
    pytest.fail(f"tasks were left behind: {leaked}")


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    with servers.redis(tmp_path_factory.mktemp("redis")) as running:
        yield running


@pytest.fixture
def store_url():
    """SQLite. A test that should run on Redis too is marked with `on_both_stores`."""


@pytest.fixture
def fresh_store_url(request, store_url):
    return store_url and request.getfixturevalue("redis_server").emptied()


@pytest.fixture
def start_server(tmp_path, engine, fresh_store_url, no_leaked_tasks):
    """The service in this process, on free ports. Servers of one test share their store."""

    def start(**changes):
        settings = {
            "data": tmp_path / "data",
            "store": fresh_store_url,
            "max_sessions": 3,
            "allow_private_webhooks": True,
        } | changes
        return servers.adheed(Settings(port=0, **settings), engine)

    return start


@pytest.fixture
async def server(start_server):
    async with start_server() as running:
        yield running

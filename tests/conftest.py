import asyncio
import os

import pytest
from hypothesis import settings

from adheed.api import service
from adheed.face.engine import FaceEngine
from adheed.face.provider import Provider
from adheed.verdicts import profile as profiles

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
for name in ("ADHEED_KEY", "ADHEED_DATA", "ADHEED_PROFILE", "ADHEED_SERVER"):
    os.environ.pop(name, None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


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


@pytest.fixture
async def server(tmp_path, profile, engine, no_leaked_tasks):
    """The service in this process, on free ports, with room for three sessions."""
    async with service.running(service.Settings(tmp_path / "data", profile, max_sessions=3), lambda: engine) as running:
        yield running

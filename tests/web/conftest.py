import pytest

from adheed.simulate import portrait
from adheed.simulate.portrait import Act
from tests.support import browser, servers


@pytest.fixture(scope="session")
def camera(tmp_path_factory):
    return browser.camera_file(tmp_path_factory.mktemp("camera") / "a.y4m", portrait.pictures([(Act.WATCH, 7)]))


@pytest.fixture
async def panel():
    async with servers.site() as site:
        yield site

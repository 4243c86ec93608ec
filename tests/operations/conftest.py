import pytest

from adheed.load import clips
from adheed.simulate import portrait
from adheed.simulate.portrait import Act
from tests.support import browser


@pytest.fixture(scope="session")
def clip():
    return clips.encoded("watching", (picture for _, picture in portrait.pictures([(Act.WATCH, 4)])), "vp8", 10)


@pytest.fixture(scope="session")
def camera(tmp_path_factory):
    return browser.camera_file(tmp_path_factory.mktemp("camera") / "camera.y4m", portrait.pictures([(Act.WATCH, 4)]))

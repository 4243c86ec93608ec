from adheed.simulate import portrait
from adheed.simulate.portrait import Act
from tests.support import browser


async def test_chromium_with_a_simulated_viewer_gets_verdicts(server, tmp_path):
    script = [(Act.WATCH, 3), (Act.CLOSE_EYES, 3), (Act.WATCH, 9)]
    for told in await browser.watch(server, browser.camera_file(tmp_path / "camera.y4m", portrait.pictures(script)), 8):
        # The camera runs for a moment before the connection is up, so the seconds may be shifted by one.
        assert told[:2] == told[6:8] == ["attentive"] * 2
        assert told[3:5] == ["inattentive (eyes closed)"] * 2

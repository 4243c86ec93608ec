"""docs/platform.md, run as it is written."""

import asyncio
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import cv2

from adheed.load.local import listening
from adheed.simulate import portrait
from adheed.simulate.portrait import Act
from tests.support import browser, participant, video
from tests.support.tools import ROOT, story


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs/platform.md").read_text(), re.DOTALL)


async def test_the_platform_guide(tmp_path, camera):
    video.viewer(tmp_path / "ad.mp4", [(Act.LEAVE, 3)])
    (make_study, read_results, with_curl), (panel, with_grpc) = blocks("sh"), blocks("python")
    with listening("serve", "--port", 0, "--data", tmp_path / "data") as (_, served):
        settings = {"ADHEED_SERVER": served["url"], "ADHEED_DATA": str(tmp_path / "data")}
        settings["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

        async def run(*command):
            options = {"cwd": tmp_path, "env": os.environ | settings, "text": True, "timeout": 100}
            return (await asyncio.to_thread(subprocess.check_output, command, **options)).splitlines()

        link, settings["study"] = await run("bash", "-ec", make_study + 'echo "$study"')
        async with browser.chromium(camera) as chromium:
            page = await chromium.new_page()
            await participant.arrive(page, link)
            await participant.sees(page, "Thank you")
        *verdicts, exposure = map(json.loads, await run("bash", "-ec", read_results))
        assert story(verdicts) == ["ok"] * 3
        assert (exposure["segments"], exposure["quality"]["grade"]) == ({"age": "30-39"}, "good")

        settings["ADHEED_KEY"] = (tmp_path / "data/key").read_text().strip()
        assert len(set(await run("python", "-c", panel))) == 200
        video.viewer(tmp_path / "viewer.mp4", video.SHORT_SCRIPT)
        assert story(json.loads(*await run("bash", "-ec", with_curl))["items"]) == video.SHORT_STORY[1:]

        (tmp_path / "frames").mkdir()
        for number, image in enumerate(portrait.frames([(Act.YAWN, 2)], 10)):
            cv2.imwrite(tmp_path / f"frames/{number:02}.jpg", image)
        consent = "\n".join(with_curl.replace("invite-1", "invite-2").splitlines()[:3])
        (settings["session"],) = await run("bash", "-ec", consent + '\necho "$session"')
        printed = await run("python", "-c", with_grpc.replace("8081", str(served["grpc_port"])))
        assert printed.count("reasons: REASON_YAWNING") == 2

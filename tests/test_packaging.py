import json
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from tests.support import video
from tests.support.tools import ROOT, story


def test_the_wheel_alone_analyses_a_clip_outside_the_checkout(tmp_path):
    """The new environment borrows this one's dependencies, but not its link to the checkout."""
    pip, home = [sys.executable, "-m", "pip", "--quiet"], tmp_path / "home"
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
    venv.create(home)
    subprocess.run([*pip, "--python", home / "bin/python", "install", "--no-deps", *tmp_path.glob("*.whl")], check=True)
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    video.viewer(tmp_path / "a.mp4", video.SHORT_SCRIPT)
    out = subprocess.check_output(
        [home / "bin/adheed", "analyze", "a.mp4", "--format", "jsonl"], cwd=tmp_path, text=True
    )
    assert story(map(json.loads, out.splitlines())) == video.SHORT_STORY
    code = "import adheed.api.http, adheed.bench.tracking, adheed.v1.face_pb2 as m; print(m.__file__)"
    assert Path(subprocess.check_output([home / "bin/python", "-c", code], cwd=tmp_path, text=True)).is_relative_to(
        home
    )
    assert (packages / "adheed/web/try/index.html").exists()

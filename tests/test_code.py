"""What the source says of itself: its names, and its version."""

import ast
import shutil
from collections import Counter

import pytest

from adheed import code_versions
from adheed.simulate.portrait import Act
from tests.support.tools import ROOT


def test_no_two_classes_share_a_name():
    files = [file for folder in ("ensemble", "services", "loadtest") for file in (ROOT / folder).rglob("*.py")]
    nodes = [node for file in files for node in ast.parse(file.read_bytes()).body]
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize(
    ("file", "old", "new", "changes"),
    [
        ("weights.py", "e06a804e", "00000000", True),
        ("anatomy.py", "33", "34", True),
        ("anatomy.py", "import numpy as np", "import numpy as np  # a comment\nimport os", False),
        ("anatomy.py", '"""', '"""Other words. ', False),
    ],
)
def test_the_version_follows_the_face_weights_and_code_but_not_comments(tmp_path, monkeypatch, file, old, new, changes):
    assert "adheed.face" in code_versions.MEASURING
    copy = shutil.copytree(ROOT / "services/adheed/face", tmp_path / "copied_face")
    monkeypatch.syspath_prepend(tmp_path)
    before = code_versions._digest_of(["copied_face"])
    (copy / file).write_text((copy / file).read_text().replace(old, new, 1))
    assert (code_versions._digest_of(["copied_face"]) != before) == changes


async def test_a_session_keeps_the_version_of_the_code_that_measured_it(server, profile, monkeypatch):
    study = await server.study()
    with monkeypatch.context() as patch:
        patch.setattr(code_versions, "measuring", lambda: "older")
        await server.watch(await server.session(study, "before"), [(Act.WATCH, 1)])
    await server.watch(await server.session(study, "after"), [(Act.WATCH, 1)])
    await server.post(f"{study}/rescore")
    before, after = (one["model_version"] for one in (await server.get(f"{study}/exposures"))["items"])
    assert before != after == profile.versions["model_version"]

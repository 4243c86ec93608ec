import shutil
import subprocess

import pytest

from adheed.errors import AdheedError
from adheed.face import weights
from tests.support.tools import ADHEED


@pytest.fixture
def folder(tmp_path):
    weights.load()
    return shutil.copytree(weights.default_folder(), tmp_path / "models")


@pytest.fixture
def offline(monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", "")


@pytest.mark.parametrize("file", ["mesh.onnx", "manifest.json"])
def test_a_damaged_cache_is_found_by_hash_and_mended_without_a_network(folder, offline, file):
    good = (folder / file).read_bytes()
    (folder / file).write_bytes(good[:100] + b"x" + good[101:])
    assert weights.load(folder) == weights.load()
    assert (folder / file).read_bytes() == good


def test_two_first_runs_at_once_leave_one_good_cache(folder):
    for file in [*folder.glob("*.onnx"), folder / "manifest.json"]:
        file.unlink()
    runs = [subprocess.Popen([*ADHEED, "models", "fetch", "--models", folder]) for _ in range(2)]
    assert [run.wait(120) for run in runs] == [0, 0]
    assert {file.stem: file.read_bytes() for file in folder.glob("*.onnx")} == weights.load()


def test_a_wheel_with_another_hash_is_refused(tmp_path):
    (tmp_path / weights.WHEEL).write_bytes(b"not it")
    with pytest.raises(AdheedError, match="damaged or is not Google's"):
        weights.load(tmp_path)


def test_with_no_network_the_message_says_what_to_do(tmp_path, offline):
    with pytest.raises(AdheedError, match="adheed models fetch --models DIR"):
        weights.load(tmp_path)

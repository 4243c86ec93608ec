"""Fetches, verifies, converts and caches the face models."""

from __future__ import annotations

import hashlib
import json
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path, PurePath

import platformdirs

from adheed.errors import AdheedError

WHEEL = "mediapipe-0.10.21-cp311-cp311-manylinux_2_28_x86_64.whl"
WHEEL_SHA256 = "05dc4a9e593655a79558d05d6227d31018c2537a4bd3362b51e230cf22aecfe3"
# Each model's place under the wheel's mediapipe/modules, and its SHA-256.
SOURCES = {
    "mesh": (
        "face_landmark/face_landmark_with_attention.tflite",
        "e06a804e0144f9929eda782122916b35d60c697c3c9344013ca2bbe76a6ce2b4",
    ),
    "near": (
        "face_detection/face_detection_short_range.tflite",
        "bbff11cebd1eb27a1e004cae0b0e63ec8c551cbf34a4451148b4908b8db3eca8",
    ),
    "far": (
        "face_detection/face_detection_full_range_sparse.tflite",
        "2c3728e6da56f21e21a320433396fb06d40d9088f2247c05e5635a688d45dfe1",
    ),
}
_GRAPHS = ("mesh", "mesh-gpu", "mesh-gpu16", "near", "far")
_CONVERTER_FILES = ("graphs.py", "layers.py", "tflite_file.py")
_MANIFEST = "manifest.json"


def default_folder() -> Path:
    return platformdirs.user_cache_path("adheed") / "models"


def load(folder: Path | None = None) -> dict[str, bytes]:
    """The ONNX graphs by name. Whatever is missing, outdated or damaged in the folder is made again."""
    folder = folder or default_folder()
    if graphs := _cached(folder):
        return graphs
    import filelock

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder / ".lock"):
            return _cached(folder) or _convert(folder)
    except OSError as error:
        raise AdheedError(f"cannot prepare the face models in {folder}: {error.strerror}") from error


def _manifest(graphs: dict[str, bytes]) -> bytes:
    converter = b"".join(Path(__file__).with_name(name).read_bytes() for name in _CONVERTER_FILES)
    hashes = {name: _sha256(content) for name, content in (graphs | {"converter": converter}).items()}
    return json.dumps(hashes, indent=1).encode()


def _cached(folder: Path) -> dict[str, bytes] | None:
    try:
        graphs = {name: (folder / f"{name}.onnx").read_bytes() for name in _GRAPHS}
        return graphs if (folder / _MANIFEST).read_bytes() == _manifest(graphs) else None
    except OSError:
        return None


def _convert(folder: Path) -> dict[str, bytes]:
    from adheed.face import graphs as build
    from adheed.face.layers import Form

    files = {name: folder / PurePath(member).name for name, (member, _) in SOURCES.items()}
    if not all(file.exists() and _sha256(file.read_bytes()) == SOURCES[name][1] for name, file in files.items()):
        _extract(folder, files)
    mesh, *detectors = (file.read_bytes() for file in files.values())
    built = [*(build.mesh(mesh, form) for form in Form), *map(build.detector, detectors)]
    graphs = dict(zip(_GRAPHS, built, strict=True))
    for name, content in graphs.items():
        (folder / f"{name}.onnx").write_bytes(content)
    (folder / _MANIFEST).write_bytes(_manifest(graphs))
    return graphs


def _extract(folder: Path, files: dict[str, Path]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        wheel = folder / WHEEL if (folder / WHEEL).exists() else _download(Path(scratch), folder)
        if (found := _sha256(wheel.read_bytes())) != WHEEL_SHA256:
            raise AdheedError(f"{wheel} is damaged or is not Google's: its SHA-256 is {found}, not {WHEEL_SHA256}")
        with zipfile.ZipFile(wheel) as archive:
            for name, file in files.items():
                file.write_bytes(archive.read(f"mediapipe/modules/{SOURCES[name][0]}"))


def _download(scratch: Path, folder: Path) -> Path:
    """Through pip, so that the user's index, proxy and certificates apply. The wheel is never installed."""
    print(f"Downloading the face models (36 MB, once) into {folder}", file=sys.stderr)
    wanted = "--no-deps --only-binary=:all: --platform=manylinux_2_28_x86_64 --python-version=3.11 --abi=cp311"
    command = [sys.executable, "-m", "pip", "download", *wanted.split(), f"--dest={scratch}", "mediapipe==0.10.21"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise AdheedError(
            f"cannot download the face models: {cause}\nWith no network, run `adheed models fetch --models DIR` "
            f"elsewhere, copy DIR here and pass `--models DIR`; or put {WHEEL} into {folder}."
        )
    return scratch / WHEEL


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()

"""MediaPipe as a peer to measure against. It pins old numpy and protobuf, so it has an environment of its own."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
import venv
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import platformdirs

from adheed.errors import AdheedError

REQUIREMENT = "mediapipe==0.10.21"

Ask = Callable[[str, np.ndarray], Any]


def python() -> Path:
    folder = platformdirs.user_cache_path("adheed", ensure_exists=True) / "mediapipe"
    program, done = folder / ("Scripts" if sys.platform == "win32" else "bin") / "python", folder / REQUIREMENT
    with filelock.FileLock(f"{folder}.lock"):
        if not done.exists():
            print(f"Installing {REQUIREMENT} (about 1 GB, once) into {folder}", file=sys.stderr)
            venv.create(folder, clear=True, with_pip=True)
            pip = subprocess.run(
                [program, "-m", "pip", "install", REQUIREMENT], capture_output=True, text=True, check=False
            )
            if pip.returncode:
                raise AdheedError(f"cannot install {REQUIREMENT}, which needs Python 3.11 or 3.12: {pip.stderr[-300:]}")
            done.touch()
    return program


@contextmanager
def mediapipe() -> Iterator[Ask]:
    """Gives `ask(job, pictures)`; the jobs are the worker's functions. Pictures pass through an unnamed file."""
    command: list[Path | str] = [python(), "-I", Path(__file__).with_name("mediapipe_worker.py")]
    with (
        tempfile.TemporaryFile() as scratch,
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True, pass_fds=[scratch.fileno()]
        ) as worker,
    ):

        def ask(job: str, pictures: np.ndarray) -> Any:
            assert worker.stdin
            assert worker.stdout
            scratch.seek(0)
            np.save(scratch, pictures)
            scratch.seek(0)
            print(json.dumps([job, f"/dev/fd/{scratch.fileno()}"]), file=worker.stdin, flush=True)
            if not (answer := worker.stdout.readline()):
                log.seek(0)
                raise AdheedError(f"MediaPipe stopped: {log.read()[-500:]}")
            return json.loads(answer)

        yield ask

"""Installs and runs the peer. MediaPipe pins old numpy and protobuf, so it has an environment of its own."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import threading
import venv
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any

import filelock
import numpy as np
import platformdirs

from adheed.errors import AdheedError


def python() -> Path:
    """With the same aiortc and PyAV as adheed's."""
    wanted = ["mediapipe==0.10.21", *(f"{name}=={version(name)}" for name in ("aiortc", "aioice", "av"))]
    folder = platformdirs.user_cache_path("adheed", ensure_exists=True) / "mediapipe"
    program, done = folder / ("Scripts" if sys.platform == "win32" else "bin") / "python", folder / " ".join(wanted)
    with filelock.FileLock(f"{folder}.lock"):
        if not done.exists():
            print(f"Installing MediaPipe and aiortc (about 1 GB, once) into {folder}", file=sys.stderr)
            venv.create(folder, clear=True, with_pip=True)
            pip = subprocess.run(
                [program, "-m", "pip", "install", *wanted], capture_output=True, text=True, check=False
            )
            if pip.returncode:
                raise AdheedError(f"cannot install {wanted[0]}, which needs Python 3.11 or 3.12: {pip.stderr[-300:]}")
            done.touch()
    return program


class Peer:
    def __init__(self, worker: subprocess.Popen[str], scratch: IO[bytes], log: IO[str]) -> None:
        self.pid, self._worker, self._scratch, self._log, self._turn = (
            worker.pid,
            worker,
            scratch,
            log,
            threading.Lock(),
        )

    def __call__(self, job: str, *given: object) -> Any:
        """The jobs are the worker's functions."""
        assert self._worker.stdin
        assert self._worker.stdout
        with self._turn:
            print(json.dumps([job, *given]), file=self._worker.stdin, flush=True)
            answer = self._worker.stdout.readline()
        if not answer:
            self._log.seek(0)
            raise AdheedError(f"the peer stopped: {self._log.read()[-500:]}")
        return json.loads(answer)

    def on_pictures(self, job: str, pictures: np.ndarray) -> Any:
        """They pass through an unnamed file."""
        self._scratch.seek(0)
        np.save(self._scratch, pictures)
        self._scratch.seek(0)
        return self(job, f"/dev/fd/{self._scratch.fileno()}")


@contextmanager
def running() -> Iterator[Peer]:
    command: list[Path | str] = [python(), "-I", Path(__file__).with_name("worker.py")]
    with (
        tempfile.TemporaryFile() as scratch,
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            pass_fds=[scratch.fileno()],
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        ) as worker,
    ):
        try:
            yield Peer(worker, scratch, log)
        finally:
            worker.kill()

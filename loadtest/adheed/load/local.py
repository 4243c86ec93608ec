"""adheed as processes of its own on loopback, for measuring."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from adheed.client.server import Server
from adheed.errors import AdheedError
from adheed.server import first_key

COMMAND = [sys.executable, "-m", "adheed.cli.main"]


class Local(NamedTuple):
    server: Server
    pids: list[int]  # the service, then its stages


def models_option(models: Path | None) -> list[str]:
    return [f"--models={models}"] if models else []


@contextmanager
def listening(*words: object) -> Iterator[tuple[subprocess.Popen[str], dict[str, Any]]]:
    """Runs a command. Gives its process, and what it logged when it began to listen."""
    with subprocess.Popen([*COMMAND, *map(str, words)], stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        said, emptying = [], threading.Thread(target=deque, args=(process.stderr, 0))
        try:
            for line in process.stderr:
                said.append(line)
                if '"listening"' in line:
                    break
            else:
                raise AdheedError(f"`adheed {words[0]}` did not start: {''.join(said)[-1000:]}")
            emptying.start()  # A full pipe would stop it.
            yield process, json.loads(said[-1])
        finally:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()
            if emptying.ident:
                emptying.join()


@contextmanager
def service(options: Sequence[str] = (), apart: Sequence[str] = (), models: Path | None = None) -> Iterator[Local]:
    """With a data folder that is deleted afterwards, and a process for each stage in `apart`."""
    common = ["--port=0", *models_option(models)]
    with ExitStack() as stack:
        data = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stages = [stack.enter_context(listening("stage", name, *common)) for name in apart]
        remote = [f"--stage={said['stage']}={said['address']}" for _, said in stages]
        process, said = stack.enter_context(listening("serve", f"--data={data}", *common, *remote, *options))
        yield Local(Server(said["url"], first_key.read(data)), [process.pid, *(stage.pid for stage, _ in stages)])

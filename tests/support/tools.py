"""Running the command, and the programs that some tests need."""

import asyncio
import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest
from typer.testing import CliRunner

from adheed.cli.main import app
from adheed.errors import AdheedError
from adheed.load import local
from adheed.stages.stages import NAMES

ROOT = Path(__file__).parents[2]
ADHEED = local.COMMAND


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]


def adheed(*words):
    """In this process, which saves loading the models each time."""
    result = CliRunner().invoke(app, list(map(str, words)))
    if isinstance(result.exception, AdheedError):
        return Run(1, result.stdout, f"{result.stderr}adheed: {result.exception}")
    if result.exception and not isinstance(result.exception, SystemExit):
        raise result.exception
    return Run(result.exit_code, result.stdout, result.stderr)


def spawn(*words, **more):
    done = subprocess.run([*ADHEED, *map(str, words)], capture_output=True, text=True, timeout=900, check=False, **more)
    return Run(done.returncode, done.stdout, done.stderr)


def analyze(*words):
    return adheed("analyze", *words, "--format", "jsonl", "--jobs", "1")


def story(verdicts):
    """A word for each second: `ok`, its reasons, or its cause."""
    records = [verdict if isinstance(verdict, dict) else verdict.to_json() for verdict in verdicts]
    return [record.get("cause") or "+".join(record["reasons"]) or "ok" for record in records]


def program(*names):
    """Its path. Without it a test is skipped, but in CI it fails."""
    for name in names:
        if path := shutil.which(name):
            return path
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")


@contextmanager
def six_processes():
    """The service with every stage as its own process. Gives the options for `adheed stream`."""
    with local.service(apart=NAMES) as (server, _):
        yield ["--server", server.url, "--key", server.key]


async def until(condition, seconds=15):
    for _ in range(seconds * 20):
        if condition():
            return
        await asyncio.sleep(0.05)
    pytest.fail("it never happened")

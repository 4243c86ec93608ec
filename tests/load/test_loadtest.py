import asyncio
import json
import math

import pytest

from adheed.load import ramp
from adheed.load.trial import Trial
from tests.support.tools import adheed, spawn


def trial(sessions, refused=0, lag=1.1, measured=1.0, failed=None):
    return Trial(sessions, refused, failed or {}, measured, 1.0, lag, 10, 20, 200 + 3 * sessions, 0.1)


@pytest.mark.parametrize("fault", [{"refused": 1}, {"lag": 1.5}, {"measured": 0.98}, {"failed": {"no_connection": 1}}])
@pytest.mark.parametrize("limit", [0, 3, 8, 47, 300])
async def test_the_search_ends_just_under_the_limit(limit, fault):
    async def run(count):
        return trial(count, **fault) if count > limit else trial(count)

    trials = await ramp.search(run, 2000, 60)
    assert 0.94 * limit <= ramp.capacity(trials) <= limit
    assert len(trials) <= 11


async def test_the_search_is_bounded_in_sessions_and_time():
    async def run(count):
        return trial(count)

    trials = await ramp.search(run, 100, 60)
    assert (ramp.capacity(trials), ramp.megabytes_per_session(trials)) == (100, 3)
    assert len(await ramp.search(run, 100, 0)) == 1


def test_verdicts_that_never_came_can_be_plotted(tmp_path):
    ramp.plot([trial(8), trial(20, lag=math.inf, measured=0)], tmp_path / "load.png")
    assert (tmp_path / "load.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("way", [("--codec", "h264"), ("--via", "grpc")])
async def test_a_given_server_is_loaded_its_refusals_are_counted_and_nothing_is_left_on_it(server, way):
    words = "--server", server.url, "--key", server.key, "--sessions", 4, "--seconds", 2, "--format", "json", *way
    run = await asyncio.to_thread(spawn, "loadtest", *words)
    (found,) = json.loads(run.out)["trials"]
    assert (run.status, found["refused"], found["failed"], found["measured"]) == (1, 1, {}, 1)
    assert found["lag_median_seconds"] > 0.8  # what a verdict is held back by
    assert found["cpu_ms"] > 0
    assert (await server.get("/v1/studies"))["items"] == []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["loadtest", "missing.mp4"], "missing.mp4: no such file"),
        (["loadtest", "--plot", "nowhere/plot.png"], "a folder that exists"),
        (["bench", "--only", "rates"], "needs recordings"),
    ],
)
def test_bad_input_is_named(words, message):
    run = adheed(*words)
    assert run.status == 1
    assert message in run.err

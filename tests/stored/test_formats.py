"""What a release stored opens whole, on both stores. Never change a fixture to make these pass: write a migration."""

import json
import math
import operator
import shutil
from contextlib import ExitStack
from functools import reduce
from pathlib import Path

import pytest

from adheed.simulate.portrait import Act
from adheed.storage import records
from adheed.verdicts import profile
from adheed.wandering.detector import Detector
from tests.stored.make_fixture import SITE, ask, command
from tests.support import servers
from tests.support.streams import collect, frames
from tests.support.tools import story, until

FIXTURES = [Path(__file__).with_name(f"format-{number}") for number in range(1, records.FORMAT + 1)]
pytestmark = pytest.mark.parametrize("fixture", FIXTURES, ids=lambda folder: folder.name)


@pytest.fixture
def announced(monkeypatch):
    """The fixture's days have run out, and its webhook has no receiver. Gives the sessions that were announced."""
    found = []

    async def note(_, ref=None):
        found.extend([ref.session] if ref else [])

    monkeypatch.setattr("adheed.privacy.rights.Privacy.enforce_retention", note)
    monkeypatch.setattr("adheed.studies.webhooks.Webhooks._send", note)
    monkeypatch.setattr("adheed.storage.idempotency.KEEP_SECONDS", math.inf)
    return found


@pytest.fixture(params=["sqlite", "redis", "backup into sqlite", "backup into redis"])
async def opened(request, fixture, announced, start_server, tmp_path):
    known, data = json.loads((fixture / "known.json").read_text()), tmp_path / "data"
    shutil.copytree(
        fixture / "media", data / "media", ignore=shutil.ignore_patterns("stu_*" * ("backup" in request.param))
    )
    (data / "key").write_text(known["keys"]["platform"])
    if request.param == "sqlite":
        shutil.copy(fixture / "adheed.sqlite", data)
    elif request.param == "redis":
        shutil.copytree(fixture / "appendonlydir", tmp_path / "appendonlydir")
    with ExitStack() as stack:
        url = stack.enter_context(servers.redis(tmp_path)).url if "redis" in request.param else ""
        if "backup" in request.param:
            await command("restore", fixture / "backup.zip", "--data", data, "--store", url)
        async with start_server(store=url, public_url=SITE) as server:
            yield server, known


def as_far_as(now, then):
    """`now` without the fields that were added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: as_far_as(now[name], then[name]) for name in now.keys() & then.keys()}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_far_as, now, then))
    return pytest.approx(now) if isinstance(now, float) else now


def recorded_answers(fixture):
    """A later release may define a figure anew, as its changelog says. Each such value is listed beside the fixture."""
    redefined = json.loads(fixture.with_suffix(".redefined.json").read_text())
    for who, path, then in map(json.loads, (fixture / "answers.jsonl").read_text().splitlines()):
        for place, value in redefined.get(path.split("/", 4)[-1], {}).items():
            *parents, last = (int(step) if step.isdigit() else step for step in place.split("/"))
            reduce(operator.getitem, parents, then)[last] = value
        yield who, path, then


async def test_every_answer_is_as_it_was_and_the_work_goes_on(fixture, opened, announced):
    server, known = opened
    study, sessions = known["study"], known["sessions"]
    for who, path, then in recorded_answers(fixture):
        assert as_far_as(await ask(server, known["keys"][who], path), then) == then, path
    (ad,) = fixture.glob("media/stu_*/*")
    assert (await server.request("GET", (await server.get(f"{study}/ads/a/address"))["url"])).content == ad.read_bytes()
    await until(lambda: announced)
    assert announced == [sessions["announced"].rpartition("/")[2]]

    again = await server.post(f"{study}/sessions", {"participant": "invited"}, headers={"Idempotency-Key": "invite"})
    assert again["id"] == known["invited"]
    assert not (await server.post("/v1/visit", key=known["link_token"]))["consented"]
    rest = [servers.join(sessions["unfinished"]), *frames([(Act.LEAVE, 2)], start=2)]
    live, final, *_ = await collect(server.stream(rest))
    assert (story(final), live[0].second) == (["ok", "ok", "no_face", "no_face"], 1)

    before = (await server.get(f"{study}/exposures"))["items"]
    assert (await server.post(f"{study}/rescore"))["sessions"] == len({one["session"] for one in before})
    after = (await server.get(f"{study}/exposures"))["items"]
    assert [one["measured_seconds"] for one in after] == [one["measured_seconds"] for one in before]
    assert len((await server.post("/v1/participants/erase", {"participant": "Zoë"}))["sessions"]) == 1


def test_a_fitted_profile_and_a_wandering_model_open(fixture):
    fitted, _, _ = profile.load(fixture / "profile").versions["model_version"].partition("-")
    assert fitted in (fixture / "answers.jsonl").read_text()
    assert 0 < Detector.model_validate_json((fixture / "wandering.json").read_bytes()).probability({}) < 1

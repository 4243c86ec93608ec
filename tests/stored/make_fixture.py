"""Makes the fixture of the present stored format, from simulated viewers: python -m tests.stored.make_fixture

Run it once for each new format. A fixture is never made again: it stands for what users have on their disks.
"""

import asyncio
import json
import shutil
import tempfile
from pathlib import Path

import redis

from adheed.face.engine import FaceEngine
from adheed.schema.roles import Role
from adheed.settings import Settings
from adheed.simulate import panel
from adheed.simulate.portrait import Act
from adheed.storage import records
from adheed.studies import webhooks
from adheed.studies.access import Caller, Purpose, Token
from adheed.verdicts import profile as profiles
from tests.support import participant, servers, video
from tests.support.probed import add_simulated
from tests.support.streams import collect, event, frames
from tests.support.tools import adheed, until

FOLDER = Path(__file__).with_name(f"format-{records.FORMAT}")
SITE = "https://adheed.example"
SCENES = [
    {"name": "Opening", "start_seconds": 0, "end_seconds": 2},
    {"name": "Logo", "start_seconds": 2, "end_seconds": 6},
]
AREAS = [{"name": "pack_shot", "left": 0.3, "top": 0.2, "right": 0.7, "bottom": 0.8}]


async def command(*words):
    run = await asyncio.to_thread(adheed, *words)
    assert run.status == 0, run.err
    return run.out


async def fill(server, scratch):
    """One of each thing that can be stored. Gives what a test needs in order to go on with it."""
    app, profile = server.app, profiles.load()
    study = await server.study(
        name="Søap (simulated)",
        ads={
            "a": {"name": "A", "scenes": SCENES, "areas": AREAS},
            "b": {"name": "B", "url": "https://ads.example/b.mp4"},
        },
        thresholds={"mobile": {"speaking_seconds": 2}},
        probes={},
        exits={"completed": "https://panel.example/done?code={code}"},
    )
    name, caller = study.rpartition("/")[2], Caller("default", Role.PLATFORM)
    await participant.add_ads(server, study, scratch, 6, "a")
    for number in range(4):
        await add_simulated(server, study, 100 + number, profile)
    (scratch / "probes.csv").write_text((await server.request("GET", f"{study}/probes?window_seconds=2")).text)
    await command("wandering", "fit", scratch / "probes.csv", "-o", FOLDER / "wandering.json", "--model", "logistic")
    await server.post(study, {"wandering_model": json.loads((FOLDER / "wandering.json").read_text())}, method="PATCH")
    for number in range(5):
        await panel.add_session(
            app, caller, await app.catalog.get(caller, name), number, dict.fromkeys("ab", (0.2,) * 6)
        )

    names = "Zoë", "uploads", "declines", "erased", "unfinished", "announced"
    sessions = {who: await server.session(study, who, segments={"région": "=nord"}) for who in names}
    for who in ("Zoë", "declines", "erased"):
        await server.watch(sessions[who], video.SHORT_SCRIPT)
    recording = video.viewer(scratch / "v.mp4", video.SHORT_SCRIPT).read_bytes()
    await server.post(f"{sessions['uploads']}/recordings?ad=b&device=mobile", content=recording)
    await server.post(f"{sessions['declines']}/end", {"ending": "declined"})
    receipt = await server.post("/v1/participants/erase", {"participant": "erased"})
    stream = server.stream()
    for request in [servers.join(sessions["unfinished"]), event(0, "PLAYING", "a"), *frames([(Act.WATCH, 2)])]:
        await stream.write(request)
    await stream.read()
    stream.cancel()
    await until(lambda: not server.active)
    await server.post(study, {"webhook_url": "https://panel.example/hook"}, method="PATCH")
    await collect(server.stream([servers.join(sessions["announced"])]))
    invited = await server.post(f"{study}/sessions", {"participant": "invited"}, headers={"Idempotency-Key": "invite"})

    revoked, revoked_key = await app.access.make_key("default", Role.ANALYST, "revoked")
    await app.access.revoke(revoked.id, app.journal)
    keys = {
        "platform": server.key,
        "analyst": await server.new_key(role=Role.ANALYST),
        "acme": await server.new_key("acme"),
    }
    await server.post("/v1/studies", {"name": "Acme's"}, keys["acme"])
    return {
        "study": study,
        "sessions": sessions,
        "receipt": receipt["id"],
        "invited": invited["id"],
        "link_token": app.access.sign(Token(Purpose.LINK, "default", name, invited["id"]), expires=2**33),
        "keys": keys | {"revoked": revoked_key},
    }


def questions(known):
    study = known["study"]
    yield from ((who, "/v1/studies") for who in known["keys"])
    yield from (("platform", f"{study}/{what}") for what in ("sessions", "exposures", "funnel", "comparison"))
    yield from (
        ("analyst", f"{study}/ads/a/{what}") for what in ("curve?split=device", "measures", "heatmap", "wandering")
    )
    for session in known["sessions"].values():
        yield from (("platform", f"{session}/{what}") for what in ("verdicts", "measurements"))
    yield "platform", f"{study}/verdicts?wait=false"
    yield "platform", f"{study}/verdicts?wait=false&session={known['sessions']['Zoë'].rpartition('/')[2]}"
    yield "platform", f"/v1/erasures/{known['receipt']}"
    yield "acme", study


async def ask(server, key, path):
    answer = await server.request("GET", path, key=key)
    if answer.headers["content-type"].startswith("text/event-stream"):
        return [json.loads(line[5:]) for line in answer.text.splitlines() if line.startswith("data:")]
    return answer.json() if answer.is_success else answer.json()["code"]


async def main(scratch):
    async def send_nothing(_):
        """So that one stays due."""

    webhooks.Webhooks.send_due, data = send_nothing, scratch / "data"
    FOLDER.mkdir()
    async with servers.adheed(Settings(port=0, data=data, public_url=SITE), FaceEngine()) as server:
        known = await fill(server, scratch)
        answers = [[who, path, await ask(server, known["keys"][who], path)] for who, path in questions(known)]
    (FOLDER / "known.json").write_text(json.dumps(known, indent=1) + "\n")
    (FOLDER / "answers.jsonl").write_text("".join(json.dumps(answer) + "\n" for answer in answers))
    profiles.save(profiles.load(), FOLDER / "profile")
    await command("backup", FOLDER / "backup.zip", "--data", data)
    shutil.copytree(data / "media", FOLDER / "media")
    shutil.copy(data / "adheed.sqlite", FOLDER)
    with servers.redis(scratch) as running, redis.Redis.from_url(running.url) as client:
        await command("restore", FOLDER / "backup.zip", "--store", running.url, "--data", data)
        client.bgrewriteaof()
        await until(lambda: client.info("persistence")["aof_rewrites"] and not client.info()["aof_rewrite_in_progress"])
    shutil.copytree(scratch / "appendonlydir", FOLDER / "appendonlydir")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder)))

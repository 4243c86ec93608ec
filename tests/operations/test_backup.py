import asyncio
import sqlite3
import stat
import zipfile
from contextlib import closing

import pytest
import redis

from adheed.simulate.portrait import Act
from adheed.storage.sqlite import SqliteStore
from tests.support import participant, servers
from tests.support.streams import collect, event, frames
from tests.support.tools import adheed, story, until

SCRIPT = [(Act.WATCH, 2)]


async def command(*words):
    return await asyncio.to_thread(adheed, *words)


def dump(folder):
    """Every row that a restore should give back as it was."""
    with closing(sqlite3.connect(folder / "adheed.sqlite")) as database:
        return database.execute("SELECT name, id, length(padding), value FROM rows ORDER BY name, id").fetchall()


@pytest.fixture
async def filled(server, tmp_path):
    study = await server.study()
    await participant.add_ads(server, study, tmp_path, 2)
    sessions = {name: await server.session(study, name) for name in ("stays-1", "erased-2", "declines-3")}
    for session in sessions.values():
        await server.watch(session, SCRIPT)
    return study, sessions


async def test_every_row_and_ad_comes_back_by_way_of_redis(server, filled, tmp_path, redis_server):
    await server.post("/v1/studies", {"name": "Once"}, headers={"Idempotency-Key": "k"})
    await server.post("/v1/participants/erase", {"participant": "erased-2"})
    data, via, again = (tmp_path / name for name in ("data", "via", "again"))
    on_redis = "--store", redis_server.emptied(), "--data", via
    for words in (
        ("backup", tmp_path / "1.zip", "--data", data),
        ("restore", tmp_path / "1.zip", *on_redis, "--media", data / "media"),
        ("backup", tmp_path / "2.zip", *on_redis, "--media", data / "media"),
        ("restore", tmp_path / "2.zip", "--data", again, "--media", data / "media"),
        ("restore", tmp_path / "2.zip", "--data", tmp_path / "bare", "--without-journal"),
    ):
        run = await command(*words)
        assert (run.status, "sessions 2" in run.out, "videos 2" in run.out) == (0, True, True), run
    assert dump(again) == dump(data)
    assert stat.S_IMODE((tmp_path / "1.zip").stat().st_mode) == 0o600
    ads = [sorted(file.read_bytes() for file in folder.glob("media/stu*/*")) for folder in (data, tmp_path / "bare")]
    assert ads[0] == ads[1] != []


async def test_what_was_erased_declined_deleted_or_revoked_since_does_not_come_back(
    server, start_server, filled, tmp_path
):
    (study, sessions), doomed = filled, await server.study()
    await server.session(doomed, "deleted-4")
    record, revoked = await server.app.access.make_key("default", "analyst", "")
    assert (await command("backup", tmp_path / "b.zip", "--data", tmp_path / "data")).status == 0
    async with start_server(media=tmp_path / "not shared") as other:
        await other.post("/v1/participants/erase", {"participant": "erased-2"})
    await server.app.journal.catch_up()
    await server.post(f"{sessions['declines-3']}/end", {"ending": "declined"})
    assert (await server.request("DELETE", doomed)).is_success
    assert (await command("keys", "revoke", record.id, "--data", tmp_path / "data")).status == 0

    new = tmp_path / "new"
    refused = await command("restore", tmp_path / "b.zip", "--data", new)
    assert (refused.status, "--without-journal" in refused.err) == (1, True)
    run = await command("restore", tmp_path / "b.zip", "--data", new, "--media", tmp_path / "data" / "media")
    assert "sessions left out as erased 2" in run.out
    assert not any(name in servers.bytes_in(new) for name in (b"erased-2", b"deleted-4"))
    (new / "key").write_text(server.key)
    async with start_server(data=new) as restored:
        endings = {one["participant"]: one["ending"] for one in (await restored.get(f"{study}/sessions"))["items"]}
        assert endings == {"stays-1": "completed", "declines-3": "declined"}
        assert (await restored.get(f"{sessions['declines-3']}/measurements"))["rows"] == []
        assert len((await restored.get(f"{study}/exposures"))["items"]) == 1
        assert await restored.refusal("GET", doomed) == (404, "study_not_found")
        assert await restored.refusal("GET", study, key=revoked) == (401, "bad_key")
    assert len(list((new / "media" / "erasures").iterdir())) == 5


async def test_a_session_that_was_live_goes_on_and_an_old_cursor_misses_nothing(server, start_server, tmp_path):
    study = await server.study()
    session, stream = await server.session(study), server.stream()
    requests = [servers.join(session), event(0, "PLAYING", "a"), *frames([(Act.WATCH, 4)])]
    for request in requests[:22]:
        await stream.write(request)
    await stream.read()
    await asyncio.sleep(0.2)
    await command("backup", tmp_path / "b.zip", "--data", tmp_path / "data")
    stream.cancel()
    await until(lambda: not server.active)
    await command("restore", tmp_path / "b.zip", "--data", tmp_path / "new", "--media", tmp_path / "data" / "media")
    (tmp_path / "new" / "key").write_text(server.key)
    async with start_server(data=tmp_path / "new") as restored:
        assert story((await collect(restored.stream([requests[0], *requests[22:]])))[1]) == ["ok"] * 4
        followed = await restored.request("GET", f"{study}/verdicts?wait=false&cursor=5000-1")
        assert followed.text.count('"final":true') == 4


async def test_nothing_is_overwritten_and_a_restore_that_failed_can_be_finished(server, filled, tmp_path, monkeypatch):
    file, data = tmp_path / "b.zip", tmp_path / "data"
    into = "--data", tmp_path / "new", "--media", data / "media"
    await command("backup", file, "--data", data)
    whole = file.read_bytes()
    (tmp_path / "cut.zip").write_bytes(whole[:-30])
    (tmp_path / "bent.zip").write_bytes(whole[:200] + bytes(20) + whole[220:])
    zipfile.ZipFile(tmp_path / "other.zip", "w").close()
    for words, message in (
        (("backup", file, "--data", data), "exists already"),
        (("backup", tmp_path / "c.zip", "--data", tmp_path / "mistyped"), "there is no store in"),
        (("keys", "list", "--data", tmp_path / "mistyped"), "there is no store in"),
        (("backup", tmp_path / "c.zip", "--data", data, "--media", tmp_path / "other"), "lacks an uploaded ad"),
        (("backup", tmp_path / "nowhere" / "c.zip", "--data", data), "No such file"),
        (("restore", file, "--data", data), "not empty"),
        (("restore", tmp_path / "missing.zip", *into), "No such file"),
        *((("restore", tmp_path / f"{name}.zip", *into), "not a whole backup") for name in ("cut", "bent", "other")),
    ):
        run = await command(*words)
        assert (run.status, message in run.err) == (1, True), run

    assert not any((tmp_path / name).exists() for name in ("mistyped", "c.zip"))

    async def crashing(self, *steps):
        if len(steps) > 20:
            await commit(self, *steps[:20])
            raise OSError(5, "crashed")
        return await commit(self, *steps)

    commit = SqliteStore.commit
    with monkeypatch.context() as patch:
        patch.setattr(SqliteStore, "commit", crashing)
        assert "crashed" in (await command("restore", file, *into)).err
    assert "has not finished" in (await command("keys", "list", *into)).err
    assert (await command("restore", file, *into)).status == 0
    assert dump(tmp_path / "new") == dump(data)


async def test_nothing_is_restored_into_a_redis_that_would_lose_it(server, tmp_path):
    await command("backup", tmp_path / "b.zip", "--data", tmp_path / "data")
    with servers.redis(tmp_path) as running, redis.Redis.from_url(running.url) as client:
        client.config_set("appendonly", "no")
        run = await command("restore", tmp_path / "b.zip", "--store", running.url, "--data", tmp_path / "data")
        assert (run.status, "appendonly" in run.err, client.dbsize()) == (1, True, 0)


@pytest.mark.parametrize("store_url", ["redis"])
async def test_a_server_whose_store_came_back_empty_is_not_ready(server, redis_server):
    assert await server.get("/readyz")
    redis_server.emptied()
    assert await server.refusal("GET", "/readyz") == (503, "store_unavailable")

import asyncio
from datetime import timedelta

import grpc
import pytest

from adheed.errors import StoreUnavailableError
from adheed.simulate.portrait import Act
from adheed.storage import records
from adheed.storage.base import Put
from tests.support import servers
from tests.support.servers import bearer, bytes_in, join, on_both_stores
from tests.support.streams import collect, ending, event, frames
from tests.support.tools import story, until
from tests.support.video import SHORT_SCRIPT, SHORT_STORY

WHO = "panel-Zq81xK-4417"


async def test_no_frame_is_analysed_before_consent(server, monkeypatch):
    monkeypatch.setattr("adheed.face.tracker.Tracker.see", lambda *_: pytest.fail("a frame was analysed"))
    study = await server.study()
    session = await server.session(study, consent=False)
    live, final, *_ = await server.watch(session, [(Act.WATCH, 1)])
    assert live == final == []
    *_, fault = await collect(server.stream([join(session)]))
    assert (fault.code(), dict(fault.trailing_metadata())["adheed-code"]) == (
        grpc.StatusCode.PERMISSION_DENIED,
        "no_consent",
    )
    assert await server.refusal("POST", f"{session}/recordings?ad=a", content=b"x") == (403, "no_consent")
    token = (await server.post("/v1/visit", key=(await server.get(session))["link_token"]))["token"]
    sdp = bearer(token) | {"Content-Type": "application/sdp"}
    assert await server.refusal("POST", "/v1/whip", content=await servers.offer_text("video"), headers=sdp) == (
        403,
        "no_consent",
    )
    assert server.active == 0


async def test_export_gives_all_that_is_kept_from_every_study(server):
    first, second = [await server.session(await server.study(), WHO) for _ in range(2)]
    await server.session(await server.study(), "someone else")
    await server.watch(first, SHORT_SCRIPT)
    watched, idle = (await server.post("/v1/participants/export", {"participant": WHO}))["sessions"]
    assert idle["session"] == await server.get(second)
    assert watched["session"]["consent"].items() >= {"version": "default-1", "recorded_by": "platform"}.items()
    assert (story(watched["verdicts"]), len(watched["exposures"])) == (SHORT_STORY, 1)
    assert watched["measurements"]["ticks"] == list(range(40))


@on_both_stores
async def test_erasure_ends_streams_blocks_late_writes_and_leaves_no_byte(
    server, start_server, tmp_path, request, store_url, capfd
):
    folders = [tmp_path, *([request.getfixturevalue("redis_server").folder] if store_url else [])]
    async with servers.site() as platform, start_server() as elsewhere:
        platform.statuses += [500] * 9  # so that a webhook is waiting to be tried again
        study, headers = await server.study(webhook_url=platform.url), bearer(server.key) | {"Idempotency-Key": WHO}
        done = (
            f"{study}/sessions/{(await server.post(f'{study}/sessions', {'participant': WHO}, headers=headers))['id']}"
        )
        await server.post(f"{done}/consent", {"version": "default-1"})
        staying = await server.session(study, "stays")
        for session in (done, staying):
            await server.watch(session, SHORT_SCRIPT)
        await until(lambda: len(platform.requests) == 2)
        streams = []
        for host in (server, elsewhere):
            streams.append(host.stream())
            for message in [
                join(await server.session(study, WHO)),
                event(0, "PLAYING", "a"),
                *frames([(Act.WATCH, 2)]),
            ]:
                await streams[-1].write(message)
            await streams[-1].read()
        assert WHO.encode() in bytes_in(*folders)

        receipt = await server.post("/v1/participants/erase", {"participant": WHO})
        assert WHO.encode() not in bytes_in(*folders)
        for stream in streams:
            assert await asyncio.wait_for(ending(stream), 10) in (
                grpc.StatusCode.NOT_FOUND,
                grpc.StatusCode.FAILED_PRECONDITION,
            )

    assert (len(receipt["sessions"]), receipt["files_scrubbed"]) == (3, True)
    assert await server.get(f"/v1/erasures/{receipt['id']}") == receipt
    for session in receipt["sessions"]:
        ref = records.SessionRef("default", study.rpartition("/")[2], session)
        assert (
            await server.app.data.store.scan(ref.table("chunks"))
            == await server.app.data.store.scan(ref.table("verdicts"))
            == []
        )
    assert await server.app.data.store.scan(records.REQUESTS) == []
    for name in ("exposures", "verdicts", "sessions"):
        listed = (await server.request("GET", f"{study}/{name}?wait=false")).text
        assert staying.rpartition("/")[2] in listed
        assert not any(session in listed for session in receipt["sessions"])
    told = "".join(capfd.readouterr()) + (await server.request("GET", "/metrics")).text
    assert "session admitted" in told
    assert not any(secret in told for secret in (WHO, server.key, "eyJ"))


@on_both_stores
async def test_retention_is_each_studys_own(server, monkeypatch):
    short, long = await server.study(retention_days=1), await server.study(retention_days=3)
    old, kept = await server.session(short, WHO), await server.session(long)
    await server.watch(old, [(Act.WATCH, 1)])
    later = records.now() + timedelta(days=2)
    monkeypatch.setattr(records, "now", lambda: later)
    new = await server.session(short)
    await server.app.privacy.enforce_retention()
    assert [(await server.request("GET", path)).status_code for path in (old, kept, new)] == [404, 200, 200]
    assert (await server.get(f"{short}/exposures"))["items"] == []
    assert await server.app.data.store.scan(records.StudyRef("default", short.rpartition("/")[2]).table("log")) == []


async def test_taking_consent_back_deletes_what_was_measured(server):
    session, stream = await server.session(await server.study()), server.stream()
    for message in [join(session), event(0, "PLAYING", "a"), *frames([(Act.WATCH, 2)])]:
        await stream.write(message)
    await stream.read()
    await server.post(f"{session}/end", {"ending": "declined"})
    assert (
        (await server.get(f"{session}/measurements"))["rows"]
        == (await server.get(f"{session}/verdicts"))["items"]
        == []
    )
    assert await ending(stream) is grpc.StatusCode.FAILED_PRECONDITION
    *_, fault = await collect(server.stream([join(session)]))
    assert fault.details() == "the session has ended"


async def test_a_participants_id_is_written_only_as_a_personal_value(server, monkeypatch):
    commit, written = server.app.data.store.commit, []
    monkeypatch.setattr(server.app.data.store, "commit", lambda *steps: written.extend(steps) or commit(*steps))
    await server.watch(await server.session(await server.study(), WHO), [(Act.WATCH, 1)])
    naming = [step for step in written if WHO in repr(step) and type(step).__name__ != "Expect"]
    assert naming
    assert all(isinstance(step, Put) and step.personal and WHO not in repr(step.key) for step in naming)


async def test_consent_can_be_taken_back_after_the_end_and_many_endings_at_once_agree(server, tmp_path):
    study = await server.study()
    session = await server.session(study)
    await collect(
        server.stream(
            [join(session), event(0, "LABEL", label="marker"), event(0, "PLAYING", "a"), *frames([(Act.WATCH, 1)])]
        )
    )
    assert b"marker" in bytes_in(tmp_path)
    ended = await asyncio.gather(*(server.post(f"{session}/end", {"ending": "declined"}) for _ in range(5)))
    assert ended == [await server.get(session)] * 5
    assert (ended[0]["ending"], (await server.get(f"{study}/exposures"))["items"]) == ("declined", [])
    assert b"marker" not in bytes_in(tmp_path)


async def test_retention_counts_from_the_end_and_spares_a_good_link_and_a_visit_under_way(server, monkeypatch):
    study, start = await server.study(retention_days=5), records.now()

    async def kept_on(day):
        monkeypatch.setattr(records, "now", lambda: start + timedelta(days=day))
        await server.app.privacy.enforce_retention()
        return [session["participant"] for session in (await server.get(f"{study}/sessions"))["items"]]

    late = await server.session(study, "late", consent=False)
    await server.session(study, "never", consent=False)
    link = (await server.get(await server.session(study, "under way", consent=False)))["link_token"]
    await server.post(
        "/v1/visit/consent", {"version": "default-1"}, (await server.post("/v1/visit", key=link))["token"]
    )
    await kept_on(4.9)
    await server.post(f"{late}/consent", {"version": "default-1"})
    await server.watch(late, [(Act.WATCH, 1)])
    assert await kept_on(5.1) == ["late", "never", "under way"]
    assert await kept_on(9.8) == ["late", "under way"]
    assert await kept_on(10) == ["under way"]


async def test_erasing_nobody_is_an_error_but_a_retry_gets_its_receipt(server):
    await server.session(await server.study(), WHO)
    path, headers = "/v1/participants/erase", bearer(server.key) | {"Idempotency-Key": "k"}
    assert await server.refusal("POST", path, {"participant": WHO.lower()}) == (404, "participant_not_found")
    first, again = [await server.post(path, {"participant": WHO}, headers=headers) for _ in range(2)]
    assert (again["id"], again["sessions"], len(first["sessions"])) == (first["id"], first["sessions"], 1)
    assert await server.refusal("POST", path, {"participant": WHO}) == (404, "participant_not_found")


@on_both_stores
@pytest.mark.parametrize("commits", [0, 1, 3])
@pytest.mark.parametrize("restart", [False, True], ids=["failed", "killed"])
async def test_a_deletion_that_stops_midway_is_finished_unasked(server, start_server, monkeypatch, commits, restart):
    doomed, study = await server.study(), await server.study()
    for _ in range(4):
        await server.session(doomed)
        await server.session(study, WHO)
    withdrawn = await server.session(study, "withdraws")
    await server.watch(withdrawn, [(Act.WATCH, 1)])
    store, commit = server.app.data.store, server.app.data.store.commit

    for method, path, body in (
        ("DELETE", doomed, None),
        ("POST", "/v1/participants/erase", {"participant": WHO}),
        ("POST", f"{withdrawn}/end", {"ending": "declined"}),
    ):
        allowed = iter(range(1 if "end" in path else commits))  # A withdrawal takes the lease before it is noted.

        async def failing(*steps, allowed=allowed):
            if next(allowed, None) is None:
                raise StoreUnavailableError("away")
            return await commit(*steps)

        with monkeypatch.context() as patch:
            patch.setattr(store, "commit", failing)
            assert await server.refusal(method, path, body) == (503, "store_unavailable")

    if restart:
        async with start_server() as other:
            await other.app.erasure.finish_interrupted()
            await other.app.erasure.finish_interrupted()
    else:
        for _ in range(2):
            await server.app.erasure.finish_interrupted()
    assert await server.refusal("GET", doomed) == (404, "study_not_found")
    assert await store.scan(records.StudyRef("default", doomed.rpartition("/")[2]).table("sessions")) == []
    left = (await server.get(f"{study}/sessions"))["items"]
    assert [(one["participant"], one["ending"]) for one in left] == [("withdraws", "declined")]
    assert (await server.get(f"{study}/exposures"))["items"] == []
    assert not any((await server.app.journal.unfinished()).values())

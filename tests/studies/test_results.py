import asyncio
import json
import os
from pathlib import Path

import grpc
import pytest

from adheed.errors import StageUnavailableError, StoreUnavailableError
from adheed.sessions import recorder
from adheed.simulate.portrait import Act
from adheed.v1 import verdict_pb2, verdict_pb2_grpc
from tests.support import video
from tests.support.servers import bearer, join, on_both_stores
from tests.support.streams import EPOCH, collect, ending, event, frames
from tests.support.tools import story, until
from tests.support.video import SCRIPT, SHORT_SCRIPT, SHORT_STORY, STORY


@pytest.fixture(autouse=True)
def quick_writes(monkeypatch):
    monkeypatch.setattr(recorder, "FLUSH_SECONDS", 0.1)


async def logged(server, study, **headers):
    answer = await server.request("GET", f"{study}/verdicts?wait=false", headers=bearer(server.key) | headers)
    return [json.loads(line[5:]) for line in answer.text.splitlines() if line.startswith("data:")]


async def send(server, requests, verdicts):
    """Leaves the stream open, after this many live verdicts."""
    stream = server.stream()
    for request in requests:
        await stream.write(request)
    for _ in range(verdicts):
        await stream.read()
    return stream


@on_both_stores
async def test_a_session_is_stored_and_outlasts_its_server(start_server, profile):
    async with start_server() as server:
        study = await server.study()
        session = await server.session(study, segments={"age": "30"})
        live, final, *_ = await server.watch(session, SCRIPT)
    async with start_server() as server:
        assert story(live) == story(final) == story((await server.get(f"{session}/verdicts"))["items"]) == STORY
        assert (await server.get(session)).items() >= {"ending": "completed", "quality": "good"}.items()
        (exposure,) = (await server.get(f"{study}/exposures"))["items"]
        counts = {"exposed_seconds": 10, "measured_seconds": 10, "attentive_seconds": 4}
        assert exposure.items() >= (counts | profile.versions | {"ad": "a", "segments": {"age": "30"}}).items()
        assert [verdict["final"] for verdict in await logged(server, study)] == [False] * 10 + [True] * 10
        page = await server.get(f"{session}/verdicts", limit=4, after="4")
        assert ([verdict["second"] for verdict in page["items"]], page["next"]) == ([4, 5, 6, 7], "8")


@on_both_stores
async def test_subscribers_get_live_verdicts_and_resume_from_any_cursor(server):
    study = await server.study()
    session = await server.session(study)
    async with server.http.stream("GET", f"{study}/verdicts") as events:
        stream = await send(server, [join(session), event(0, "PLAYING", "a"), *frames(SHORT_SCRIPT)], 3)
        first = await anext(line async for line in events.aiter_lines() if line.startswith("data:"))
    assert json.loads(first[5:]).items() >= {"second": 0, "state": "attentive", "final": False}.items()
    await stream.done_writing()
    assert await ending(stream) is grpc.StatusCode.OK

    everything, follow = await logged(server, study), verdict_pb2_grpc.VerdictServiceStub(server.channel).Follow
    for index, verdict in enumerate(everything, 1):
        assert await logged(server, study, **{"Last-Event-ID": verdict["cursor"]}) == everything[index:]
        request = verdict_pb2.FollowRequest(study=study.rpartition("/")[2], cursor=verdict["cursor"], stop_at_end=True)
        rest = [one async for one in follow(request, metadata=[("authorization", f"Bearer {server.key}")])]
        assert [(one.cursor, one.verdict.second) for one in rest] == [
            (v["cursor"], v["second"]) for v in everything[index:]
        ]
    assert len(everything) == 8
    assert await server.refusal("GET", f"{study}/verdicts?cursor=x") == (400, "bad_cursor")


@on_both_stores
async def test_a_session_goes_on_at_another_server_with_no_second_counted_twice(server, start_server):
    study, video_frames = await server.study(), frames(SCRIPT)
    session = await server.session(study)
    old = await send(server, [join(session), event(0, "PLAYING", "a"), *video_frames[:50]], 4)
    await asyncio.sleep(0.4)
    async with start_server() as other:
        # The client cannot know what arrived, so it sends the last second again.
        _, final, _, fault = await collect(other.stream([join(session), *video_frames[40:]]))
    assert (story(final), fault) == (STORY, None)
    assert await ending(old) is grpc.StatusCode.FAILED_PRECONDITION
    assert [verdict["second"] for verdict in await logged(server, study) if not verdict["final"]] == list(range(10))


async def test_a_client_that_vanishes_keeps_what_was_measured(server, monkeypatch):
    session = await server.session(await server.study())
    (await send(server, [join(session), event(0, "PLAYING", "a"), *frames(SHORT_SCRIPT)], 3)).cancel()
    await until(lambda: server.active == 0)
    await server.app.finalizer.end_lapsed()
    assert (await server.get(session))["ending"] is None
    monkeypatch.setattr(server.app.finalizer, "grace_seconds", 0)
    await server.app.finalizer.end_lapsed()
    assert (await server.get(session))["ending"] == "abandoned"
    assert story((await server.get(f"{session}/verdicts"))["items"]) == SHORT_STORY


async def test_seeks_replays_and_the_time_between_ads(server):
    study = await server.study()
    session = await server.session(study)
    script = [(Act.WATCH, 2), (Act.YAWN, 2), (Act.WATCH, 1), (Act.LEAVE, 3), (Act.CLOSE_EYES, 2)]
    events = {
        0: [event(0, "PLAYING", "a")],
        20: [event(2, "PLAYING", "a", 0)],  # back to the start: the yawn is not the first viewing
        40: [event(4, "PLAYING", "a", 7)],
        50: [event(5, "ENDED")],
        80: [event(8, "PLAYING", "a")],
    }
    requests = [request for n, frame in enumerate(frames(script)) for request in [*events.get(n, []), frame]]
    live, final, *_ = await collect(server.stream([join(session), *requests]))
    assert (
        [(v.exposure, v.second) for v in live]
        == [(v.exposure, v.second) for v in final]
        == [(1, 0), (1, 1), (1, 7), (2, 0), (2, 1)]
    )
    assert story(final) == ["ok"] * 3 + ["eyes_closed"] * 2
    assert [one["viewing"] for one in (await server.get(f"{session}/exposures"))["items"]] == [1, 2]


async def test_a_store_outage_loses_nothing(server, monkeypatch):
    session, store = await server.session(await server.study()), server.app.data.store
    stream = await send(server, [join(session), event(0, "PLAYING", "a")], 0)
    await until(lambda: server.active == 1)
    await asyncio.sleep(0.1)

    async def away(*_):
        raise StoreUnavailableError("away")

    with monkeypatch.context() as patch:
        patch.setattr(store, "commit", away)
        for request in frames(SHORT_SCRIPT):
            await stream.write(request)
        for _ in range(3):
            await stream.read()
        assert await server.refusal("POST", "/v1/studies", {"name": "S"}) == (503, "store_unavailable")
    await stream.done_writing()
    assert await ending(stream) is grpc.StatusCode.OK
    assert story((await server.get(f"{session}/verdicts"))["items"]) == SHORT_STORY


async def test_a_study_is_scored_again_only_on_request_and_never_for_the_worse(server, monkeypatch):
    study = await server.study()
    session = await server.session(study)
    await server.watch(session, SHORT_SCRIPT)
    (before,) = (await server.get(f"{study}/exposures"))["items"]
    await server.post(study, {"thresholds": {"desktop": {"yawning_seconds": 3}}}, method="PATCH")

    async def down(_):
        raise StageUnavailableError("down")

    with monkeypatch.context() as patch:
        patch.setattr("adheed.pipeline.scoring._FINAL_RETRY_SECONDS", ())
        patch.setitem(server.app.finalizer.stages.signals, "gaze", down)
        assert await server.refusal("POST", f"{study}/rescore") == (503, "stage_unavailable")
    assert (await server.get(f"{study}/exposures"))["items"] == [before]
    done = await server.post(f"{study}/rescore")
    (after,) = (await server.get(f"{study}/exposures"))["items"]
    assert (done["sessions"], done["next"], after["attentive_seconds"]) == (1, None, 4)
    assert before["profile_version"] != after["profile_version"] == done["profile_version"]


async def test_recordings_become_exposures_once_each_and_are_never_a_named_file(server, tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "tmp"))
    session, content = (
        await server.session(await server.study()),
        video.viewer(tmp_path / "v.mp4", SHORT_SCRIPT).read_bytes(),
    )

    async def slowly():
        yield content[:1000]
        await until(
            lambda: any(str(tmp_path / "tmp") in os.path.realpath(fd) for fd in Path("/proc/self/fd").iterdir())
        )
        assert not list((tmp_path / "tmp").iterdir())
        yield content[1000:]

    headers = bearer(server.key) | {"Idempotency-Key": "first"}
    for body in (slowly(), content):
        await server.post(f"{session}/recordings?ad=b&more=true", content=body, headers=headers)
    reused = await server.refusal("POST", f"{session}/recordings?ad=a", content=content, headers=headers)
    assert reused == (409, "idempotency_key_reused")
    assert await server.refusal("POST", f"{session}/recordings?ad=a", content=b"junk") == (400, "invalid_input")
    done = await server.post(f"{session}/recordings?ad=a&ad_starts_seconds=1", content=content)
    verdicts = (await server.get(f"{session}/verdicts"))["items"]
    assert done["session"]["ending"] == "completed"
    assert [verdict["ad"] for verdict in verdicts] == list("bbbbaaa")
    assert story(verdicts) == SHORT_STORY + SHORT_STORY[1:]


async def test_an_ad_that_the_study_lacks_is_named(server):
    session = await server.session(await server.study())
    *_, fault = await collect(server.stream([join(session), event(0, "PLAYING", "typo")]))
    assert fault.details() == "message 2: the study has no ad 'typo'"
    assert (await server.get(session))["ending"] is None


async def test_frames_with_no_ad_or_in_milliseconds_do_not_complete_a_session(server):
    study, video_frames = await server.study(), frames(SHORT_SCRIPT)
    session = await server.session(study)
    assert "no ad played" in (await collect(server.stream([join(session), *video_frames])))[3].details()
    assert story((await collect(server.stream([join(session), event(0, "PLAYING", "a")])))[1]) == SHORT_STORY

    session = await server.session(study)
    *_, fault = await collect(server.stream([join(session), *frames([(Act.WATCH, 400)], fps=0.01)]))
    assert "must be in seconds" in fault.details()
    assert (await server.get(session))["ending"] is None


@on_both_stores
async def test_following_one_session_skips_the_log_before_it_and_misses_nothing(server, monkeypatch):
    study = await server.study()
    await server.watch(await server.session(study), [(Act.WATCH, 1)])
    session, store, read = await server.session(study, consent=False), server.app.data.store, []
    scan, query = store.scan, f"{study}/verdicts?session={session.rpartition('/')[2]}"

    async def noted(table, *more, **named):
        found = await scan(table, *more, **named)
        read.extend(value.split()[0].decode() for _, value in found if table.startswith("log/"))
        return found

    monkeypatch.setattr(store, "scan", noted)
    async with server.http.stream("GET", query) as early:
        await server.post(f"{session}/consent", {"version": "default-1"})
        await server.watch(session, [(Act.WATCH, 2)])
        first = await anext(line async for line in early.aiter_lines() if line.startswith("data:"))
    late = (await server.request("GET", query + "&wait=false")).text
    assert (late.splitlines()[0], late.count('"final":true'), json.loads(first[5:])["second"]) == (first, 2, 0)
    assert set(read) == {session.rpartition("/")[2]}


@on_both_stores
async def test_scoring_again_keeps_one_copy_of_the_final_verdicts(server):
    study = await server.study()
    await server.watch(await server.session(study), SHORT_SCRIPT)
    before = await logged(server, study)
    await server.post(f"{study}/rescore")
    assert await logged(server, study) == before
    await server.post(study, {"thresholds": {"desktop": {"yawning_seconds": 3}}}, method="PATCH")
    for _ in range(2):
        await server.post(f"{study}/rescore")
    assert story(verdict for verdict in await logged(server, study) if verdict["final"]) == ["ok"] * 4
    assert story(await logged(server, study, **{"Last-Event-ID": before[-1]["cursor"]})) == ["ok"] * 4
    assert len((await server.get(f"{study}/exposures"))["items"]) == 1


async def test_the_sweep_leaves_a_viewer_who_has_just_come_back(server, start_server, monkeypatch):
    session, video_frames = await server.session(await server.study()), frames(SHORT_SCRIPT)
    (await send(server, [join(session), event(0, "PLAYING", "a"), *video_frames[:20]], 1)).cancel()
    await until(lambda: server.active == 0)
    async with start_server() as other:
        end, streams = server.app.finalizer.end, []

        async def after_their_return(*given):
            streams.append(await send(other, [join(session), *video_frames[20:30]], 0))
            await streams[0].initial_metadata()  # It is admitted.
            return await end(*given)

        with monkeypatch.context() as patch:
            patch.setattr(server.app.finalizer, "grace_seconds", 0)
            patch.setattr(server.app.finalizer, "end", after_their_return)
            await server.app.finalizer.end_lapsed()
        for request in video_frames[30:]:
            await streams[0].write(request)
        await streams[0].done_writing()
        assert await ending(streams[0]) is grpc.StatusCode.OK
    assert story((await server.get(f"{session}/verdicts"))["items"]) == SHORT_STORY


@pytest.mark.parametrize(
    "restart_at", [0, 0.55, -EPOCH, 600, 86_400], ids=["same", "near", "zero", "later", "a day on"]
)
async def test_each_ad_keeps_its_own_seconds_when_a_senders_clock_restarts(server, restart_at):
    session = await server.session(await server.study())
    (await send(server, [join(session), event(0, "PLAYING", "a"), *frames(SHORT_SCRIPT)], 3)).cancel()
    await until(lambda: server.active == 0)
    rest = [event(restart_at, "PLAYING", "b"), *frames([(Act.LEAVE, 2), (Act.WATCH, 1)], start=restart_at)]
    _, final, _, fault = await collect(server.stream([join(session), *rest]))
    assert ("".join(verdict.ad for verdict in final), fault) == ("aaaabbb", None)
    assert story(final) == [*SHORT_STORY, "no_face", "no_face", "ok"]


@pytest.mark.parametrize("restated", [False, True])
async def test_a_sender_that_sends_everything_again_makes_no_second_exposure(server, restated):
    session, video_frames = await server.session(await server.study()), frames(SHORT_SCRIPT)
    whole = [
        event(0, "PLAYING", "a"),
        *video_frames[:10],
        event(1, "ENDED"),
        event(1, "PLAYING", "b"),
        *video_frames[10:],
    ]
    (await send(server, [join(session), *whole[:33]], 2)).cancel()
    await until(lambda: server.active == 0)
    again = [event(0.5, "PLAYING", "a", 0.5), *whole[6:]] if restated else whole
    _, final, *_ = await collect(server.stream([join(session), *again]))
    assert ([(v.exposure, v.ad) for v in final], story(final)) == ([(1, "a")] + [(2, "b")] * 3, SHORT_STORY)

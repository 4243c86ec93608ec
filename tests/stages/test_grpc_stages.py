import asyncio
from contextlib import AsyncExitStack, aclosing

import grpc
import pytest

from adheed.errors import StageUnavailableError
from adheed.pipeline.live import LiveSession
from adheed.pipeline.load import Governor
from adheed.pipeline.pipeline import Pipeline
from adheed.pipeline.sink import Relay
from adheed.settings import Settings
from adheed.simulate import portrait
from adheed.stages import client, messages, server, stages
from adheed.v1 import face_pb2, face_pb2_grpc
from adheed.verdicts.device import DeviceFacts
from adheed.verdicts.timeline import Timeline
from tests.support.tools import story, until
from tests.support.video import SCRIPT, SHORT_SCRIPT, SHORT_STORY, STORY

pytestmark = pytest.mark.usefixtures("no_leaked_tasks")


def serving(name, engine, port=0):
    return server.serving(name, lambda: engine, Settings(stage_port=port))


def connect(addresses, make_engine):
    return client.connect(Settings(stage=tuple(f"{name}={place}" for name, place in addresses.items())), make_engine)


async def watch(chosen, profile, script):
    session = Pipeline(chosen, Timeline(DeviceFacts(), profile))
    for tick, picture in portrait.pictures(script):
        await session.see(tick, picture)
    return session.timeline.log.rows.tobytes(), await session.outcome()


async def test_remote_stages_with_shared_batches_give_exactly_what_direct_calls_do(engine, profile):
    sizes = []

    def counting(jobs):
        sizes.append(len(jobs))
        return engine(jobs)

    counting.provider = engine.provider
    async with AsyncExitStack() as stack:
        ports = {name: await stack.enter_async_context(serving(name, counting)) for name in stages.NAMES}
        remote = await stack.enter_async_context(connect({n: f"127.0.0.1:{p}" for n, p in ports.items()}, None))
        assert await client.faults(remote.remotes) == ""
        results = await asyncio.gather(*(watch(remote, profile, SCRIPT) for _ in range(3)))
    assert results == [await watch(stages.direct(engine), profile, SCRIPT)] * 3
    assert story(results[0][1].verdicts) == STORY
    assert max(sizes) > 1


async def test_a_signal_stage_that_restarts_loses_live_seconds_and_no_final_ones(engine, profile):
    live = []

    async def emit(verdict):
        live.append(verdict)

    async with serving("drowsiness", engine) as port:
        pass
    async with (
        connect({"drowsiness": f"127.0.0.1:{port}"}, lambda: engine) as chosen,
        aclosing(
            LiveSession(Pipeline(chosen, Timeline(DeviceFacts(), profile)), Relay(emit), Governor(), "grpc")
        ) as session,
    ):
        assert await client.faults(chosen.remotes) == "the drowsiness stage does not answer (UNAVAILABLE)"
        for tick, picture in portrait.pictures(SHORT_SCRIPT):
            await session.see(tick, picture)
        await until(lambda: len(live) == 3)
        async with serving("drowsiness", engine, port):
            outcome = await session.finish()
    assert story(live[:3]) == ["stage_unavailable"] * 3
    assert story(outcome.verdicts) == SHORT_STORY


async def test_a_face_stage_that_raises_gives_unmeasured_seconds_and_never_no_face(engine, profile):
    calls = []

    def failing(jobs):
        calls.append(jobs)
        if len(calls) > 12:
            raise RuntimeError("out of memory")
        return engine(jobs)

    failing.provider = engine.provider
    async with serving("face", failing) as port, connect({"face": f"127.0.0.1:{port}"}, None) as chosen:
        _, outcome = await watch(chosen, profile, SHORT_SCRIPT)
    assert story(outcome.verdicts) == ["ok"] + ["stage_unavailable"] * 3


async def test_a_stage_that_hangs_meets_its_deadline(monkeypatch, profile):
    monkeypatch.setattr(client, "DEADLINE_SECONDS", 0.2)
    writers = []
    async with await asyncio.start_server(lambda _, writer: writers.append(writer), "127.0.0.1", 0) as mute:
        async with connect({"face": f"127.0.0.1:{mute.sockets[0].getsockname()[1]}"}, None) as chosen:
            with pytest.raises(StageUnavailableError, match="DEADLINE_EXCEEDED"):
                await chosen.face(messages.FaceJob.cut(messages.Task.FIND_NEAR, next(portrait.pictures(SCRIPT))[1]))
        for writer in writers:
            writer.close()


async def test_the_wrong_stage_at_an_address_is_unhealthy_and_gives_no_verdicts(monkeypatch, engine, profile):
    monkeypatch.setattr("adheed.pipeline.scoring._FINAL_RETRY_SECONDS", ())
    async with (
        serving("gaze", engine) as port,
        connect({"speaking": f"127.0.0.1:{port}"}, lambda: engine) as chosen,
    ):
        assert await client.faults(chosen.remotes) == (
            "the speaking stage does not answer (INVALID_ARGUMENT: another stage or version is at its address)"
        )
        _, outcome = await watch(chosen, profile, SHORT_SCRIPT)
    assert story(outcome.verdicts) == ["stage_unavailable"] * 4


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (face_pb2.MeasureRequest(fields=["other"]), "one version of adheed"),
        (
            face_pb2.MeasureRequest(fields=messages.FACE_FIELDS, jobs=[{"task": "TASK_MEASURE", "pixels": b"abc"}]),
            "not 3 bytes",
        ),
    ],
)
async def test_a_bad_call_is_refused_with_its_cause(engine, request_, message):
    async with serving("face", engine) as port, grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel:
        with pytest.raises(grpc.aio.AioRpcError, match=message) as caught:
            await face_pb2_grpc.FaceServiceStub(channel).Measure(request_)
    assert caught.value.code() is grpc.StatusCode.INVALID_ARGUMENT

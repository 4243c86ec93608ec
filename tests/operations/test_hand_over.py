"""Two servers on one store: either can end what the other has."""

import asyncio

import pytest

from adheed.errors import StoreUnavailableError
from adheed.load import camera
from adheed.sessions import recorder
from adheed.simulate.portrait import Act
from adheed.storage import base, records, worker_rpc
from tests.support import servers
from tests.support.servers import free_port
from tests.support.streams import collect, event, frames
from tests.support.tools import story, until

SDP = {"Content-Type": "application/sdp"}


@servers.on_both_stores
async def test_another_server_gives_a_streams_final_verdicts_to_its_tenant_alone(server, start_server, clip):
    addresses = []

    async def exchange(offer):
        answer = await server.http.post("/v1/whip", content=offer, headers=SDP)
        addresses.append(answer.headers["location"])
        return answer.text

    async with start_server() as other, camera.streaming(clip, 0, "127.0.0.1", exchange):
        stranger = await server.new_key("stranger")
        await asyncio.sleep(1)
        assert await other.refusal("DELETE", addresses[0], key=stranger) == (404, "not_found")
        told = await other.post(addresses[0], method="DELETE")
        assert story(told["verdicts"])[:2] == ["ok", "ok"]
        assert server.active == 0
        assert await server.post(addresses[0], method="DELETE") == told
    assert [row async for row in base.rows(server.app.data.store, records.WORKER_CALLS)] == []


async def test_ending_at_another_server_first_stores_what_this_one_has(server, start_server, monkeypatch):
    monkeypatch.setattr(recorder, "FLUSH_SECONDS", 60)
    session, stream = await server.session(await server.study()), server.stream()
    for request in [servers.join(session), event(0, "PLAYING", "a"), *frames([(Act.WATCH, 1.5)])]:
        await stream.write(request)
    async with start_server() as other:
        await asyncio.sleep(0.5)
        await other.post(f"{session}/end", {})
    assert "has ended" in (await collect(stream))[3].details()
    assert story((await server.get(f"{session}/verdicts"))["items"]) == ["ok", "ok"]


async def test_an_answer_cannot_be_read_in_the_store(server, monkeypatch):
    commit, written = server.app.data.store.commit, []

    async def watching(*steps):
        written.append(repr(steps))
        return await commit(*steps)

    async def handler(question):
        return f"verdicts for {question}".encode()

    monkeypatch.setattr(server.app.data.store, "commit", watching)
    server.app.rpc.offer("a secret name", handler)
    assert await worker_rpc.WorkerRpc(server.app.data).ask("a secret name", "you") == b"verdicts for you"
    assert not any(word in "".join(written) for word in ("secret name", "verdicts for"))


async def test_at_the_end_of_a_drain_a_stream_is_stored_and_told_to_come_again(server):
    session, stream = await server.session(await server.study()), server.stream()
    for request in [servers.join(session), event(0, "PLAYING", "a"), *frames([(Act.WATCH, 1.5)])]:
        await stream.write(request)
    await until(lambda: server.active)
    await server.app.connections.drain(0.5, asyncio.Event())
    assert dict(list((await collect(stream))[3].trailing_metadata()))["adheed-code"] == "server_draining"
    assert len((await server.get(f"{session}/measurements"))["rows"]) == 15


async def test_nobody_is_abandoned_for_the_time_that_the_store_was_away(server, monkeypatch):
    async def away(*_):
        raise StoreUnavailableError("away")

    session, finalizer = await server.session(await server.study()), server.app.finalizer
    await server.app.connections.lease_for_frames(records.SessionRef("default", *session.split("/")[3::2]))
    finalizer.grace_seconds = 0.5
    await asyncio.sleep(0.6)
    with monkeypatch.context() as patch:
        patch.setattr(server.app.data.store, "get", away)
        with pytest.raises(StoreUnavailableError):
            await finalizer.end_lapsed()
    for ending in (None, "abandoned"):
        await finalizer.end_lapsed()
        assert (await server.get(session))["ending"] == ending
        await asyncio.sleep(0.6)


async def test_with_the_face_stage_down_the_api_is_served_and_no_fieldwork_is_begun(start_server):
    async with start_server(stage=(f"face=127.0.0.1:{free_port()}",)) as server:
        assert await server.refusal("GET", "/readyz") == (503, "stage_unavailable")
        assert await server.get("/readyz", stages=False) == {"status": "ready"}
        *_, fault = await collect(server.stream([servers.join(await server.session(await server.study()))]))
        assert "the face stage does not answer" in fault.details()

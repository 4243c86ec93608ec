"""What both stores must do alike, and then what only Redis can get wrong."""

import asyncio
import random
from contextlib import aclosing

import pytest
import redis

from adheed.errors import AdheedError, InputError, StoreUnavailableError
from adheed.settings import Settings
from adheed.storage import base, records
from adheed.storage.base import Append, Delete, DropTable, Expect, Key, Put
from adheed.storage.lease import Lease, LeaseLostError
from adheed.storage.opening import open_store
from adheed.storage.records import SessionRef
from adheed.storage.redis import RedisStore
from adheed.storage.rows import Meta
from tests.support.servers import bytes_in, free_port
from tests.support.tools import until

A, B = Key("t", "a"), Key("t", "b")
REF = SessionRef("tenant", "study", "session")


@pytest.fixture(params=[None, "redis"], ids=["sqlite", "redis"])
def store_url(request):
    return request.param


@pytest.fixture
def connect(tmp_path, fresh_store_url):
    return lambda: open_store(Settings(data=tmp_path, store=fresh_store_url))


@pytest.fixture
async def store(connect):
    async with aclosing(connect()) as store:
        yield store


async def test_any_bytes_come_back_and_last(store, connect):
    await store.commit(Put(A, bytes(range(256))), Put(B, b""), Put(Key("u", "a"), b"other", personal=True))
    async with aclosing(connect()) as again:
        assert await again.get([B, Key("t", "c"), A, Key("u", "a")]) == [b"", None, bytes(range(256)), b"other"]
        assert await again.get([]) == []


async def test_the_last_number_outlasts_its_row(store):
    assert await store.last("t") == 0
    *_, last = await store.commit(Append("t", b""), Append("t", b""))
    await store.commit(Delete(Key("t", last)))
    assert await store.last("t") == 2


async def test_a_scan_is_in_order_paged_and_of_one_table(store):
    ids = ["B", "a", "a.1", "a_", "b", "é"]
    await store.commit(*(Put(Key("t", name), name.encode()) for name in reversed(ids)), Put(Key("t/x", "a"), b""))
    assert await store.scan("t") == [(name, name.encode()) for name in ids]
    assert [name for name, _ in await store.scan("t", after="a", limit=2)] == ["a.1", "a_"]
    assert await store.scan("none") == []
    await store.commit(*[Append("long", b"")] * 2500)
    assert len([row async for row in base.rows(store, "long")]) == 2500


@pytest.mark.parametrize(("expected", "passes"), [(b"", True), (b"x", False), (None, False)])
async def test_a_commit_is_all_or_nothing(store, expected, passes):
    await store.commit(Put(A, b""))
    done = await store.commit(Put(B, b"new"), Append("log", b""), Expect(A, expected), Expect(B, None))
    assert (done is not None, await store.get([B]) == [b"new"], bool(await store.scan("log"))) == (passes,) * 3


async def test_sequence_numbers_are_not_reused_until_the_table_is_dropped(store):
    first, second = await store.commit(Append("log", b"1"), Append("log", b"2"))
    await store.commit(Delete(Key("log", second)))
    (third,) = await store.commit(Append("log", b"3"))
    assert await store.scan("log") == [(first, b"1"), (third, b"3")]
    assert first < second < third
    await store.commit(DropTable("log"))
    assert (await store.scan("log"), await store.commit(Append("log", b""))) == ([], [first])


async def test_of_many_racing_writers_one_wins(store, connect):
    async with aclosing(connect()) as other:
        await other.get([A])
        done = await asyncio.gather(*(one.commit(Expect(A, None), Put(A, b"x")) for one in [store, other] * 20))
    assert done.count([]) == 1


async def test_after_a_cancelled_call_the_next_gets_its_own_answer(store):
    await store.commit(Put(A, b"a"), Put(B, b"b"))
    for pauses in range(20):
        cancelled = asyncio.create_task(store.get([A]))
        for _ in range(pauses):
            await asyncio.sleep(0)
        cancelled.cancel()
        await asyncio.gather(cancelled, return_exceptions=True)
        assert await store.get([B]) == [b"b"]


async def test_scrubbing_leaves_no_personal_value_in_the_files(store, tmp_path, request, store_url):
    """Enough rows, rewritten at other sizes, that SQLite moves them between pages."""
    rng, folder = random.Random(0), request.getfixturevalue("redis_server").folder if store_url else tmp_path
    for start in range(0, 3000, 50):
        numbers = [
            max(n - back, 0) for n in range(start, start + 50) for back in (0, rng.randrange(20), rng.randrange(20))
        ]
        await store.commit(
            *(Put(Key("s", f"{n:06}"), b"who%06d" % n + b"." * rng.randrange(200, 600), True) for n in numbers)
        )
    gone = rng.sample(range(3000), 1500)
    await store.commit(*(Delete(Key("s", f"{n:06}")) for n in gone))
    assert b"who%06d" % gone[0] in bytes_in(folder)
    assert await store.scrub()
    left = {int(part[:6]) for part in bytes_in(folder).split(b"who")[1:] if part[:6].isdigit()}
    assert left == set(range(3000)) - set(gone)


async def test_a_write_whose_answer_was_lost_is_applied_once(store, monkeypatch):
    lease, commit = Lease(store, REF), store.commit
    await lease.take()

    async def losing_the_answer(*steps):
        await commit(*steps)
        raise StoreUnavailableError("timed out")

    with monkeypatch.context() as patch:
        patch.setattr(store, "commit", losing_the_answer)
        with pytest.raises(StoreUnavailableError):
            await lease.write(Append("chunks", b"1"))
    await lease.write(Append("chunks", b"1"))
    await lease.write(Append("chunks", b"2"))
    assert [value for _, value in await store.scan("chunks")] == [b"1", b"2"]


async def test_a_former_owner_cannot_write(store):
    old, new = Lease(store, REF), Lease(store, REF)
    await old.take()
    await new.take()
    with pytest.raises(LeaseLostError):
        await old.write(Put(A, b"late"))
    assert not await old.end(Put(A, b"late"))
    assert await store.get([A]) == [None]


async def test_a_store_of_a_later_format_is_refused(store, connect):
    await store.commit(records.put(records.META, Meta(format=records.FORMAT + 1, secret="")))
    with pytest.raises(AdheedError, match="upgrade adheed"):
        async with records.opened(connect()):
            pass


@pytest.mark.parametrize(("url", "cause"), [(":secret/x@127.0.0.1:1", "percent-encode"), ("127.0.0.1:1?ssl=1", "ssl")])
def test_a_bad_redis_url_is_refused_without_its_password(url, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        RedisStore(f"redis://{url}")
    assert "secret" not in str(refusal.value)


def answer_once_with(monkeypatch, error):
    """Redis runs the next command, but its answer is replaced."""
    read = redis.asyncio.Connection.read_response

    async def failing(connection):
        monkeypatch.undo()
        await read(connection)
        raise error

    monkeypatch.setattr(redis.asyncio.Connection, "read_response", failing)


async def test_a_commit_is_not_sent_again_even_if_the_url_asks_for_retries(redis_server, monkeypatch):
    async with aclosing(RedisStore(f"{redis_server.emptied()}?retry_on_timeout=true")) as store:
        await store.commit()
        answer_once_with(monkeypatch, redis.TimeoutError())
        with pytest.raises(StoreUnavailableError):
            await store.commit(Append("log", b""))
        assert len(await store.scan("log")) == 1


async def test_an_old_redis_is_named(redis_server, monkeypatch):
    from_redis_6 = "Error compiling script (new function): user_script:1: unexpected symbol near '#'"
    async with aclosing(RedisStore(redis_server.emptied())) as store:
        await store.commit()
        answer_once_with(monkeypatch, redis.ResponseError(from_redis_6))
        with pytest.raises(StoreUnavailableError, match="Redis 7 or later"):
            await store.commit()


async def test_connections_to_a_primary_that_became_a_replica_are_dropped(redis_server):
    """After a failover, only a new connection follows the name to the new primary."""
    async with aclosing(RedisStore(f"{redis_server.emptied()}?client_name=ours")) as store:
        await asyncio.gather(store.get([A]), store.get([B]))
        with redis.Redis.from_url(redis_server.url) as admin:
            admin.replicaof("127.0.0.1", free_port())
            try:
                with pytest.raises(StoreUnavailableError, match="read only"):
                    await store.commit(Put(A, b""))
                await until(lambda: "ours" not in [client["name"] for client in admin.client_list()])
            finally:
                admin.replicaof("NO", "ONE")
        assert await store.commit(Put(A, b"")) == []

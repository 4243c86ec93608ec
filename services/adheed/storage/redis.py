"""The store for several machines. A table is a hash, with a sorted set of its ids."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

import redis
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from adheed import metrics
from adheed.errors import InputError, StoreUnavailableError
from adheed.storage.base import SEQUENCE_DIGITS, Advance, Append, Delete, DropTable, Expect, Key, Put, Step

_PREFIX = "adheed:"
_SEQUENCES = f"{_PREFIX}sequences"
_SCRUB_SECONDS = 20
_BEFORE_REDIS_7 = "unexpected symbol near '#'"  # what it says to a script's first line

# KEYS has the sequences, then a table's hash and index for each step. ARGV has each step's verb, id and value.
# The first line makes Redis refuse the whole script when it is out of memory, and not stop halfway.
_COMMIT = f"""#!lua
for i = 1, #ARGV / 3 do
  local verb, found = ARGV[3*i-2], redis.call('HGET', KEYS[2*i], ARGV[3*i-1])
  if (verb == 'is' and found ~= ARGV[3*i]) or (verb == 'absent' and found) then return false end
end
local appended = {{}}
for i = 1, #ARGV / 3 do
  local verb, id, rows, index = ARGV[3*i-2], ARGV[3*i-1], KEYS[2*i], KEYS[2*i+1]
  if verb == 'append' then
    id = string.format('%0{SEQUENCE_DIGITS}d', redis.call('HINCRBY', KEYS[1], rows, 1))
    appended[#appended + 1] = id
  end
  if verb == 'put' or verb == 'append' then
    redis.call('HSET', rows, id, ARGV[3*i])
    redis.call('ZADD', index, 0, id)
  elseif verb == 'advance' then
    redis.call('HSET', KEYS[1], rows, id)
  elseif verb == 'delete' then
    redis.call('HDEL', rows, id)
    redis.call('ZREM', index, id)
  elseif verb == 'drop' then
    redis.call('DEL', rows, index)
    redis.call('HDEL', KEYS[1], rows)
  end
end
return appended
"""
_SCAN = """#!lua flags=no-writes
local ids = redis.call('ZRANGE', KEYS[2], '(' .. ARGV[1], '+', 'BYLEX', 'LIMIT', 0, ARGV[2])
return {ids, #ids > 0 and redis.call('HMGET', KEYS[1], unpack(ids)) or {}}
"""
_GET = """#!lua flags=no-writes
local values = {}
for i, rows in ipairs(KEYS) do values[i] = redis.call('HGET', rows, ARGV[i]) end
return values
"""


class RedisStore:
    def __init__(self, url: str) -> None:
        try:
            pool = BlockingConnectionPool.from_url(
                url,
                max_connections=16,
                timeout=5,
                socket_timeout=5,
                socket_connect_timeout=5,
                protocol=2,
                retry=Retry(NoBackoff(), 0),  # A commit that timed out may have happened, so its caller must decide.
            )
            pool.make_connection()  # type: ignore[no-untyped-call]  # Only this checks the names of the URL's options.
        except TypeError as error:
            raise InputError(f"--store has an option that Redis's client does not take: {error}") from error
        except ValueError:  # Its message can quote the password.
            raise InputError(
                "--store takes a redis:// or rediss:// URL with valid options; percent-encode its password"
            ) from None
        self._redis: Any = Redis.from_pool(pool)
        self._commit, self._scan, self._get = map(self._redis.register_script, (_COMMIT, _SCAN, _GET))

    async def get(self, keys: Sequence[Key]) -> list[bytes | None]:
        async with self._unavailable():
            return list(await self._get([_names(key.table)[0] for key in keys], [key.id for key in keys]))

    async def scan(self, table: str, after: str = "", limit: int = 1000) -> list[tuple[str, bytes]]:
        async with self._unavailable():
            ids, values = await self._scan(_names(table), [after, limit])
        return list(zip(map(bytes.decode, ids), values, strict=True))

    async def last(self, table: str) -> int:
        async with self._unavailable():
            return int(await self._redis.hget(_SEQUENCES, _names(table)[0]) or 0)

    async def commit(self, *steps: Step) -> list[str] | None:
        keys = [_SEQUENCES]
        arguments: list[str | bytes] = []
        for verb, key, value in map(_as_command, steps):
            keys += _names(key.table)
            arguments += verb, key.id, value
        async with self._unavailable():
            appended = await self._commit(keys, arguments)
        return None if appended is None else list(map(bytes.decode, appended))

    async def scrub(self) -> bool:
        """Rewrites the append-only file and the snapshot, which both still hold what was deleted."""
        try:
            async with asyncio.timeout(_SCRUB_SECONDS):
                if (await self._idle())["aof_enabled"]:
                    await self._start(self._redis.bgrewriteaof)
                await self._start(self._redis.bgsave)
                state = await self._idle()
        except (TimeoutError, redis.RedisError):  # A hosted Redis may not allow these commands.
            return False
        return bool(state["aof_last_bgrewrite_status"] == state["rdb_last_bgsave_status"] == "ok")

    async def _start(self, job: Any) -> None:
        """A job that is running may have begun before the deletion, so ours must start after it."""
        while True:
            await self._idle()
            try:
                return await job()  # type: ignore[no-any-return]
            except redis.ResponseError as error:
                if "in progress" not in str(error):
                    raise

    async def _idle(self) -> dict[str, Any]:
        busy = ("rdb_bgsave_in_progress", "aof_rewrite_in_progress", "aof_rewrite_scheduled")
        while True:
            state: dict[str, Any] = await self._redis.info("persistence")
            if not any(state[flag] for flag in busy):
                return state
            await asyncio.sleep(0.05)

    async def dangers(self) -> list[str]:
        """From INFO, since hosted Redis often forbids CONFIG. `volatile-` policies evict only what expires."""
        async with self._unavailable():
            info = await self._redis.info()
        policy = str(info.get("maxmemory_policy"))
        evicts = [f"Redis has maxmemory-policy {policy}, not noeviction"] if policy.startswith("allkeys") else []
        return evicts + ([] if info.get("aof_enabled") else ["Redis has appendonly off, so a crash loses writes"])

    async def aclose(self) -> None:
        with suppress(redis.RedisError):
            await self._redis.aclose()

    @asynccontextmanager
    async def _unavailable(self) -> AsyncIterator[None]:
        try:
            yield
        except redis.RedisError as error:
            metrics.STORE_ERRORS.inc()
            if isinstance(error, redis.ReadOnlyError):  # After a failover, only a new connection finds the primary.
                with suppress(redis.RedisError):
                    await self._redis.connection_pool.disconnect(inuse_connections=False)
            cause = "it must be Redis 7 or later" if _BEFORE_REDIS_7 in str(error) else error
            raise StoreUnavailableError(f"the store cannot be used: {cause}") from error


def _names(table: str) -> list[str]:
    return [f"{_PREFIX}rows:{table}", f"{_PREFIX}ids:{table}"]


def _as_command(step: Step) -> tuple[str, Key, bytes]:
    match step:
        case Put(key, value, _):
            return "put", key, value
        case Append(table, value):
            return "append", Key(table, ""), value
        case Advance(table, last):
            return "advance", Key(table, str(last)), b""
        case Delete(key):
            return "delete", key, b""
        case DropTable(table):
            return "drop", Key(table, ""), b""
        case Expect(key, expected):
            return ("absent", key, b"") if expected is None else ("is", key, expected)

"""Asks whichever worker has a connection to do something with it. Workers need share nothing but the store."""

from __future__ import annotations

import asyncio
import base64
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from cryptography.fernet import Fernet

from adheed.errors import StoreUnavailableError
from adheed.storage import base
from adheed.storage.base import Delete, Expect, Key, Put
from adheed.storage.records import WORKER_CALLS, Records

Handler = Callable[[str], Awaitable[bytes]]

POLL_SECONDS = 0.2
# Nobody has taken it by then only if nobody has the connection.
_TAKE_SECONDS = 1.0
_ANSWER_SECONDS = 10.0
_STALE_SECONDS = 60
_ASKED = b"?"
_TAKEN = b"!"
_ANSWERED = b"="


class WorkerRpc:
    """An answer is sealed with the call's name, which the store never sees, so it leaves nothing in the store."""

    def __init__(self, data: Records) -> None:
        self._data = data
        self._handlers: dict[str, tuple[str, Handler]] = {}
        self._any = asyncio.Event()
        self._doing: set[asyncio.Task[None]] = set()

    def offer(self, name: str, handler: Handler) -> None:
        self._handlers[self._hash(name)] = name, handler
        self._any.set()

    def withdraw(self, name: str) -> None:
        self._handlers.pop(self._hash(name), None)
        if not self._handlers:
            self._any.clear()

    async def ask(self, name: str, question: str = "") -> bytes | None:
        """None if no worker offers it."""
        if offered := self._handlers.get(self._hash(name)):
            _, handler = offered
            return await handler(question)
        store = self._data.store
        started = time.monotonic()
        key = Key(WORKER_CALLS, f"{time.time():015.3f} {self._hash(name)} {secrets.token_hex(4)}")
        await store.commit(Put(key, _ASKED + question.encode()))
        try:
            while True:
                await asyncio.sleep(POLL_SECONDS / 4)
                found = await base.value(store, key) or b""
                if found.startswith(_ANSWERED):
                    return self._seal(name).decrypt(found[1:])
                patience = _ANSWER_SECONDS if found == _TAKEN else _TAKE_SECONDS
                if time.monotonic() > started + patience:
                    return None
        finally:
            await store.commit(Delete(key))

    async def take_up(self) -> None:
        """Waits, at no cost, while this worker offers nothing."""
        await self._any.wait()
        self._doing = {task for task in self._doing if not task.done()}
        for row, value in await self._data.store.scan(WORKER_CALLS):
            asked_at, hashed, _ = row.split()
            key = Key(WORKER_CALLS, row)
            if float(asked_at) < time.time() - _STALE_SECONDS:
                await self._data.store.commit(Delete(key))
                continue
            offered = self._handlers.get(hashed)
            if not offered or not value.startswith(_ASKED):
                continue
            if await self._data.store.commit(Expect(key, value), Put(key, _TAKEN)) is not None:
                self._doing.add(asyncio.create_task(self._do(key, *offered, value.removeprefix(_ASKED).decode())))

    async def aclose(self) -> None:
        """Those that are begun are answered first."""
        await asyncio.gather(*self._doing, return_exceptions=True)

    async def _do(self, key: Key, name: str, handler: Handler, question: str) -> None:
        answer = self._seal(name).encrypt(await handler(question))
        with suppress(StoreUnavailableError):
            await self._data.store.commit(Expect(key, _TAKEN), Put(key, _ANSWERED + answer))

    def _hash(self, name: str) -> str:
        return self._data.digest("errand", name).hex()

    def _seal(self, name: str) -> Fernet:
        return Fernet(base64.urlsafe_b64encode(self._data.digest("seal", name)))

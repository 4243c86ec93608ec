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
from adheed.store.base import Delete, Expect, Key, Put
from adheed.studies.records import ERRANDS, Records

Handler = Callable[[str], Awaitable[bytes]]

POLL_SECONDS = 0.2
# Nobody has taken it by then only if nobody has the connection.
_TAKE_SECONDS, _ANSWER_SECONDS, _STALE_SECONDS = 1.0, 10.0, 60
_ASKED, _TAKEN, _ANSWERED = b"?", b"!", b"="


class Errands:
    """An answer is sealed with the errand's name, which the store never sees, so it leaves nothing in the store."""

    def __init__(self, data: Records) -> None:
        self._data, self._handlers = data, dict[str, tuple[str, Handler]]()
        self._any, self._doing = asyncio.Event(), set[asyncio.Task[None]]()

    def offer(self, name: str, handler: Handler) -> None:
        self._handlers[self._hash(name)] = name, handler
        self._any.set()

    def withdraw(self, name: str) -> None:
        self._handlers.pop(self._hash(name), None)
        if not self._handlers:
            self._any.clear()

    async def ask(self, name: str, question: str = "") -> bytes | None:
        """None if no worker offers it."""
        store, started = self._data.store, time.monotonic()
        key = Key(ERRANDS, f"{time.time():015.3f} {self._hash(name)} {secrets.token_hex(4)}")
        await store.commit(Put(key, _ASKED + question.encode()))
        try:
            while True:
                await asyncio.sleep(POLL_SECONDS / 4)
                found = (await store.get([key]))[0] or b""
                if found.startswith(_ANSWERED):
                    return self._seal(name).decrypt(found[1:])
                if time.monotonic() > started + (_ANSWER_SECONDS if found == _TAKEN else _TAKE_SECONDS):
                    return None
        finally:
            await store.commit(Delete(key))

    async def take_up(self) -> None:
        """Waits, at no cost, while this worker offers nothing."""
        await self._any.wait()
        self._doing = {task for task in self._doing if not task.done()}
        for row, value in await self._data.store.scan(ERRANDS):
            (asked_at, hashed, _), key = row.split(), Key(ERRANDS, row)
            if float(asked_at) < time.time() - _STALE_SECONDS:
                await self._data.store.commit(Delete(key))
            elif value.startswith(_ASKED) and (offered := self._handlers.get(hashed)):  # noqa: SIM102
                if await self._data.store.commit(Expect(key, value), Put(key, _TAKEN)) is not None:
                    self._doing.add(asyncio.create_task(self._do(key, *offered, value[1:].decode())))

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

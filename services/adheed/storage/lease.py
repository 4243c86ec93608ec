"""One owner for each session. Every write proves that the writer still is that owner."""

from __future__ import annotations

import secrets
import time

from adheed.errors import ConflictError
from adheed.storage import base, records
from adheed.storage.base import Delete, Expect, Step, Store
from adheed.storage.records import SessionRef
from adheed.strictness import Stored

_RENEW_SECONDS = 1


class LeaseRecord(Stored):
    ref: SessionRef
    epoch: str
    writes: int
    written_at: float
    connected: bool = False  # Its owner may have more than it has written.

    @classmethod
    def fresh(cls, ref: SessionRef, connected: bool = False) -> LeaseRecord:
        return cls(ref=ref, epoch=secrets.token_hex(8), writes=0, written_at=time.time(), connected=connected)


class LeaseLostError(ConflictError):
    code = "session_taken"

    def __init__(self) -> None:
        super().__init__("the session was ended, erased or taken over by another connection")


class Lease:
    def __init__(self, store: Store, ref: SessionRef, connected: bool = False) -> None:
        self._store = store
        self.ref = ref
        self._held = LeaseRecord.fresh(ref, connected)
        self._trying: LeaseRecord | None = None

    async def take(self, *expectations: Expect) -> bool:
        """From whoever has it."""
        return await self._store.commit(*expectations, records.put(self.ref.lease, self._held)) is not None

    async def write(self, *steps: Step, last: bool = False) -> None:
        """After a StoreUnavailableError, call this again with the same steps: they will be applied exactly once."""
        self._trying = self._trying or self._held.model_copy(update={"writes": self._held.writes + 1})
        self._trying.written_at = time.time()
        self._trying.connected = self._held.connected and not last
        while await self._store.commit(self._still_held(), records.put(self.ref.lease, self._trying), *steps) is None:
            raw = await base.value(self._store, self.ref.lease)
            found = LeaseRecord.model_validate_json(raw) if raw else None
            if not found or found.epoch != self._held.epoch:
                raise LeaseLostError
            if found.writes == self._trying.writes:  # It was the answer that was lost.
                self._trying = found
                break
            self._held = found  # The store crashed and forgot its last moments. That need not cost the rest.
        self._held = self._trying
        self._trying = None

    async def keep(self) -> None:
        """For long work that writes nothing meanwhile."""
        if time.time() > self._held.written_at + _RENEW_SECONDS:
            await self.write()

    async def end(self, *steps: Step) -> bool:
        return await self._store.commit(self._still_held(), Delete(self.ref.lease), *steps) is not None

    def _still_held(self) -> Expect:
        return Expect(self.ref.lease, records.put(self.ref.lease, self._held).value)

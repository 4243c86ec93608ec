"""The stored format's tables and keys, and typed reads and writes of their rows."""

from __future__ import annotations

import asyncio
import hashlib
import hmac
import random
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from datetime import UTC, datetime
from typing import NamedTuple, TypeVar

from pydantic import BaseModel

from adheed import metrics
from adheed.errors import AdheedError, NotFoundError, StoreUnavailableError, UnavailableError
from adheed.schema.base import Page
from adheed.storage import base
from adheed.storage.base import Delete, DropTable, Expect, Key, Put, Step, Store
from adheed.storage.rows import ExposureRecord, Meta, SessionRecord

FORMAT = 1

Model = TypeVar("Model", bound=BaseModel)
Result = TypeVar("Result")

META = Key("meta", "store")
KEYS = "keys"  # by the hash of the key
TENANTS = "tenants"
LEASES = "leases"  # by session
WEBHOOKS = "webhooks"  # by when the next try is due
REQUESTS = "requests"  # by the hash of an idempotency key
ERASURES = "erasures"  # the erasure journal, in order
FINISHED = "finished"  # by the name of a journal entry: its deletion is known to be whole
WORKER_CALLS = "errands"  # by when they were asked; each lasts moments
_TRIES = 20


class StudyRef(NamedTuple):
    """Every table's name has its tenant, so one tenant's ids lead nowhere in another's."""

    tenant: str
    study: str

    @property
    def key(self) -> Key:
        return Key(studies_of(self.tenant), self.study)

    def table(self, name: str) -> str:
        """`sessions`, `exposures`, `rotation`, or `log`: the order of the sessions' batches of verdicts."""
        return f"{name}/{self.tenant}/{self.study}"

    def session(self, session: str) -> SessionRef:
        return SessionRef(self.tenant, self.study, session)


class SessionRef(NamedTuple):
    tenant: str
    study: str
    session: str

    @property
    def parent(self) -> StudyRef:
        return StudyRef(self.tenant, self.study)

    @property
    def key(self) -> Key:
        return Key(self.parent.table("sessions"), self.session)

    @property
    def lease(self) -> Key:
        return Key(LEASES, self.session)

    def table(self, name: str) -> str:
        """`chunks`, or `verdicts`: the batches that the study's log points to."""
        return f"{self.parent.table(name)}/{self.session}"

    def exposure(self, ad: str, number: int) -> Key:
        """The ad comes first, so that its exposures lie together."""
        return Key(self.parent.table("exposures"), f"{ad}.{self.session}.{number:06}")


def studies_of(tenant: str) -> str:
    return f"studies/{tenant}"


def receipts_of(tenant: str) -> str:
    return f"receipts/{tenant}"


def now() -> datetime:
    return datetime.fromtimestamp(round(time.time(), 3), UTC)


def new_id(kind: str) -> str:
    """Ids sort by age."""
    return first_id_at(kind, time.time()) + secrets.token_hex(8)


def first_id_at(kind: str, moment: float) -> str:
    return f"{kind}_{int(moment * 1e6):014x}"


def put(key: Key, model: BaseModel) -> Put:
    return Put(key, model.model_dump_json().encode(), personal=isinstance(model, SessionRecord))


def measured(ref: SessionRef, session: SessionRecord) -> list[Step]:
    """The steps that delete all that came from a session's camera and player."""
    exposures = [Delete(ref.exposure(*one)) for one in session.exposures]
    return [DropTable(ref.table("chunks")), DropTable(ref.table("verdicts")), *exposures]


async def retried(attempt: Callable[[], Awaitable[Result | None]]) -> Result:
    """For a read and a commit that expects what was read: None means that someone else wrote in between."""
    for tries in range(_TRIES):
        if (result := await attempt()) is not None:
            return result
        await asyncio.sleep(random.uniform(0, 0.02 * tries))
    raise UnavailableError("too many requests are changing this at once")


class Records:
    def __init__(self, store: Store, secret: str) -> None:
        self.store = store
        self._secret = secret.encode()

    def digest(self, *parts: str) -> bytes:
        """Keyed, so that a guess at the parts cannot be checked without the store's secret."""
        return hmac.digest(self._secret, repr(parts).encode(), hashlib.sha256)

    def person(self, tenant: str, participant: str) -> str:
        """The table of one participant's sessions: session id to study id."""
        return f"people/{tenant}/{self.digest('person', tenant, participant).hex()}"

    def pairing(self, tenant: str, participant: str) -> str:
        """Tells which results are one participant's, and not whose."""
        return self.digest("pairing", tenant, participant).hex()[:16]

    async def check(self) -> None:
        """That the store answers, and is still the one that was opened."""
        raw = await base.value(self.store, META)
        meta = Meta.model_validate_json(raw) if raw else None
        if not meta or meta.secret.encode() != self._secret or meta.restoring:
            metrics.STORE_ERRORS.inc()
            raise StoreUnavailableError("the store has been emptied or replaced; stop the servers and restore a backup")

    async def read(self, key: Key, kind: type[Model], what: str) -> tuple[Model, Expect]:
        """The row, and the expectation that it has not changed since."""
        raw = await base.value(self.store, key)
        if raw is None:
            raise NotFoundError(f"there is no such {what}", f"{what}_not_found")
        return kind.model_validate_json(raw), Expect(key, raw)

    async def session_with_exposures(self, ref: SessionRef) -> tuple[SessionRecord, list[ExposureRecord]]:
        session, _ = await self.read(ref.key, SessionRecord, "session")
        found = await self.store.get([ref.exposure(*one) for one in session.exposures])
        return session, [ExposureRecord.model_validate_json(raw) for raw in found if raw]

    async def update(self, key: Key, kind: type[Model], what: str, change: Callable[[Model], None]) -> Model:
        async def attempt() -> Model | None:
            model, unchanged = await self.read(key, kind, what)
            change(model)
            return None if await self.store.commit(unchanged, put(key, model)) is None else model

        return await retried(attempt)

    async def each(self, table: str, kind: type[Model]) -> AsyncIterator[Model]:
        async for _, raw in base.rows(self.store, table):
            yield kind.model_validate_json(raw)

    async def page(self, table: str, kind: type[Model], after: str, limit: int) -> Page[Model]:
        found = await self.store.scan(table, after, limit + 1)
        items = [kind.model_validate_json(raw) for _, raw in found[:limit]]
        return Page(items=items, next=found[limit - 1][0] if len(found) > limit else None)


def check_format(meta: Meta, what: str) -> None:
    if meta.format != FORMAT:
        raise AdheedError(f"the {what} has format {meta.format}, and this adheed reads {FORMAT}; upgrade adheed")
    if meta.restoring:
        raise AdheedError(f"a restore into the {what} has not finished; run `adheed restore` again")


@asynccontextmanager
async def opened(store: Store, create: bool = True) -> AsyncIterator[Records]:
    async with aclosing(store):
        if not create and await base.value(store, META) is None:
            raise AdheedError("the store is empty; give the service's --data or --store")
        await store.commit(Expect(META, None), put(META, Meta(format=FORMAT, secret=secrets.token_hex(32))))
        meta, _ = await Records(store, "").read(META, Meta, "store")
        check_format(meta, "store")
        yield Records(store, meta.secret)

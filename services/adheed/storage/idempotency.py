"""Makes creation safe to retry."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence

from pydantic import BaseModel

from adheed.errors import ConflictError
from adheed.storage import base, records
from adheed.storage.base import Delete, Expect, Key, Step
from adheed.storage.records import REQUESTS, Records

KEEP_SECONDS = 24 * 3600


class _Seen(BaseModel):
    """Neither the key nor the request is kept, since either may be a participant's id."""

    created: str
    request: str
    at: float


async def create(
    data: Records,
    scope: str,
    key: str | None,
    request: BaseModel,
    kind: str,
    steps: Callable[[str, str | None], Sequence[Step]],
) -> str:
    """Commits `steps(new id, row in REQUESTS)` once for each key. A retry gets the first id."""
    seen = _Seen(created=records.new_id(kind), request=data.digest(request.model_dump_json()).hex(), at=time.time())
    row = Key(REQUESTS, data.digest("request", scope, key or "").hex())
    once: list[Step] = []
    if key:
        once = [Expect(row, None), records.put(row, seen)]
    if await data.store.commit(*once, *steps(seen.created, row.id if key else None)) is not None:
        return seen.created
    first, _ = await data.read(row, _Seen, "request")
    if first.request != seen.request:
        raise ConflictError("this Idempotency-Key was used for a different request", "idempotency_key_reused")
    return first.created


async def forget_old(data: Records) -> None:
    async for row, raw in base.rows(data.store, REQUESTS):
        if _Seen.model_validate_json(raw).at < time.time() - KEEP_SECONDS:
            await data.store.commit(Expect(Key(REQUESTS, row), raw), Delete(Key(REQUESTS, row)))

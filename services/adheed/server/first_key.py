"""The key that a new store gets. The store has its hash; the data folder has the key, for commands on this machine."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from adheed import text_files
from adheed.errors import AdheedError, ConflictError, InputError
from adheed.schema.roles import Role

if TYPE_CHECKING:
    from adheed.studies.access import Access

TENANT = "default"


def key_file(data: Path) -> Path:
    return data / "key"


async def ensure(data: Path, access: Access) -> None:
    """Only once: a store whose keys were all revoked stays locked."""
    from adheed.storage.base import Expect, Key
    from adheed.storage.records import TENANTS

    if await access.has_tenants():
        return
    with suppress(ConflictError):  # Of several servers that start at once, one makes it.
        _, key = await access.make_key(TENANT, Role.PLATFORM, "made on first run", Expect(Key(TENANTS, TENANT), None))
        with os.fdopen(os.open(key_file(data), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as out:
            print(key, file=out)


def read(data: Path) -> str:
    try:
        return text_files.read_text(key_file(data)).strip()
    except InputError as error:
        raise AdheedError(f"cannot read a key from {key_file(data)}; pass --key or set ADHEED_KEY") from error

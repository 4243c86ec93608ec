"""Opens the store that the operator chose."""

from __future__ import annotations

from pathlib import Path

from adheed.errors import AdheedError
from adheed.store.base import Store


def open_store(data: Path, url: str | None) -> Store:
    try:
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise AdheedError(f"cannot use the data folder {data}: {error.strerror}") from error
    if url:
        from adheed.store.redis import RedisStore

        return RedisStore(url)
    from adheed.store.sqlite import SqliteStore

    return SqliteStore(data / "adheed.sqlite")

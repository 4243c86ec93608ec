"""Opens the store that the operator chose."""

from __future__ import annotations

from adheed.errors import AdheedError
from adheed.settings import Settings
from adheed.storage.base import Store

_FILE = "adheed.sqlite"


def open_store(settings: Settings, create: bool = True) -> Store:
    folder = settings.data_folder
    if not (create or settings.store or (folder / _FILE).exists()):
        raise AdheedError(f"there is no store in {folder}; give the service's --data or --store")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise AdheedError(f"cannot use the data folder {folder}: {error.strerror}") from error
    if settings.store:
        from adheed.storage.redis import RedisStore

        return RedisStore(settings.store)
    from adheed.storage.sqlite import SqliteStore

    return SqliteStore(folder / _FILE)


async def check_safe(store: Store, settings: Settings) -> None:
    if not settings.unsafe_store and (dangers := await store.dangers()):
        raise AdheedError(f"fieldwork could be lost: {'; '.join(dangers)}. Change that, or pass --unsafe-store.")

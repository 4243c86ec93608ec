"""What must never come back from a backup. It is kept outside the store, which may be just what was lost.

An entry is an empty file named by one of our random ids, so that many servers can write to one shared folder.
"""

from __future__ import annotations

import asyncio
import os
from enum import StrEnum
from pathlib import Path

from adheed.errors import UnavailableError
from adheed.storage.base import Append, Key, Put, Step
from adheed.storage.records import ERASURES, FINISHED, Records

_AT_ONCE = 500


class Entry(StrEnum):
    BEGUN = "store"  # says that this is the journal of this store
    GONE = "gone"  # an erased session, a deleted study or a revoked key
    DECLINED = "declined"  # a session whose consent was taken back


class Journal:
    def __init__(self, media: Path, data: Records) -> None:
        self.folder = media / "erasures"
        self.store_id = data.digest("journal").hex()[:16]
        self._store = data.store
        self._copied = ""
        self._finished: set[str] = set()

    async def begin(self) -> None:
        await self.catch_up()
        await self._keep([f"{Entry.BEGUN}-{self.store_id}"])

    async def note(self, entry: Entry, *ids: str) -> None:
        """Before the deletion itself, and on the disk by the time this returns."""
        names = [f"{entry}-{one}" for one in ids]
        await self._keep(names)
        await self._store.commit(*(Append(ERASURES, name.encode()) for name in names))

    async def finish(self, entry: Entry, *ids: str) -> None:
        """After the deletion itself."""
        await self._store.commit(*(Put(Key(FINISHED, f"{entry}-{one}"), b"") for one in ids))

    async def unfinished(self) -> dict[Entry, set[str]]:
        """The ids whose deletion is under way, or failed, or died with its server."""
        names = [name for name in await asyncio.to_thread(self._names) if name not in self._finished]
        found: dict[Entry, set[str]] = {Entry.GONE: set(), Entry.DECLINED: set()}
        for first in range(0, len(names), _AT_ONCE):
            page = names[first : first + _AT_ONCE]
            for name, mark in zip(page, await self._store.get([Key(FINISHED, name) for name in page]), strict=True):
                if mark is None:
                    entry, _, one = name.partition("-")
                    found[Entry(entry)].add(one)
                else:
                    self._finished.add(name)
        return found

    async def catch_up(self) -> None:
        """With the store's copy, so that a folder that is new, or that another server does not share, is whole too."""
        while page := await self._store.scan(ERASURES, self._copied):
            await self._keep([name.decode() for _, name in page])
            self._copied = page[-1][0]

    def for_restore(self) -> list[Step]:
        """The store's copy of every entry. A restore leaves out what they name, so all of them are finished."""
        names = self._names()
        return [
            *(Append(ERASURES, name.encode()) for name in names),
            *(Put(Key(FINISHED, name), b"") for name in names),
        ]

    def _names(self) -> list[str]:
        return [file.name for entry in (Entry.GONE, Entry.DECLINED) for file in self.folder.glob(f"{entry}-*")]

    async def _keep(self, names: list[str]) -> None:
        try:
            await asyncio.to_thread(self._write, names)
        except OSError as error:
            raise UnavailableError(f"cannot write the erasure journal in {self.folder}: {error.strerror}") from error

    def has(self, entry: Entry, one: str) -> bool:
        return (self.folder / f"{entry}-{one}").exists()

    def _write(self, names: list[str]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            os.close(os.open(self.folder / name, os.O_CREAT, 0o644))
        folder = os.open(self.folder, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

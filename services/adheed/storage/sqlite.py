"""The default store: one file in the data folder."""

from __future__ import annotations

import asyncio
import sqlite3
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from adheed import metrics
from adheed.errors import StoreUnavailableError
from adheed.storage.base import SEQUENCE_DIGITS, Advance, Append, Delete, DropTable, Expect, Key, Put, Step

Result = TypeVar("Result")

_PAGE_BYTES = 4096
_SET_UP = f"""
PRAGMA page_size = {_PAGE_BYTES};
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS rows (name TEXT, id TEXT, padding BLOB, value BLOB, PRIMARY KEY (name, id));
CREATE TABLE IF NOT EXISTS sequences (name TEXT PRIMARY KEY, last INTEGER);
"""
_NEXT = "INSERT INTO sequences VALUES (?, 1) ON CONFLICT DO UPDATE SET last = last + 1 RETURNING last"
_PUT = "INSERT OR REPLACE INTO rows VALUES (?, ?, zeroblob(?), ?)"


class SqliteStore:
    """One connection on a thread of its own, so that a slow disk does not hold up packets."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._thread = ThreadPoolExecutor(1, "sqlite")
        self._connection: sqlite3.Connection | None = None

    async def get(self, keys: Sequence[Key]) -> list[bytes | None]:
        return await self._run(lambda db: [_value(db, key) for key in keys])

    async def scan(self, table: str, after: str = "", limit: int = 1000) -> list[tuple[str, bytes]]:
        query = "SELECT id, value FROM rows WHERE name = ? AND id > ? ORDER BY id LIMIT ?"
        return await self._run(lambda db: db.execute(query, (table, after, limit)).fetchall())

    async def last(self, table: str) -> int:
        query = "SELECT coalesce(max(last), 0) FROM sequences WHERE name = ?"
        return int(await self._run(lambda db: db.execute(query, (table,)).fetchone()[0]))

    async def commit(self, *steps: Step) -> list[str] | None:
        return await self._run(lambda db: _commit(db, steps))

    async def scrub(self) -> bool:
        """Freed pages are zeroed already; old copies of them remain only in the write-ahead log."""
        was_blocked, _, _ = await self._run(lambda db: db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone())
        return not was_blocked

    async def dangers(self) -> list[str]:
        return []

    async def aclose(self) -> None:
        if self._connection:
            await self._run(sqlite3.Connection.close)
        self._thread.shutdown()

    async def _run(self, work: Callable[[sqlite3.Connection], Result]) -> Result:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, lambda: work(self._open()))
        except (sqlite3.Error, OSError) as error:
            metrics.STORE_ERRORS.inc()
            raise StoreUnavailableError(f"the store cannot be used: {error}") from error

    def _open(self) -> sqlite3.Connection:
        if self._connection is None:
            self._path.touch(0o600)
            connection = sqlite3.connect(self._path, timeout=10, isolation_level=None)
            connection.executescript(_SET_UP)
            self._connection = connection
        return self._connection


def _value(db: sqlite3.Connection, key: Key) -> bytes | None:
    row = db.execute("SELECT value FROM rows WHERE name = ? AND id = ?", key).fetchone()
    return row[0] if row else None


def _commit(db: sqlite3.Connection, steps: Sequence[Step]) -> list[str] | None:
    appended = []
    with db:
        db.execute("BEGIN IMMEDIATE")
        if any(_value(db, step.key) != step.value for step in steps if isinstance(step, Expect)):
            return None
        for step in steps:
            match step:
                case Put(key, value, personal):
                    # SQLite leaves stray copies of the rows that it moves between pages, even with secure_delete.
                    # A page of padding puts the value into overflow pages, which are never moved.
                    padding = _PAGE_BYTES if personal else 0
                    db.execute(_PUT, (*key, padding, value))
                case Append(table, value):
                    [(number,)] = db.execute(_NEXT, (table,)).fetchall()
                    appended.append(f"{number:0{SEQUENCE_DIGITS}}")
                    db.execute(_PUT, (table, appended[-1], 0, value))
                case Advance(table, last):
                    db.execute("INSERT OR REPLACE INTO sequences VALUES (?, ?)", (table, last))
                case Delete(key):
                    db.execute("DELETE FROM rows WHERE name = ? AND id = ?", key)
                case DropTable(table):
                    db.execute("DELETE FROM rows WHERE name = ?", (table,))
                    db.execute("DELETE FROM sequences WHERE name = ?", (table,))
    return appended

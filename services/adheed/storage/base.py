"""The one narrow interface that SQLite and Redis both serve."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple, Protocol

SEQUENCE_DIGITS = 12


class Key(NamedTuple):
    table: str
    id: str


class Put(NamedTuple):
    key: Key
    value: bytes
    personal: bool = False  # names a participant, so no trace of it may outlast `scrub`


class Append(NamedTuple):
    """Under the table's next sequence number, from 1. Deleting rows does not make a number free again."""

    table: str
    value: bytes


class Advance(NamedTuple):
    """Sets the last sequence number that the table has given, for a restore."""

    table: str
    last: int


class Delete(NamedTuple):
    key: Key


class DropTable(NamedTuple):
    """The whole table, with its sequence."""

    table: str


class Expect(NamedTuple):
    """The commit happens only if the row is exactly this; None is no row."""

    key: Key
    value: bytes | None


Step = Put | Append | Advance | Delete | DropTable | Expect


class Store(Protocol):
    """Every call may raise StoreUnavailableError; a commit may then have happened, or not."""

    async def get(self, keys: Sequence[Key]) -> list[bytes | None]: ...

    async def scan(self, table: str, after: str = "", limit: int = 1000) -> list[tuple[str, bytes]]:
        """Rows with ids after `after`, in the order of their ids' bytes."""

    async def last(self, table: str) -> int:
        """The last sequence number that the table has given, or 0."""

    async def commit(self, *steps: Step) -> list[str] | None:
        """All of the steps or none. Gives the ids of what was appended, or None if an expectation failed."""

    async def scrub(self) -> bool:
        """Takes deleted rows out of the store's files too. False if that could not be done."""

    async def dangers(self) -> list[str]:
        """The ways in which it is set up to lose data."""

    async def aclose(self) -> None: ...


async def rows(store: Store, table: str, page_size: int = 1000) -> AsyncIterator[tuple[str, bytes]]:
    after = ""
    while page := await store.scan(table, after, page_size):
        for row in page:
            yield row
        after = page[-1][0]


async def value(store: Store, key: Key) -> bytes | None:
    (found,) = await store.get([key])
    return found

"""Takes an upload's body into a file, within the limits of size and patience."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import IO

from adheed.errors import InputError, TooLargeError

MAX_UPLOAD_BYTES = 1 << 30
_STALLED_SECONDS = 60


def check_size(size: int) -> None:
    if size > MAX_UPLOAD_BYTES:
        raise TooLargeError(f"an upload can have at most {MAX_UPLOAD_BYTES >> 20} MB")


async def receive(
    content: AsyncIterator[bytes], file: IO[bytes], meanwhile: Callable[[], Awaitable[None]] | None = None
) -> None:
    while True:
        try:
            piece = await asyncio.wait_for(anext(content), _STALLED_SECONDS)
        except StopAsyncIteration:
            break
        except TimeoutError as error:
            raise InputError(f"the upload stalled for {_STALLED_SECONDS} s") from error
        if meanwhile:
            await meanwhile()
        check_size(file.tell() + len(piece))
        await asyncio.to_thread(file.write, piece)
    file.flush()

"""The server that a client talks to."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import httpx

from adheed.client.rest import ApiError, authorization


@dataclass(frozen=True)
class Server:
    url: str
    key: str = field(repr=False)

    @property
    def host(self) -> str:
        return httpx.URL(self.url).host

    @asynccontextmanager
    async def http(self) -> AsyncIterator[httpx.AsyncClient]:
        """A client whose failures are ApiError."""
        try:
            async with httpx.AsyncClient(
                base_url=self.url, headers=authorization(self.key), timeout=30, event_hooks={"response": [_check]}
            ) as http:
                yield http
        except httpx.HTTPError as error:
            raise ApiError.unreachable(self.url, error) from error


async def _check(response: httpx.Response) -> None:
    if not response.is_success:
        await response.aread()
        raise ApiError.of(response)

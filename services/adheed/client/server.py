"""The server that a client talks to."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import httpx

from adheed.errors import AdheedError


@dataclass(frozen=True)
class Server:
    url: str
    key: str = field(repr=False)

    @property
    def host(self) -> str:
        return httpx.URL(self.url).host

    @asynccontextmanager
    async def http(self) -> AsyncIterator[httpx.AsyncClient]:
        """A client whose failures are AdheedError."""
        headers = {"Authorization": f"Bearer {self.key}"}
        try:
            async with httpx.AsyncClient(
                base_url=self.url, headers=headers, timeout=30, event_hooks={"response": [_check]}
            ) as http:
                yield http
        except httpx.HTTPError as error:
            raise AdheedError(f"cannot reach {self.url}: {error}. Is `adheed serve` running?") from error


async def _check(response: httpx.Response) -> None:
    if response.status_code == httpx.codes.UNAUTHORIZED:
        raise AdheedError("the server refused the key; pass its key with --key or ADHEED_KEY")
    if not response.is_success:
        await response.aread()
        ours = response.headers.get("content-type") == "application/problem+json"
        detail = response.json()["detail"] if ours else response.reason_phrase
        raise AdheedError(f"the server answered {response.status_code}: {detail}")

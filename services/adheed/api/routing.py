"""A worker's view of the others on its port: how full each is, and how to hand one a new viewer."""

from __future__ import annotations

import math
from collections.abc import MutableSequence
from dataclasses import dataclass
from pathlib import Path

import httpx
from fastapi import Request, Response

from adheed.errors import UnavailableError

_ADDRESS = "x-adheed-reached-at"
_PASSED_ON = ("authorization", "content-type", "host", "origin")
_PASSED_BACK = ("connection", "content-type", "link", "location", "retry-after", "www-authenticate")


@dataclass(frozen=True)
class WorkerRouter:
    index: int
    scheme: str
    folder: Path  # private to this service
    sessions: MutableSequence[float]  # each worker's, in shared memory; infinite while it can take no more

    def socket(self, index: int) -> Path:
        return self.folder / f"{index}.socket"

    def report(self, sessions: int, free: bool) -> None:
        self.sessions[self.index] = sessions if free else math.inf

    def emptiest(self) -> int:
        """This one, among equals."""
        return min(range(len(self.sessions)), key=lambda index: (self.sessions[index], index != self.index))

    async def pass_on(self, index: int, request: Request) -> Response | None:
        """None if it is for this worker, or was passed on already."""
        if index == self.index or _from_another_worker(request):
            return None
        headers = [(name, value) for name, value in request.headers.raw if name.decode() in _PASSED_ON]
        headers.append((_ADDRESS.encode(), reached_at(request).encode()))
        url = httpx.URL(
            f"{self.scheme}://worker", raw_path=request.scope["raw_path"] + b"?" + request.scope["query_string"]
        )
        try:
            async with httpx.AsyncHTTPTransport(uds=str(self.socket(index)), verify=False) as transport:
                asked = httpx.Request(request.method, url, headers=headers, content=await request.body())
                answer = await transport.handle_async_request(asked)
                body = await answer.aread()
        except httpx.HTTPError as error:
            raise UnavailableError("a worker does not answer") from error
        return Response(body, answer.status_code, {k: v for k, v in answer.headers.items() if k in _PASSED_BACK})


def _from_another_worker(request: Request) -> bool:
    """Only a Unix socket has no port."""
    return request.scope["server"][1] is None


def reached_at(request: Request) -> str:
    """The address of ours that the client connected to."""
    return str(request.headers[_ADDRESS] if _from_another_worker(request) else request.scope["server"][0])

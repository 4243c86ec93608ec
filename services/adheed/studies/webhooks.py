"""Tells a platform that a session has ended. Signed as Standard Webhooks says, and tried again for three days."""

from __future__ import annotations

import asyncio
import base64
import hashlib
import hmac
import ipaddress
import json
import socket
import time
from contextlib import suppress

import httpx
import structlog
from pydantic import BaseModel

from adheed import metrics
from adheed.errors import InputError, NotFoundError
from adheed.storage import records, replies
from adheed.storage.base import Delete, Expect, Key, Put
from adheed.storage.records import WEBHOOKS, Records, SessionRef
from adheed.storage.rows import StudyRecord

RETRY_SECONDS = (15, 60, 300, 1800, 2 * 3600, 6 * 3600, 16 * 3600, 24 * 3600, 24 * 3600)
TIMEOUT_SECONDS = 10
_AT_ONCE = 32


class _Due(BaseModel):
    """The body is made at each try, so nothing personal waits here, and an erased session is not announced."""

    ref: SessionRef
    tries: int = 0


def announce(ref: SessionRef, tries: int = 0, wait_seconds: float = 0) -> Put:
    return records.put(Key(WEBHOOKS, f"{time.time() + wait_seconds:015.3f} {ref.session}"), _Due(ref=ref, tries=tries))


def signature(secret: str, message_id: str, timestamp: str, body: bytes) -> str:
    key = base64.b64decode(secret.removeprefix("whsec_"))
    return (
        "v1,"
        + base64.b64encode(hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, hashlib.sha256)).decode()
    )


class Webhooks:
    def __init__(self, data: Records, allow_private: bool) -> None:
        self._data = data
        self._allow_private = allow_private
        self._sending: set[asyncio.Task[None]] = set()
        self._tls = httpx.create_ssl_context()

    def secret(self, study: str) -> str:
        return "whsec_" + base64.b64encode(self._data.digest("webhook", study)).decode()

    def check(self, url: str) -> None:
        """What can be told without a look-up. Each try checks again, with one."""
        try:
            host = httpx.URL(url).host
        except httpx.InvalidURL as error:
            raise InputError(f"webhook_url: {error}") from error
        with suppress(ValueError):
            self._check_address("127.0.0.1" if host == "localhost" else host)

    def _check_address(self, text: str) -> None:
        address = ipaddress.ip_address(text)
        address = getattr(address, "ipv4_mapped", None) or address
        if not self._allow_private and (not address.is_global or address.is_multicast):
            message = "the webhook's address is private, and the server was not started with --allow-private-webhooks"
            raise InputError(message, "private_webhook")

    async def send_due(self) -> None:
        """A try is claimed by scheduling the next one, so two servers do not both send, and a crash loses nothing."""
        self._sending = {task for task in self._sending if not task.done()}
        for row, raw in await self._data.store.scan(WEBHOOKS, limit=_AT_ONCE):
            if float(row.split()[0]) > time.time() or len(self._sending) >= _AT_ONCE:
                return
            due = _Due.model_validate_json(raw)
            key = Key(WEBHOOKS, row)
            again = []
            if due.tries < len(RETRY_SECONDS):
                again.append(announce(due.ref, due.tries + 1, RETRY_SECONDS[due.tries]))
            if await self._data.store.commit(Expect(key, raw), Delete(key), *again) is not None:
                self._sending.add(asyncio.create_task(self._try(due, again)))

    async def aclose(self) -> None:
        for task in self._sending:
            task.cancel()
        await asyncio.gather(*self._sending, return_exceptions=True)

    async def _try(self, due: _Due, again: list[Put]) -> None:
        try:
            with suppress(NotFoundError):
                async with asyncio.timeout(TIMEOUT_SECONDS):
                    await self._send(due.ref)
                metrics.WEBHOOKS.labels("delivered").inc()
            await self._data.store.commit(*(Delete(step.key) for step in again))
        except Exception as error:  # The message could hold the address, which can hold a secret.
            metrics.WEBHOOKS.labels("failed" if again else "given_up").inc()
            cause = getattr(error, "code", type(error).__name__)
            if isinstance(error, httpx.HTTPStatusError):
                cause = error.response.status_code
            structlog.get_logger().warning("webhook failed", session=due.ref.session, tries=due.tries + 1, cause=cause)

    async def _send(self, ref: SessionRef) -> None:
        study, _ = await self._data.read(ref.parent.key, StudyRecord, "study")
        session, stored = await self._data.session_with_exposures(ref)
        if not study.webhook_url:
            return
        exposures = list(map(replies.exposure, stored))
        event = {"type": "session.ended", "session": replies.session(session), "exposures": exposures}
        body = json.dumps(event, default=lambda model: model.model_dump(mode="json")).encode()
        timestamp = str(int(time.time()))

        # We connect to the address that was checked: a second look-up could give another.
        url = httpx.URL(study.webhook_url)
        name = url.raw_host.decode()
        looked_up = await asyncio.get_running_loop().getaddrinfo(name, None, type=socket.SOCK_STREAM)
        addresses = [str(info[4][0]) for info in sorted(looked_up, key=lambda info: info[0])]
        for address in addresses:
            self._check_address(address)
        message_id = f"{ref.session}_{session.ending}"  # A session ends twice if consent is taken back afterwards.
        headers = {
            "Host": url.netloc.decode(),
            "Content-Type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": timestamp,
            "webhook-signature": signature(self.secret(study.id), message_id, timestamp, body),
        }
        async with (
            httpx.AsyncClient(verify=self._tls, trust_env=False, timeout=None) as http,
            http.stream(
                "POST",
                url.copy_with(host=addresses[0]),
                content=body,
                headers=headers,
                extensions={"sni_hostname": name},
            ) as answer,
        ):
            answer.raise_for_status()

"""Behind a proxy or NAT, the address that a request arrived on is not one that its browser can send video to."""

from __future__ import annotations

import asyncio
import re
import socket
import time
from contextlib import suppress
from urllib.parse import urlsplit

from adheed.settings import Settings

_LOOK_UP_SECONDS = 1
_KEEP_SECONDS = 60
_OUR_CANDIDATE = re.compile(r"a=candidate:\S+ 1 udp (?P<priority>\d+) (?P<address>\S+) (?P<rest>.*\n)")


class PublicAddresses:
    def __init__(self, settings: Settings) -> None:
        self._host = None if settings.public_address else urlsplit(settings.public_url or "").hostname
        self._family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        self._found: set[str] = set()
        self._good_until = 0.0

    async def added_to(self, answer: str) -> str:
        """Without a public_address, the SDP answer also names public_url's host. The browser finds which works."""
        if self._host and time.monotonic() > self._good_until:
            with suppress(OSError):  # TimeoutError too
                looking = asyncio.get_running_loop().getaddrinfo(self._host, 0, family=self._family)
                self._found = {str(info[4][0]) for info in await asyncio.wait_for(looking, _LOOK_UP_SECONDS)}
                self._good_until = time.monotonic() + _KEEP_SECONDS
        return _OUR_CANDIDATE.sub(self._with_others, answer)

    def _with_others(self, ours: re.Match[str]) -> str:
        lines = [ours[0]]
        for number, address in enumerate(sorted(self._found - {ours["address"]}), 1):
            priority = int(ours["priority"]) - 256 * number
            lines.append(f"a=candidate:{number} 1 udp {priority} {address} {ours['rest']}")
        return "".join(lines)

"""Behind a proxy or NAT, the address that a request arrived on is not one that its browser can send video to."""

from __future__ import annotations

import asyncio
import re
import socket
from contextlib import suppress
from urllib.parse import urlsplit

from adheed.settings import Settings

_LOOK_UP_SECONDS = 1


async def with_public_ones(answer: str, settings: Settings) -> str:
    """Without a public_address, the SDP answer also names public_url's host. The browser finds which of them works."""
    found: set[str] = set()
    if settings.public_url and not settings.public_address:
        with suppress(OSError):  # TimeoutError too
            family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
            looking = asyncio.get_running_loop().getaddrinfo(urlsplit(settings.public_url).hostname, 0, family=family)
            found = {str(info[4][0]) for info in await asyncio.wait_for(looking, _LOOK_UP_SECONDS)}

    def more(ours: re.Match[str]) -> str:
        others = enumerate(sorted(found - {ours[2]}), 1)
        return ours[0] + "".join(f"a=candidate:{n} 1 udp {int(ours[1]) - 256 * n} {ip} {ours[3]}" for n, ip in others)

    return re.sub(r"a=candidate:\S+ 1 udp (\d+) (\S+) (.*\n)", more, answer)

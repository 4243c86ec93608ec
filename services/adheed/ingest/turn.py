"""Short-lived credentials for a TURN relay that shares our secret, as coturn's `use-auth-secret` reads them."""

from __future__ import annotations

import base64
import hmac
import secrets
import time

from adheed.settings import Settings

# The relay checks it when a connection begins, and every connection gets its own.
VALID_SECONDS = 600


def links(settings: Settings) -> dict[str, str]:
    """The header by which a WHIP answer names relays (RFC 9725, section 4.6)."""
    if not settings.turn_secret:
        return {}
    user = f"{int(time.time()) + VALID_SECONDS}:{secrets.token_hex(8)}"
    password = base64.b64encode(hmac.digest(settings.turn_secret.encode(), user.encode(), "sha1")).decode()
    each = (f'<{url}>; rel="ice-server"; username="{user}"; credential="{password}"' for url in settings.turn_url)
    return {"Link": ", ".join(each)}

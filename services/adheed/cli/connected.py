"""Gives a command a client, from the options that name a server."""

import inspect
from collections.abc import Callable
from typing import Any

from adheed.cli import options


def connected(command: Callable[..., None]) -> Callable[..., None]:
    """The command's parameter `client` becomes --server, --key and --data."""

    def run(
        *,
        server: options.ServerOption = options.SERVER,
        key: options.KeyOption = None,
        data: options.DataOption = None,
        **given: Any,
    ) -> None:
        from adheed.client import Client

        with Client(server, options.key_for(server, key, data)) as client:
            command(client=client, **given)

    return options.in_place_of(command, "client", run, list(inspect.signature(run).parameters.values())[:-1])

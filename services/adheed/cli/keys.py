"""`adheed keys`: for the operator, who has the store itself. No key can make or revoke another."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from adheed.cli import options
from adheed.studies.roles import Role

if TYPE_CHECKING:
    from adheed.studies.access import Access

Result = TypeVar("Result")

app = typer.Typer(help="Make, list and revoke keys. Changes take effect at once.", no_args_is_help=True)


@app.command()
def create(
    tenant: Annotated[str, typer.Option(help="A new name makes a new tenant.")] = "default",
    role: Annotated[Role, typer.Option(help="An analyst can only read.")] = Role.PLATFORM,
    name: Annotated[str, typer.Option(help="A note on who has it.")] = "",
    data: options.DataOption = None,
    store: options.StoreOption = None,
) -> None:
    """Print a new key. Only its hash is kept, so it cannot be shown again."""
    print(_with_access(data, store, lambda access: access.make_key(tenant, role, name))[1])


@app.command("list")
def list_keys(data: options.DataOption = None, store: options.StoreOption = None) -> None:
    """Each key's id, tenant, role, date and name."""
    for key in sorted(_with_access(data, store, lambda access: access.keys()).values(), key=lambda key: key.id):
        print(key.id, key.tenant, key.role, key.created_at.date(), key.name, sep="\t")


@app.command()
def revoke(
    key_id: Annotated[str, typer.Argument(help="From `adheed keys list`.")],
    data: options.DataOption = None,
    store: options.StoreOption = None,
) -> None:
    """Make a key useless."""
    _with_access(data, store, lambda access: access.revoke(key_id))


def _with_access(data: Path | None, store: str | None, work: Callable[["Access"], Awaitable[Result]]) -> Result:
    import asyncio

    from adheed.api import first_key
    from adheed.store.opening import open_store
    from adheed.studies import records
    from adheed.studies.access import Access

    async def run() -> Result:
        async with records.opened(open_store(data or first_key.default_data_folder(), store)) as opened:
            return await work(Access(opened))

    return asyncio.run(run())

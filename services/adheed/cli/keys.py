"""`adheed keys`: for the operator, who has the store itself. No key can make or revoke another."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from adheed.cli.configured import configured
from adheed.schema.roles import Role
from adheed.settings import Settings, Use

if TYPE_CHECKING:
    from adheed.storage.journal import Journal
    from adheed.studies.access import Access

Result = TypeVar("Result")

app = typer.Typer(help="Make, list and revoke keys. Changes take effect at once.", no_args_is_help=True)


@app.command()
@configured(Use.STORE)
def create(
    settings: Settings,
    tenant: Annotated[str, typer.Option(help="A new name makes a new tenant.")] = "default",
    role: Annotated[Role, typer.Option(help="An analyst can only read.")] = Role.PLATFORM,
    name: Annotated[str, typer.Option(help="A note on who has it.")] = "",
) -> None:
    """Print a new key. Only its hash is kept, so it cannot be shown again."""

    async def make(access: "Access", _: "Journal") -> str:
        if not await access.has_tenants():
            where = "that Redis" if settings.store else settings.data_folder
            typer.echo(f"This is the first key of a new store, in {where}.", err=True)
        return (await access.make_key(tenant, role, name))[1]

    print(_with_access(settings, make, create=True))


@app.command("list")
@configured(Use.STORE)
def list_keys(settings: Settings) -> None:
    """Each key's id, tenant, role, date and name."""
    for key in sorted(_with_access(settings, lambda access, _: access.keys()).values(), key=lambda key: key.id):
        print(key.id, key.tenant, key.role, key.created_at.date(), key.name, sep="\t")


@app.command()
@configured(Use.STORE)
def revoke(
    settings: Settings,
    key_id: Annotated[str, typer.Argument(help="From `adheed keys list`.")],
) -> None:
    """Make a key useless."""
    _with_access(settings, lambda access, journal: access.revoke(key_id, journal))


def _with_access(
    settings: Settings, work: Callable[["Access", "Journal"], Awaitable[Result]], create: bool = False
) -> Result:
    import asyncio

    from adheed.storage import records
    from adheed.storage.journal import Journal
    from adheed.storage.opening import open_store
    from adheed.studies.access import Access

    async def run() -> Result:
        async with records.opened(open_store(settings, create), create) as opened:
            return await work(Access(opened), Journal(settings.media_folder, opened))

    return asyncio.run(run())

"""`adheed backup` and `adheed restore`."""

from collections import Counter
from collections.abc import Coroutine
from pathlib import Path
from typing import Annotated

import typer

from adheed.cli.configured import configured
from adheed.errors import AdheedError, InputError
from adheed.settings import Settings, Use


@configured(Use.STORE)
def backup(file: Annotated[Path, typer.Argument(metavar="OUT.zip", help="A new file.")], settings: Settings) -> None:
    """Copy the store and the ads, while the service runs. The file holds personal data and the store's secret."""
    from adheed.storage import backup, records
    from adheed.storage.opening import open_store

    async def run() -> Counter[str]:
        async with records.opened(open_store(settings, create=False), create=False) as data:
            return await backup.write(data, settings.media_folder, file)

    if file.exists():
        raise InputError(f"{file} exists already; a backup is only ever a new file")
    _report(f"Saved in {file}", run())


@configured(Use.STORE)
def restore(
    file: Annotated[Path, typer.Argument(help="From `adheed backup`, of either kind of store.")],
    settings: Settings,
    without_journal: Annotated[
        bool, typer.Option("--without-journal", help="The erasure journal is lost. People erased since come back.")
    ] = False,
) -> None:
    """Fill an empty store from a backup, less whatever the erasure journal in --media says has gone since."""
    from contextlib import aclosing

    from adheed.storage import backup
    from adheed.storage.opening import check_safe, open_store

    async def run() -> Counter[str]:
        async with aclosing(open_store(settings)) as store:
            await check_safe(store, settings)
            return await backup.restore(store, settings.media_folder, file, without_journal)

    _report("Restored", run())


def _report(done: str, work: Coroutine[None, None, Counter[str]]) -> None:
    import asyncio

    try:
        counts = asyncio.run(work)
    except OSError as error:
        raise AdheedError(f"{error.filename or 'the backup'}: {error.strerror}") from error
    print(f"{done}: {', '.join(f'{name} {count:,}' for name, count in counts.items()) or 'keys only'}")

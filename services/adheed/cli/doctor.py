"""`adheed doctor`."""

import typer

from adheed.cli.configured import configured
from adheed.settings import Settings, Use


@configured(Use.SERVE)
def doctor(settings: Settings) -> None:
    """Check all that `adheed serve` would need with these settings. Run it while the service is stopped.

    Exit status 1 says that something would stop it.
    """
    import asyncio

    from adheed.server import checks

    async def run() -> bool:
        well = True
        async for name, outcome, detail in checks.run(settings):
            print(f"{outcome:6}{name:10}{detail}", flush=True)
            well &= outcome != checks.FAILED
        return well

    raise typer.Exit(0 if asyncio.run(run()) else 1)

"""The `adheed` command."""

import io
import os
import sys
from typing import Annotated, Any, cast

import typer
from typer.core import TyperGroup

from adheed.cli import (
    analyze,
    backup,
    bench,
    curve,
    demo,
    doctor,
    fit,
    keys,
    loadtest,
    models,
    participant,
    serve,
    stream,
    study,
    wandering,
)
from adheed.errors import AdheedError


class _Group(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """A command's options may also come before its name."""
        at = next((index for index, word in enumerate(args) if word in self.commands), 0)
        return super().parse_args(ctx, [*args[at : at + 1], *args[:at], *args[at + 1 :]])


app = typer.Typer(
    cls=_Group,
    help="Per-second attention verdicts for ad testing, from viewers' webcams.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks can show local variables, and so pixels or keys
    rich_markup_mode="markdown",
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"adheed {version('adheed')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


for command in (
    demo.demo,
    analyze.analyze,
    serve.serve,
    serve.stage,
    doctor.doctor,
    backup.backup,
    backup.restore,
    stream.stream,
    curve.curve,
    fit.fit,
    fit.evaluate,
    loadtest.loadtest,
    bench.bench,
):
    app.command()(command)
for name, group in (
    ("study", study.app),
    ("participant", participant.app),
    ("wandering", wandering.app),
    ("keys", keys.app),
    ("models", models.app),
):
    app.add_typer(group, name=name, cls=_Group)


def main() -> None:
    # Our matrices are tiny. BLAS threads would only spin, and one for each of a host's cores takes memory.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")  # Its notes are not JSON, and name callers' addresses.
    cast(io.TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")  # for names that the locale lacks
    try:
        app()
    except AdheedError as error:
        sys.exit(f"adheed: {error}")


if __name__ == "__main__":
    main()

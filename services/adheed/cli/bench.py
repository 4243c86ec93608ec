"""`adheed bench`."""

import json
import pkgutil
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from adheed.cli import options
from adheed.cli.options import Report

_PARTS = {
    "sessions": "sessions:against_peer",
    "tracking": "tracking:against_peer",
    "analyze": "recordings:against_peer",
    "stages": "sessions:with_stages_apart",
    "start": "start:measure",
    "gpu": "gpu:measure",
    "rates": "rates:measure",
    "api": "api_reads:measure",
}
_ONLY_IF_ASKED = {"rates", "api"}
Part = StrEnum("Part", list(_PARTS))  # type: ignore[misc]


def bench(
    clips: options.ClipsArgument = None,
    only: Annotated[list[Part] | None, typer.Option(help="Repeatable. All but rates and api if not given.")] = None,
    room: Annotated[Path | None, typer.Option(metavar="FILE", help="An empty room. Simulated if not given.")] = None,
    rounds: Annotated[int, typer.Option(min=1, max=100, help="Turns that each side takes.")] = 3,
    form: options.ReportOption = Report.TEXT,
    store: Annotated[str | None, typer.Option(metavar="URL", help="For api: an empty Redis, not SQLite.")] = None,
    models: options.ModelsOption = None,
) -> None:
    """Time adheed against stock aiortc with MediaPipe, turn about, on the same clips. It takes about ten minutes.

    The peer is installed on first use, in an environment of its own in your cache.
    """
    from adheed.bench.turns import BenchPlan, Figures

    plan, results = BenchPlan(clips or [], room, rounds, models, store), dict[str, list[Figures]]()
    for part in only or [part for part in Part if part not in _ONLY_IF_ASKED]:
        measure = pkgutil.resolve_name(f"adheed.bench.{_PARTS[part]}")
        out = sys.stdout if form is Report.TEXT else sys.stderr
        print(f"{part}: {measure.__doc__.splitlines()[0]}", file=out, flush=True)
        rows = results[part] = list(measure(plan))
        cells = [list(rows[0]), *([_cell(value) for value in row.values()] for row in rows)]
        widths = [max(map(len, column)) + 2 for column in zip(*cells, strict=True)]
        print(*("".join(map(str.rjust, line, widths)) for line in cells), "", sep="\n", file=out, flush=True)
    if form is Report.JSON:
        print(json.dumps(results, indent=1))


def _cell(value: object) -> str:
    return (
        "-" if value is None else f"{value:,.{2 if value >= 0.1 else 4}f}" if isinstance(value, float) else str(value)
    )

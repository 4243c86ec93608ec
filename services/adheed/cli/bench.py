"""`adheed bench`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from adheed.cli import options
from adheed.cli.fit import Report


def bench(
    clips: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]...", help="Recordings of faces. Simulated ones if none.")
    ] = None,
    rounds: Annotated[int, typer.Option(min=1, max=100, help="Turns that each side takes on each clip.")] = 7,
    form: Annotated[Report, typer.Option("--format", case_sensitive=False)] = Report.TEXT,
    api: Annotated[
        bool, typer.Option("--api", help="Time the API's reads with 10,000 sessions stored, instead.")
    ] = False,
    store: Annotated[str | None, typer.Option(metavar="URL", help="For --api: an empty Redis, not SQLite.")] = None,
    models: options.ModelsOption = None,
) -> None:
    """Time face tracking against MediaPipe, turn about, and compare landmarks.

    MediaPipe is installed on first use, in an environment of its own in your cache.
    """
    if api:
        from adheed.bench import api_reads

        reads = api_reads.measure(store, models)
        lines = (f"{row['read']:30}{row['median_ms']:8.1f} ms median{row['p99_ms']:8.1f} ms p99" for row in reads)
        print(json.dumps(reads, indent=1) if form is Report.JSON else "\n".join(lines))
        return
    from adheed.bench import tracking

    results = tracking.compare(clips or [], rounds, models)
    if form is Report.JSON:
        print(json.dumps(results, indent=1))
        return
    print(f"CPU ms for each analysed frame, median of {rounds} turns. Landmark error is a share of the eye distance.")
    print(f"{'':28}{'size':>10}{'frames':>8}{'adheed':>8}{'MediaPipe':>11}{'ratio':>7}{'worst landmark':>16}")
    for row in results:
        error = "-" if row["worst_landmark_error"] is None else f"{row['worst_landmark_error']:.4%}"
        times = f"{row['adheed_ms']:8.2f}{row['mediapipe_ms']:11.2f}{row['ratio']:7.2f}"
        print(f"{row['clip'][-27:]:28}{row['size']:>10}{row['frames']:8}{times}{error:>16}")

"""`adheed loadtest`."""

import dataclasses
import json
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from adheed.cli import options
from adheed.cli.options import Codec, Report, Via
from adheed.errors import InputError

if TYPE_CHECKING:
    from adheed.load.trial import Trial

MAX_SESSIONS = 2000
_HEADING = "sessions  refused  measured  lag p50    p99  frames/s  CPU ms      MB  generator"


def loadtest(
    files: options.ClipsArgument = None,
    server: Annotated[
        str | None, typer.Option(metavar="URL", help="The server to load. One is started on loopback if not given.")
    ] = None,
    sessions: Annotated[
        int | None, typer.Option(min=1, max=MAX_SESSIONS, help="Run one trial with this many, and do not search.")
    ] = None,
    via: Annotated[Via, typer.Option(help="gRPC sends JPEG frames.")] = Via.WEBRTC,
    codec: Annotated[Codec, typer.Option(help="For WebRTC.")] = Codec.VP8,
    fps: Annotated[int, typer.Option(min=1, max=60, help="Of the 640×480 streams. The browser SDK sends 10.")] = 15,
    seconds: Annotated[int, typer.Option(min=1, max=3600, help="Measured in each trial.")] = 10,
    minutes: Annotated[float, typer.Option(min=0.1, max=600, help="No trial begins after this long.")] = 5,
    workers: Annotated[int, typer.Option(min=1, help="For the server that is started.")] = 1,
    plot: Annotated[Path | None, typer.Option(metavar="OUT.png", help="loadtest.png, after a search.")] = None,
    form: options.ReportOption = Report.TEXT,
    key: options.KeyOption = None,
    data: options.DataOption = None,
    models: options.ModelsOption = None,
) -> None:
    """Find how many live sessions a server holds, with real viewers in a study that is deleted afterwards.

    A trial passes if nobody is refused, 99% of seconds are measured, and 99% of verdicts reach a subscriber within
    1.5 s of their second's end. Exit status 1 says that none passed.
    """
    import asyncio
    from contextlib import ExitStack

    from adheed.client.server import Server
    from adheed.load import clips, local, ramp, trial, usage

    plot = plot or (None if sessions else Path("loadtest.png"))
    if plot and (plot.suffix.lower() not in (".png", ".svg", ".pdf") or not plot.parent.is_dir()):
        raise InputError(f"--plot needs a .png, .svg or .pdf file in a folder that exists, not {plot}")
    target, meter = server and Server(server, options.key_for(server, key, data)), None
    ready = clips.prepared(files or [], "jpeg" if via is Via.GRPC else codec, fps)
    progress = sys.stdout if form is Report.TEXT else sys.stderr

    async def run(count: int) -> "Trial":
        assert target
        result = await trial.run(target, meter, ready, count, seconds)
        print(_line(result), file=progress, flush=True)
        return result

    with ExitStack() as stack:
        if not target:
            target, pids = stack.enter_context(local.service([f"--workers={workers}"], models=models))
            meter = usage.of_processes(pids)
        print(f"Streaming {', '.join(clip.name for clip in ready)} to {target.url}\n{_HEADING}", file=progress)
        trials = [asyncio.run(run(sessions))] if sessions else asyncio.run(ramp.search(run, MAX_SESSIONS, 60 * minutes))

    most, each = ramp.capacity(trials), ramp.megabytes_per_session(trials)
    finished = bool(sessions) or ramp.next_count(trials, MAX_SESSIONS) is None
    if form is Report.JSON:
        rows = [{k: None if v == math.inf else v for k, v in dataclasses.asdict(one).items()} for one in trials]
        print(json.dumps({"passed": most, "finished": finished, "megabytes_per_session": each, "trials": rows}))
    elif not sessions:
        print(f"{most} sessions passed" + ("." if finished else ", and --minutes ran out before the search ended."))
        if each is not None:
            print(f"A session takes {each:.1f} MB.")
    if plot:
        ramp.plot(trials, plot)
        print(f"The plot is {plot}", file=progress)
    raise typer.Exit(0 if most else 1)


def _line(trial: "Trial") -> str:
    failed = "".join(f", {count} {cause}" for cause, count in trial.failed.items())
    return (
        f"{trial.sessions:8}{trial.refused:9}{trial.measured:10.1%}{trial.lag_median_seconds:9.2f}"
        f"{trial.lag_p99_seconds:7.2f}{trial.analysed_per_second:10.1f}{trial.cpu_ms:8.1f}{trial.megabytes:8.0f}"
        f"{trial.generator_cores:11.0%}  {'pass' if trial.passed else 'FAIL'}{failed}"
    )

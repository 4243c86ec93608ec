"""`adheed analyze`."""

from pathlib import Path
from typing import Annotated

import typer

from adheed.cli import options
from adheed.cli.options import Format
from adheed.errors import InputError
from adheed.face.provider import Provider

FAILED, DAMAGED = 1, 3
_SUFFIXES = ".3gp .asf .avi .flv .gif .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts .webm .wmv .y4m"


def analyze(
    paths: Annotated[list[Path], typer.Argument(metavar="FILE_OR_FOLDER...", help="Recordings of a viewer's face.")],
    device: options.DeviceOption = None,
    form: options.FormatOption = Format.TIMELINE,
    annotate: Annotated[
        Path | None, typer.Option(metavar="OUT.mp4", help="Draw face, gaze and verdict on a copy of the recording.")
    ] = None,
    look_here: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="START END", help="Seconds in which the viewer looked at the middle of the screen."),
    ] = None,
    camera: options.CameraOption = None,
    screen_cm: options.ScreenOption = None,
    profile: options.ProfileOption = None,
    jobs: options.JobsOption = None,
    models: options.ModelsOption = None,
    provider: options.ProviderOption = Provider.AUTO,
) -> None:
    """Give a verdict for each second of recordings, with no server.

    Exit status: 0 if all is well, 1 if a file could not be analysed, 3 if one was cut off or damaged.
    """
    from adheed.cli import printing
    from adheed.ingest import offline
    from adheed.processes import cores
    from adheed.verdicts import profile as profiles
    from adheed.verdicts.ad_clock import EventKind, PlayerEvent
    from adheed.verdicts.device import DeviceFacts

    facts, setup = DeviceFacts(device, camera, screen_cm), offline.Setup(profiles.load(profile), models, provider)
    if look_here and not 0 <= look_here[0] <= look_here[1] - 1:
        raise InputError("--look-here needs a start, from 0, and an end at least 1 s later")
    events = tuple(map(PlayerEvent, look_here or (), (EventKind.TARGET_SHOWN, EventKind.TARGET_GONE)))
    status, files = 0, []
    for path in paths:
        found = _recordings(path) if path.is_dir() else [path]
        if not found:
            printing.warn(str(path), f"the folder has no recordings ({_SUFFIXES})")
            status = FAILED
        files += found
    files = list(dict.fromkeys(files))
    if annotate:
        _check_annotate(annotate, files)

    printer, shares = printing.Printer(form), offline.shared_progress(len(files))
    results = offline.analyse_all([offline.Job(file, facts, events) for file in files], setup, jobs or cores(), shares)
    with printing.progress_bar("Analysing", shares):
        for file, result in zip(files, results, strict=True):
            if isinstance(result, InputError) or not result.outcome.verdicts:
                printing.warn(
                    str(file), result if isinstance(result, InputError) else "it has under half a second of video"
                )
                status = FAILED
                continue
            printer.final(str(file), result.outcome.verdicts, result.outcome.summary)
            for warning in result.warnings:
                printing.warn(str(file), f"warning: {warning}")
            status = status or DAMAGED * result.damaged
            if annotate:
                from adheed.ingest.annotate import draw

                draw(file, result, annotate, shares)
    raise typer.Exit(status)


def _recordings(folder: Path) -> list[Path]:
    files = (file for file in folder.rglob("*") if file.suffix.lower() in _SUFFIXES.split() and file.is_file())
    return sorted(file for file in files if not file.name.startswith("."))


def _check_annotate(target: Path, files: list[Path]) -> None:
    if len(files) != 1:
        raise InputError(f"--annotate takes one recording, not {len(files)}")
    if target.suffix.lower() != ".mp4" or not target.parent.is_dir():
        raise InputError(f"--annotate needs an .mp4 file in a folder that exists, not {target}")
    if target.exists():
        raise InputError(f"{target} exists already; --annotate writes only a new file")

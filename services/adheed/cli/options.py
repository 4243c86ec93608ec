"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from adheed.face.provider import Provider
from adheed.verdicts.device import Camera, Device


class Format(StrEnum):
    TIMELINE = "timeline"
    JSONL = "jsonl"
    CSV = "csv"


def _choice(text: str, *flags: str, **more: object) -> object:
    return typer.Option(*flags, help=text, case_sensitive=False, **more)  # type: ignore[call-overload]


DeviceOption = Annotated[Device | None, _choice("What the viewer watched on. Inferred if not given.")]
CameraOption = Annotated[Camera | None, _choice("The screen's edge that the camera is on. Inferred if not given.")]
ScreenOption = Annotated[
    tuple[float, float] | None,
    typer.Option("--screen-cm", metavar="WIDTH HEIGHT", help="The screen's size. Estimated if not given."),
]
FormatOption = Annotated[Format, _choice("How to print verdicts.", "--format")]
ProviderOption = Annotated[
    Provider, _choice("Where the face models run; auto is CUDA if present.", envvar="ADHEED_PROVIDER")
]
ModelsOption = Annotated[
    Path | None, typer.Option(metavar="DIR", envvar="ADHEED_MODELS", help="The face models' folder, if not your cache.")
]
ProfileOption = Annotated[
    Path | None,
    typer.Option(envvar="ADHEED_PROFILE", help="A TOML file of thresholds, or a folder made by `adheed fit`."),
]
DataOption = Annotated[
    Path | None, typer.Option(metavar="DIR", envvar="ADHEED_DATA", help="The server's data folder, which has its key.")
]
HostOption = Annotated[str, typer.Option(help="The address to listen on.")]
JobsOption = Annotated[int | None, typer.Option(min=1, help="Cores to use. All of them if not given.")]

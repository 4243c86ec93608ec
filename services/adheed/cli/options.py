"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer

from adheed.errors import InputError
from adheed.face.provider import Provider
from adheed.settings import Settings
from adheed.verdicts.device import Camera, Device


class Format(StrEnum):
    TIMELINE = "timeline"
    JSONL = "jsonl"
    CSV = "csv"


class Report(StrEnum):
    TEXT = "text"
    JSON = "json"


class Via(StrEnum):
    WEBRTC = "webrtc"
    GRPC = "grpc"


class Codec(StrEnum):
    VP8 = "vp8"
    H264 = "h264"


def _choice(text: str, *flags: str, **more: object) -> object:
    return typer.Option(*flags, help=text, case_sensitive=False, **more)  # type: ignore[call-overload]


DeviceOption = Annotated[Device | None, _choice("What the viewer watched on. Inferred if not given.")]
CameraOption = Annotated[Camera | None, _choice("The screen's edge that the camera is on. Inferred if not given.")]
ScreenOption = Annotated[
    tuple[float, float] | None,
    typer.Option("--screen-cm", metavar="WIDTH HEIGHT", help="The screen's size. Estimated if not given."),
]
FormatOption = Annotated[Format, _choice("How to print verdicts.", "--format")]
ReportOption = Annotated[Report, _choice("How to print the results.", "--format")]
ClipsArgument = Annotated[
    list[Path] | None, typer.Argument(metavar="[FILE]...", help="Recordings of faces. Simulated ones if none.")
]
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
JobsOption = Annotated[int | None, typer.Option(min=1, help="Cores to use. All of them if not given.")]
ServerOption = Annotated[str, typer.Option(metavar="URL", envvar="ADHEED_SERVER", help="Where adheed serves.")]
KeyOption = Annotated[
    str | None, typer.Option(envvar="ADHEED_KEY", help="For a server on this machine, it is read from --data.")
]
SERVER = "http://127.0.0.1:8080"


def key_for(server: str, key: str | None, data: Path | None) -> str:
    """This machine's key is never sent to another."""
    from adheed.server import first_key

    address = urlsplit(server)
    if address.scheme not in ("http", "https") or not address.hostname:
        raise InputError(f"--server must be a URL such as {SERVER}, not {server!r}")
    if not key and address.hostname not in ("127.0.0.1", "::1", "localhost"):
        raise InputError("a server on another machine needs --key or ADHEED_KEY")
    return key.strip() if key else first_key.read(Settings(data=data).data_folder)


def in_place_of(
    command: Callable[..., None], name: str, run: Callable[..., None], added: Sequence[inspect.Parameter]
) -> Callable[..., None]:
    """Makes `run` look to Typer like `command`, with these options for its parameter `name`."""
    parameters = [*(one for one in inspect.signature(command).parameters.values() if one.name != name), *added]
    functools.update_wrapper(run, command)
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in parameters}
    return run

"""`adheed stream`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer

from adheed.cli import options
from adheed.cli.analyze import DAMAGED
from adheed.cli.options import Format
from adheed.errors import InputError


class Via(StrEnum):
    WEBRTC = "webrtc"
    GRPC = "grpc"


class Codec(StrEnum):
    VP8 = "vp8"
    H264 = "h264"


def stream(
    file: Annotated[Path, typer.Argument(help="A recording of a viewer's face.")],
    server: Annotated[str, typer.Option(metavar="URL", envvar="ADHEED_SERVER")] = "http://127.0.0.1:8080",
    via: Annotated[Via, typer.Option(help="WebRTC plays in real time; gRPC goes as fast as it can.")] = Via.WEBRTC,
    codec: Annotated[Codec, typer.Option(help="For WebRTC.")] = Codec.VP8,
    device: options.DeviceOption = None,
    camera: options.CameraOption = None,
    screen_cm: options.ScreenOption = None,
    form: options.FormatOption = Format.TIMELINE,
    key: Annotated[
        str | None, typer.Option(envvar="ADHEED_KEY", help="For a server on this machine, it is read from --data.")
    ] = None,
    data: options.DataOption = None,
) -> None:
    """Send a recording to a server, and print its live verdicts and then its final ones."""
    import asyncio

    from adheed.api import keys
    from adheed.cli import printing
    from adheed.client import over_grpc, over_webrtc
    from adheed.client.server import Server
    from adheed.ingest.recording import Recording
    from adheed.verdicts.device import DeviceFacts
    from adheed.verdicts.rule import Verdict

    address = urlsplit(server)
    if address.scheme not in ("http", "https") or not address.hostname:
        raise InputError(f"--server must be a URL such as http://127.0.0.1:8080, not {server!r}")
    if not key and address.hostname not in ("127.0.0.1", "::1", "localhost"):
        raise InputError("a server on another machine needs --key or ADHEED_KEY")
    target = Server(server, (key or keys.read(data or keys.default_data_folder())).strip())
    printer, final = printing.Printer(form), list[Verdict]()

    def show(verdict: Verdict) -> None:
        final.append(verdict) if verdict.final else printer.live(str(file), verdict)

    try:
        recording = Recording(file)
        sending = target, DeviceFacts(device or recording.device, camera, screen_cm), recording.pictures(), show
        summary = asyncio.run(over_grpc.stream(*sending) if via is Via.GRPC else over_webrtc.stream(*sending, codec))
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
    printer.final(str(file), final, summary)
    for warning in recording.warnings:
        printing.warn(str(file), f"warning: {warning}")
    raise typer.Exit(DAMAGED * recording.damaged)

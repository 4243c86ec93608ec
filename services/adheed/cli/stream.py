"""`adheed stream`."""

from pathlib import Path
from typing import Annotated

import typer

from adheed.cli import options
from adheed.cli.analyze import DAMAGED
from adheed.cli.options import Codec, Format, Via
from adheed.errors import InputError


def stream(
    file: Annotated[Path, typer.Argument(help="A recording of a viewer's face.")],
    server: options.ServerOption = options.SERVER,
    via: Annotated[Via, typer.Option(help="WebRTC plays in real time; gRPC goes as fast as it can.")] = Via.WEBRTC,
    codec: Annotated[Codec, typer.Option(help="For WebRTC.")] = Codec.VP8,
    device: options.DeviceOption = None,
    camera: options.CameraOption = None,
    screen_cm: options.ScreenOption = None,
    form: options.FormatOption = Format.TIMELINE,
    key: options.KeyOption = None,
    data: options.DataOption = None,
) -> None:
    """Send a recording to a server, and print its live verdicts and then its final ones. Nothing is stored."""
    import asyncio

    from adheed.cli import printing
    from adheed.client import over_grpc, over_webrtc
    from adheed.client.server import Server
    from adheed.ingest.recording import Recording
    from adheed.verdicts.device import DeviceFacts
    from adheed.verdicts.rule import Verdict

    target = Server(server, options.key_for(server, key, data))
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

"""`adheed serve` and `adheed stage`."""

import ipaddress
import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from adheed.cli import options
from adheed.errors import InputError
from adheed.face.provider import Provider

if TYPE_CHECKING:
    from adheed.face.jobs import Engine

LOOPBACK = "127.0.0.1"
_FIRST_STAGE_PORT = 7001


def serve(
    port: Annotated[int, typer.Option(min=0, max=65534, help="For HTTP (TCP) and WebRTC (UDP).")] = 8080,
    host: options.HostOption = LOOPBACK,
    data: options.DataOption = None,
    store: options.StoreOption = None,
    media: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For uploaded ads, if not in --data. Servers must share it.")
    ] = None,
    public_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Where participants reach this service, for their links.")
    ] = None,
    allow_private_webhooks: Annotated[
        bool, typer.Option("--allow-private-webhooks", help="Let webhooks go to private and loopback addresses.")
    ] = False,
    grpc_port: Annotated[int | None, typer.Option(min=0, max=65535, help="If not the one after --port.")] = None,
    public_address: Annotated[
        str | None, typer.Option(metavar="IP", help="Where browsers reach the UDP port, behind NAT or a proxy.")
    ] = None,
    stages: Annotated[
        list[str] | None,
        typer.Option("--stage", metavar="NAME=HOST:PORT", help="Call a stage over gRPC, not in process. Repeatable."),
    ] = None,
    max_sessions: Annotated[int, typer.Option(min=1, help="For each worker. A full core refuses them sooner.")] = 200,
    workers: Annotated[
        int, typer.Option(min=1, max=256, help="Processes: one for each core. Each takes the next UDP port.")
    ] = 1,
    profile: options.ProfileOption = None,
    models: options.ModelsOption = None,
    provider: options.ProviderOption = Provider.AUTO,
) -> None:
    """Run the service: WebRTC (WHIP) and gRPC in, verdicts out."""

    import structlog

    from adheed import logs
    from adheed.api import first_key, service
    from adheed.api import workers as crew
    from adheed.verdicts import profile as profiles

    logs.configure()
    if public_address:
        try:
            ipaddress.ip_address(public_address)
        except ValueError as error:
            raise InputError(f"--public-address must be an IP address, not {public_address!r}") from error
    if public_url and not re.fullmatch(r"https?://[^/?#]+/?", public_url):
        raise InputError(f"--public-url must be a scheme and a host, such as https://ads.example, not {public_url!r}")
    data = data or first_key.default_data_folder()
    settings = service.Settings(
        data=data,
        profile=profiles.load(profile),
        host=host,
        port=port,
        grpc_port=grpc_port,
        public_address=public_address,
        public_url=public_url,
        store=store,
        media=media,
        private_webhooks=allow_private_webhooks,
        max_sessions=max_sessions,
        workers=workers,
        stages=_addresses(stages or []),
    )

    def ready(place: service.Place) -> None:
        structlog.get_logger().info("listening", **vars(place), workers=workers, key_file=str(first_key.key_file(data)))

    (service.run if workers == 1 else crew.run)(settings, partial(make_engine, models, provider), ready)


def stage(
    name: Annotated[str, typer.Argument(help="face, gaze, speaking, drowsiness or presence.")],
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="7001 to 7005, in that order, if not given.")
    ] = None,
    host: options.HostOption = LOOPBACK,
    models: options.ModelsOption = None,
    provider: options.ProviderOption = Provider.AUTO,
) -> None:
    """Run one stage as its own gRPC server, for `adheed serve --stage`."""
    import asyncio

    import structlog

    from adheed import logs, processes, wire
    from adheed.stages import server
    from adheed.stages.stages import NAMES

    logs.configure()
    _check_stage(name)
    wanted = _FIRST_STAGE_PORT + NAMES.index(name) if port is None else port

    async def run() -> None:
        async with server.serving(name, partial(make_engine, models, provider), host, wanted) as bound:
            stopped = processes.stop_signal()
            structlog.get_logger().info("listening", stage=name, address=wire.address(host, bound))
            await stopped.wait()

    asyncio.run(run())


def make_engine(models: Path | None, provider: Provider) -> "Engine":
    """Only a process that runs the face stage pays for loading ONNX Runtime."""
    import structlog

    from adheed.face.engine import FaceEngine

    engine = FaceEngine(models, provider)
    structlog.get_logger().info("face models loaded", provider=engine.provider.value)
    return engine


def _check_stage(name: str) -> None:
    from adheed.stages.stages import NAMES

    if name not in NAMES:
        raise InputError(f"there is no stage {name!r}; the stages are {', '.join(NAMES)}")


def _addresses(given: list[str]) -> dict[str, str]:
    addresses = {}
    for text in given:
        name, _, address = text.partition("=")
        if not address.rpartition(":")[2].isdigit() or ":" not in address or name in addresses:
            raise InputError(f"--stage takes NAME=HOST:PORT, once for each stage, not {text!r}")
        _check_stage(name)
        addresses[name] = address
    return addresses

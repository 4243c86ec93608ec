"""`adheed serve` and `adheed stage`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from adheed.cli.configured import configured
from adheed.settings import Settings, Use

if TYPE_CHECKING:
    from adheed.face.jobs import Engine


@configured(Use.SERVE)
def serve(settings: Settings) -> None:
    """Run the service: WebRTC (WHIP) and gRPC in, verdicts out.

    SIGTERM lets running ads finish first. Ctrl-C stores what there is, and stops at once.
    """
    import structlog

    from adheed import logs
    from adheed.server import first_key, service, workers

    def ready(place: service.Place) -> None:
        key = {"key_file": str(file)} if (file := first_key.key_file(settings.data_folder)).exists() else {}
        structlog.get_logger().info("listening", **vars(place), workers=settings.workers, **key)

    logs.configure(settings.log_level)
    (service.run if settings.workers == 1 else workers.run)(settings, partial(make_engine, settings), ready)


@configured(Use.STAGE)
def stage(
    name: Annotated[str, typer.Argument(help="face, gaze, speaking, drowsiness or presence.")], settings: Settings
) -> None:
    """Run one stage as its own gRPC server, for `adheed serve --stage`."""
    import asyncio

    import structlog

    from adheed import logs, metrics, processes, wire
    from adheed.stages import server

    logs.configure(settings.log_level)

    async def run() -> None:
        async with server.serving(name, partial(make_engine, settings), settings) as bound:
            stop, wanted = processes.Stop(), settings.metrics_port
            metrics_port = None if wanted is None else metrics.serve_for_stage(settings.host, wanted)
            address = wire.address(settings.host, bound)
            structlog.get_logger().info("listening", stage=name, address=address, metrics_port=metrics_port)
            await stop.asked.wait()

    asyncio.run(run())


def make_engine(settings: Settings) -> "Engine":
    """Only a process that runs the face stage pays for loading ONNX Runtime."""
    import structlog

    from adheed import metrics
    from adheed.face.engine import FaceEngine

    engine = FaceEngine(settings.models, settings.provider)
    metrics.PROVIDER.labels(engine.provider.value).set(1)
    structlog.get_logger().info("face models loaded", provider=engine.provider.value)
    return engine

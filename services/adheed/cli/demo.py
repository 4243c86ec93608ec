"""`adheed demo`."""

import sys
from typing import Annotated

import typer

from adheed.cli import options
from adheed.face.provider import Provider
from adheed.settings import Settings

_NEXT = """
Now try it yourself:
  your camera    open {link}
  the dashboard  open {dashboard}
  a recording    {adheed} analyze FILE --annotate why.mp4
  a real server  {adheed} serve, then {adheed} stream FILE
"""


def demo(
    then_exit: Annotated[bool, typer.Option("--exit", help="Stop after the simulated viewers.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65534, help="A free one if not given.")] = 0,
    models: options.ModelsOption = None,
    provider: options.ProviderOption = Provider.AUTO,
) -> None:
    """Run the service with simulated viewers over real WebRTC, and print their verdicts as they come."""
    import asyncio
    import tempfile
    import time
    from functools import partial
    from pathlib import Path

    from adheed import logs, processes
    from adheed.cli import printing
    from adheed.cli.serve import make_engine
    from adheed.client import over_webrtc
    from adheed.client.server import Server
    from adheed.schema.roles import Role
    from adheed.server import first_key, service
    from adheed.simulate import panel
    from adheed.simulate.portrait import Act, act_at, pictures
    from adheed.studies.access import Caller
    from adheed.verdicts.device import Device, DeviceFacts
    from adheed.verdicts.rule import Verdict
    from adheed.verdicts.timeline import Summary

    scripts = [
        [(Act.WATCH, 3), (Act.LOOK_ASIDE, 2), (Act.WATCH, 2), (Act.SPEAK, 3), (Act.WATCH, 3)],
        [(Act.WATCH, 2), (Act.YAWN, 3), (Act.WATCH, 1), (Act.CLOSE_EYES, 2), (Act.WATCH, 2), (Act.LEAVE, 3)],
    ]
    printer = printing.Printer(options.Format.TIMELINE)

    async def watch(server: Server, index: int) -> tuple[str, list[Verdict], Summary]:
        name, final = f"simulated viewer {index + 1}", list[Verdict]()

        def show(verdict: Verdict) -> None:
            act, _ = act_at(scripts[index], verdict.second + 0.5)
            if verdict.final:
                final.append(verdict)
            else:
                printer.live(f"{name} {act:<15}", verdict)

        facts = DeviceFacts(Device.DESKTOP)
        return name, final, await over_webrtc.stream(server, facts, pictures(scripts[index], index), show)

    async def run(data: Path) -> None:
        settings = Settings(data=data, port=port, models=models, provider=provider)
        async with service.running(settings, partial(make_engine, settings)) as up:
            print(f"Streaming {len(scripts)} simulated viewers over WebRTC to {up.url}.")
            print(
                "They are not real: each is animated from a public-domain portrait. The analysis is real.\n", flush=True
            )
            for result in await asyncio.gather(
                *(watch(Server(up.url, first_key.read(data)), i) for i in range(len(scripts)))
            ):
                printer.final(*result)
            print("\nFilling a study with a simulated panel, for the dashboard.", flush=True)
            study = await panel.demo_study(up.app, first_key.TENANT)
            _, key = await up.app.access.make_key(first_key.TENANT, Role.ANALYST, "demo")
            link = up.app.access.try_link(Caller(first_key.TENANT, Role.PLATFORM), up.url, time.time() + 24 * 3600)
            steps = _NEXT.format(
                link=link,
                dashboard=f"{up.url}/dashboard/#key={key}&study={study}",
                adheed=sys.argv[0],
            ).splitlines()
            if then_exit:
                steps[2:4] = [
                    f"  your camera, and the dashboard: {sys.argv[0]} demo, without --exit, ends with their links"
                ]
                print("\n".join(steps), flush=True)
                return
            print("\n".join(steps) + "\nThe service is still running. Ctrl-C stops it.", flush=True)
            await processes.Stop().asked.wait()

    logs.configure("warning")
    with tempfile.TemporaryDirectory() as data:
        asyncio.run(run(Path(data)))

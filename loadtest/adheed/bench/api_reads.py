"""How long the API's reads take with many sessions stored. The server is its own process, on loopback."""

from __future__ import annotations

import asyncio
import random
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from adheed.application import Application
from adheed.bench import live_delay
from adheed.bench.turns import BenchPlan, Figures
from adheed.client.server import Server
from adheed.errors import AdheedError
from adheed.load import local
from adheed.schema.roles import Role
from adheed.schema.studies import NewAd, NewStudy
from adheed.server import first_key
from adheed.settings import Settings
from adheed.simulate import panel
from adheed.stages.stages import DIRECT_SIGNALS, Stages
from adheed.storage import records
from adheed.storage.base import Append, Step
from adheed.storage.opening import open_store
from adheed.studies.access import Caller
from adheed.verdicts import profile as profiles

SESSIONS, AD_SECONDS = 10_000, 30
_DISTINCT = 50


def measure(plan: BenchPlan) -> Iterator[Figures]:
    """Wall-clock ms for the API's reads, with 10,000 simulated sessions stored."""
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder)
        study, large, sessions = asyncio.run(_fill(data, plan.store))
        given = [f"--{name}={value}" for name, value in (("store", plan.store), ("models", plan.models)) if value]
        with local.listening("serve", "--port=0", f"--data={data}", *given) as (_, said):
            server = Server(said["url"], first_key.read(data))
            with httpx.Client(base_url=server.url, headers={"Authorization": f"Bearer {server.key}"}) as http:
                yield from _time(http, study, large, sessions)
            for name, path in (
                ("idle", None),
                ("in comparisons", f"/v1/studies/{large}/comparison"),
                ("in exports", f"/v1/studies/{study}/export"),
            ):
                yield _row(f"live verdict, {name}", asyncio.run(live_delay.measure(server, path)))


async def _fill(data: Path, store: str | None) -> tuple[str, str, list[str]]:
    """A few simulated viewers of two ads go through the real final pass, and are copied. A second study has ten
    times the exposures.
    """
    profile, caller = profiles.load(), Caller(first_key.TENANT, Role.PLATFORM)
    settings = Settings(data=data, store=store)
    async with records.opened(open_store(settings)) as opened:
        no_faces: Any = None
        app = Application(opened, Stages(no_faces, DIRECT_SIGNALS), profile, settings)
        if await app.access.has_tenants():
            raise AdheedError("the benchmark needs an empty store")
        await first_key.ensure(data, app.access)
        new = NewStudy(name="Benchmark", ads={name: NewAd(name=name) for name in "ab"})
        study, large = [await app.catalog.create(caller, new, None) for _ in range(2)]
        lapses = dict.fromkeys("ab", (0.05,) * AD_SECONDS)
        made = [await panel.add_session(app, caller, study, number, lapses) for number in range(_DISTINCT)]
        originals = [
            (await opened.session_with_exposures(ref), await opened.store.scan(ref.table("chunks"))) for ref in made
        ]
        await app.privacy.delete_study(caller, study.id)
        study, sessions = await app.catalog.create(caller, new, None), []
        for start in range(0, 10 * SESSIONS, _DISTINCT):
            steps: list[Step] = []
            for number, ((session, exposures), chunks) in enumerate(originals, start):
                name, small = records.new_id("ses"), number < SESSIONS
                copies = [one.model_copy(update={"session": name, "person": f"{number:016}"}) for one in exposures]
                for ref in (caller.study(one.id).session(name) for one in (large, study)[: 1 + small]):
                    steps += [records.put(ref.exposure(copy.ad, copy.number), copy) for copy in copies]
                if small:
                    steps += [records.put(ref.key, session.model_copy(update={"id": name}))]
                    steps += [Append(ref.table("chunks"), chunk) for _, chunk in chunks]
                    sessions.append(name)
            await opened.store.commit(*steps)
    return study.id, large.id, sessions


def _time(http: httpx.Client, study: str, large: str, sessions: list[str]) -> list[Figures]:
    reads = {
        "a study": (study, 300),
        "a session": (study + "/sessions/{}", 300),
        "its verdicts": (study + "/sessions/{}/verdicts", 300),
        "its exposures": (study + "/sessions/{}/exposures", 300),
        "its measurements": (study + "/sessions/{}/measurements", 300),
        "a page of 100 sessions": (study + "/sessions?after={}", 300),
        "a page of 100 exposures": (study + "/exposures?after=a.{}", 300),
        "curve of 10,000": (study + "/ads/a/curve", 11),
        "comparison of 2 × 10,000": (study + "/comparison", 7),
        "curve of 100,000": (large + "/ads/a/curve", 5),
        "comparison of 2 × 100,000": (large + "/comparison", 5),
    }
    rng, results = random.Random(0), []
    for name, (path, repeats) in reads.items():
        times = []
        for _ in range(1 + repeats):  # The first loads libraries.
            started = time.perf_counter()
            http.get("/v1/studies/" + path.format(rng.choice(sessions)), timeout=120).raise_for_status()
            times.append(1000 * (time.perf_counter() - started))
        results.append(_row(name, times[1:]))
    return results


def _row(name: str, times: list[float]) -> Figures:
    return {"read": name, "median_ms": float(np.median(times)), "p99_ms": float(np.percentile(times, 99))}

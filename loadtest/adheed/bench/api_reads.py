"""How long the API's reads take with many sessions stored. The server is its own process, on loopback."""

from __future__ import annotations

import asyncio
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from adheed.api import first_key
from adheed.errors import AdheedError
from adheed.measurements import FIELDS
from adheed.stages.stages import DIRECT_SIGNALS, Stages
from adheed.store.opening import open_store
from adheed.studies import chunks, records
from adheed.studies.access import Caller
from adheed.studies.application import Application
from adheed.studies.models import Ending, NewAd, NewSession, NewStudy
from adheed.studies.roles import Role
from adheed.training import simulation
from adheed.verdicts import profile as profiles
from adheed.verdicts.ad_clock import EventKind, PlayerEvent
from adheed.verdicts.device import Device

SESSIONS, AD_SECONDS = 10_000, 30
_REQUESTS = 300


def measure(store: str | None, models: Path | None) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder)
        study, sessions = asyncio.run(_fill(data, store))
        command = [sys.executable, "-m", "adheed.cli.main", "serve", "--port=0", f"--data={data}"]
        command += [f"--{name}={value}" for name, value in (("store", store), ("models", models)) if value]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                url = next((json.loads(line)["url"] for line in server.stderr or () if '"listening"' in line), None)
                if url is None:
                    raise AdheedError("the server did not start")
                with httpx.Client(base_url=url, headers={"Authorization": f"Bearer {first_key.read(data)}"}) as http:
                    return _time(http, f"/v1/studies/{study}", sessions)
            finally:
                server.terminate()


async def _fill(data: Path, store: str | None) -> tuple[str, list[str]]:
    """Simulated viewers of one ad, each through the real final pass."""
    profile, caller = profiles.load(), Caller(first_key.TENANT, Role.PLATFORM)
    viewers = simulation.panel(profile, simulation.Noise(), Device.DESKTOP, 20)
    async with records.opened(open_store(data, store)) as opened:
        no_faces: Any = None
        app = Application(opened, Stages(no_faces, DIRECT_SIGNALS), profile, data, 1, private_webhooks=False)
        if await app.access.has_tenants():
            raise AdheedError("the benchmark needs an empty store")
        await first_key.ensure(data, app.access)
        study = await app.catalog.create(caller, NewStudy(name="Benchmark", ads={"ad": NewAd(name="Ad")}), None)
        events = [PlayerEvent(0, EventKind.PLAYING, "ad"), PlayerEvent(AD_SECONDS, EventKind.ENDED)]
        header, sessions = chunks.Header(ticks=list(range(10 * AD_SECONDS)), events=events, fields=list(FIELDS)), []
        for number in range(SESSIONS):
            session = await app.sessions.create(
                caller, study.id, NewSession(participant=f"simulated {number}"), None, ""
            )
            ref = caller.study(study.id).session(session.id)
            await app.sessions.consent(ref, study.consent.version, "platform")
            await opened.store.commit(chunks.append(ref, header, viewers[number % len(viewers)].rows))
            await app.fieldwork.end(ref, Ending.COMPLETED)
            sessions.append(session.id)
    return study.id, sessions


def _time(http: httpx.Client, study: str, sessions: list[str]) -> list[dict[str, Any]]:
    reads = {
        "a study": "",
        "a session": "/sessions/{session}",
        "its verdicts": "/sessions/{session}/verdicts",
        "its exposures": "/sessions/{session}/exposures",
        "its measurements": "/sessions/{session}/measurements",
        "a page of 100 sessions": "/sessions?after={session}",
        "a page of 100 exposures": "/exposures?after={session}",
    }
    rng, times = random.Random(0), {name: list[float]() for name in reads}
    for _ in range(_REQUESTS):
        for name, path in reads.items():
            started = time.perf_counter()
            http.get(study + path.format(session=rng.choice(sessions))).raise_for_status()
            times[name].append(1000 * (time.perf_counter() - started))
    return [{"read": name, "median_ms": np.median(ms), "p99_ms": np.percentile(ms, 99)} for name, ms in times.items()]

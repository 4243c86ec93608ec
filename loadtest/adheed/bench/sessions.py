"""Live sessions: the server's CPU time for the same WebRTC streams, against the peer's and with stages apart."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial

from adheed.bench import turns
from adheed.bench.peer import environment
from adheed.bench.turns import BenchPlan, Figures
from adheed.errors import AdheedError
from adheed.load import camera, clips, local, trial, usage
from adheed.load.clips import EncodedClip
from adheed.measurements import TICKS_PER_SECOND
from adheed.simulate import portrait
from adheed.simulate.portrait import Act
from adheed.stages.stages import FACE, NAMES

FPS, _SECONDS = 15, 8
_FEW, _LOAD, _KEPT_UP = 6, 0.7, 0.97


def against_peer(plan: BenchPlan) -> Iterator[Figures]:
    """CPU ms for a session-second at 640×480 and 15 fps; a core holds 1,000 ÷ that."""
    simulated = map(portrait.picture, portrait.frames([(Act.LEAVE, 10)], FPS))
    room = clips.encoded("room", clips.pictures(plan.room, FPS) if plan.room else simulated, "vp8", FPS)
    with local.service(models=plan.models) as ours, environment.running() as peer:
        for scene, ready in (("faces", clips.prepared(plan.clips, "vp8", FPS)), ("empty room", [room])):
            sides = (
                partial(_ours, ours, ready),
                *(partial(_peers, peer, ready, rate) for rate in (None, TICKS_PER_SECOND)),
            )
            loaded = [_Loaded(side, len(ready)) for side in sides]
            found = turns.against_peer(loaded, plan.rounds)
            yield {"scene": scene, "sessions": "/".join(str(side.sessions) for side in loaded), **found}


def with_stages_apart(plan: BenchPlan) -> Iterator[Figures]:
    """CPU ms for a session-second, in all processes together."""
    layouts = {"in process": (), "face apart": (FACE,), "signals apart": NAMES[1:], "all apart": NAMES}
    ready = clips.prepared(plan.clips, "vp8", FPS)
    with ExitStack() as stack:
        servers = {name: stack.enter_context(local.service((), apart, plan.models)) for name, apart in layouts.items()}
        count = _Loaded(partial(_ours, servers["in process"], ready), len(ready)).sessions
        loaded = {name: _Loaded(partial(_ours, one, ready), len(ready), count) for name, one in servers.items()}
        found = turns.medians(loaded, plan.rounds)
    for name, cpu_ms in found.items():
        more = 100 * (cpu_ms / found["in process"] - 1)
        yield {"stages": name, "sessions": loaded[name].sessions, "cpu_ms": cpu_ms, "percent_more": more}


class _Loaded:
    """A side with as many sessions as load a core well. A session costs any side less on a busy core than on an idle
    one, and it is a busy one that a platform pays for. `cost` gives None if frames were dropped, which would flatter.
    """

    def __init__(self, cost: Callable[[int], float | None], clip_count: int, sessions: int | None = None) -> None:
        self._cost, self.sessions = cost, sessions or _FEW
        if not sessions:
            count = max(int(1000 * _LOAD / self()), 1)
            self.sessions = round(count / clip_count) * clip_count or count  # each clip equally often

    def __call__(self) -> float:
        while (cpu_ms := self._cost(self.sessions)) is None:
            self.sessions = self.sessions * 4 // 5
            if not self.sessions:
                raise AdheedError("one session was too many; is the machine busy?")
        return cpu_ms


def _ours(ours: local.Local, ready: Sequence[EncodedClip], count: int) -> float | None:
    found = asyncio.run(trial.run(ours.server, usage.of_processes(ours.pids), ready, count, _SECONDS))
    return found.cpu_ms if found.passed and found.analysed_per_second > _KEPT_UP * TICKS_PER_SECOND else None


def _peers(peer: environment.Peer, ready: Sequence[EncodedClip], rate: int | None, count: int) -> float | None:
    async def exchange(offer: str) -> str:
        return str(await asyncio.to_thread(peer, "answer", offer, rate))

    async def run() -> float | None:
        meter = usage.of_processes([peer.pid])
        async with trial.crowd(
            count, ready, lambda _, clip, phase: camera.streaming(clip, phase, "127.0.0.1", exchange)
        ):
            frames, before = await asyncio.to_thread(peer, "analysed"), await meter()
            await asyncio.sleep(_SECONDS)
            frames, after = await asyncio.to_thread(peer, "analysed") - frames, await meter()
        peer("hang_up")
        session_seconds = count * (after.at - before.at)
        kept_up = frames / session_seconds > _KEPT_UP * (rate or FPS)
        return 1000 * (after.cpu_seconds - before.cpu_seconds) / session_seconds if kept_up else None

    return asyncio.run(run())

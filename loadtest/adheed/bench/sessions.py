"""Live sessions: the server's CPU time for the same WebRTC streams, against the peer's and with stages apart."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial

from adheed.bench import turns
from adheed.bench.peer import environment
from adheed.bench.turns import Plan, Row
from adheed.errors import AdheedError
from adheed.load import camera, clips, local, trial, usage
from adheed.load.clips import Clip
from adheed.measurements import TICKS_PER_SECOND
from adheed.simulate import portrait
from adheed.simulate.portrait import Act
from adheed.stages.stages import FACE, NAMES

FPS, _SECONDS = 15, 8
_FEW, _LOAD, _KEPT_UP = 6, 0.8, 0.97


def against_peer(plan: Plan) -> Iterator[Row]:
    """CPU ms for a session-second at 640×480 and 15 fps; a core holds 1,000 ÷ that."""
    simulated = map(portrait.picture, portrait.frames([(Act.LEAVE, 10)], FPS))
    room = clips.encoded("room", clips.pictures(plan.room, FPS) if plan.room else simulated, "vp8", FPS)
    with local.service(models=plan.models) as ours, environment.running() as peer:
        for scene, ready in (("faces", clips.prepared(plan.clips, "vp8", FPS)), ("empty room", [room])):
            sides = (
                partial(_ours, ours, ready),
                *(partial(_peers, peer, ready, rate) for rate in (None, TICKS_PER_SECOND)),
            )
            counts = [_filling(side, len(ready)) for side in sides]
            found = turns.against_peer([partial(side, n) for side, n in zip(sides, counts, strict=True)], plan.rounds)
            yield {"scene": scene, "sessions": "/".join(map(str, counts)), **found}


def with_stages_apart(plan: Plan) -> Iterator[Row]:
    """CPU ms for a session-second, in all processes together."""
    layouts = {"in process": (), "face apart": (FACE,), "signals apart": NAMES[1:], "all apart": NAMES}
    ready = clips.prepared(plan.clips, "vp8", FPS)
    with ExitStack() as stack:
        servers = {name: stack.enter_context(local.service((), apart, plan.models)) for name, apart in layouts.items()}
        count = _filling(partial(_ours, servers["in process"], ready), len(ready))
        found = turns.medians({name: partial(_ours, one, ready, count) for name, one in servers.items()}, plan.rounds)
    for name, cpu_ms in found.items():
        yield {
            "stages": name,
            "sessions": count,
            "cpu_ms": cpu_ms,
            "percent_more": 100 * (cpu_ms / found["in process"] - 1),
        }


def _filling(side: Callable[[int], float], step: int) -> int:
    """As many sessions as load a core well, with each clip equally often if that can be. A session costs any side less
    on a busy core than on an idle one, and it is a busy one that a platform pays for.
    """
    count = max(int(1000 * _LOAD / side(_FEW)), 1)
    return count if count < step else round(count / step) * step


def _ours(ours: local.Local, ready: Sequence[Clip], count: int) -> float:
    found = asyncio.run(trial.run(ours.server, usage.of_processes(ours.pids), ready, count, _SECONDS))
    _check("adheed", found.analysed_per_second / TICKS_PER_SECOND if found.passed else 0, count)
    return found.cpu_ms


def _peers(peer: environment.Peer, ready: Sequence[Clip], rate: int | None, count: int) -> float:
    async def exchange(offer: str) -> str:
        return str(await asyncio.to_thread(peer, "answer", offer, rate))

    async def run() -> float:
        meter = usage.of_processes([peer.pid])
        async with trial.crowd(
            count, ready, lambda _, clip, phase: camera.streaming(clip, phase, "127.0.0.1", exchange)
        ):
            frames, before = await asyncio.to_thread(peer, "analysed"), await meter()
            await asyncio.sleep(_SECONDS)
            frames, after = await asyncio.to_thread(peer, "analysed") - frames, await meter()
        peer("hang_up")
        session_seconds = count * (after.at - before.at)
        _check("the peer", frames / session_seconds / (rate or FPS), count)
        return 1000 * (after.cpu_seconds - before.cpu_seconds) / session_seconds

    return asyncio.run(run())


def _check(side: str, share_analysed: float, count: int) -> None:
    """A side that dropped frames would seem cheaper than it is."""
    if share_analysed < _KEPT_UP:
        raise AdheedError(f"{side} did not keep up with {count} sessions; is the machine busy?")

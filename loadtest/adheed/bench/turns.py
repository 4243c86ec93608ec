"""How every comparison here is made. A machine's speed drifts, so the sides take turns and give medians."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

Figures = dict[str, str | float | None]
Sides = Mapping[str, Callable[[], float]]


@dataclass(frozen=True)
class BenchPlan:
    clips: list[Path]  # of faces; simulated if there are none
    room: Path | None  # an empty one; simulated if None
    rounds: int
    models: Path | None
    store: str | None = None


def medians(sides: Sides, rounds: int) -> dict[str, float]:
    taken = [[side() for side in sides.values()] for _ in range(rounds)]
    return {name: median(values) for name, values in zip(sides, zip(*taken, strict=True), strict=True)}


def against_peer(sides: Sequence[Callable[[], float]], rounds: int) -> Figures:
    """The sides are ours, the peer on every frame, and the peer at our rate."""
    ours, every, some = (
        found := medians(dict(zip(("adheed", "peer", "peer_at_our_rate"), sides, strict=True)), rounds)
    ).values()
    return {**found, "ratio": every / ours, "ratio_at_our_rate": some / ours}

"""How every comparison here is made. A machine's speed drifts, so the sides take turns and give medians."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median

Row = dict[str, str | float | None]


@dataclass(frozen=True)
class Plan:
    clips: list[Path]  # of faces; simulated if there are none
    room: Path | None  # an empty one; simulated if None
    rounds: int
    sessions: int
    models: Path | None
    store: str | None = None


def medians(sides: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    taken = [[side() for side in sides.values()] for _ in range(rounds)]
    return {name: median(values) for name, values in zip(sides, zip(*taken, strict=True), strict=True)}


def against_peer(ours: Callable[[], float], peer: Callable[[int | None], float], rate: int, rounds: int) -> Row:
    """Both ratios: with the peer on every frame, and at our `rate`."""
    found = medians({"adheed": ours, "peer": lambda: peer(None), "peer_at_our_rate": lambda: peer(rate)}, rounds)
    ratios = {
        "ratio": found["peer"] / found["adheed"],
        "ratio_at_our_rate": found["peer_at_our_rate"] / found["adheed"],
    }
    return {**found, **ratios}

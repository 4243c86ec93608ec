"""The attention curve: for each second of an ad, how many of those who started it were attentive."""

from __future__ import annotations

import math
from statistics import NormalDist

from pydantic import BaseModel

from adheed.analytics.seconds import REASONS, Seconds

_Z = NormalDist().inv_cdf(0.975)
_DROP_OUT = ("n_left", "n_skipped", "share_while_watching")


class Point(BaseModel):
    second: int
    n_exposed: int
    n_measured: int
    n_attentive: int
    share: float | None  # n_attentive ÷ (n_measured + n_left + n_skipped)
    low: float | None
    high: float | None
    reasons: dict[str, int]
    n_left: int = 0  # had left the ad for good before this second
    n_skipped: int = 0  # were not shown this second, but were shown a later one
    share_while_watching: float | None = None  # n_attentive ÷ n_measured

    def flat(self) -> dict[str, int | float | None]:
        row = self.model_dump(exclude={"reasons", *_DROP_OUT})
        row |= {f"n_{reason}": count for reason, count in self.reasons.items()}
        return row | {name: getattr(self, name) for name in _DROP_OUT}


def wilson(successes: int, trials: int) -> tuple[float, float]:
    """The 95% interval of a share."""
    middle = (successes + _Z**2 / 2) / (trials + _Z**2)
    half = _Z * math.sqrt(successes * (trials - successes) / trials + _Z**2 / 4) / (trials + _Z**2)
    return max(middle - half, 0), min(middle + half, 1)


def curve(seconds: Seconds) -> list[Point]:
    tables = [seconds.exposed, seconds.measured, seconds.attentive, seconds.left, *map(seconds.fired, REASONS)]
    counts = zip(*(table.sum(axis=0).tolist() for table in tables), strict=True)
    points = []
    for second, (exposed, measured, attentive, left, *reasons) in enumerate(counts):
        missed = len(seconds.exposed) - exposed
        share = low = high = None
        # If most who were still there went unmeasured, those who left would make our own fault read as a drop.
        enough_measured = 2 * measured >= exposed if missed else measured > 0
        if enough_measured:
            share = round(attentive / (measured + missed), 6)
            low, high = (round(edge, 6) for edge in wilson(attentive, measured + missed))
        points.append(
            Point(
                second=second,
                n_exposed=exposed,
                n_measured=measured,
                n_attentive=attentive,
                share=share,
                low=low,
                high=high,
                reasons={reason.word: count for reason, count in zip(REASONS, reasons, strict=True)},
                n_left=left,
                n_skipped=missed - left,
                share_while_watching=round(attentive / measured, 6) if measured else None,
            )
        )
    return points

"""The attention curve: for each second of an ad, how many of its viewers were attentive."""

from __future__ import annotations

import math
from statistics import NormalDist

import numpy as np
from pydantic import BaseModel

from adheed.analytics.table import REASONS, Seconds

_Z = NormalDist().inv_cdf(0.975)


class Point(BaseModel):
    second: int
    n_exposed: int
    n_measured: int
    n_attentive: int
    share: float | None
    low: float | None
    high: float | None
    reasons: dict[str, int]

    def flat(self) -> dict[str, int | float | None]:
        return self.model_dump(exclude={"reasons"}) | {f"n_{reason}": count for reason, count in self.reasons.items()}


def wilson(successes: int, trials: int) -> tuple[float, float]:
    """The 95% interval of a share."""
    middle = (successes + _Z**2 / 2) / (trials + _Z**2)
    half = _Z * math.sqrt(successes * (trials - successes) / trials + _Z**2 / 4) / (trials + _Z**2)
    return max(middle - half, 0), min(middle + half, 1)


def curve(seconds: Seconds) -> list[Point]:
    tables = [seconds.exposed, seconds.measured, seconds.attentive, *map(seconds.fired, REASONS)]
    points = []
    for second, (exposed, measured, attentive, *reasons) in enumerate(
        np.array([t.sum(axis=0) for t in tables]).T.tolist()
    ):
        share, low, high = (
            (round(v, 6) for v in (attentive / measured, *wilson(attentive, measured))) if measured else (None,) * 3
        )
        counts = {reason.word: count for reason, count in zip(REASONS, reasons, strict=True)}
        points.append(
            Point(
                second=second,
                n_exposed=exposed,
                n_measured=measured,
                n_attentive=attentive,
                share=share,
                low=low,
                high=high,
                reasons=counts,
            )
        )
    return points

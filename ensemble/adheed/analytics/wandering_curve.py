"""The mean probability of mind wandering, second by second."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel


class WanderingPoint(BaseModel):
    """Of the window that ends with this second. The interval is 95% for the mean, and leaves out the model's error."""

    second: int
    n: int
    probability: float
    low: float | None
    high: float | None


def curve(stored: Sequence[Sequence[float | None]], seconds: int) -> list[WanderingPoint]:
    """Seconds for which nobody has a probability are left out."""
    from scipy.stats import t

    table, points = np.full((len(stored), seconds), np.nan), []
    for row, values in zip(table, stored, strict=True):
        row[: len(values)] = values[:seconds]
    for second, column in enumerate(table.T):
        if n := len(known := column[~np.isnan(column)]):
            mean, low, high = known.mean(), None, None
            if n > 1:
                low, high = np.clip(mean + t.ppf((0.025, 0.975), n - 1) * known.std(ddof=1) / np.sqrt(n), 0, 1)
            points.append(WanderingPoint(second=second, n=n, probability=mean, low=low, high=high))
    return points

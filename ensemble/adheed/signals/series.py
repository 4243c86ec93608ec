"""Small operations on one value a tick. Windows are in seconds, and NaN is left out of them."""

from __future__ import annotations

import numpy as np

from adheed.measurements import TICKS_PER_SECOND, Bools, Floats


def ticks(seconds: float) -> int:
    return round(seconds * TICKS_PER_SECOND)


def windows(values: Floats, before_seconds: float, after_seconds: float) -> Floats:
    """A row for each tick, with the values around it."""
    before, after = ticks(before_seconds), ticks(after_seconds)
    padded = np.full(before + len(values) + after, np.nan)
    padded[before : before + len(values)] = values
    return np.ndarray((len(values), before + after + 1), np.float64, padded, strides=padded.strides * 2)


def quantile(values: Floats, share: float, before_seconds: float, after_seconds: float) -> Floats:
    ordered = np.sort(windows(values, before_seconds, after_seconds), axis=1)
    known = (ordered == ordered).sum(axis=1)
    return np.asarray(ordered[np.arange(len(values)), (share * (known - 1) + 0.5).astype(np.intp)])


def median(values: Floats, reach_seconds: float) -> Floats:
    return quantile(values, 0.5, reach_seconds, reach_seconds)


def mean(values: Floats, before_seconds: float, after_seconds: float) -> Floats:
    around = windows(values, before_seconds, after_seconds)
    known = around == around
    count = known.sum(axis=1)
    return np.asarray(around.sum(axis=1, where=known) / np.where(count, count, np.nan))


def nearest(values: Floats, reach_seconds: float) -> Floats:
    """Fills each gap from the closest known tick within reach."""
    if not np.isnan(values).any():
        return values
    reach = ticks(reach_seconds)
    closest_first = np.argsort(np.abs(np.arange(-reach, reach + 1)), kind="stable")
    around = windows(values, reach_seconds, reach_seconds)[:, closest_first]
    return np.asarray(around[np.arange(len(values)), (around == around).argmax(axis=1)])


def episodes(active: Bools, over_seconds: float, bridge_seconds: float = 0) -> Bools:
    """Keeps, from their first tick, the runs that last over `over_seconds` once short breaks are bridged."""
    kept = np.zeros(len(active), bool)
    runs: list[list[int]] = []
    for tick in np.flatnonzero(active).tolist():
        if runs and tick - runs[-1][1] <= ticks(bridge_seconds):
            runs[-1][1] = tick + 1
        else:
            runs.append([tick, tick + 1])
    for start, end in runs:
        kept[start:end] = end - start > ticks(over_seconds)
    return kept

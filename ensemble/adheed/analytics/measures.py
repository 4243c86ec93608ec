"""An ad or a scene in a few numbers."""

from __future__ import annotations

import math
from statistics import NormalDist

import numpy as np
from pydantic import BaseModel

from adheed.analytics.table import REASONS, Group, Seconds
from adheed.measurements import TICKS_PER_SECOND, Bools, Floats

# Bâce et al. ignore what lasts under 250 ms, so that a blink is no shift.
_BLINK_TICKS = 2
_STATES = ("unmeasured", "away", "screen")
_AWAY, _SCREEN = 1, 2
_DROPS = 3


class Drop(BaseModel):
    second: int
    points: float  # the fall in share from the second before, among viewers measured in both
    reason: str  # the one that grew most
    beyond_chance: bool


class Measures(BaseModel):
    name: str
    start_seconds: float
    end_seconds: float
    exposures: int
    attentive_share: float | None
    attentive_seconds: float | None
    first_lapse_seconds: float | None
    never_lapsed_share: float | None
    longest_run_seconds: float | None
    completion: float | None
    drops: list[Drop]
    mean_span_seconds: float | None
    first_span_seconds: float | None
    longest_span_seconds: float | None
    shifts: dict[str, float]
    focus_on_screen_share: float | None


def measure(name: str, group: Group, start_seconds: float, end_seconds: float) -> Measures:
    """A second belongs to the part that has its middle."""
    assert group.ticks is not None
    first, last = (max(math.ceil(edge - 0.5), 0) for edge in (start_seconds, end_seconds))
    ticks = group.ticks[:, round(start_seconds * TICKS_PER_SECOND) : round(end_seconds * TICKS_PER_SECOND)]
    seconds = group.seconds[:, first:last]
    shown = seconds.exposed.any(axis=1)
    seconds, ticks = seconds[shown], ticks[shown]
    known = np.asarray(seconds.measured.any(axis=1))
    surviving = _surviving(seconds)
    lapsed = np.flatnonzero(surviving <= 0.5 + 1e-9)

    rows, states, lengths = _runs(_without_blinks(ticks))
    on_screen = states == _SCREEN
    owners, spans = rows[on_screen], lengths[on_screen] / TICKS_PER_SECOND
    moves = (3 * states[:-1] + states[1:])[rows[:-1] == rows[1:]]
    shifts = np.bincount(moves, minlength=9).reshape(3, 3) / max(len(known), 1)
    run_rows, attentive, run_lengths = _runs(seconds.attentive.astype(np.int8))
    return Measures(
        name=name,
        start_seconds=start_seconds,
        end_seconds=end_seconds,
        exposures=int(shown.sum()),
        attentive_share=_mean(seconds.shares[known]),
        attentive_seconds=_mean(seconds.attentive.sum(axis=1)[known]),
        first_lapse_seconds=float(lapsed[0]) if len(lapsed) else None,
        never_lapsed_share=round(float(surviving[-1]), 4) if known.any() else None,
        longest_run_seconds=_mean(_largest(run_rows, run_lengths * attentive, len(known))[known]),
        completion=_mean(seconds.exposed[:, -1:].ravel()),
        drops=_drops(group.seconds, first, last),
        mean_span_seconds=_mean(spans),
        first_span_seconds=_mean(spans[np.unique(owners, return_index=True)[1]]),
        longest_span_seconds=_mean(_largest(owners, spans, len(known))[np.unique(owners)]),
        shifts={
            f"{a}_to_{b}": round(float(shifts[i, j]), 4)
            for i, a in enumerate(_STATES)
            for j, b in enumerate(_STATES)
            if i != j
        },
        focus_on_screen_share=_mean(((ticks == _SCREEN).sum(axis=1) > (ticks == _AWAY).sum(axis=1))[known]),
    )


def _surviving(seconds: Seconds) -> Floats:
    """Kaplan–Meier: the share that has not lapsed by the end of each second. Who leaves or is not seen is no lapse."""
    lapses = seconds.measured & ~seconds.attentive
    at_risk = seconds.measured & (np.cumsum(lapses, axis=1) - lapses == 0)
    return np.asarray(np.cumprod(1 - (at_risk & lapses).sum(axis=0) / np.maximum(at_risk.sum(axis=0), 1)))


def _drops(seconds: Seconds, first: int, last: int) -> list[Drop]:
    """The same people a second apart, so McNemar's test, allowing for a look at every second."""
    before, after = seconds[:, :-1], seconds[:, 1:]
    both = before.measured & after.measured
    left, came = (
        (both & one.attentive & ~other.attentive).sum(axis=0) for one, other in ((before, after), (after, before))
    )
    fall = (left - came) / np.maximum(both.sum(axis=0), 1)
    needed = NormalDist().inv_cdf(1 - 0.05 / max(len(fall), 1))
    steepest = [int(step) for step in np.argsort(-fall, kind="stable") if fall[step] > 0 and first <= step + 1 < last]
    return [
        Drop(
            second=step + 1,
            points=round(float(fall[step]), 4),
            reason=max(
                REASONS,
                key=lambda r: after[both[:, step], step].fired(r).sum() - before[both[:, step], step].fired(r).sum(),
            ).word,
            beyond_chance=bool(left[step] - came[step] > needed * math.sqrt(left[step] + came[step])),
        )
        for step in steepest[:_DROPS]
    ]


def _runs(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, value and length of each run along the rows."""
    starts: Bools = np.ones(values.shape, bool)
    starts[:, 1:] = values[:, 1:] != values[:, :-1]
    places = np.flatnonzero(starts)
    return (
        places // max(values.shape[1], 1),
        values.ravel()[places],
        np.diff(places, append=values.size),
    )


def _without_blinks(states: np.ndarray) -> np.ndarray:
    """A short run goes to the run before it."""
    rows, values, lengths = _runs(states)
    stays = (lengths > _BLINK_TICKS) | (np.diff(rows, prepend=-1) > 0)
    return np.repeat(values[np.maximum.accumulate(np.where(stays, np.arange(len(rows)), 0))], lengths).reshape(
        states.shape
    )


def _largest(rows: np.ndarray, values: np.ndarray, count: int) -> Floats:
    largest = np.zeros(count)
    np.maximum.at(largest, rows, values)
    return largest


def _mean(values: np.ndarray) -> float | None:
    return round(float(values.mean()), 4) if len(values) else None

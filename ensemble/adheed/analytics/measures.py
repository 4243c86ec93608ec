"""An ad or a scene in a few numbers. Everyone who started the ad counts in each of its scenes."""

from __future__ import annotations

import itertools
import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from adheed.analytics.seconds import REASONS, Seconds, Tick, second_at
from adheed.analytics.table import Group
from adheed.measurements import TICKS_PER_SECOND, Bools, Floats

# Bâce et al. ignore what lasts under 250 ms, so that a blink is no shift.
_BLINK_TICKS = 2
_DROPS = 3
SHIFTS = {
    f"{before.name}_to_{after.name}".lower(): (before, after)
    for before, after in itertools.permutations((Tick.UNMEASURED, Tick.AWAY, Tick.SCREEN), 2)
}


class Drop(BaseModel):
    second: int
    points: float  # the fall in share from the second before, among viewers who count in both
    reason: str  # the one that grew most, or `left`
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
    dropout_share: float | None = None
    played_seconds: float | None = None
    attentive_at_end_share: float | None = None
    attentive_share_while_watching: float | None = None


class _Runs(NamedTuple):
    """Each run of equal values along the rows of a table."""

    rows: NDArray[np.intp]
    values: NDArray[Any]
    lengths: NDArray[np.intp]


def measure(name: str, group: Group, start_seconds: float, end_seconds: float) -> Measures:
    assert group.ticks is not None
    part = slice(second_at(start_seconds), second_at(end_seconds))
    seconds = group.seconds[:, part]
    ticks = group.ticks[:, round(start_seconds * TICKS_PER_SECOND) : round(end_seconds * TICKS_PER_SECOND)]
    known = np.asarray(seconds.counted.any(axis=1))
    at_end = seconds[:, -1:]

    lapsed = np.logical_or.accumulate(seconds.counted & ~seconds.attentive, axis=1)[known]
    # Someone who was never measured joins in only when they leave, or their leaving would put the half-way mark off.
    followed = lapsed | seconds.measured[known].any(axis=1, keepdims=True)
    half_lapsed = np.flatnonzero(2 * lapsed.sum(axis=0) >= np.maximum(followed.sum(axis=0), 1))
    runs = _runs(seconds.attentive)
    longest_runs = _largest(runs.rows, runs.lengths * runs.values, len(known))
    on_screen = (ticks == Tick.SCREEN).sum(axis=1)
    not_on_screen = ((ticks == Tick.AWAY) | (ticks == Tick.MISSED)).sum(axis=1)
    shown = int(seconds.exposed.any(axis=1).sum())
    return Measures(
        name=name,
        start_seconds=start_seconds,
        end_seconds=end_seconds,
        exposures=shown,
        attentive_share=_mean(seconds.shares),
        attentive_share_while_watching=_mean(seconds.shares_while_watching),
        attentive_seconds=_mean(seconds.attentive.sum(axis=1)[known]),
        attentive_at_end_share=_mean(at_end.shares) if at_end.measured.any() or not at_end.exposed.any() else None,
        first_lapse_seconds=float(half_lapsed[0]) if len(half_lapsed) else None,
        never_lapsed_share=_mean(~lapsed[:, -1:].ravel()),
        longest_run_seconds=_mean(longest_runs[known]),
        completion=_mean(at_end.exposed.ravel()),
        dropout_share=_mean(group.seconds.left[:, part][:, -1:].ravel()),
        played_seconds=_mean(seconds.exposed.sum(axis=1)),
        drops=_drops(group.seconds, part),
        focus_on_screen_share=_mean((on_screen > not_on_screen)[known]),
        **_spans_and_shifts(ticks, np.asarray(~seconds.exposed.all(axis=1)), shown),
    )


def _spans_and_shifts(ticks: NDArray[np.int8], missed_some: Bools, shown: int) -> dict[str, Any]:
    runs = _runs(_without_blinks(ticks))
    on_screen = runs.values == Tick.SCREEN
    owners = runs.rows[on_screen]
    spans = runs.lengths[on_screen] / TICKS_PER_SECOND

    with_a_span, firsts = np.unique(owners, return_index=True)
    first_spans = np.zeros(len(ticks))
    first_spans[with_a_span] = spans[firsts]
    # Someone who left before they attended counts as 0 s, or their leaving would raise these two means.
    counts = missed_some.copy()
    counts[with_a_span] = True

    same_viewer = runs.rows[:-1] == runs.rows[1:]
    befores = runs.values[:-1][same_viewer]
    afters = runs.values[1:][same_viewer]
    return {
        "mean_span_seconds": _mean(spans),
        "first_span_seconds": _mean(first_spans[counts]),
        "longest_span_seconds": _mean(_largest(owners, spans, len(ticks))[counts]),
        "shifts": {
            name: round(int(np.sum((befores == before) & (afters == after))) / max(shown, 1), 4)
            for name, (before, after) in SHIFTS.items()
        },
    }


def _drops(seconds: Seconds, part: slice) -> list[Drop]:
    """The same people a second apart, so McNemar's test, allowing for a look at every second."""
    before = seconds[:, :-1]
    after = seconds[:, 1:]
    both = before.counted & after.counted
    lost = (both & before.attentive & ~after.attentive).sum(axis=0)
    won = (both & after.attentive & ~before.attentive).sum(axis=0)
    falls = (lost - won) / np.maximum(both.sum(axis=0), 1)
    needed = NormalDist().inv_cdf(1 - 0.05 / max(len(falls), 1))
    steepest = [
        step
        for step in np.argsort(-falls, kind="stable").tolist()
        if falls[step] > 0 and part.start <= step + 1 < part.stop
    ]
    return [
        Drop(
            second=step + 1,
            points=round(float(falls[step]), 4),
            reason=_grew_most(before[both[:, step], step], after[both[:, step], step]),
            beyond_chance=bool(lost[step] - won[step] > needed * math.sqrt(lost[step] + won[step])),
        )
        for step in steepest[:_DROPS]
    ]


def _grew_most(before: Seconds, after: Seconds) -> str:
    growth = {reason.word: after.fired(reason).sum() - before.fired(reason).sum() for reason in REASONS}
    growth["left"] = before.exposed.sum() - after.exposed.sum()
    return max(growth, key=lambda reason: growth[reason])


def _runs(values: NDArray[Any]) -> _Runs:
    starts: Bools = np.ones(values.shape, bool)
    starts[:, 1:] = values[:, 1:] != values[:, :-1]
    places = np.flatnonzero(starts)
    return _Runs(places // max(values.shape[1], 1), values.ravel()[places], np.diff(places, append=values.size))


def _without_blinks(states: NDArray[np.int8]) -> NDArray[np.int8]:
    """A short run joins the run before it. A lapse that leaving cut short is not known to be a blink, so it stays."""
    rows, values, lengths = _runs(states)
    long = lengths > _BLINK_TICKS
    first_of_row = np.diff(rows, prepend=-1) > 0
    stays = long | first_of_row
    leaving = long & (values == Tick.MISSED) & ~first_of_row
    stays[:-1] |= leaving[1:] & (values[:-1] != Tick.SCREEN)
    joined_to = np.maximum.accumulate(np.where(stays, np.arange(len(rows)), 0))
    return np.repeat(values[joined_to], lengths).reshape(states.shape)


def _largest(rows: NDArray[np.intp], values: NDArray[Any], count: int) -> Floats:
    largest = np.zeros(count)
    np.maximum.at(largest, rows, values)
    return largest


def _mean(values: NDArray[Any]) -> float | None:
    """Of those that are known."""
    values = values[~np.isnan(values)]
    return round(float(values.mean()), 4) if len(values) else None

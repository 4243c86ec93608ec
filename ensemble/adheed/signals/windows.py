"""Cuts a session into the windows that signals judge."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from adheed.signals import series
from adheed.signals.signal import CONTEXT_SECONDS, Window
from adheed.verdicts import rule
from adheed.verdicts.timeline import Timeline

# Keeps a call to a stage small, however long the session.
_MAX_SECONDS = 120


class Piece(NamedTuple):
    """A window for the ticks from `start` to `end`. They are its `core`; the rest is context."""

    window: Window
    start: int
    end: int
    core: slice


def pieces(timeline: Timeline, start: int, end: int) -> Iterator[Piece]:
    rows, context, most = timeline.log.rows, series.ticks(CONTEXT_SECONDS), series.ticks(_MAX_SECONDS)
    for stretch in timeline.stretches(start, end):
        firsts = range(max(start, stretch.start), min(end, stretch.end), most)
        if not firsts:
            continue
        baseline = timeline.baseline(stretch)
        for first in firsts:
            last = min(first + most, firsts.stop)
            low, high = max(first - context, stretch.start), min(last + context, stretch.end)
            window = Window(rule.hold(rows[low:high]), baseline, timeline.profile)
            yield Piece(window, first, last, slice(first - low, last - low))

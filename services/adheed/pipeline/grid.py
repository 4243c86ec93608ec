"""Chooses the frames to analyse, by timestamp alone, so that every source chooses the same ones."""

from __future__ import annotations

import math

from adheed.errors import InputError
from adheed.measurements import MAX_SESSION_SECONDS, TICKS_PER_SECOND, tick_of


class Grid:
    def __init__(self, origin: float | None = None, ticks_before: int = 0) -> None:
        """A session that goes on gives the timestamp of its tick 0, or has the next timestamp follow its last tick."""
        self.origin = origin
        self._last_tick = ticks_before - 1

    def restart(self, capture_seconds: float, session_seconds: float) -> None:
        """For another clock, on which this timestamp is that moment of the session."""
        self.origin = capture_seconds - session_seconds

    def elapsed(self, capture_seconds: float) -> float:
        """Seconds since the first timestamp."""
        if not math.isfinite(capture_seconds):
            raise InputError(f"a timestamp is {capture_seconds}")
        if self.origin is None:
            self.origin = capture_seconds - (self._last_tick + 1) / TICKS_PER_SECOND
        elapsed = capture_seconds - self.origin
        if abs(elapsed) >= MAX_SESSION_SECONDS:
            raise InputError(f"a timestamp is {elapsed:.0f} s from the first; the limit is {MAX_SESSION_SECONDS} s")
        return elapsed

    def choose(self, capture_seconds: float) -> int | None:
        """The frame's tick, if it is the first frame in it."""
        tick = tick_of(self.elapsed(capture_seconds))
        if tick <= self._last_tick:
            return None
        self._last_tick = tick
        return tick


class Thinner:
    """Passes on some of the ticks, evenly. Those of a camera that is slow already are all passed on."""

    def __init__(self) -> None:
        self._due = 0.0

    def keeps(self, tick: int, per_second: float) -> bool:
        if per_second < TICKS_PER_SECOND and tick + 0.5 < self._due:
            return False
        self._due = min(max(self._due, tick - 0.4), tick + 0.5) + TICKS_PER_SECOND / per_second
        return True

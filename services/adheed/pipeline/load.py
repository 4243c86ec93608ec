"""Keeps a worker within its core: first by analysing fewer frames, and then by admitting nobody."""

from __future__ import annotations

from adheed.measurements import TICKS_PER_SECOND

# Frames analysed in a second. Lips need about 7, so the last rate is only for sessions that would otherwise be late.
RATES = (TICKS_PER_SECOND, 7.5, 5)
# Shares of a core, from load tests: back to the full rate, down from it, nobody more, and down to the last rate.
_EASY, _FULL, _CLOSED, _OVER = 0.74, 0.8, 0.85, 0.92
# With fewer sessions than this, the loop's time says more of its other work than of their cost.
_FEWEST = 10
# Measured: a viewer's calls and handshake cost at least as much as this much of their video.
_JOIN_SECONDS = 1.5
_MEMORY_SECONDS = 1.5
# A change of rate must show in the load before the next is decided.
_SETTLE_SECONDS = 1.5


class Governor:
    """It goes by the cost of a second of video, not by how busy the loop is: a recording sent as fast as it can be
    taken fills the loop and delays nobody, while a viewer who is connecting or between ads has yet to cost anything.
    """

    def __init__(self) -> None:
        self._step, self._settled = 0, _SETTLE_SECONDS
        self._ticks, self._seen, self._waited_seconds = 0, 0, 0.0
        self._busy = self._streams = self._slowness = 0.0

    @property
    def rate(self) -> float:
        return RATES[self._step]

    def note_tick(self) -> None:
        """A frame came for a tick, whether or not it is analysed."""
        self._ticks += 1

    def note_join(self) -> None:
        """Or a rush of handshakes would pass for costly video, and turn people away from a core that is half idle."""
        self._ticks += round(_JOIN_SECONDS * TICKS_PER_SECOND)

    def note_analysed(self, waited_seconds: float) -> None:
        self._seen += 1
        self._waited_seconds += waited_seconds

    def load(self, sessions: int) -> float:
        """The share of the core that this many sessions need, or of a tick that the face stage takes to answer."""
        return max(self._busy * sessions / max(self._streams, _FEWEST), self._slowness if sessions > _FEWEST else 0)

    def admits(self, sessions: int, resuming: bool = False) -> bool:
        """Whether there is room for one more than these. Someone whose visit has begun may use the margin."""
        return not sessions or (self.rate > RATES[-1] and (resuming or self.load(sessions + 1) <= _CLOSED))

    def update(self, seconds: float, cpu_seconds: float, sessions: int) -> None:
        """With the time since the last update, and for how much of it the event loop's thread was occupied."""
        share = min(seconds / _MEMORY_SECONDS, 1)
        self._busy += share * (cpu_seconds / seconds - self._busy)
        self._streams += share * (self._ticks / TICKS_PER_SECOND / seconds - self._streams)
        self._slowness += share * (TICKS_PER_SECOND * self._waited_seconds / max(self._seen, 1) - self._slowness)
        self._ticks, self._seen, self._waited_seconds = 0, 0, 0.0
        self._settled += seconds
        load, last = self.load(sessions), len(RATES) - 1
        too_much, little = (_FULL if self._step == 0 else _OVER), (_FULL if self._step == last else _EASY)
        step = min(self._step + 1, last) if load > too_much else max(self._step - 1, 0) if load < little else self._step
        if step != self._step and self._settled >= _SETTLE_SECONDS:
            self._step, self._settled = step, 0.0

"""Makes one steady timeline from a recording's timestamps, whatever state they are in."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

# A longer gap is a fault of the clock, or a recorder that was paused: either way, no video is missing from it.
MAX_GAP_SECONDS = 60
# A smaller step back is frames sent twice, which are dropped. A larger one is a clock that was reset.
_MAX_STEP_BACK_SECONDS = 1
_STRAY_SECONDS = 1


class Timestamps:
    def __init__(self, frame_seconds: float) -> None:
        self.step = frame_seconds
        self.breaks = 0

    def repair(self, stamped: Iterable[tuple[float | None, Item]]) -> Iterator[tuple[float, Item]]:
        """Times start at 0 and never fall."""
        origin: float | None = None
        last_stamp: float | None = None
        now = -self.step
        for stamp, item in _without_strays(stamped):
            if stamp is None or stamp == last_stamp:
                now += self.step
            elif origin is None or not -_MAX_STEP_BACK_SECONDS <= stamp - origin - now <= MAX_GAP_SECONDS:
                self.breaks += origin is not None
                now += self.step
                origin = stamp - now
            else:
                now = max(now, stamp - origin)
            last_stamp = stamp
            yield now, item


def _without_strays(stamped: Iterable[tuple[float | None, Item]]) -> Iterator[tuple[float | None, Item]]:
    """A timestamp far from two neighbours that agree with each other is as good as missing."""
    before: float | None = None
    held: tuple[float | None, Item] | None = None
    for after, item in stamped:
        if held is not None:
            stamp = held[0]
            if before is not None and stamp is not None and after is not None:
                stray = 0 <= after - before < _STRAY_SECONDS < abs(stamp - before)
                stamp = None if stray else stamp
            yield stamp, held[1]
            before = stamp
        held = after, item
    if held is not None:
        yield held

"""The least of the recent delays, which is the best guess at the offset between two clocks."""

from collections import deque

# Long enough to see a quick packet, and short enough that the two machines' clocks do not drift apart.
_WINDOW_SECONDS = 20


class SlidingMinimum:
    def __init__(self) -> None:
        self._rising: deque[tuple[float, float]] = deque(maxlen=1000)

    @property
    def value(self) -> float:
        return self._rising[0][0] if self._rising else 0.0

    def add(self, value: float, now: float) -> None:
        while self._rising and self._rising[-1][0] >= value:
            self._rising.pop()
        self._rising.append((value, now))
        while self._rising[0][1] < now - _WINDOW_SECONDS:
            self._rising.popleft()

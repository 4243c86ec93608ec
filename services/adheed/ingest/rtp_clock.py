"""Capture time from RTP timestamps, which wrap, and which a sender can get wrong."""

from __future__ import annotations

_RATE = 90_000
# No network holds a frame this long, so a timestamp further from its arrival is a clock that jumped.
_MAX_DRIFT_SECONDS = 5.0


class RtpClock:
    def __init__(self) -> None:
        self._last_timestamp: int | None = None
        self._ticks = 0
        self._start = 0.0  # the arrival time of capture time zero

    def capture_seconds(self, timestamp: int, arrival: float) -> float:
        if self._last_timestamp is None:
            self._start = arrival
        else:
            self._ticks += (timestamp - self._last_timestamp + 2**31) % 2**32 - 2**31
        self._last_timestamp = timestamp
        lateness = arrival - self._start - self._ticks / _RATE
        if abs(lateness) > _MAX_DRIFT_SECONDS:
            self._ticks = round((arrival - self._start) * _RATE)
        return self._ticks / _RATE

    def now(self, arrival: float) -> float | None:
        """About the capture time of a frame that would arrive now. None before the first frame."""
        return None if self._last_timestamp is None else arrival - self._start

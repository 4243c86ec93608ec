"""Puts a browser's frames and its page's events on one clock: ours."""

from __future__ import annotations

from adheed.pipeline.sliding import SlidingMinimum

_RTP_RATE = 90_000
# No network holds a frame this long, so a timestamp further from its arrival is a clock that jumped.
_MAX_DRIFT_SECONDS = 5.0


class RtpClock:
    """Capture time from RTP timestamps, which wrap, and which a sender can get wrong."""

    def __init__(self) -> None:
        self._last_timestamp: int | None = None
        self._start, self._ticks = 0.0, 0

    def capture_seconds(self, timestamp: int, arrival: float) -> float:
        if self._last_timestamp is not None:
            self._ticks += (timestamp - self._last_timestamp + 2**31) % 2**32 - 2**31
        if self._last_timestamp is None or abs(arrival - self._start - self._ticks / _RTP_RATE) > _MAX_DRIFT_SECONDS:
            self._start, self._ticks = arrival, 0
        self._last_timestamp = timestamp
        return self._start + self._ticks / _RTP_RATE


class PageClock:
    """The quickest frame and the quickest message took about equally long to come. That ties their clocks together."""

    def __init__(self) -> None:
        self._frames, self._messages = SlidingMinimum(), SlidingMinimum()

    def note_frame(self, capture_seconds: float, arrival: float) -> None:
        self._frames.add(arrival - capture_seconds, arrival)

    def note_message(self, page_seconds: float, arrival: float) -> None:
        self._messages.add(arrival - page_seconds, arrival)

    @property
    def frame_delay(self) -> float:
        """From a frame's capture time to its arrival. It is negative for a sender whose first frame was late."""
        return self._frames.value

    def capture_seconds(self, page_seconds: float) -> float:
        return page_seconds + self._messages.value - self._frames.value

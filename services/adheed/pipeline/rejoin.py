"""Tells whether a new connection goes on with its session's clock, or has another.

With another clock its frames and events would land on what is stored, and two ads would become one.
"""

from __future__ import annotations

import bisect
import math

from adheed.measurements import MAX_SESSION_SECONDS, TICKS_PER_SECOND
from adheed.verdicts.ad_clock import EventKind, PlayerEvent
from adheed.verdicts.timeline import Timeline

# A sender may be this far out of time order.
_SLACK_SECONDS = 1
# A position that is stated again may differ from the stored one by this much.
_DRIFT_SECONDS = 0.25
_PLAYER = (EventKind.PLAYING, EventKind.STOPPED, EventKind.ENDED)


class Rejoin:
    """All times are seconds of the session, as the old clock would have them."""

    def __init__(self, past: Timeline) -> None:
        self._stored = set(past.events)
        self._player = [event for event in past.events if event.kind in _PLAYER]
        self._player.sort(key=lambda event: event.capture_seconds)
        self._has_played = any(event.kind is EventKind.PLAYING for event in self._player)
        self.last_event_seconds = max((event.capture_seconds for event in past.events), default=-MAX_SESSION_SECONDS)
        self.end_seconds = max(len(past.log.rows) / TICKS_PER_SECOND, self.last_event_seconds)
        self.settled = not (past.events or len(past.log.rows))

    def has(self, event: PlayerEvent) -> bool:
        """A client cannot know what arrived before its stream broke, so it may send the last part again."""
        if event in self._stored:
            return True
        if self.settled or event.kind is not EventKind.PLAYING or not event.capture_seconds < self.end_seconds:
            return False
        then = self._playing_at(event.capture_seconds)
        if not then or then.ad != event.ad:
            return False
        ad_seconds = then.ad_seconds + event.capture_seconds - then.capture_seconds
        return abs(event.ad_seconds - ad_seconds) <= _DRIFT_SECONDS

    def starts_something_else(self, event: PlayerEvent) -> bool:
        """Whether the new connection opens with another ad or the target. The last ad did not play on until then."""
        last = self._playing_at(math.inf)
        if self.settled or not last:
            return False
        return event.kind is EventKind.TARGET_SHOWN or (event.kind is EventKind.PLAYING and event.ad != last.ad)

    def frame_is_on_new_clock(self, seconds: float) -> bool:
        """A frame within the stored part says nothing: it may be one that is sent again."""
        if self.settled or not math.isfinite(seconds):
            return False
        new_clock = not -_SLACK_SECONDS <= seconds < MAX_SESSION_SECONDS
        self.settled = new_clock or seconds >= self.end_seconds
        return new_clock

    def event_is_on_new_clock(self, event: PlayerEvent) -> bool:
        """For an event that is not stored. If it lies within the stored part, it would have come with that part."""
        slack = 0 if event.kind in (EventKind.PLAYING, EventKind.TARGET_SHOWN) else _SLACK_SECONDS
        if not self.settled and self._has_played and -math.inf < event.capture_seconds < self.end_seconds - slack:
            self.settled = True
            return True
        return self.frame_is_on_new_clock(event.capture_seconds)

    def present_is_on_new_clock(self, seconds: float) -> bool:
        """For a connection that the server times itself. Its present cannot lie within the stored part."""
        new_clock = not self.settled and not self.end_seconds - _SLACK_SECONDS <= seconds < MAX_SESSION_SECONDS
        self.settled = True
        return new_clock

    def _playing_at(self, seconds: float) -> PlayerEvent | None:
        earlier = bisect.bisect_right(self._player, seconds, key=lambda event: event.capture_seconds)
        if earlier and self._player[earlier - 1].kind is EventKind.PLAYING:
            return self._player[earlier - 1]
        return None

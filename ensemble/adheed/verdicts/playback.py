"""How much of each ad a session has played, and whether its camera was on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from adheed.measurements import TICKS_PER_SECOND, Status
from adheed.verdicts.ad_clock import AdSecond, EventKind
from adheed.verdicts.timeline import Timeline

# All chosen. An honest player loses a few ticks at each stall and reload, and one at twice the speed shows 60%.
_MIN_PLAYED_SHARE = 0.9
_SPARE_TICKS = TICKS_PER_SECOND // 2
# A bad link must not cost an honest viewer their pay, so the camera may be away for some of an ad.
_MIN_CAMERA_SHARE = 0.5
# Nor must a length that was typed a little too long. The player is believed down to this share of it.
_LEAST_OF_TYPED_LENGTH = 2 / 3
# A player that is put at an ad's very end starts it again.
_RESUME_BEFORE_END_TICKS = 3


@dataclass(frozen=True)
class Playback:
    """Of one ad, over all of its viewings in a session."""

    played_through: bool
    camera_on: bool
    resume_seconds: float | None  # where its viewing stands, if that has not ended


def playbacks(timeline: Timeline, typed_lengths: Collection[str] = ()) -> dict[str, Playback]:
    """For each ad of which a second was shown. `typed_lengths` names the ads whose length is only someone's word."""
    clock = timeline.clock()
    seconds = clock.advance(timeline.close()) + clock.apply_due_events()
    open_exposure = clock.open_exposure
    by_ad: dict[str, list[AdSecond]] = defaultdict(list)
    for second in seconds + clock.finish():
        if second.exposure:
            by_ad[second.ad].append(second)
    reported = timeline.reported_durations()
    found = {}
    for ad, shown in by_ad.items():
        duration = max(second.duration_seconds for second in shown)
        if ad in typed_lengths and _LEAST_OF_TYPED_LENGTH * duration <= reported.get(ad, duration) < duration:
            duration = reported[ad]
        found[ad] = _playback(timeline, shown, duration, open_exposure)
    return found


def _playback(timeline: Timeline, shown: Sequence[AdSecond], duration: float, open_exposure: int | None) -> Playback:
    played = {tick for second in shown for tick in second.ad_ticks}
    known_ticks = round(duration * TICKS_PER_SECOND)
    open_ticks = [tick for second in shown if second.exposure == open_exposure for tick in second.ad_ticks]
    ad_ticks = known_ticks or max(played) + 1
    # With no length to go by, only the player's word says that the ad is over.
    has_end = bool(known_ticks) or any(second.exposure != open_exposure for second in shown)

    filmed = {second.second for second in shown if _has_frames(timeline, second.ticks[0], second.ticks[-1] + 1)}
    resume_seconds = None
    if open_ticks:
        resume_tick = max(open_ticks) + 1
        if known_ticks:
            resume_tick = max(min(resume_tick, known_ticks - _RESUME_BEFORE_END_TICKS), 0)
        resume_seconds = resume_tick / TICKS_PER_SECOND
    return Playback(
        played_through=has_end and len(played) >= _MIN_PLAYED_SHARE * ad_ticks - _SPARE_TICKS,
        camera_on=len(filmed) >= _MIN_CAMERA_SHARE * len({second.second for second in shown}),
        resume_seconds=resume_seconds,
    )


def labelled_on_camera(timeline: Timeline) -> bool:
    """Whether the session did a labelling exercise with its camera on."""
    ticks = [max(event.tick, 0) for event in timeline.events if event.kind is EventKind.LABEL]
    if not ticks:
        return False
    timeline.close()
    starts = range(min(ticks), max(ticks), TICKS_PER_SECOND)
    filmed = [start for start in starts if _has_frames(timeline, start, start + TICKS_PER_SECOND)]
    return bool(filmed) and len(filmed) >= _MIN_CAMERA_SHARE * len(starts)


def _has_frames(timeline: Timeline, start: int, end: int) -> bool:
    return bool((timeline.log.rows["status"][start:end] != Status.NO_FRAME).any())

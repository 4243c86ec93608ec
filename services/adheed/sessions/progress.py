"""Where a browser's visit is, and whether it has earned its completion. The page only shows what this says."""

from __future__ import annotations

from collections.abc import Sequence

from adheed.schema.studies import Ad, Study
from adheed.verdicts.ad_clock import EventKind
from adheed.verdicts.playback import labelled_on_camera, playbacks
from adheed.verdicts.timeline import Timeline


class Progress:
    def __init__(self, timeline: Timeline, study: Study, ads: Sequence[Ad]) -> None:
        """`ads` are the participant's."""
        self.target_shown = any(event.kind is EventKind.TARGET_GONE for event in timeline.events)
        self._playbacks = playbacks(timeline, typed_lengths={ad.id for ad in ads if not ad.media_type})
        self._allow_skipping = study.allow_skipping
        self._only_labelling = study.labelling and not any(ad.has_video for ad in ads) and labelled_on_camera(timeline)
        # The hosted page shows the ads that have a video. If none has, a platform's own player must show them all.
        self._required = [ad for ad in ads if ad.has_video] or ads

    def resume_seconds(self, ad: str) -> float:
        playback = self._playbacks.get(ad)
        return (playback.resume_seconds or 0.0) if playback else 0.0

    def is_done(self, ad: str) -> bool:
        """Whether the page should pass this ad by."""
        return not self._fault(ad) and self._playbacks[ad].resume_seconds is None

    def why_incomplete(self) -> str | None:
        if self._only_labelling:
            return None
        if self._allow_skipping:
            watched = any(playback.camera_on for playback in self._playbacks.values())
            return None if watched else "no ad was played with the camera on"
        if not self._required:
            return "the study has no ads"
        return "; ".join(f"the ad {ad.id} {fault}" for ad in self._required if (fault := self._fault(ad.id))) or None

    def _fault(self, ad: str) -> str | None:
        if not (playback := self._playbacks.get(ad)):
            return "was not played"
        if not (playback.played_through or self._allow_skipping):
            return "was not played through at its own speed"
        return None if playback.camera_on else "was played without the camera"

"""Labelled measurements."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from adheed.measurements import TICKS_PER_SECOND, Bools, Floats, Measurements, blank, has_face
from adheed.signals import labels
from adheed.signals.windows import Piece, pieces
from adheed.verdicts.ad_clock import PlayerEvent
from adheed.verdicts.device import Device, DeviceFacts
from adheed.verdicts.profile import Profile
from adheed.verdicts.timeline import Timeline

# A still is held long enough to be an episode, labelled in its middle second, and followed by a gap.
_STILL_SECONDS = 4


class Span(NamedTuple):
    start_seconds: float
    end_seconds: float
    behaviour: str


@dataclass(frozen=True)
class Clip:
    name: str
    person: str
    facts: DeviceFacts
    rows: Measurements
    spans: tuple[Span, ...]
    groups: dict[str, str] = field(default_factory=dict)  # further columns of the labels file
    simulated: bool = False
    stills: bool = False
    events: tuple[PlayerEvent, ...] = ()  # for the "look here" target

    @classmethod
    def of_stills(
        cls, person: str, device: Device, rows: Measurements, behaviours: Sequence[str], groups: dict[str, str]
    ) -> Clip:
        """One person's stills as one session, so that they share a baseline as frames would."""
        ticks = blank(len(rows) * _STILL_SECONDS * TICKS_PER_SECOND).reshape(len(rows), -1)
        ticks[:, : 3 * TICKS_PER_SECOND] = rows[:, None]
        ticks["width_px"], ticks["height_px"] = np.nanmedian(rows["width_px"]), np.nanmedian(rows["height_px"])
        spans = tuple(Span(i * _STILL_SECONDS + 1, i * _STILL_SECONDS + 2, b) for i, b in enumerate(behaviours))
        return cls(f"stills of {person}", person, DeviceFacts(device), ticks.ravel(), spans, groups, stills=True)

    @property
    def device(self) -> Device:
        return self.facts.device or Device.DESKTOP

    def under(self, behaviours: Collection[str], seconds: Floats | None = None) -> Bools:
        """Which of these moments, or by default which ticks, have one of the behaviours."""
        if seconds is None:
            seconds = (np.arange(len(self.rows)) + 0.5) / TICKS_PER_SECOND
        inside = np.zeros(seconds.shape, bool)
        for span in self.spans:
            if span.behaviour in behaviours:
                inside |= (span.start_seconds <= seconds) & (seconds < span.end_seconds)
        return inside

    def watching(self) -> Measurements:
        """The ticks in which the viewer does nothing but look at the screen."""
        return self.rows[self.under({"on_screen"}) & ~self.under(labels.DISTRACTED) & has_face(self.rows)]

    def pieces(self, profile: Profile) -> Iterator[Piece]:
        return pieces(Timeline.of(self.rows, self.facts, profile, self.events), 0, len(self.rows))


@dataclass(frozen=True)
class Aimed:
    """One sitting's stills with a known direction: of the head in degrees, or of the gaze as a place on the screen.

    Angles run to the picture's right and down. Places run from 0 to 1, from the viewer's top left.
    """

    person: str
    rows: Measurements
    x: Floats
    y: Floats


@dataclass(frozen=True)
class Footage:
    clips: tuple[Clip, ...] = ()
    head_poses: tuple[Aimed, ...] = ()
    screen_dots: tuple[Aimed, ...] = ()
    lens: tuple[Clip, ...] = ()  # stills in which only a look into the lens is `on_screen`; nothing is fitted on them

    @property
    def people(self) -> list[str]:
        return sorted(
            {clip.person for clip in self.clips} | {aimed.person for aimed in self.head_poses + self.screen_dots}
        )

    def without(self, person: str) -> Footage:
        return Footage(
            tuple(clip for clip in self.clips if clip.person != person),
            tuple(aimed for aimed in self.head_poses if aimed.person != person),
            tuple(aimed for aimed in self.screen_dots if aimed.person != person),
        )

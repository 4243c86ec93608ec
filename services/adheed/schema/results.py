"""What was found in a session."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import Field

from adheed.analytics.quality import Fault, Grade
from adheed.schema.base import Reply
from adheed.strictness import Open
from adheed.verdicts.device import Device
from adheed.verdicts.rule import State


class SessionVerdict(Reply):
    session: str
    exposure: int
    ad: str
    second: int
    state: Open[State]
    reasons: list[str]
    cause: str | None = None
    final: bool
    wandering: Annotated[float | None, Field(exclude_if=lambda value: value is None)] = None
    """The probability that the mind has been wandering, if the study has a model and there was enough gaze."""


class FollowedVerdict(SessionVerdict):
    cursor: str


class ExposureQuality(Reply):
    grade: Open[Grade]
    reasons: list[Open[Fault]]
    coverage: float
    """The share of exposed seconds that are measured."""
    frames_per_second: float | None
    eye_span_px: float | None
    face_luma: float | None


class Exposure(Reply):
    session: str
    number: int
    ad: str
    position: int
    """Of this ad among the session's ads, from 1."""
    viewing: int
    """1 for the first viewing of this ad in the session."""
    segments: dict[str, str]
    duration_seconds: float | None = None
    """The ad's, if the study or the player gave it."""
    exposed_seconds: int
    measured_seconds: int
    attentive_seconds: int
    gaze_validity: float
    """The share of the viewed time in which the eyes could be read."""
    quality: ExposureQuality
    device: Open[Device]
    calibrated: bool
    model_version: str
    profile_version: str


class Rescored(Reply):
    sessions: int
    model_version: str
    profile_version: str
    next: str | None = None
    """Pass it as `after` to go on. Null when the study is done."""


class LabelSpan(Reply):
    start_seconds: float
    end_seconds: float
    behaviour: str


class SessionMeasurements(Reply):
    """Everything that was taken from one session's video."""

    format: int = 1
    device: Open[Device]
    fields: list[str]
    ticks: list[int]
    """The tenth of a second that each row was taken in."""
    rows: list[list[float | None]]
    events: list[dict[str, Any]]
    labels: list[LabelSpan]


class LiveNow(Reply):
    session: str
    participant: str
    latest: SessionVerdict | None

"""What the API takes and gives about studies and sessions. The Python client uses the same classes."""

from __future__ import annotations

import re
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, Generic, Literal, Self, TypeVar
from urllib.parse import quote

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, HttpUrl, StringConstraints, model_validator

from adheed.analytics.quality import Grade, Quality
from adheed.measurements import MAX_SESSION_SECONDS
from adheed.verdicts.ad_clock import EventKind
from adheed.verdicts.device import Device
from adheed.verdicts.rule import State
from adheed.wandering.detector import Detector

MAX_ADS = 50
DEFAULT_CONSENT = (
    "This study uses your camera while you watch some short videos, to measure whether you are looking at the screen, "
    "speaking, yawning or have your eyes closed. It may also estimate where on the screen you look, and whether your "
    "mind wanders. The video is analysed as it arrives and is never recorded. Only numbers are kept, such as the "
    "direction of your head and eyes. No sound is taken. You can stop at any time."
)

Id = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")]
Name = Annotated[str, StringConstraints(min_length=1, max_length=200)]
Participant = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Segments = Annotated[dict[Name, Annotated[str, StringConstraints(max_length=200)]], Field(max_length=30)]
AdSeconds = Annotated[float, Field(ge=0, le=MAX_SESSION_SECONDS)]


def _web_address(text: str) -> str:
    """Checked, but kept as it was typed: it may have placeholders."""
    HttpUrl(text)
    return text


def _origin(text: str) -> str:
    url = HttpUrl(text)
    if url.path != "/" or url.query or url.fragment or url.username:
        raise ValueError("an origin is a scheme and a host, such as https://panel.example")
    return str(url).removesuffix("/")


Url = Annotated[str, StringConstraints(max_length=2000, pattern=r"^https?://"), AfterValidator(_web_address)]
Origin = Annotated[str, StringConstraints(max_length=200), AfterValidator(_origin)]


class Request(BaseModel):
    """A misspelt field is refused, not ignored."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class Reply(BaseModel):
    """An older client ignores the fields of a newer server."""

    model_config = ConfigDict(extra="ignore", use_attribute_docstrings=True)


Item = TypeVar("Item")


class Page(Reply, Generic[Item]):
    items: list[Item]
    next: str | None = None
    """Pass it as `after` for more. Null on the last page."""


class Problem(Reply):
    title: str
    status: int
    code: str
    detail: str


class Scene(Request):
    name: Name
    start_seconds: AdSeconds
    end_seconds: AdSeconds

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.end_seconds <= self.start_seconds:
            raise ValueError("a scene must end after it starts")
        return self


Share = Annotated[float, Field(ge=0, le=1)]


class Area(Request):
    """Of interest, in shares of the screen from its top left."""

    name: Annotated[str, StringConstraints(pattern=r"^[a-z0-9]+(_[a-z0-9]+)*$", max_length=40)]
    left: Share
    top: Share
    right: Share
    bottom: Share

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.right <= self.left or self.bottom <= self.top:
            raise ValueError("an area's right and bottom must be beyond its left and top")
        return self


def _named_once(areas: list[Area]) -> list[Area]:
    if len({area.name for area in areas}) < len(areas):
        raise ValueError("two areas have the same name")
    return areas


class NewAd(Request):
    name: Name
    url: Url | None = None
    """Loaded by the browser alone. Leave it out to upload the video, or to play it in a page of your own."""
    duration_seconds: AdSeconds | None = None
    scenes: Annotated[list[Scene], Field(max_length=200)] = []
    areas: Annotated[list[Area], Field(max_length=20), AfterValidator(_named_once)] = []


class Ad(NewAd, Reply):
    model_config = ConfigDict(extra="ignore")
    id: str
    media_type: str | None = None
    """Set once a video is uploaded."""

    @property
    def has_video(self) -> bool:
        return bool(self.url or self.media_type)

    @property
    def boxes(self) -> dict[str, tuple[float, float, float, float]]:
        return {area.name: (area.left, area.top, area.right, area.bottom) for area in self.areas}


class ConsentText(Request):
    version: Name = "default-1"
    text: Annotated[str, StringConstraints(min_length=1, max_length=20_000)] = DEFAULT_CONSENT


_PLACEHOLDERS = ("{participant}", "{code}")
_LIKE_A_PLACEHOLDER = re.compile(r"\$?\{+[^{}]*\}*|%7[Bb]\w+%7[Dd]|(?<==)\[[^\]&]+\]")


class Exits(Request):
    """Where the hosted page sends a participant. `{participant}` and `{code}` are filled in."""

    completed: Url | None = None
    declined: Url | None = None
    failed: Url | None = None
    completion_code: Name | None = None
    """For `{code}`. If not given, each session has a code of its own."""

    def filled(self, ending: str, participant: str, code: str) -> str | None:
        """The address for this ending. An abandoned visit leaves by `failed`."""
        address = {"completed": self.completed, "declined": self.declined}.get(ending, self.failed)
        for placeholder, value in zip(_PLACEHOLDERS, (participant, code), strict=True):
            address = address and address.replace(placeholder, quote(value, safe=""))
        return address

    def unknown_placeholders(self) -> list[str]:
        """What looks like a placeholder, ours misspelt or another tool's, and would be sent as it stands."""
        addresses = filter(None, (self.completed, self.declined, self.failed))
        return [found for one in addresses for found in _LIKE_A_PLACEHOLDER.findall(one) if found not in _PLACEHOLDERS]


class Probes(Request):
    """The hosted page asks whether the mind wandered, after a random time of viewing between these."""

    min_seconds: Annotated[float, Field(ge=2, le=3600)] = 30
    max_seconds: Annotated[float, Field(ge=2, le=3600)] = 60

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.max_seconds < self.min_seconds:
            raise ValueError("max_seconds is below min_seconds")
        return self


class StudySettings(Request):
    name: Name
    consent: ConsentText = ConsentText()
    exits: Exits = Exits()
    origins: Annotated[list[Origin], Field(max_length=20)] = []
    """Sites whose pages may use the JavaScript SDK. The hosted page needs none."""
    webhook_url: Url | None = None
    retention_days: Annotated[int, Field(ge=1, le=3650)] = 90
    allow_skipping: bool = False
    """Lets a browser complete its visit without playing each ad through. The hosted page then has a Skip button."""
    labelling: bool = False
    """Adds a minute in which the participant follows a dot and looks away, for `adheed evaluate`."""
    thresholds: dict[Literal["desktop", "mobile"], dict[str, float | tuple[float, float]]] = {}
    """Changes to the server's profile."""
    probes: Probes | None = None
    wandering_model: Detector | None = None
    """From `adheed wandering fit`, on a study's probes. Without one, no mind wandering is reported."""


class NewStudy(StudySettings):
    ads: Annotated[dict[Id, NewAd], Field(max_length=MAX_ADS)] = {}
    """By an id of your choice."""


class Study(StudySettings, Reply):
    model_config = ConfigDict(extra="ignore")
    id: str
    created_at: datetime
    ads: list[Ad]
    webhook_secret: str | None = None
    """Shown to platform keys."""


class NewSession(Request):
    participant: Participant
    """Your own id for them. It comes back in redirects and webhooks."""
    segments: Segments = {}
    link_hours: Annotated[float, Field(gt=0, le=24 * 60)] = 24 * 7


class Ending(StrEnum):
    COMPLETED = "completed"
    DECLINED = "declined"
    FAILED = "failed"
    ABANDONED = "abandoned"


class Consent(Reply):
    version: str
    text_sha256: str
    given_at: datetime
    recorded_by: Literal["participant", "platform"]


class Session(Reply):
    id: str
    study: str
    participant: str
    segments: dict[str, str]
    completion_code: str
    created_at: datetime
    link_expires_at: datetime
    opened_at: datetime | None = None
    consent: Consent | None = None
    ad_order: list[str] = []
    passed_camera_check: bool = False
    """Its video arrived, and it got as far as the dot or an ad, also by recording. Known once the session has ended."""
    ended_at: datetime | None = None
    ending: Ending | None = None
    quality: Grade | None = None
    """The worst grade of its exposures."""
    warnings: list[str] = []
    """What its sender should mend, such as video that came with no ad. Known once the session has ended."""
    link: str | None = None
    """The hosted page, for this participant alone. Shown to platform keys until consent is given."""
    link_token: str | None = None
    """The same, for the JavaScript SDK."""


class GivenConsent(Request):
    version: Name


class End(Request):
    ending: Literal["completed", "declined", "failed"] = "completed"


class VisitEnd(End):
    withdraw: bool | None = None
    """With `declined`: whether the participant means to take back consent that they gave, and lose what was measured.
    If not given, it is true until the visit has ended.
    """


class NewEvent(Request):
    """What the player did, for a WHIP sender with no data channel."""

    kind: EventKind
    ad: Annotated[str, StringConstraints(max_length=200)] = ""
    ad_seconds: AdSeconds = 0
    duration_seconds: AdSeconds = 0
    label: Annotated[str, StringConstraints(max_length=200)] = ""
    seconds_ago: Annotated[float, Field(ge=0, le=3600)] = 0
    """How long before this request it happened."""
    number: Annotated[int, Field(ge=0, lt=2**53)] = 0
    """If given, it rises from event to event, and one that is sent again counts once."""


class Verdict(Reply):
    session: str
    exposure: int
    ad: str
    second: int
    state: State
    reasons: list[str]
    cause: str | None = None
    final: bool
    wandering: Annotated[float | None, Field(exclude_if=lambda value: value is None)] = None
    """The probability that the mind has been wandering, if the study has a model and there was enough gaze."""


class FollowedVerdict(Verdict):
    cursor: str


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
    quality: Quality
    device: Device
    calibrated: bool
    model_version: str
    profile_version: str


class Uploaded(Reply):
    warnings: list[str]
    session: Session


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

    format: Literal[1] = 1
    device: Device
    fields: list[str]
    ticks: list[int]
    """The tenth of a second that each row was taken in."""
    rows: list[list[float | None]]
    events: list[dict[str, Any]]
    labels: list[LabelSpan]


class Person(Request):
    participant: Participant


class ExportedSession(Reply):
    session: Session
    exposures: list[Exposure]
    verdicts: list[Verdict]
    measurements: SessionMeasurements


class Export(Reply):
    participant: str
    sessions: list[ExportedSession]


class Receipt(Reply):
    """Proof of an erasure. It does not name the participant."""

    id: str
    erased_at: datetime
    sessions: list[str]
    files_scrubbed: bool
    """False if the store's files may still hold the data; erasing again tries again."""


class VisitAd(Reply):
    id: str
    url: str | None
    done: bool = False
    """It has been watched, in this window or another."""
    resume_seconds: float = 0
    """Where to play it from."""


class Visit(Reply):
    """What a participant's browser is told."""

    token: str
    token_seconds: int
    consent: ConsentText
    consented: bool
    ads: list[VisitAd]
    """In this participant's order, once they have consented."""
    target_shown: bool = False
    allow_skipping: bool = False
    labelling: bool
    probes: Probes | None
    ending: Ending | None
    redirect: str | None
    completion_code: str | None


class TryLink(Reply):
    link: str


class LiveNow(Reply):
    session: str
    participant: str
    latest: Verdict | None


class SegmentColumns(Request):
    id_column: Name | None = Field(None, description="The column of participants' ids, if it has no usual name.")
    column: Annotated[list[Name], Field(max_length=30)] = Field([], description="Import these, and no others.")


class Imported(Reply):
    sessions: int
    fields: list[str]
    unknown: list[str]
    """Lines whose participant has no session in this study: the first 1,000, and then how many more."""
    id_column: Annotated[str | None, Field(exclude_if=lambda value: value is None)] = None
    """The column that the ids were taken from, if it is not `participant`."""
    left_out: Annotated[dict[str, str], Field(exclude_if=lambda value: not value)] = {}
    """The columns that were not imported, if any, and why."""


class VideoAddress(Reply):
    url: str | None

"""Studies and their ads."""

from __future__ import annotations

import re
from datetime import datetime
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote

from pydantic import AfterValidator, ConfigDict, Field, HttpUrl, StringConstraints, model_validator

from adheed.schema.base import AdSeconds, Id, Name, Reply, Request
from adheed.wandering.detector import Detector

MAX_ADS = 50
DEFAULT_CONSENT = (
    "This study uses your camera while you watch some short videos, to measure whether you are looking at the screen, "
    "speaking, yawning or have your eyes closed. It may also estimate where on the screen you look, and whether your "
    "mind wanders. The video is analysed as it arrives and is never recorded. Only numbers are kept, such as the "
    "direction of your head and eyes. No sound is taken. You can stop at any time."
)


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
        if not address:
            return None
        for placeholder, value in zip(_PLACEHOLDERS, (participant, code), strict=True):
            address = address.replace(placeholder, quote(value, safe=""))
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


class Study(Reply):
    """Its settings are those of a new study."""

    name: str
    consent: ConsentText
    exits: Exits
    origins: list[str]
    webhook_url: str | None
    retention_days: int
    allow_skipping: bool = False
    labelling: bool
    thresholds: dict[str, dict[str, Any]]
    probes: Probes | None
    wandering_model: Annotated[Detector | dict[str, Any] | None, Field(union_mode="left_to_right")]
    id: str
    created_at: datetime
    ads: list[Ad]
    webhook_secret: str | None = None
    """Shown to platform keys."""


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

"""Sessions as a platform sees them, and visits as a browser does."""

from __future__ import annotations

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from adheed.analytics.quality import Grade
from adheed.schema.base import AdSeconds, Name, Participant, Reply, Request, Segments
from adheed.schema.studies import ConsentText, Probes
from adheed.strictness import Open
from adheed.verdicts.ad_clock import EventKind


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
    recorded_by: Open[Literal["participant", "platform"]]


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
    ending: Open[Ending] | None = None
    quality: Open[Grade] | None = None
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


class Uploaded(Reply):
    warnings: list[str]
    session: Session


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
    ending: Open[Ending] | None
    redirect: str | None
    completion_code: str | None


class TryLink(Reply):
    link: str

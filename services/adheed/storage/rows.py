"""The stored format: what each row holds. These are not the API's models, so that either can change alone.

Servers of two releases can share a store. So a row keeps the fields that it does not know, at every depth, and a
field that is added later needs a default.
"""

from __future__ import annotations

from datetime import datetime
from typing import Any

from adheed.analytics.exposure import ExposureSummary
from adheed.analytics.quality import Grade
from adheed.schema.roles import Role
from adheed.schema.sessions import Ending
from adheed.strictness import Open, Stored


class Meta(Stored):
    format: int
    secret: str  # signs tokens and webhooks, and keys the hashes of participants' ids
    restoring: bool = False


class KeyRecord(Stored):
    id: str
    tenant: str
    role: Role
    name: str
    created_at: datetime


class SceneRecord(Stored):
    name: str
    start_seconds: float
    end_seconds: float


class AreaRecord(Stored):
    name: str
    left: float
    top: float
    right: float
    bottom: float


class AdRecord(Stored):
    id: str
    name: str
    url: str | None
    duration_seconds: float | None
    scenes: list[SceneRecord]
    areas: list[AreaRecord]
    media_type: str | None = None


class ConsentTextRecord(Stored):
    version: str
    text: str


class ExitsRecord(Stored):
    completed: str | None
    declined: str | None
    failed: str | None
    completion_code: str | None


class ProbesRecord(Stored):
    min_seconds: float
    max_seconds: float


class StudyRecord(Stored):
    id: str
    created_at: datetime
    name: str
    ads: list[AdRecord]
    consent: ConsentTextRecord
    exits: ExitsRecord
    origins: list[str]
    webhook_url: str | None
    retention_days: int
    labelling: bool
    thresholds: dict[str, dict[str, Any]]
    probes: ProbesRecord | None
    wandering_model: dict[str, Any] | None  # a `Detector`, which has a format of its own
    allow_skipping: bool = False


class ConsentRecord(Stored):
    version: str
    text_sha256: str
    given_at: datetime
    recorded_by: str


class SessionRecord(Stored):
    """The only row that holds a participant's id."""

    id: str
    study: str
    participant: str
    segments: dict[str, str]
    completion_code: str
    created_at: datetime
    link_expires_at: datetime
    opened_at: datetime | None = None
    consent: ConsentRecord | None = None
    ad_order: list[str] = []
    passed_camera_check: bool = False
    ended_at: datetime | None = None
    ending: Open[Ending] | None = None
    quality: Open[Grade] | None = None
    warnings: list[str] = []
    nonce: str = ""  # a browser's token is good only while it has this
    request: str | None = None  # its row in REQUESTS
    log_after: int = 0  # the end of its study's log at consent: its verdicts all come later
    exposures: list[tuple[str, int]] = []


class ExposureRecord(ExposureSummary):
    session: str
    person: str  # a keyed hash, to pair one participant's exposures
    consented_at: float | None = None  # orders one participant's sessions
    segments: dict[str, str]


class ReceiptRecord(Stored):
    id: str
    erased_at: datetime
    sessions: list[str]
    files_scrubbed: bool

"""A participant's export and erasure."""

from __future__ import annotations

from datetime import datetime

from adheed.schema.base import Participant, Reply, Request
from adheed.schema.results import Exposure, SessionMeasurements, SessionVerdict
from adheed.schema.sessions import Session


class Person(Request):
    participant: Participant


class ExportedSession(Reply):
    session: Session
    exposures: list[Exposure]
    verdicts: list[SessionVerdict]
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

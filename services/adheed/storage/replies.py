"""Stored rows, as the API shows them. Whatever a reply does not declare stays in the store."""

from __future__ import annotations

from adheed.schema.privacy import Receipt
from adheed.schema.results import Exposure, SessionVerdict
from adheed.schema.sessions import Session
from adheed.schema.studies import Study
from adheed.storage.rows import ExposureRecord, ReceiptRecord, SessionRecord, StudyRecord
from adheed.verdicts.rule import State, Verdict


def study(record: StudyRecord) -> Study:
    return Study.model_validate(record.model_dump(), extra="ignore")


def session(record: SessionRecord) -> Session:
    return Session.model_validate(record, from_attributes=True)


def exposure(record: ExposureRecord) -> Exposure:
    states = record.states()
    counts = {
        "exposed_seconds": len(states),
        "measured_seconds": len(states) - states.count(State.UNMEASURED),
        "attentive_seconds": states.count(State.ATTENTIVE),
    }
    return Exposure.model_validate(dict(record) | counts, from_attributes=True)


def verdict(session_id: str, decided: Verdict) -> SessionVerdict:
    return SessionVerdict.model_validate(decided.to_json() | {"session": session_id})


def receipt(record: ReceiptRecord) -> Receipt:
    return Receipt.model_validate(record, from_attributes=True)

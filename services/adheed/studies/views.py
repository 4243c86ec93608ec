"""Stored rows, as the API shows them."""

from __future__ import annotations

from adheed.studies import models
from adheed.studies.records import ExposureRecord, SessionRecord
from adheed.verdicts.rule import State, Verdict


def session(record: SessionRecord) -> models.Session:
    return models.Session.model_construct(**{name: getattr(record, name) for name in models.Session.model_fields})


def exposure(record: ExposureRecord) -> models.Exposure:
    states = record.states()
    return models.Exposure(
        exposed_seconds=len(states),
        measured_seconds=len(states) - states.count(State.UNMEASURED),
        attentive_seconds=states.count(State.ATTENTIVE),
        **dict(record),
    )


def verdict(session_id: str, decided: Verdict) -> models.Verdict:
    return models.Verdict.model_validate(decided.to_json() | {"session": session_id})

"""Studies and their settings."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

from pydantic import ValidationError

from adheed.errors import ConflictError, InputError, NotFoundError, explain
from adheed.schema.base import Page
from adheed.schema.roles import Role
from adheed.schema.studies import Ad, Exits, NewStudy, Study, StudySettings
from adheed.storage import base, chunks, idempotency, records, replies
from adheed.storage.base import Step
from adheed.storage.records import TENANTS, Records, SessionRef, StudyRef
from adheed.storage.rows import StudyRecord
from adheed.studies.access import Caller
from adheed.studies.webhooks import Webhooks
from adheed.verdicts import profile as profiles
from adheed.verdicts.profile import Profile
from adheed.wandering.detector import Detector
from adheed.wandering.session import Areas, Estimator, known_features

_MAX_PROFILES = 64


class Catalog:
    def __init__(self, data: Records, profile: Profile, webhooks: Webhooks) -> None:
        self._data = data
        self._profile = profile
        self._webhooks = webhooks
        self._profiles: dict[str, Profile] = {}

    async def create(self, caller: Caller, new: NewStudy, key: str | None) -> Study:
        caller.must_be_platform()
        ads = [Ad(id=ad_id, **dict(ad)) for ad_id, ad in new.ads.items()]
        self._check(new, ads)
        _check_exits(new.exits)

        def steps(study: str, _: str | None) -> list[Step]:
            fields: dict[str, Any] = new.model_dump() | {"ads": [ad.model_dump() for ad in ads]}
            return [records.put(caller.study(study).key, StudyRecord(id=study, created_at=records.now(), **fields))]

        return await self.get(caller, await idempotency.create(self._data, caller.tenant, key, new, "stu", steps))

    async def load(self, ref: StudyRef) -> Study:
        record, _ = await self._data.read(ref.key, StudyRecord, "study")
        return replies.study(record)

    async def update(self, ref: StudyRef, apply: Callable[[StudyRecord], None]) -> Study:
        return replies.study(await self._data.update(ref.key, StudyRecord, "study", apply))

    async def get(self, caller: Caller, study: str) -> Study:
        return self._shown(caller, await self.load(caller.study(study)))

    async def page(self, caller: Caller, after: str, limit: int) -> Page[Study]:
        page = await self._data.page(records.studies_of(caller.tenant), StudyRecord, after, limit)
        return Page(items=[self._shown(caller, replies.study(record)) for record in page.items], next=page.next)

    async def of_all_tenants(self) -> AsyncIterator[tuple[StudyRef, StudyRecord]]:
        async for tenant, _ in base.rows(self._data.store, TENANTS):
            async for record in self._data.each(records.studies_of(tenant), StudyRecord):
                yield StudyRef(tenant, record.id), record

    async def change(self, caller: Caller, study: str, changes: dict[str, Any]) -> Study:
        """Each field that is given replaces the old one whole."""
        caller.must_be_platform()

        def apply(record: StudyRecord) -> None:
            old = replies.study(record)
            try:
                new = StudySettings.model_validate(old.model_dump(include=set(StudySettings.model_fields)) | changes)
            except ValidationError as error:
                raise InputError(explain(error.errors())) from error
            self._check(new, old.ads)
            if new.exits != old.exits:
                _check_exits(new.exits)
            if new.consent.text != old.consent.text and new.consent.version == old.consent.version:
                raise ConflictError("a new consent text needs a new version", "consent_version_reused")
            changed = StudyRecord(**record.model_dump() | new.model_dump(include=set(changes)))
            for name in changes:
                setattr(record, name, getattr(changed, name))

        return self._shown(caller, await self.update(caller.study(study), apply))

    async def past(self, ref: SessionRef, study: Study) -> chunks.Past:
        """What a session has stored, under the study's thresholds and its ads' lengths as they are now."""
        durations = {ad.id: ad.duration_seconds for ad in study.ads if ad.duration_seconds}
        return await chunks.load(self._data.store, ref, self.profile_of(study), durations)

    def profile_of(self, study: Study | StudySettings) -> Profile:
        key = repr(study.thresholds)
        if key not in self._profiles:
            if len(self._profiles) >= _MAX_PROFILES:
                self._profiles.clear()
            self._profiles[key] = profiles.changed(self._profile, dict(study.thresholds.items()))
        return self._profiles[key]

    def _check(self, settings: StudySettings, ads: Sequence[Ad]) -> None:
        self.profile_of(settings)
        if model := settings.wandering_model:
            if not model.window_seconds:
                raise InputError(
                    "wandering_model was not fitted on a study's probes, so its features would not be ours"
                )
            if unknown := model.scales.keys() - known_features(areas_of(ads)):
                raise InputError(f"wandering_model needs {min(unknown)!r}, which this study's sessions cannot give")
        if settings.webhook_url:
            self._webhooks.check(settings.webhook_url)

    def _shown(self, caller: Caller, study: Study) -> Study:
        if caller.role is Role.PLATFORM:
            return study.model_copy(update={"webhook_secret": self._webhooks.secret(study.id)})
        # A webhook's address and a completion code can be secrets too.
        return study.model_copy(update={"webhook_url": None, "exits": Exits()})


def _check_exits(exits: Exits) -> None:
    if unknown := exits.unknown_placeholders():
        raise InputError(
            f"exits: {unknown[0]} would be sent as it stands; only {{participant}} and {{code}} are filled in"
        )


def areas_of(ads: Sequence[Ad]) -> Areas:
    return {ad.id: ad.boxes for ad in ads}


def estimator_of(study: Study) -> Estimator | None:
    """None also for a kind of model that only a later release knows."""
    model = study.wandering_model
    return Estimator(model, areas_of(study.ads)) if isinstance(model, Detector) else None


def ad_of(study: Study, ad_id: str) -> Ad:
    for ad in study.ads:
        if ad.id == ad_id:
            return ad
    others = ", ".join(ad.id for ad in study.ads) or "none"
    raise NotFoundError(f"the study has no ad {ad_id!r}; it has {others}", "ad_not_found")

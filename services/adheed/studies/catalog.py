"""Studies and their ads."""

from __future__ import annotations

import asyncio
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from adheed.errors import ConflictError, InputError, NotFoundError, explain
from adheed.ingest import ad_video
from adheed.studies import idempotency, records
from adheed.studies.access import Access, Caller, Purpose, Token
from adheed.studies.models import MAX_ADS, Ad, NewAd, NewStudy, Page, Study, StudySettings
from adheed.studies.receiving import receive
from adheed.studies.records import Records, StudyRef
from adheed.studies.roles import Role
from adheed.studies.webhooks import Webhooks
from adheed.verdicts import profile as profiles
from adheed.verdicts.profile import Profile
from adheed.wandering.session import Areas, Estimator, known_features

_MAX_PROFILES = 64


class Catalog:
    def __init__(self, data: Records, profile: Profile, media: Path, webhooks: Webhooks) -> None:
        self._data, self._profile, self._media, self._webhooks = data, profile, media, webhooks
        self._profiles: dict[str, Profile] = {}

    async def create(self, caller: Caller, new: NewStudy, key: str | None) -> Study:
        caller.must_be_platform()
        ads = [Ad(id=ad_id, **dict(ad)) for ad_id, ad in new.ads.items()]
        self._check(new, ads)

        def steps(study: str, _: str | None) -> list[Any]:
            fields = dict(new) | {"id": study, "created_at": records.now(), "ads": ads}
            return [records.put(caller.study(study).key, Study.model_validate(fields))]

        return await self.get(caller, await idempotency.create(self._data, caller.tenant, key, new, "stu", steps))

    async def load(self, ref: StudyRef) -> Study:
        return (await self._data.read(ref.key, Study, "study"))[0]

    async def get(self, caller: Caller, study: str) -> Study:
        return self._shown(caller, await self.load(caller.study(study)))

    async def page(self, caller: Caller, after: str, limit: int) -> Page[Study]:
        page = await self._data.page(records.studies_of(caller.tenant), Study, after, limit)
        return Page(items=[self._shown(caller, study) for study in page.items], next=page.next)

    async def change(self, caller: Caller, study: str, changes: dict[str, Any]) -> Study:
        """Each field that is given replaces the old one whole."""

        def apply(old: Study) -> None:
            try:
                new = StudySettings.model_validate(
                    {name: getattr(old, name) for name in StudySettings.model_fields} | changes
                )
            except ValidationError as error:
                raise InputError(explain(error.errors())) from error
            self._check(new, old.ads)
            if new.consent.text != old.consent.text and new.consent.version == old.consent.version:
                raise ConflictError("a new consent text needs a new version", "consent_version_reused")
            for name, value in new:
                setattr(old, name, value)

        return self._shown(caller, await self._update(caller, study, apply))

    async def put_ad(self, caller: Caller, study: str, ad_id: str, new: NewAd) -> Ad:
        """An uploaded video stays."""

        def apply(old: Study) -> None:
            ads = {ad.id: ad for ad in old.ads}
            if ad_id not in ads and len(ads) >= MAX_ADS:
                raise ConflictError(f"a study can have at most {MAX_ADS} ads", "too_many_ads")
            was = ads.get(ad_id)
            kept = (
                {"media_type": was.media_type, "duration_seconds": was.duration_seconds}
                if was and was.media_type
                else {}
            )
            old.ads = list((ads | {ad_id: Ad.model_validate(dict(new) | kept | {"id": ad_id})}).values())

        return ad_of(await self._update(caller, study, apply), ad_id)

    async def upload_ad(self, caller: Caller, study: str, ad_id: str, content: AsyncIterator[bytes]) -> Ad:
        caller.must_be_platform()
        ad_of(await self.load(caller.study(study)), ad_id)
        target = self.media_file(caller.study(study), ad_id)
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            arriving = Path(scratch) / "ad"
            with arriving.open("wb") as file:
                await receive(content, file)
            media_type, seconds = await asyncio.to_thread(ad_video.inspect, arriving)
            arriving.replace(target)

        def apply(old: Study) -> None:
            ad = ad_of(old, ad_id)
            ad.media_type, ad.duration_seconds, ad.url = media_type, seconds, None

        return ad_of(await self._update(caller, study, apply), ad_id)

    def media_file(self, ref: StudyRef, ad_id: str) -> Path:
        return media_file(self._media, ref, ad_id)

    def remove_media(self, ref: StudyRef) -> None:
        shutil.rmtree(self._media / ref.study, ignore_errors=True)

    def profile_of(self, study: StudySettings) -> Profile:
        if (key := repr(study.thresholds)) not in self._profiles:
            if len(self._profiles) >= _MAX_PROFILES:
                self._profiles.clear()
            self._profiles[key] = profiles.changed(self._profile, dict(study.thresholds.items()))
        return self._profiles[key]

    async def _update(self, caller: Caller, study: str, apply: Callable[[Study], None]) -> Study:
        caller.must_be_platform()
        return await self._data.update(caller.study(study).key, Study, "study", apply)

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
        return study.model_copy(update={"webhook_url": None, "exits": type(study.exits)()})


def media_file(media: Path, ref: StudyRef, ad_id: str) -> Path:
    # In hex, since ids may differ only by case and some file systems do not.
    return media / ref.study / ad_id.encode().hex()


def video_address(access: Access, ref: StudyRef, ad: Ad) -> str | None:
    """An uploaded ad's lasts 15 minutes."""
    return ad.url or (f"/media/{access.sign(Token(Purpose.MEDIA, *ref, ad.id))}" if ad.media_type else None)


def areas_of(ads: Sequence[Ad]) -> Areas:
    return {ad.id: ad.boxes for ad in ads}


def estimator_of(study: Study) -> Estimator | None:
    return Estimator(study.wandering_model, areas_of(study.ads)) if study.wandering_model else None


def ad_of(study: Study, ad_id: str) -> Ad:
    for ad in study.ads:
        if ad.id == ad_id:
            return ad
    others = ", ".join(ad.id for ad in study.ads) or "none"
    raise NotFoundError(f"the study has no ad {ad_id!r}; it has {others}", "ad_not_found")

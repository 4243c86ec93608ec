"""Studies and their ads."""

from __future__ import annotations

import asyncio
import filecmp
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from adheed.errors import ConflictError, InputError, NotFoundError, explain
from adheed.ingest import ad_video
from adheed.store import base
from adheed.studies import chunks, idempotency, records
from adheed.studies.access import Access, Caller, Purpose, Token
from adheed.studies.lease import LeaseRecord
from adheed.studies.models import MAX_ADS, Ad, Exits, NewAd, NewStudy, Page, Study, StudySettings
from adheed.studies.receiving import receive
from adheed.studies.records import LEASES, TENANTS, Records, SessionRef, StudyRef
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
        _check_exits(new.exits)

        def steps(study: str, _: str | None) -> list[Any]:
            fields = dict(new) | {"id": study, "created_at": records.now(), "ads": ads}
            return [records.put(caller.study(study).key, Study.model_validate(fields))]

        return await self.get(caller, await idempotency.create(self._data, caller.tenant, key, new, "stu", steps))

    async def load(self, ref: StudyRef) -> Study:
        return (await self._data.read(ref.key, Study, "study"))[0]

    async def of_all_tenants(self) -> AsyncIterator[tuple[StudyRef, Study]]:
        async for tenant, _ in base.rows(self._data.store, TENANTS):
            async for study in self._data.each(records.studies_of(tenant), Study):
                yield StudyRef(tenant, study.id), study

    async def past(self, ref: SessionRef, study: Study) -> chunks.Past:
        """What a session has stored, under the study's thresholds and its ads' lengths as they are now."""
        durations = {ad.id: ad.duration_seconds for ad in study.ads if ad.duration_seconds}
        return await chunks.load(self._data.store, ref, self.profile_of(study), durations)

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
            if new.exits != old.exits:
                _check_exits(new.exits)
            if new.consent.text != old.consent.text and new.consent.version == old.consent.version:
                raise ConflictError("a new consent text needs a new version", "consent_version_reused")
            for name, value in new:
                setattr(old, name, value)

        return self._shown(caller, await self._update(caller, study, apply))

    async def put_ad(self, caller: Caller, study: str, ad_id: str, new: NewAd, same_video: bool = False) -> Ad:
        """An uploaded video stays. `same_video` is the caller's word that a new `url` has the old creative."""
        caller.must_be_platform()
        found = await self.load(caller.study(study))
        if not same_video and any(ad.id == ad_id and ad.has_video and ad.url != new.url for ad in found.ads):
            await self._check_unseen(caller.study(study), found, ad_id)

        def apply(old: Study) -> None:
            ads = {ad.id: ad for ad in old.ads}
            if ad_id not in ads and len(ads) >= MAX_ADS:
                raise ConflictError(f"a study can have at most {MAX_ADS} ads", "too_many_ads")
            ad = Ad(id=ad_id, **dict(new))
            if (was := ads.get(ad_id)) and was.media_type:
                ad.media_type = was.media_type
                ad.duration_seconds = was.duration_seconds
            ads[ad_id] = ad
            old.ads = list(ads.values())

        return ad_of(await self._update(caller, study, apply), ad_id)

    async def upload_ad(
        self, caller: Caller, study: str, ad_id: str, content: AsyncIterator[bytes], same_video: bool = False
    ) -> Ad:
        caller.must_be_platform()
        ref = caller.study(study)
        ad_of(await self.load(ref), ad_id)
        target = self.media_file(ref, ad_id)
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            arriving = Path(scratch) / "ad"
            with arriving.open("wb") as file:
                await receive(content, file)
            media_type, seconds = await asyncio.to_thread(ad_video.inspect, arriving)
            found = await self.load(ref)
            was = ad_of(found, ad_id)
            if was.has_video and not same_video:
                is_a_retry = (
                    not was.url and target.exists() and await asyncio.to_thread(filecmp.cmp, arriving, target, False)
                )
                if not is_a_retry:
                    await self._check_unseen(ref, found, ad_id)
            arriving.replace(target)

        def apply(old: Study) -> None:
            ad = ad_of(old, ad_id)
            ad.media_type = media_type
            ad.duration_seconds = seconds
            ad.url = None

        return ad_of(await self._update(caller, study, apply), ad_id)

    async def _check_unseen(self, ref: StudyRef, study: Study, ad_id: str) -> None:
        """Or two creatives would share one curve."""
        if await self._has_viewers(ref, study, ad_id):
            raise ConflictError(
                f"the ad {ad_id} has been watched, so its video cannot change; add the new one as another ad. "
                "If it is the same creative, pass same_video=true",
                "ad_has_exposures",
            )

    async def _has_viewers(self, ref: StudyRef, study: Study, ad_id: str) -> bool:
        prefix = f"{ad_id}."
        if any(row.startswith(prefix) for row, _ in await self._data.store.scan(ref.table("exposures"), prefix, 1)):
            return True
        async for lease in self._data.each(LEASES, LeaseRecord):  # Sessions under way have no exposures yet.
            if lease.ref.parent == ref:
                timeline = (await self.past(lease.ref, study)).timeline
                if any(event.ad == ad_id for event in timeline.events):
                    return True
        return False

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


def _check_exits(exits: Exits) -> None:
    if unknown := exits.unknown_placeholders():
        raise InputError(
            f"exits: {unknown[0]} would be sent as it stands; only {{participant}} and {{code}} are filled in"
        )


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

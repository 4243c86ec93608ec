"""A study's ads, and their videos."""

from __future__ import annotations

import asyncio
import filecmp
import shutil
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

from adheed.errors import ConflictError, NotFoundError
from adheed.ingest import ad_video
from adheed.ingest.receiving import receive
from adheed.schema.studies import MAX_ADS, Ad, NewAd, Study
from adheed.storage import media
from adheed.storage.lease import LeaseRecord
from adheed.storage.records import LEASES, Records, StudyRef
from adheed.storage.rows import AdRecord, StudyRecord
from adheed.studies.access import Access, Caller, Purpose, Token
from adheed.studies.catalog import Catalog, ad_of


class Ads:
    def __init__(self, data: Records, access: Access, catalog: Catalog, media_folder: Path) -> None:
        self._data = data
        self._access = access
        self._catalog = catalog
        self._media = media_folder

    async def put(self, caller: Caller, study: str, ad_id: str, new: NewAd, same_video: bool = False) -> Ad:
        """An uploaded video stays. `same_video` is the caller's word that a new `url` has the old creative."""
        caller.must_be_platform()
        ref = caller.study(study)
        found = await self._catalog.load(ref)
        if not same_video and any(ad.id == ad_id and ad.url != new.url for ad in found.ads):
            await self._check_unseen(ref, found, ad_id)

        def apply(record: StudyRecord) -> None:
            ads = {ad.id: ad.model_dump() for ad in record.ads}
            if ad_id not in ads and len(ads) >= MAX_ADS:
                raise ConflictError(f"a study can have at most {MAX_ADS} ads", "too_many_ads")
            fields = ads.setdefault(ad_id, {"id": ad_id})
            fields |= new.model_dump(exclude={"duration_seconds"} if fields.get("media_type") else None)
            record.ads = [AdRecord(**one) for one in ads.values()]

        return ad_of(await self._catalog.update(ref, apply), ad_id)

    async def upload(
        self, caller: Caller, study: str, ad_id: str, content: AsyncIterator[bytes], same_video: bool = False
    ) -> Ad:
        caller.must_be_platform()
        ref = caller.study(study)
        ad_of(await self._catalog.load(ref), ad_id)
        target = media.ad_file(self._media, ref, ad_id)
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            arriving = Path(scratch) / "ad"
            with arriving.open("wb") as file:
                await receive(content, file)
            media_type, seconds = await asyncio.to_thread(ad_video.inspect, arriving)
            found = await self._catalog.load(ref)
            was = ad_of(found, ad_id)
            is_a_retry = not was.url and await asyncio.to_thread(_same_content, arriving, target)
            if not (same_video or is_a_retry):
                await self._check_unseen(ref, found, ad_id)
            arriving.replace(target)

        def apply(record: StudyRecord) -> None:
            (ad,) = (ad for ad in record.ads if ad.id == ad_id)
            ad.media_type = media_type
            ad.duration_seconds = seconds
            ad.url = None

        return ad_of(await self._catalog.update(ref, apply), ad_id)

    def address(self, ref: StudyRef, ad: Ad) -> str | None:
        """Where a browser can load it. An uploaded ad's address lasts 15 minutes."""
        if ad.url or not ad.media_type:
            return ad.url
        return f"/media/{self._access.sign(Token(Purpose.MEDIA, *ref, ad.id))}"

    async def address_of(self, ref: StudyRef, ad_id: str) -> str | None:
        return self.address(ref, ad_of(await self._catalog.load(ref), ad_id))

    async def video(self, signed: str) -> tuple[Path, str | None]:
        """The file and media type behind an address."""
        token = self._access.verify(signed, Purpose.MEDIA)
        ref = StudyRef(token.tenant, token.study)
        ad = ad_of(await self._catalog.load(ref), token.subject)
        file = media.ad_file(self._media, ref, ad.id)
        if not file.is_file():
            raise NotFoundError("the ad's video is not in this server's media folder", "ad_not_found")
        return file, ad.media_type

    def remove_videos(self, ref: StudyRef) -> None:
        shutil.rmtree(media.study_folder(self._media, ref), ignore_errors=True)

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
                timeline = (await self._catalog.past(lease.ref, study)).timeline
                if any(event.ad == ad_id for event in timeline.events):
                    return True
        return False


def _same_content(new: Path, old: Path) -> bool:
    return old.exists() and filecmp.cmp(new, old, shallow=False)

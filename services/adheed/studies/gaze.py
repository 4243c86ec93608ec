"""A study's gaze: heatmaps, thought probes, and the curve of mind wandering."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator

from adheed import tables
from adheed.analytics import gaze_map, wandering_curve
from adheed.analytics.table import Selection
from adheed.measurements import MAX_SESSION_SECONDS
from adheed.studies import chunks, models
from adheed.studies.access import Caller
from adheed.studies.analysis import Analysis
from adheed.studies.catalog import Catalog, ad_of, areas_of
from adheed.studies.records import Records, SessionRecord
from adheed.verdicts.device import Device
from adheed.wandering import session as sessions


class Gaze:
    def __init__(self, data: Records, catalog: Catalog, analysis: Analysis) -> None:
        self._data, self._catalog, self._analysis = data, catalog, analysis

    async def heatmaps(self, caller: Caller, study_id: str, ad_id: str, selection: Selection) -> models.Heatmaps:
        ad = ad_of(await self._catalog.load(caller.study(study_id)), ad_id)
        chosen = await self._analysis.choose(caller.study(study_id), ad, selection, keep=("gaze", "device"))
        areas = areas_of([ad])[ad.id]
        spans = [(ad.name, 0.0, ad.duration_seconds or MAX_SESSION_SECONDS)]
        spans += [(scene.name, scene.start_seconds, scene.end_seconds) for scene in ad.scenes]

        def work() -> list[models.GroupHeatmaps]:
            found = []
            for group in chosen.groups:
                stored = [gaze or "" for gaze, device in group.kept if device == Device.DESKTOP]
                whole, *scenes = (gaze_map.summarise(name, stored, start, end, areas) for name, start, end in spans)
                counts = {"exposures": len(stored), "phones_left_out": len(group.kept) - len(stored)}
                found.append(models.GroupHeatmaps(group=group.name, whole=whole, scenes=scenes, **counts))
            return found

        errors = dict(zip(("error_across", "error_down"), gaze_map.ERROR, strict=True))
        groups = await asyncio.to_thread(work)
        return models.Heatmaps(ad=ad_id, groups=groups, left_out=chosen.left_out, versions=chosen.versions, **errors)

    async def wandering(
        self, caller: Caller, study_id: str, ad_id: str, selection: Selection
    ) -> models.WanderingCurves:
        study = await self._catalog.load(caller.study(study_id))
        ad = ad_of(study, ad_id)
        if not (model := study.wandering_model):
            return models.WanderingCurves(ad=ad_id, curves=[], model_auc=None, left_out={}, versions=[])
        chosen = await self._analysis.choose(caller.study(study_id), ad, selection, keep=("wandering",))

        def work() -> list[models.WanderingCurve]:
            found = []
            for group in chosen.groups:
                current = [one["values"] for (one,) in group.kept if one and one["model"] == model.version]
                points = wandering_curve.curve(current, group.seconds.exposed.shape[1])
                found.append(
                    models.WanderingCurve(group=group.name, points=points, to_rescore=len(group.kept) - len(current))
                )
            return found

        curves = await asyncio.to_thread(work)
        return models.WanderingCurves(
            ad=ad_id, curves=curves, model_auc=model.auc, left_out=chosen.left_out, versions=chosen.versions
        )

    async def probes(self, caller: Caller, study_id: str, window_seconds: int) -> AsyncIterator[bytes]:
        """CSV for `adheed wandering`. `person` is a keyed hash, with a letter so that no spreadsheet reads a number."""
        ref = caller.study(study_id)
        study = await self._catalog.load(ref)
        areas, profile = areas_of(study.ads), self._catalog.profile_of(study)
        blank = dict.fromkeys(
            ("person", "session", "ad", "label", "window_seconds", *sorted(sessions.known_features(areas)))
        )
        yield tables.write([blank]).partition("\n")[0].encode() + b"\n"
        async for session in self._data.each(ref.table("sessions"), SessionRecord):
            timeline = (await chunks.load(self._data.store, ref.session(session.id), profile)).timeline
            person = "p" + self._data.pairing(ref.tenant, session.participant)
            about = blank | {"person": person, "session": session.id, "window_seconds": window_seconds}
            found = await asyncio.to_thread(list, sessions.probes(timeline, areas, window_seconds))
            rows = [about | {"ad": f"ad {ad}", "label": int(label)} | values for ad, label, values in found]
            yield tables.write(rows, header=False).encode()

"""How each answer follows from the exposures that were chosen."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from adheed.analytics import gaze_map, wandering_curve
from adheed.analytics.comparison import Parts, compare
from adheed.analytics.curves import curve
from adheed.analytics.measures import measure
from adheed.analytics.seconds import Tick, second_at
from adheed.analytics.table import Chosen, Group
from adheed.errors import InputError
from adheed.measurements import MAX_SESSION_SECONDS, TICKS_PER_SECOND
from adheed.schema.reports import (
    AdMeasures,
    ComparedSelection,
    Comparison,
    Curves,
    GroupCurve,
    GroupHeatmaps,
    GroupMeasures,
    Heatmaps,
    WanderingCurve,
    WanderingCurves,
)
from adheed.schema.studies import Ad, Scene, Study
from adheed.spelling import folded
from adheed.verdicts.device import Device
from adheed.wandering.detector import Detector

# The fields of an exposure that each answer needs, besides the signals.
MEASURES_READ = ("ticks",)
HEATMAPS_READ = ("gaze", "device", "ticks")
WANDERING_READS = ("wandering",)


def curves(ad: Ad, chosen: Chosen) -> Curves:
    found = [
        GroupCurve(group=group.name, exposures=len(group.people), points=curve(group.seconds))
        for group in chosen.groups
    ]
    return Curves(curves=found, values=chosen.values, **_about(ad, chosen))


def measures(ad: Ad, chosen: Chosen) -> AdMeasures:
    found = []
    for group in chosen.groups:
        whole, *scenes = (measure(name, group, start, end) for name, start, end in _whole_and_scenes(ad, chosen))
        found.append(GroupMeasures(group=group.name, whole=whole, scenes=scenes))
    return AdMeasures(groups=found, **_about(ad, chosen))


def heatmaps(ad: Ad, chosen: Chosen) -> Heatmaps:
    found = [_group_heatmaps(ad, chosen, group) for group in chosen.groups]
    across, down = gaze_map.ERROR
    return Heatmaps(groups=found, error_across=across, error_down=down, **_about(ad, chosen))


def _group_heatmaps(ad: Ad, chosen: Chosen, group: Group) -> GroupHeatmaps:
    assert group.ticks is not None
    desktops = [row for row, (_, device) in enumerate(group.kept) if device == Device.DESKTOP]
    stored = [group.kept[row][0] for row in desktops]
    # The second must be attentive as well as the tick, so that a heatmap never says more than the curve.
    attended = (group.ticks == Tick.SCREEN)[desktops]
    attended &= np.repeat(group.seconds.attentive[desktops], TICKS_PER_SECOND, axis=1)[:, : attended.shape[1]]
    whole, *scenes = (
        gaze_map.summarise(name, stored, attended, start, end, ad.boxes)
        for name, start, end in _whole_and_scenes(ad, chosen)
    )
    phones = len(group.kept) - len(stored)
    return GroupHeatmaps(group=group.name, exposures=len(stored), phones_left_out=phones, whole=whole, scenes=scenes)


def wandering(model: Detector, ad: Ad, chosen: Chosen) -> WanderingCurves:
    found = []
    for group in chosen.groups:
        current = [one["values"] for (one,) in group.kept if one and one["model"] == model.version]
        points = wandering_curve.curve(current, chosen.ad_seconds)
        found.append(WanderingCurve(group=group.name, points=points, to_rescore=len(group.kept) - len(current)))
    return WanderingCurves(model_auc=model.auc, curves=found, **_about(ad, chosen))


def ads_to_compare(study: Study, selection: ComparedSelection) -> list[Ad]:
    """Where none are named: all of them, or all that have the scene."""
    return [ad for ad in study.ads if selection.scene and _scene(ad, selection.scene)] or study.ads


def compare_ads(ads: Sequence[Ad], chosen: Mapping[str, Chosen], selection: ComparedSelection) -> Comparison:
    groups = {ad.id: chosen[ad.id].everyone for ad in ads}
    seconds = {ad.id: _compared_seconds(ad, chosen[ad.id], selection) for ad in ads}
    return _comparison(groups, Parts(seconds, selection.scene), [chosen[ad.id] for ad in ads])


def compare_groups(ad: Ad, chosen: Chosen, selection: ComparedSelection) -> Comparison:
    groups = {group.name: group for group in chosen.groups}
    seconds = dict.fromkeys(groups, _compared_seconds(ad, chosen, selection))
    return _comparison(groups, Parts(seconds, selection.scene), [chosen])


def _comparison(groups: Mapping[str, Group], parts: Parts, chosen: Iterable[Chosen]) -> Comparison:
    left_out: Counter[str] = Counter()
    versions: set[str] = set()
    for one in chosen:
        left_out.update(one.left_out)
        versions.update(one.versions)
    return Comparison(differences=compare(groups, parts), left_out=left_out, versions=sorted(versions))


def _compared_seconds(ad: Ad, chosen: Chosen, selection: ComparedSelection) -> range:
    start = selection.start_seconds
    end = selection.end_seconds or MAX_SESSION_SECONDS
    if selection.scene:
        if selection.start_seconds or selection.end_seconds:
            raise InputError("give a scene, or start_seconds and end_seconds, but not both")
        if not (scene := _scene(ad, selection.scene)):
            others = ", ".join(scene.name for scene in ad.scenes) or "none"
            raise InputError(f"the ad {ad.id} has no scene {selection.scene!r}; it has {others}")
        start = scene.start_seconds
        end = scene.end_seconds
    seconds = range(second_at(start), min(second_at(end), chosen.ad_seconds))
    if chosen.ad_seconds and not seconds:
        raise InputError(f"the ad {ad.id} lasts {chosen.ad_seconds} s, and has no second in what is to be compared")
    return seconds


def _scene(ad: Ad, name: str) -> Scene | None:
    return next((scene for scene in ad.scenes if folded(scene.name) == folded(name)), None)


def _about(ad: Ad, chosen: Chosen) -> dict[str, Any]:
    return {"ad": ad.id, "left_out": chosen.left_out, "versions": chosen.versions, "length_known": chosen.length_known}


def _whole_and_scenes(ad: Ad, chosen: Chosen) -> list[tuple[str, float, float]]:
    scenes = [(scene.name, scene.start_seconds, scene.end_seconds) for scene in ad.scenes]
    return [(ad.name, 0, chosen.ad_seconds), *scenes]

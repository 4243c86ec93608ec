"""The API's answers to analysts, and how each follows from the exposures that were chosen."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field

from adheed.analytics import comparison, curves, gaze_map, measures, wandering_curve
from adheed.analytics.comparison import Difference, Parts
from adheed.analytics.curves import Point
from adheed.analytics.gaze_map import GazeMap
from adheed.analytics.measures import Measures
from adheed.analytics.seconds import Tick, second_at
from adheed.analytics.table import Chosen, Group
from adheed.analytics.wandering_curve import WanderingPoint
from adheed.errors import InputError
from adheed.measurements import MAX_SESSION_SECONDS, TICKS_PER_SECOND
from adheed.spelling import folded
from adheed.studies.models import Ad, Reply, Scene, Study
from adheed.verdicts.device import Device
from adheed.verdicts.fitted import Strict


class Result(Reply):
    left_out: dict[str, int]
    """Exposures that do not count, by the first rule that took them out: filter, viewing, quality, inattentive."""
    versions: list[str]
    """More than one means that sessions were scored differently; rescore the study."""


class AdResult(Result):
    reads: ClassVar[tuple[str, ...]] = ()  # the fields of an exposure that it needs, besides the signals
    ad: str
    length_known: bool = True
    """If false, the ad is taken to be as long as its longest viewing; set its `duration_seconds`."""

    @classmethod
    def of(cls, study: Study, ad: Ad, chosen: Chosen) -> Self:
        own = cls._own(study, ad, chosen)
        return cls(
            ad=ad.id, left_out=chosen.left_out, versions=chosen.versions, length_known=chosen.length_known, **own
        )

    @staticmethod
    def _own(study: Study, ad: Ad, chosen: Chosen) -> dict[str, Any]:
        raise NotImplementedError


class GroupCurve(Reply):
    group: str
    exposures: int
    points: list[Point]


class Curves(AdResult):
    curves: list[GroupCurve]
    values: dict[str, list[str]]
    """What can be filtered and split by."""

    @staticmethod
    def _own(study: Study, ad: Ad, chosen: Chosen) -> dict[str, Any]:
        found = [
            GroupCurve(group=g.name, exposures=len(g.people), points=curves.curve(g.seconds)) for g in chosen.groups
        ]
        return {"curves": found, "values": chosen.values}

    def rows(self) -> list[dict[str, Any]]:
        return [{"ad": self.ad, "group": curve.group} | point.flat() for curve in self.curves for point in curve.points]

    def to_dataframe(self) -> Any:
        """Needs pandas. `attrs` says who was left out."""
        import pandas

        frame = pandas.DataFrame(self.rows())
        frame.attrs = {"left_out": self.left_out, "versions": self.versions}
        return frame


class GroupMeasures(Reply):
    group: str
    whole: Measures
    scenes: list[Measures]


class AdMeasures(AdResult):
    reads = ("ticks",)
    groups: list[GroupMeasures]

    @staticmethod
    def _own(study: Study, ad: Ad, chosen: Chosen) -> dict[str, Any]:
        def of(group: Group) -> GroupMeasures:
            parts = _parts(ad, chosen.ad_seconds)
            whole, *scenes = (measures.measure(name, group, start, end) for name, start, end in parts)
            return GroupMeasures(group=group.name, whole=whole, scenes=scenes)

        return {"groups": list(map(of, chosen.groups))}


class GroupHeatmaps(Reply):
    group: str
    exposures: int
    phones_left_out: int
    """The error of gaze on a phone is not measured."""
    whole: GazeMap
    scenes: list[GazeMap]


class Heatmaps(AdResult):
    reads = ("gaze", "device", "ticks")
    error_across: float
    """The mean error of a gaze point, as a share of the screen. A cell is at least twice this."""
    error_down: float
    groups: list[GroupHeatmaps]

    @staticmethod
    def _own(study: Study, ad: Ad, chosen: Chosen) -> dict[str, Any]:
        def of(group: Group) -> GroupHeatmaps:
            assert group.ticks is not None
            desktops = [row for row, (_, device) in enumerate(group.kept) if device == Device.DESKTOP]
            stored = [group.kept[row][0] for row in desktops]
            # The second must be attentive as well as the tick, so that a heatmap never says more than the curve.
            attended = (group.ticks == Tick.SCREEN)[desktops]
            attended &= np.repeat(group.seconds.attentive[desktops], TICKS_PER_SECOND, axis=1)[:, : attended.shape[1]]
            whole, *scenes = (
                gaze_map.summarise(name, stored, attended, start, end, ad.boxes)
                for name, start, end in _parts(ad, chosen.ad_seconds)
            )
            phones = len(group.kept) - len(stored)
            return GroupHeatmaps(
                group=group.name, exposures=len(stored), phones_left_out=phones, whole=whole, scenes=scenes
            )

        across, down = gaze_map.ERROR
        return {"groups": list(map(of, chosen.groups)), "error_across": across, "error_down": down}


class WanderingCurve(Reply):
    group: str
    points: list[WanderingPoint]
    to_rescore: int
    """Exposures that ended before the study had this model."""


class WanderingCurves(AdResult):
    reads = ("wandering",)
    model_auc: float | None
    """With people left out. Chance is 0.5."""
    curves: list[WanderingCurve]
    """Empty if the study has no model."""

    @staticmethod
    def _own(study: Study, ad: Ad, chosen: Chosen) -> dict[str, Any]:
        if not (model := study.wandering_model):
            return {"model_auc": None, "curves": []}

        def of(group: Group, version: str = model.version) -> WanderingCurve:
            current = [one["values"] for (one,) in group.kept if one and one["model"] == version]
            points = wandering_curve.curve(current, chosen.ad_seconds)
            return WanderingCurve(group=group.name, points=points, to_rescore=len(group.kept) - len(current))

        return {"model_auc": model.auc, "curves": list(map(of, chosen.groups))}


class Span(Strict):
    """The seconds to compare. By default, each pair of ads is compared over the first seconds that both have."""

    start_seconds: float = Field(0, ge=0, le=MAX_SESSION_SECONDS)
    end_seconds: float | None = Field(None, gt=0, le=MAX_SESSION_SECONDS)
    scene: str | None = Field(None, description="In each ad, the scene of this name, wherever it lies.")

    def scene_of(self, ad: Ad) -> Scene | None:
        return next((scene for scene in ad.scenes if folded(scene.name) == folded(self.scene or "")), None)

    def seconds_of(self, ad: Ad, chosen: Chosen) -> range:
        start = self.start_seconds
        end = self.end_seconds or MAX_SESSION_SECONDS
        if self.scene:
            if self.start_seconds or self.end_seconds:
                raise InputError("give a scene, or start_seconds and end_seconds, but not both")
            if not (scene := self.scene_of(ad)):
                others = ", ".join(scene.name for scene in ad.scenes) or "none"
                raise InputError(f"the ad {ad.id} has no scene {self.scene!r}; it has {others}")
            start = scene.start_seconds
            end = scene.end_seconds
        seconds = range(second_at(start), min(second_at(end), chosen.ad_seconds))
        if chosen.ad_seconds and not seconds:
            raise InputError(f"the ad {ad.id} lasts {chosen.ad_seconds} s, and has no second in what is to be compared")
        return seconds


class Comparison(Result):
    differences: list[Difference]

    @classmethod
    def of(cls, study: Study, chosen: Mapping[str, Chosen], span: Span, split: bool) -> Self:
        """Of the ads in `chosen`; or with `split`, of the groups of its one ad."""
        groups = {}
        seconds = {}
        left_out: Counter[str] = Counter()
        ads = {ad.id: ad for ad in study.ads}
        for ad_id, one in chosen.items():
            left_out.update(one.left_out)
            for group in one.groups:
                name = group.name if split else ad_id
                groups[name] = group
                seconds[name] = span.seconds_of(ads[ad_id], one)
        versions = sorted({version for one in chosen.values() for version in one.versions})
        differences = comparison.compare(groups, Parts(seconds, span.scene))
        return cls(differences=differences, left_out=left_out, versions=versions)


class Funnel(Reply):
    invited: int
    opened: int
    consented: int
    passed_camera_check: int
    finished: int
    usable: int


def _parts(ad: Ad, seconds: float) -> list[tuple[str, float, float]]:
    """The whole ad, and then each scene."""
    return [(ad.name, 0, seconds), *((scene.name, scene.start_seconds, scene.end_seconds) for scene in ad.scenes)]

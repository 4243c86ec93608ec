"""The API's answers to analysts, and how each follows from the exposures that were chosen."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

from adheed.analytics import comparison, curves, gaze_map, measures, wandering_curve
from adheed.analytics.comparison import Difference
from adheed.analytics.curves import Point
from adheed.analytics.gaze_map import GazeMap
from adheed.analytics.measures import Measures
from adheed.analytics.table import Chosen, Group
from adheed.analytics.wandering_curve import WanderingPoint
from adheed.measurements import MAX_SESSION_SECONDS
from adheed.studies.models import Ad, Reply, Study
from adheed.verdicts.device import Device


class Result(Reply):
    left_out: dict[str, int]
    """Exposures that do not count, by the first rule that took them out: filter, viewing, quality, inattentive."""
    versions: list[str]
    """More than one means that sessions were scored differently; rescore the study."""


class AdResult(Result):
    reads: ClassVar[tuple[str, ...]] = ()  # the fields of an exposure that it needs, besides the signals
    ad: str

    @classmethod
    def of(cls, study: Study, ad: Ad, chosen: Chosen) -> Self:
        return cls(ad=ad.id, left_out=chosen.left_out, versions=chosen.versions, **cls._own(study, ad, chosen))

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
            parts = _parts(ad, group.seconds.exposed.shape[1])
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
    reads = ("gaze", "device")
    error_across: float
    """The mean error of a gaze point, as a share of the screen. A cell is at least twice this."""
    error_down: float
    groups: list[GroupHeatmaps]

    @staticmethod
    def _own(study: Study, ad: Ad, chosen: Chosen) -> dict[str, Any]:
        def of(group: Group) -> GroupHeatmaps:
            stored = [gaze for gaze, device in group.kept if device == Device.DESKTOP]
            parts = _parts(ad, ad.duration_seconds or MAX_SESSION_SECONDS)
            whole, *scenes = (gaze_map.summarise(name, stored, start, end, ad.boxes) for name, start, end in parts)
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
            points = wandering_curve.curve(current, group.seconds.exposed.shape[1])
            return WanderingCurve(group=group.name, points=points, to_rescore=len(group.kept) - len(current))

        return {"model_auc": model.auc, "curves": list(map(of, chosen.groups))}


class Comparison(Result):
    differences: list[Difference]

    @classmethod
    def of(cls, groups: Mapping[str, Group], chosen: Sequence[Chosen]) -> Self:
        left_out: Counter[str] = Counter()
        for one in chosen:
            left_out.update(one.left_out)
        versions = sorted({version for one in chosen for version in one.versions})
        return cls(differences=comparison.compare(groups), left_out=left_out, versions=versions)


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

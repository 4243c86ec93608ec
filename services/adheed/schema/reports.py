"""What analysts ask, and what they are told."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import Field

from adheed.analytics.comparison import Difference
from adheed.analytics.curves import Point
from adheed.analytics.gaze_map import GazeMap
from adheed.analytics.measures import Measures
from adheed.analytics.selection import Selection
from adheed.analytics.wandering_curve import WanderingPoint
from adheed.measurements import MAX_SESSION_SECONDS
from adheed.schema.base import Id, Reply

TableName = Literal["curves", "measures", "comparison", "exposures", "seconds", "dictionary"]


class ComparedSelection(Selection):
    """With the seconds to compare. By default, each pair of ads is compared over the first seconds that both have."""

    start_seconds: float = Field(0, ge=0, le=MAX_SESSION_SECONDS)
    end_seconds: float | None = Field(None, gt=0, le=MAX_SESSION_SECONDS)
    scene: str | None = Field(None, description="In each ad, the scene of this name, wherever it lies.")


class ComparisonQuery(ComparedSelection):
    ad: list[Id] = []


class ExportQuery(ComparedSelection):
    format: Literal["xlsx", "html", "csv"] | None = Field(None, description="csv if a table is named, or else xlsx.")
    table: TableName | None = Field(None, description="For csv. The curves, if not given.")

    @property
    def ending(self) -> str:
        return self.format or ("csv" if self.table else "xlsx")


class Result(Reply):
    left_out: dict[str, int]
    """Exposures that do not count, by the first rule that took them out: filter, viewing, quality, inattentive."""
    versions: list[str]
    """More than one means that sessions were measured or scored differently. Rescoring mends only the scoring."""


class AdResult(Result):
    ad: str
    length_known: bool = True
    """If false, the ad's length is a guess from its viewings; set its `duration_seconds`."""


class GroupCurve(Reply):
    group: str
    exposures: int
    points: list[Point]


class Curves(AdResult):
    curves: list[GroupCurve]
    values: dict[str, list[str]]
    """What can be filtered and split by."""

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
    groups: list[GroupMeasures]


class GroupHeatmaps(Reply):
    group: str
    exposures: int
    phones_left_out: int
    """The error of gaze on a phone is not measured."""
    whole: GazeMap
    scenes: list[GazeMap]


class Heatmaps(AdResult):
    error_across: float
    """The mean error of a gaze point, as a share of the screen. A cell is at least twice this."""
    error_down: float
    groups: list[GroupHeatmaps]


class WanderingCurve(Reply):
    group: str
    points: list[WanderingPoint]
    to_rescore: int
    """Exposures that ended before the study had this model."""


class WanderingCurves(AdResult):
    model_auc: float | None
    """With people left out. Chance is 0.5."""
    curves: list[WanderingCurve]
    """Empty if the study has no model."""


class Comparison(Result):
    differences: list[Difference]


class Funnel(Reply):
    invited: int
    opened: int
    consented: int
    passed_camera_check: int
    finished: int
    usable: int

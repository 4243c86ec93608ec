"""The pipeline for one viewer."""

from __future__ import annotations

from dataclasses import dataclass

from adheed.errors import StageUnavailableError
from adheed.face.picture import Picture
from adheed.face.tracker import Tracker
from adheed.measurements import Status
from adheed.pipeline import scoring
from adheed.stages.stages import Stages
from adheed.verdicts.rule import Verdict
from adheed.verdicts.timeline import Summary, Timeline


@dataclass(frozen=True)
class Outcome:
    verdicts: list[Verdict]
    summary: Summary


class Pipeline:
    def __init__(self, stages: Stages, timeline: Timeline) -> None:
        self.stages = stages
        self.timeline = timeline
        self._tracker = Tracker(stages.face)

    async def see(self, tick: int, picture: Picture) -> None:
        """One frame at a time, in order: each crop follows from the last."""
        try:
            self.timeline.put(tick, await self._tracker.see(tick, picture))
        except StageUnavailableError:
            self.timeline.put(tick, (Status.STAGE_FAILED,))

    async def outcome(self) -> Outcome:
        """Scores every second again, with the whole session's baseline."""
        verdicts = await scoring.verdicts(self.timeline, self.stages.signals, self.timeline.ad_seconds(), final=True)
        return Outcome(verdicts, self.timeline.summary())

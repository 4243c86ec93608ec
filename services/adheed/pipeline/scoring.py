"""Sends a session's measurements to the signal stages, and turns their answers into verdicts."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping, Sequence

import numpy as np

from adheed.analytics.exposure import ExposureSummary, summarise
from adheed.errors import StageUnavailableError
from adheed.measurements import Status
from adheed.signals import registry
from adheed.signals.signal import Judgement, Window
from adheed.signals.windows import pieces
from adheed.stages.stages import Judge
from adheed.verdicts.ad_clock import AdSecond
from adheed.verdicts.marks import Mark, Marks
from adheed.verdicts.rule import Verdict
from adheed.verdicts.timeline import Timeline, verdict

# A final verdict is given once, so it waits this long, in all, for a stage that is restarting.
_FINAL_RETRY_SECONDS = (0.25, 0.75, 2.0)


async def verdicts(
    timeline: Timeline, stages: Mapping[str, Judge], seconds: Sequence[AdSecond], final: bool
) -> list[Verdict]:
    marks, start = await _marks(timeline, stages, seconds, final)
    return [verdict(second, marks, start, final) for second in seconds]


async def exposures(timeline: Timeline, stages: Mapping[str, Judge], all_signals: bool) -> list[ExposureSummary]:
    """The final word on each viewing of an ad. With `all_signals`, a stage that is down is an error.

    A long session is long work, so it is done on a thread, beside the sessions that are live.
    """
    seconds = [second for second in await asyncio.to_thread(timeline.ad_seconds) if second.exposure]
    await asyncio.to_thread(list, map(timeline.baseline, timeline.stretches()))
    marks, start = await _marks(timeline, stages, seconds, final=True)
    for name, series in marks.items() if all_signals else ():
        seen = timeline.log.rows["status"][start : start + len(series)] == Status.SEEN
        if (series[seen] == Mark.STAGE_UNAVAILABLE).any():
            raise StageUnavailableError(f"the stage for {name} does not answer; the old scores stand")
    return await asyncio.to_thread(summarise, timeline, seconds, marks, start)


async def _marks(
    timeline: Timeline, stages: Mapping[str, Judge], seconds: Sequence[AdSecond], final: bool
) -> tuple[dict[str, Marks], int]:
    """Each signal's marks for the ticks that these seconds span, with the first of those ticks."""
    start = min((second.ticks[0] for second in seconds), default=0)
    end = max((second.ticks[-1] + 1 for second in seconds), default=0)
    parts = list(pieces(timeline, start, end))
    marks = {signal.name: np.full(end - start, Mark.STAGE_UNAVAILABLE, np.uint8) for signal in registry.SIGNALS}

    async def fill(judge: Judge) -> None:
        for part in parts:
            if (answer := await _ask(judge, part.window, _FINAL_RETRY_SECONDS if final else ())) is None:
                return
            for name, judgement in answer.items():
                marks[name][part.start - start : part.end - start] = judgement.marks[part.core]

    await asyncio.gather(*map(fill, stages.values()))
    return marks, start


async def _ask(judge: Judge, window: Window, retry_seconds: Sequence[float]) -> dict[str, Judgement] | None:
    for wait in (0, *retry_seconds):
        if wait:
            await asyncio.sleep(wait)
        try:
            return await judge(window)
        except StageUnavailableError:
            continue
    return None

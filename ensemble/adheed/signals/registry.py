"""Every signal. A new one is a module and a line here."""

from __future__ import annotations

from collections.abc import Sequence

from adheed.signals import eyes_closed, gaze, presence, speaking, yawning
from adheed.signals.signal import Judgement, Window

SIGNALS = (
    gaze.SIGNAL,
    speaking.SIGNAL,
    yawning.SIGNAL,
    eyes_closed.SIGNAL,
    presence.SIGNAL,
)
STAGES = {stage: [s for s in SIGNALS if s.stage == stage] for stage in dict.fromkeys(s.stage for s in SIGNALS)}


def judge(stage: str, windows: Sequence[Window]) -> list[dict[str, Judgement]]:
    """The work of one signal stage."""
    return [{signal.name: signal(window) for signal in STAGES[stage]} for window in windows]

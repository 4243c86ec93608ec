"""What a session needs from the stages."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial

from adheed.errors import InputError
from adheed.face.jobs import FaceJob, FaceResult
from adheed.face.tracker import Ask
from adheed.signals import registry
from adheed.signals.signal import Judgement, Window

FACE = "face"
NAMES = (FACE, *registry.STAGES)

# In the metadata of a call: the id of each job's session, with commas between.
SESSIONS_HEADER = "adheed-sessions"

Judge = Callable[[Window], Awaitable[dict[str, Judgement]]]


@dataclass(frozen=True)
class Stages:
    """Each call may raise StageUnavailableError."""

    face: Ask
    signals: Mapping[str, Judge]

    async def check_face(self) -> None:
        """Before a viewer is let in: what the face stage misses is lost, while a signal stage can catch up."""


def check_name(name: str) -> None:
    if name not in NAMES:
        raise InputError(f"there is no stage {name!r}; the stages are {', '.join(NAMES)}")


async def _judge(stage: str, window: Window) -> dict[str, Judgement]:
    return registry.judge(stage, [window])[0]


DIRECT_SIGNALS: Mapping[str, Judge] = {stage: partial(_judge, stage) for stage in registry.STAGES}


def direct(engine: Callable[[list[FaceJob]], list[FaceResult]]) -> Stages:
    """Plain calls, for a process with one session and so nothing to batch."""

    async def face(job: FaceJob) -> FaceResult:
        return engine([job])[0]

    return Stages(face, DIRECT_SIGNALS)

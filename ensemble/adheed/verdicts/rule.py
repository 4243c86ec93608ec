"""How frames become a second. This is the only place that decides it.

1. A second has ten ticks. The first frame in a tick is measured. A tick without a frame borrows the last one,
   for up to `HOLD_TICKS`, so that a slow camera still gets verdicts.
2. Each signal marks each tick: clear, fired with a reason, or unavailable with a cause.
3. The ad clock picks the ticks that showed an ad second. Fewer than half of a second is not a viewing.
4. For each signal the second is unavailable if over half of its ticks are, and otherwise fired if over half
   of the available ticks are.
5. The OR rule: any signal unavailable makes the second unmeasured; otherwise any signal fired makes it
   inattentive. A hidden page beats both, since browsers stop the camera along with the page.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from statistics import mode
from typing import Any

import numpy as np

from adheed.measurements import TICKS_PER_SECOND, Measurements, Status
from adheed.verdicts.marks import Mark

HOLD_TICKS = TICKS_PER_SECOND // 5
MIN_VIEWED_TICKS = TICKS_PER_SECOND // 2
PAGE = "page"


class State(StrEnum):
    ATTENTIVE = "attentive"
    INATTENTIVE = "inattentive"
    UNMEASURED = "unmeasured"


Decision = tuple[State, tuple[Mark, ...], Mark | None]  # the state, its reasons and its cause


@dataclass(frozen=True, slots=True)
class Verdict:
    second: int
    state: State
    reasons: tuple[Mark, ...]
    cause: Mark | None
    final: bool
    exposure: int = 0
    ad: str = ""
    wandering: float | None = None  # a probability, in a study with a model for it; the state never depends on it

    @property
    def words(self) -> str:
        why = ", ".join(mark.word for mark in ((self.cause,) if self.cause else self.reasons))
        return f"{self.state}: {why}" if why else self.state

    def to_json(self) -> dict[str, object]:
        return {
            **({"exposure": self.exposure, "ad": self.ad} if self.exposure else {}),
            "second": self.second,
            "state": self.state.value,
            "reasons": [reason.word for reason in self.reasons],
            **({"cause": self.cause.word} if self.cause else {}),
            "final": self.final,
            **({} if self.wandering is None else {"wandering": self.wandering}),
        }

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Verdict:
        return cls(
            fields["second"],
            State(fields["state"]),
            tuple(Mark[reason.upper()] for reason in fields["reasons"]),
            Mark[fields["cause"].upper()] if "cause" in fields else None,
            fields["final"],
            fields.get("exposure", 0),
            fields.get("ad", ""),
            fields.get("wandering"),
        )


def hold(rows: Measurements) -> Measurements:
    ticks = np.arange(len(rows))
    last = np.maximum.accumulate(np.where(rows["status"] != Status.NO_FRAME, ticks, 0))
    return rows[np.where(ticks - last <= HOLD_TICKS, last, ticks)]


def mark_of_second(ticks: Sequence[int]) -> Mark:
    if not any(ticks):
        return Mark.CLEAR
    causes = [mark for mark in ticks if mark >= Mark.NO_FRAMES]
    if 2 * len(causes) > len(ticks):
        return Mark(mode(causes))
    reasons = [mark for mark in ticks if Mark.CLEAR < mark < Mark.NO_FRAMES]
    return Mark(mode(reasons)) if 2 * len(reasons) > len(ticks) - len(causes) else Mark.CLEAR


def or_rule(marks: Collection[Mark]) -> Decision:
    """From each signal's mark for one second."""
    reasons = tuple(sorted(mark for mark in marks if mark.fired))
    causes = [mark for mark in marks if mark.unavailable]
    if causes and Mark.PAGE_HIDDEN not in reasons:
        return State.UNMEASURED, (), min(causes)
    return State.INATTENTIVE if reasons else State.ATTENTIVE, reasons, None

"""Many viewings of one ad as arrays, with a row for each exposure and a column for each second.

A second that a viewer left before, or skipped, counts against the ad. A second that could not be measured counts
neither way. So leaving early never raises a share, and a fault of ours does not lower one.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adheed.analytics.exposure import NOT_EXPOSED, UNKNOWN_MARK, ZERO
from adheed.measurements import Bools, Floats
from adheed.verdicts import rule
from adheed.verdicts.marks import Mark, Marks
from adheed.verdicts.rule import State

REASONS = [mark for mark in Mark if mark.fired]
ABSENT = (ord(NOT_EXPOSED) - ZERO) % 256  # in an array of marks: this part of the ad was not shown
MAX_SECONDS = 12_000_000
# Chosen. Where nobody saw this much in a row, a player reported a wrong time, and what follows is not the ad.
_MAX_UNSEEN_SECONDS = 30
_PANEL = 5  # viewings
_LEAST_SHOWN_SHARE = 0.01

# A set of marks is held as bits. The type widens by itself when marks are added.
_BITS_TYPE = np.min_scalar_type(1 << len(Mark))
_BITS = np.zeros(256, _BITS_TYPE)
_BITS[[ABSENT, *Mark]] = [1 << index for index in range(1 + len(Mark))]
_BITS[_BITS == 0] = _BITS[UNKNOWN_MARK]


def bits_of(marks: Iterable[Mark]) -> int:
    return sum(int(_BITS[mark]) for mark in set(marks))


@dataclass(frozen=True)
class Seconds:
    exposed: Bools
    measured: Bools
    attentive: Bools
    reasons: NDArray[np.unsignedinteger[Any]]  # as `bits_of` gives them

    @classmethod
    def blank(cls, shape: int | tuple[int, int]) -> Seconds:
        return cls(np.zeros(shape, bool), np.zeros(shape, bool), np.zeros(shape, bool), np.zeros(shape, _BITS_TYPE))

    def __getitem__(self, where: Any) -> Seconds:
        return Seconds(self.exposed[where], self.measured[where], self.attentive[where], self.reasons[where])

    def put(self, where: Any, state: State, reasons: Iterable[Mark]) -> None:
        self.exposed[where] = True
        self.measured[where] = state is not State.UNMEASURED
        self.attentive[where] = state is State.ATTENTIVE
        self.reasons[where] = bits_of(reasons)

    def fired(self, reason: Mark) -> Bools:
        return np.asarray(self.reasons & _BITS[reason] > 0)

    @property
    def length(self) -> int:
        return int(self.exposed.shape[1])

    @property
    def counted(self) -> Bools:
        """The seconds that a share is taken of: those that were measured, and those that the viewer missed."""
        return self.measured | ~self.exposed

    @property
    def left(self) -> Bools:
        """The seconds after each viewer's last. Take it before cutting out a part of the ad."""
        return ~np.logical_or.accumulate(self.exposed[:, ::-1], axis=1)[:, ::-1]

    @property
    def shares(self) -> Floats:
        """Each exposure's attentive share; NaN if it has no second that counts."""
        return _ratio(self.attentive.sum(axis=1), self.counted.sum(axis=1))

    @property
    def shares_while_watching(self) -> Floats:
        """The same, of the measured seconds alone. Leaving early can raise this."""
        return _ratio(self.attentive.sum(axis=1), self.measured.sum(axis=1))


def _ratio(parts: NDArray[np.intp], wholes: NDArray[np.intp]) -> Floats:
    return np.asarray(parts / np.where(wholes, wholes, np.nan))


def decide(marks: Marks) -> Seconds:
    """The OR rule for marks of (exposure, signal, second). It is applied once to each set of marks that occurs."""
    sets = np.zeros((len(marks), marks.shape[2]), _BITS_TYPE)
    for signal in range(marks.shape[1]):
        sets |= _BITS[marks[:, signal]]
    occurs = np.zeros(2 << len(Mark), bool)
    occurs[sets] = True
    by_set = Seconds.blank(len(occurs))
    for bits in np.flatnonzero(occurs).tolist():
        if not bits & _BITS[ABSENT]:
            state, reasons, _ = rule.or_rule([mark for mark in Mark if bits & _BITS[mark]])
            by_set.put(bits, state, reasons)
    return by_set[sets]


class Tick(IntEnum):
    """What a tenth of a second counts as."""

    UNMEASURED = 0
    AWAY = 1
    SCREEN = 2
    MISSED = 3


def tick_states(ticks: Seconds) -> NDArray[np.int8]:
    states = np.full(ticks.exposed.shape, Tick.MISSED, np.int8)
    states[ticks.exposed] = Tick.UNMEASURED
    states[ticks.measured] = Tick.AWAY
    states[ticks.attentive] = Tick.SCREEN
    return states


def second_at(edge_seconds: float) -> int:
    """The first second whose midpoint is not before this edge of a scene."""
    return max(math.ceil(edge_seconds - 0.5), 0)


def likely_length(viewers_by_second: Mapping[int, int], viewings: int) -> int:
    """The seconds of an ad whose length nobody gave, from how many of its viewings showed each second.

    In a panel, one player that ran on must not make everyone else look as if they had left.
    """
    needed = max(2, math.ceil(_LEAST_SHOWN_SHARE * viewings)) if viewings >= _PANEL else 1
    length = 0
    for second in sorted(second for second, viewers in viewers_by_second.items() if viewers >= needed):
        if second - length > _MAX_UNSEEN_SECONDS:
            break
        length = second + 1
    return length

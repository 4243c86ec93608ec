"""Turns one ad's stored exposures into the groups of arrays that a selection asks for."""

from __future__ import annotations

import statistics
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adheed.analytics import exposure
from adheed.analytics.exposure import NOT_EXPOSED, ZERO
from adheed.analytics.quality import Grade
from adheed.analytics.seconds import ABSENT, MAX_SECONDS, Seconds, decide, likely_length, tick_states
from adheed.analytics.selection import MAX_GROUPS, SIGNALS, Columns, Selection, column, segment_columns
from adheed.errors import InputError, TooLargeError
from adheed.measurements import TICKS_PER_SECOND
from adheed.verdicts import ad_clock, rule
from adheed.verdicts.marks import Marks

_TICK_OF_MARK = tick_states(decide(np.arange(256, dtype=np.uint8).reshape(1, 1, -1)))[0]
_TICKS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Group:
    name: str
    people: NDArray[np.str_]
    seconds: Seconds
    ticks: NDArray[np.int8] | None  # a `Tick` for each tenth of a second
    kept: Sequence[tuple[Any, ...]] = ()  # for each exposure, the fields that the table was asked to keep


@dataclass(frozen=True)
class Chosen:
    groups: list[Group]
    everyone: Group  # all of them together, for comparing ads
    left_out: dict[str, int]  # exposures, by the first rule that took them out
    versions: list[str]
    values: dict[str, list[str]]  # what can be filtered and split by
    ad_seconds: int
    length_known: bool  # False if `ad_seconds` is only a guess from the viewings


class ExposureTable:
    """Takes stored summaries a page at a time, in the order of their sessions' ids, and keeps only what is needed."""

    def __init__(self, selection: Selection, reads: Sequence[str] = ()) -> None:
        """With `ticks` in `reads`, groups have their ticks. Any other field in `reads` is kept as it is stored."""
        selection.check_signals()
        self._selection = selection
        self._keep = [name for name in reads if name != "ticks"]
        self._kept: list[tuple[Any, ...]] = []
        self._letters: dict[str, list[str]] = {name: [] for name in SIGNALS}
        self._ticks: list[str] | None = [] if "ticks" in reads else None
        self._episodes: list[str | None] = []
        self._people: list[str] = []
        self._is_replay: list[bool] = []
        self._consented_at: list[float] = []
        self._facts: dict[str, list[str]] = {"device": [], "position": [], "quality": []}
        self._segments: list[Mapping[str, str]] = []
        self._durations: list[float] = []
        self._versions: set[tuple[str, str]] = set()

    def add(self, summaries: Sequence[Mapping[str, Any]]) -> None:
        self._is_replay += [one["viewing"] > 1 for one in summaries]
        self._consented_at += [one.get("consented_at") or 0 for one in summaries]
        for name, letters in self._letters.items():
            letters += [one["signals"].get(name) or _clear(one["signals"][rule.PAGE]) for one in summaries]
        if self._ticks is not None:
            self._ticks += [one["ticks"] for one in summaries]
            if self._selection.without:
                self._episodes += [one.get("episodes") for one in summaries]
        if self._keep:
            self._kept += [tuple(map(one.get, self._keep)) for one in summaries]
        self._people += [one["person"] for one in summaries]
        self._segments += [one["segments"] for one in summaries]
        self._facts["device"] += [one["device"] for one in summaries]
        self._facts["position"] += [str(one["position"]) for one in summaries]
        self._facts["quality"] += [one["quality"]["grade"] for one in summaries]
        self._durations += [one["duration_seconds"] for one in summaries if one.get("duration_seconds")]
        self._versions |= {(one["model_version"], one["profile_version"]) for one in summaries}

    def choose(self, duration_seconds: float | None = None) -> Chosen:
        """`duration_seconds` is the ad's, if the study knows it."""
        if not duration_seconds and self._durations:
            duration_seconds = statistics.median_low(self._durations)  # as the viewers' players reported it
        width = ad_clock.whole_seconds(duration_seconds) if duration_seconds else self._likely_length()
        if width * len(self._people) > MAX_SECONDS:
            raise TooLargeError(
                f"{len(self._people):,} exposures of {width:,} s are over the limit of {MAX_SECONDS:,} seconds; "
                "if the ad is shorter, set its duration_seconds"
            )
        marks = np.stack([_marks(self._letters[name], width) for name in SIGNALS], axis=1)
        seconds = _decided(marks, self._selection.without)
        ticks = self._tick_states(marks, round(TICKS_PER_SECOND * min(duration_seconds or width, width)))
        people = np.array(self._people, str)
        columns = self._columns(people)

        kept = np.ones(len(self._people), bool)
        left_out = {}
        for name, passes in self._selection.rules(columns, seconds):
            left_out[name] = int(np.sum(kept & ~passes))
            kept &= passes

        groups = [
            Group(
                name or "(blank)",
                people[rows],
                seconds[rows],
                None if ticks is None else ticks[rows],
                [self._kept[row] for row in rows] if self._keep else (),
            )
            for name, rows in self._members(columns, kept).items()
        ]
        values = {name: sorted(set(found.tolist())) for name, found in columns.items()}
        return Chosen(
            groups=groups,
            everyone=Group("all", people[kept], seconds[kept], None) if self._selection.split else groups[0],
            left_out=left_out,
            versions=[f"model {model}, profile {profile}" for model, profile in sorted(self._versions)],
            values={name: found for name, found in values.items() if len(found) <= MAX_GROUPS},
            ad_seconds=width,
            length_known=bool(duration_seconds),
        )

    def _first_viewings(self, people: NDArray[np.str_]) -> NDArray[np.intp]:
        """The row of each person's earliest viewing in any session, however short or poor it was."""
        earliest_first = np.lexsort((self._consented_at, self._is_replay))
        _, places = np.unique(people[earliest_first], return_index=True)
        return earliest_first[places]

    def _likely_length(self) -> int:
        """Poor exposures have no say, unless all are: an ad may seem to play on through an outage."""
        viewings = self._letters[rule.PAGE]
        usable = [one for one, grade in zip(viewings, self._facts["quality"], strict=True) if grade != Grade.POOR]
        viewers: Counter[int] = Counter()
        for letters, count in Counter(usable or viewings).items():
            viewers.update({second: count for second, letter in enumerate(letters) if letter != NOT_EXPOSED})
        return likely_length(viewers, len(usable or viewings))

    def _columns(self, people: NDArray[np.str_]) -> Columns:
        viewing = np.full(len(people), "repeat")
        viewing[self._first_viewings(people)] = "first"
        facts = {name: np.array(values, str) for name, values in self._facts.items()}
        return {
            "device": facts["device"],
            "position": facts["position"],
            "viewing": viewing,
            "quality": facts["quality"],
            **segment_columns(self._segments),
        }

    def _members(self, columns: Columns, kept: NDArray[np.bool_]) -> dict[str, NDArray[np.intp]]:
        if not (split := self._selection.split):
            return {"all": np.flatnonzero(kept)}
        by = column(columns, split)
        names = np.unique(by[kept]).tolist()
        if len(names) > MAX_GROUPS:
            raise InputError(f"{split} has {len(names)} values; a split can have at most {MAX_GROUPS}")
        return {name: np.flatnonzero(kept & (by == name)) for name in names}

    def _tick_states(self, second_marks: Marks, width: int) -> NDArray[np.int8] | None:
        if self._ticks is None:
            return None
        if not self._selection.without:
            return np.asarray(_TICK_OF_MARK[_marks(self._ticks, width)])
        states = np.empty((len(self._ticks), width), np.int8)
        rows_at_once = _TICKS_AT_ONCE // (width + 1) + 1
        for first in range(0, len(states), rows_at_once):
            rows = slice(first, first + rows_at_once)
            marks = _marks_by_signal(second_marks[rows], self._episodes[rows], width)
            marks[:, 0][_marks(self._ticks[rows], width) == ABSENT] = ABSENT
            states[rows] = tick_states(_decided(marks, self._selection.without))
        return states


def _marks(stored: Sequence[str], width: int) -> Marks:
    text = "".join([letters[:width].ljust(width, NOT_EXPOSED) for letters in stored]).encode()
    return np.frombuffer(text, np.uint8).reshape(len(stored), width) - np.uint8(ZERO)


def _marks_by_signal(second_marks: Marks, stored: Sequence[str | None], width: int) -> Marks:
    """Of (exposure, signal, tick). An exposure that was stored with no episodes is known only by the second."""
    marks = np.zeros((len(stored), len(SIGNALS), width), np.uint8)
    for row, episodes in enumerate(stored):
        if episodes is None:
            marks[row] = second_marks[row].repeat(TICKS_PER_SECOND, axis=1)[:, :width]
            continue
        for signal, ticks, mark in exposure.read_episodes(episodes):
            if signal in SIGNALS:  # A later release may have more.
                marks[row, SIGNALS.index(signal), ticks] = mark
    return marks


def _decided(marks: Marks, without: Collection[str]) -> Seconds:
    if without:
        marks = marks.copy()
    for name in without:
        signal = marks[:, SIGNALS.index(name)]
        signal[np.isin(signal, exposure.IGNORABLE)] = 0
    return decide(marks)


def _clear(letters: str) -> str:
    """For a signal that is newer than the exposure, which keeps its verdicts until it is scored again."""
    return "".join(letter if letter == NOT_EXPOSED else chr(ZERO) for letter in letters)

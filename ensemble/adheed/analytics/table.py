"""Many exposures of one ad, as arrays, and the choice of which ones count."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from adheed.analytics.exposure import NOT_EXPOSED, ZERO
from adheed.analytics.quality import Grade
from adheed.errors import InputError, TooLargeError
from adheed.measurements import TICKS_PER_SECOND, Bools, Floats
from adheed.signals import registry
from adheed.verdicts import rule
from adheed.verdicts.device import Device
from adheed.verdicts.fitted import Strict
from adheed.verdicts.marks import Mark, Marks
from adheed.verdicts.rule import State

SIGNALS = (*(signal.name for signal in registry.SIGNALS), rule.PAGE)
REASONS = [mark for mark in Mark if mark.fired]
FACTS = ("device", "position", "viewing", "quality")
SEGMENT = "segment."
_VALUES: dict[str, Sequence[str]] = {"device": list(Device), "quality": list(Grade), "viewing": ("first", "repeat")}
MAX_GROUPS = 30
MAX_SECONDS = 12_000_000
_ABSENT = (ord(NOT_EXPOSED) - ZERO) % 256
_BITS = np.zeros(256, np.uint16)
_BITS[[_ABSENT, *Mark]] = [1 << index for index in range(1 + len(Mark))]


class Selection(Strict):
    """Which exposures count, and by which signals."""

    filter: list[str] = Field([], description="`NAME:VALUE`, where NAME is device, position, quality or segment.FIELD.")
    split: str | None = Field(None, description="A NAME as in `filter`, or `viewing`: a result for each of its values.")
    viewing: Literal["first", "repeat", "all"] = Field("first", description="Repeats would count a person twice.")
    min_quality: Grade = Grade.FAIR
    without: list[str] = Field([], description=f"Signals to leave out of the OR rule: {', '.join(SIGNALS)}.")
    min_attentive_share: float = Field(
        0, ge=0, le=1, description="Drops inattentive viewers, which flatters a dull ad."
    )


@dataclass(frozen=True)
class Seconds:
    """A row for each exposure, and a column for each second of the ad."""

    exposed: Bools
    measured: Bools
    attentive: Bools
    reasons: NDArray[np.uint16]  # a bit for each Mark

    def __getitem__(self, where: Any) -> Seconds:
        return Seconds(self.exposed[where], self.measured[where], self.attentive[where], self.reasons[where])

    def fired(self, reason: Mark) -> Bools:
        return np.asarray(self.reasons & (1 << reason) > 0)

    @property
    def shares(self) -> Floats:
        """Of each exposure's measured seconds; NaN if it has none."""
        measured = self.measured.sum(axis=1)
        return np.asarray(self.attentive.sum(axis=1) / np.where(measured, measured, np.nan))


@dataclass(frozen=True)
class Group:
    name: str
    people: NDArray[np.str_]
    seconds: Seconds
    ticks: NDArray[np.int8] | None  # ten columns a second, by every signal: 0 unmeasured, 1 away, 2 on the screen
    kept: Sequence[tuple[Any, ...]] = ()  # for each exposure, the fields that the table was asked to keep


@dataclass(frozen=True)
class Chosen:
    groups: list[Group]
    left_out: dict[str, int]  # exposures, by the first rule that took them out
    versions: list[str]
    values: dict[str, list[str]]  # what can be filtered and split by


def decide(marks: Marks) -> Seconds:
    """The OR rule for marks of (exposure, signal, second). It is applied once to each set of marks that occurs."""
    codes = np.zeros((len(marks), marks.shape[2]), np.uint16)
    for signal in range(marks.shape[1]):
        codes |= _BITS[marks[:, signal]]
    occurs, flags, reasons = np.zeros(1 << 16, bool), np.zeros((3, 1 << 16), bool), np.zeros(1 << 16, np.uint16)
    occurs[codes] = True
    for code in np.flatnonzero(occurs).tolist():
        if not code & _BITS[_ABSENT]:
            state, fired, _ = rule.or_rule([mark for mark in Mark if code & _BITS[mark]])
            flags[:, code] = True, state is not State.UNMEASURED, state is State.ATTENTIVE
            reasons[code] = sum(1 << reason for reason in fired)
    return Seconds(flags[0][codes], flags[1][codes], flags[2][codes], reasons[codes])


_EACH_MARK = decide(np.arange(256, dtype=np.uint8).reshape(1, 1, -1))[0]
_TICK_STATES = _EACH_MARK.measured.astype(np.int8) + _EACH_MARK.attentive


class Table:
    """Takes stored summaries a page at a time, and keeps only what analytics need."""

    def __init__(self, reads: Sequence[str] = ()) -> None:
        """`ticks` are decided as the seconds are. Any other field in `reads` is kept as it is."""
        self._keep, self._kept = [name for name in reads if name != "ticks"], list[tuple[Any, ...]]()
        self._letters: dict[str, list[str]] = {name: [] for name in (*SIGNALS, *{"ticks"} & set(reads))}
        self._people: list[str] = []
        self._facts: list[tuple[str, ...]] = []
        self._segments: list[Mapping[str, str]] = []
        self._versions: set[tuple[str, str]] = set()

    def add(self, summaries: Sequence[Mapping[str, Any]]) -> None:
        for name, letters in self._letters.items():
            if name == "ticks":
                letters += [one[name] for one in summaries]
            else:
                letters += [one["signals"].get(name) or _clear(one["signals"][rule.PAGE]) for one in summaries]
        self._kept += [tuple(map(one.get, self._keep)) for one in summaries] if self._keep else []
        self._people += [one["person"] for one in summaries]
        self._segments += [one["segments"] for one in summaries]
        self._facts += [
            (one["device"], str(one["position"]), "first" if one["viewing"] == 1 else "repeat", one["quality"]["grade"])
            for one in summaries
        ]
        self._versions |= {(one["model_version"], one["profile_version"]) for one in summaries}

    def choose(self, selection: Selection, ad_seconds: int = 0) -> Chosen:
        if unknown := set(selection.without) - set(SIGNALS):
            raise InputError(f"there is no signal {unknown.pop()!r}; the signals are {', '.join(SIGNALS)}")
        if set(selection.without) >= set(SIGNALS[:-1]):
            raise InputError("at least one signal must stay in the rule")
        columns = dict(zip(FACTS, np.array(self._facts, str).reshape(-1, len(FACTS)).T, strict=True))
        for field in sorted({field for segments in self._segments for field in segments}):
            columns[SEGMENT + field] = np.array([segments.get(field, "") for segments in self._segments], str)
        # The ad's own length wins, or one player that ran on would leave everyone else short of the end.
        width = ad_seconds or max(map(len, self._letters[SIGNALS[0]]), default=0)
        if width * len(self._people) > MAX_SECONDS:
            raise TooLargeError(
                f"{len(self._people):,} exposures of {width:,} s are over the limit of {MAX_SECONDS:,} seconds; "
                "if the ad is shorter, set its duration_seconds"
            )
        seconds = self._decided(width, selection.without)
        ticks = _TICK_STATES[self._marks("ticks", TICKS_PER_SECOND * width)] if "ticks" in self._letters else None

        kept, left_out = np.ones(len(self._people), bool), {}
        for name, passes in _rules(selection, columns, seconds):
            left_out[name], kept = int(np.sum(kept & ~passes)), kept & passes
        by = _column(columns, selection.split) if selection.split else np.full(len(kept), "all")
        names = np.unique(by[kept]).tolist() if selection.split else ["all"]
        if len(names) > MAX_GROUPS:
            raise InputError(f"{selection.split} has {len(names)} values; a split can have at most {MAX_GROUPS}")
        people = np.array(self._people, str)
        members = [np.flatnonzero(kept & (by == name)) for name in names]
        return Chosen(
            [
                Group(
                    name or "(blank)",
                    people[rows],
                    seconds[rows],
                    None if ticks is None else ticks[rows],
                    [self._kept[n] for n in rows] if self._keep else (),
                )
                for name, rows in zip(names, members, strict=True)
            ],
            left_out,
            [f"model {model}, profile {profile}" for model, profile in sorted(self._versions)],
            {
                name: values
                for name, column in columns.items()
                if len(values := sorted(set(column.tolist()))) <= MAX_GROUPS
            },
        )

    def _marks(self, name: str, width: int) -> Marks:
        text = "".join([letters[:width].ljust(width, NOT_EXPOSED) for letters in self._letters[name]]).encode()
        return np.frombuffer(text, np.uint8).reshape(len(self._people), width) - np.uint8(ZERO)

    def _decided(self, width: int, without: Collection[str]) -> Seconds:
        marks = np.empty((len(self._people), len(SIGNALS), width), np.uint8)
        for index, name in enumerate(SIGNALS):
            found = self._marks(name, width)
            if name in without:
                # It no longer fires, and its own outage no longer matters; a useless picture still does.
                found = np.where((found < Mark.NO_FRAMES) | (found == Mark.STAGE_UNAVAILABLE), 0, found)
            marks[:, index] = found
        return decide(marks)


def _clear(letters: str) -> str:
    """For a signal that is newer than the exposure, which keeps its verdicts until it is scored again."""
    return "".join(letter if letter == NOT_EXPOSED else chr(ZERO) for letter in letters)


def _rules(
    selection: Selection, columns: Mapping[str, NDArray[np.str_]], seconds: Seconds
) -> Iterator[tuple[str, Bools]]:
    wanted: dict[str, list[str]] = {}
    for text in selection.filter:
        name, colon, value = text.partition(":")
        if not colon:
            raise InputError(f"a filter is NAME:VALUE, not {text!r}")
        if value.casefold() not in (allowed := _VALUES.get(name, [value.casefold()])):
            raise InputError(f"{name} is {' or '.join(allowed)}, not {value!r}; repeat a filter for several values")
        wanted.setdefault(name, []).append(value.casefold())
    passes = np.ones(len(seconds.exposed), bool)
    for name, values in wanted.items():
        found = {value: value.casefold() for value in set(_column(columns, name).tolist())}
        for value in set(values).difference(found.values()):
            if {part.strip() for part in value.split(",")} & set(found.values()):
                raise InputError(f"no {name} is {value!r}; repeat a filter for several values")
        passes &= np.isin(_column(columns, name), [value for value, folded in found.items() if folded in values])
    yield "filter", passes
    either = selection.viewing == "all" or "viewing" in (selection.split, *wanted)
    yield "viewing", (columns["viewing"] == selection.viewing) | either
    grades = wanted.get("quality", list(Grade)[: list(Grade).index(selection.min_quality) + 1])
    yield "quality", np.isin(columns["quality"], grades)
    yield "inattentive", ~(seconds.shares < selection.min_attentive_share)


def _column(columns: Mapping[str, NDArray[np.str_]], name: str) -> NDArray[np.str_]:
    if name not in columns and len(columns["device"]):
        raise InputError(f"there is no {name!r} to filter or split by; there are {', '.join(columns)}")
    return columns.get(name, columns["device"])

"""The choice of which exposures count, and how they are grouped."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from adheed.analytics.quality import Grade
from adheed.analytics.seconds import Seconds
from adheed.errors import InputError
from adheed.measurements import Bools
from adheed.signals import registry
from adheed.spelling import folded
from adheed.strictness import Strict
from adheed.verdicts import rule
from adheed.verdicts.device import Device

SIGNALS = (*(signal.name for signal in registry.SIGNALS), rule.PAGE)
SEGMENT = "segment."
MAX_GROUPS = 30
_ALLOWED: dict[str, Sequence[str]] = {"device": list(Device), "quality": list(Grade), "viewing": ("first", "repeat")}

# What each exposure can be filtered and split by: `device`, `position`, `viewing`, `quality` and the segments.
Columns = Mapping[str, NDArray[np.str_]]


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

    def check_signals(self) -> None:
        if unknown := set(self.without) - set(SIGNALS):
            raise InputError(f"there is no signal {unknown.pop()!r}; the signals are {', '.join(SIGNALS)}")
        if set(self.without) >= set(SIGNALS) - {rule.PAGE}:
            raise InputError("at least one signal must stay in the rule")

    def rules(self, columns: Columns, seconds: Seconds) -> Iterator[tuple[str, Bools]]:
        """Each rule's name, and the exposures that pass it."""
        wanted = self._wanted()
        passes = np.ones(len(seconds.exposed), bool)
        for name, values in wanted.items():
            passes &= _matching(column(columns, name), name, values)
        yield "filter", passes

        any_viewing = self.viewing == "all" or "viewing" in (folded(self.split or ""), *wanted)
        yield "viewing", (columns["viewing"] == self.viewing) | any_viewing

        grades = wanted.get("quality", list(Grade)[: list(Grade).index(self.min_quality) + 1])
        # An exposure whose seconds all lie past the ad's end says nothing of the ad.
        yield "quality", np.isin(columns["quality"], grades) & seconds.exposed.any(axis=1)
        yield "inattentive", ~(seconds.shares < self.min_attentive_share)

    def _wanted(self) -> dict[str, list[str]]:
        wanted: dict[str, list[str]] = {}
        for text in self.filter:
            name, colon, value = text.partition(":")
            if not colon:
                raise InputError(f"a filter is NAME:VALUE, not {text!r}")
            name = folded(name)
            if name in _ALLOWED and folded(value) not in _ALLOWED[name]:
                allowed = " or ".join(_ALLOWED[name])
                raise InputError(f"{name} is {allowed}, not {value!r}; repeat a filter for several values")
            wanted.setdefault(name, []).append(folded(value))
        return wanted


def column(columns: Columns, name: str) -> NDArray[np.str_]:
    for known, values in columns.items():
        if folded(known) == folded(name):
            return values
    if len(columns["device"]):
        raise InputError(f"there is no {name!r} to filter or split by; there are {', '.join(columns)}")
    return columns["device"]  # With no exposures, every column is the same empty one.


def segment_columns(segments: Sequence[Mapping[str, str]]) -> dict[str, NDArray[np.str_]]:
    """`Male` and `male` are one value, and `Gender` and `gender` one field."""
    fields = _usual_spellings(field for one in segments for field in one)
    found = {field: [""] * len(segments) for field in sorted(fields.values())}
    for row, one in enumerate(segments):
        for field, value in one.items():
            found[fields[field]][row] = value
    columns = {}
    for field, values in found.items():
        spellings = _usual_spellings(values)
        columns[SEGMENT + field] = np.array([spellings[value] for value in values], str)
    return columns


def _usual_spellings(words: Iterable[str]) -> dict[str, str]:
    """For each word, the spelling of it that occurs most."""
    counts = Counter(words)
    usual: dict[str, str] = {}
    for word in sorted(counts, key=lambda word: (-counts[word], word)):
        usual.setdefault(folded(word), word.strip())
    return {word: usual[folded(word)] for word in counts}


def _matching(values: NDArray[np.str_], name: str, wanted: Sequence[str]) -> Bools:
    present = {folded(value): value for value in set(values.tolist())}
    for value in set(wanted) - present.keys():
        if any(part.strip() in present for part in value.split(",")):
            raise InputError(f"no {name} is {value!r}; repeat a filter for several values")
    return np.isin(values, [present[value] for value in wanted if value in present])

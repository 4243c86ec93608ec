"""Whether ads, or groups of viewers, really differ: in their mean attentive share, and in drop-out."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from adheed.analytics.seconds import Seconds
from adheed.analytics.table import Group
from adheed.measurements import Bools, Floats
from adheed.strictness import Open

MIN_PEOPLE = 5

Answer = Literal["first_higher", "second_higher", "no_detectable_difference", "too_few_people"]


class Difference(BaseModel):
    first: str
    second: str
    first_people: int
    second_people: int
    people_in_both: int
    first_share: float | None
    second_share: float | None
    difference: float | None = None  # first less second
    low: float | None = None
    high: float | None = None
    answer: Open[Answer] = "too_few_people"
    over: str = ""  # in words, the seconds that were compared
    compared_seconds: int = 0
    first_ad_seconds: int = 0
    second_ad_seconds: int = 0
    first_attentive_seconds: float | None = None  # over the whole ad
    second_attentive_seconds: float | None = None
    first_share_while_watching: float | None = None
    second_share_while_watching: float | None = None
    first_dropout_share: float | None = None  # had left by the end of the compared seconds
    second_dropout_share: float | None = None
    dropout_low: float | None = None  # of first less second
    dropout_high: float | None = None
    dropout_answer: Open[Answer] = "too_few_people"


@dataclass(frozen=True)
class Parts:
    """The seconds of each group's ad that may be compared, and what to call them."""

    seconds: Mapping[str, range]
    scene: str | None = None


class _Mean(NamedTuple):
    """A mean over people, each of whom counts once."""

    value: float | None
    present: Bools  # for each person in any of the groups
    pulls: Floats  # how far each of them moves the mean

    @property
    def people(self) -> int:
        return int(self.present.sum())


class _Figures(NamedTuple):
    share: _Mean
    dropout: _Mean
    share_while_watching: float | None
    attentive_seconds: float | None


def compare(groups: Mapping[str, Group], parts: Parts | None = None) -> list[Difference]:
    """Every pair, over the first seconds that both have. Attention fades, so a shorter ad would otherwise win."""
    if len(groups) < 2:
        return []
    parts = parts or Parts({name: range(group.seconds.length) for name, group in groups.items()})
    everyone, numbers = np.unique(np.concatenate([group.people for group in groups.values()]), return_inverse=True)
    edges = np.cumsum([len(group.people) for group in groups.values()])[:-1]
    people = dict(zip(groups, np.split(numbers, edges), strict=True))

    pairs = list(itertools.combinations(groups, 2))
    # An ad of unknown length that nobody has seen has no seconds, and must not empty the other's.
    common = {
        pair: min((len(parts.seconds[name]) for name in pair if parts.seconds[name]), default=0) for pair in pairs
    }
    differences = {}
    for length, of_length in itertools.groupby(sorted(pairs, key=common.__getitem__), common.__getitem__):
        figures: dict[str, _Figures] = {}
        for first, second in of_length:
            for name in {first, second} - figures.keys():
                part = parts.seconds[name][:length]
                figures[name] = _figures(groups[name].seconds, part, people[name], len(everyone))
            one = _difference(first, second, figures[first], figures[second], len(pairs))
            one.compared_seconds = length
            one.first_ad_seconds = groups[first].seconds.length
            one.second_ad_seconds = groups[second].seconds.length
            one.over = _in_words(one, parts)
            differences[first, second] = one
    return [differences[pair] for pair in pairs]


def _figures(whole: Seconds, part: range, people: NDArray[np.intp], everyone: int) -> _Figures:
    seconds = whole[:, part.start : part.stop]
    left = ~whole.exposed[:, max(part.stop - 1, 0) :].any(axis=1)
    attentive_seconds = np.where(whole.counted.any(axis=1), whole.attentive.sum(axis=1), np.nan)
    return _Figures(
        share=_mean(seconds.shares, people, everyone),
        dropout=_mean(left.astype(float), people, everyone),
        share_while_watching=_mean(seconds.shares_while_watching, people, everyone).value,
        attentive_seconds=_mean(attentive_seconds, people, everyone).value,
    )


def _mean(values: Floats, people: NDArray[np.intp], everyone: int) -> _Mean:
    known = ~np.isnan(values)
    viewings = np.bincount(people[known], minlength=everyone)
    by_person = np.bincount(people[known], values[known], everyone) / np.maximum(viewings, 1)
    present = viewings > 0
    if not present.any():
        return _Mean(None, present, by_person)
    value = float(by_person[present].mean())
    return _Mean(value, present, np.where(present, by_person - value, 0) / present.sum())


def _difference(first: str, second: str, ours: _Figures, theirs: _Figures, pairs: int) -> Difference:
    difference, low, high, answer = _test(ours.share, theirs.share, pairs)
    _, dropout_low, dropout_high, dropout_answer = _test(ours.dropout, theirs.dropout, pairs)
    return Difference(
        first=first,
        second=second,
        first_people=ours.share.people,
        second_people=theirs.share.people,
        people_in_both=int(np.sum(ours.share.present & theirs.share.present)),
        first_share=ours.share.value,
        second_share=theirs.share.value,
        difference=difference,
        low=low,
        high=high,
        answer=answer,
        first_attentive_seconds=ours.attentive_seconds,
        second_attentive_seconds=theirs.attentive_seconds,
        first_share_while_watching=ours.share_while_watching,
        second_share_while_watching=theirs.share_while_watching,
        first_dropout_share=ours.dropout.value,
        second_dropout_share=theirs.dropout.value,
        dropout_low=dropout_low,
        dropout_high=dropout_high,
        dropout_answer=dropout_answer,
    )


def _test(first: _Mean, second: _Mean, pairs: int) -> tuple[float | None, float | None, float | None, Answer]:
    """The difference, its interval and the answer. The intervals of all pairs hold together at 95% (Bonferroni).

    The standard error is clustered by person, so someone in both groups is their own control. If everyone is in both,
    this is the paired t test.
    """
    from scipy.special import stdtrit  # slow to load, and only this needs it

    fewest = min(first.people, second.people)
    if fewest < MIN_PEOPLE or first.value is None or second.value is None:
        return None, None, None, "too_few_people"
    error = np.sqrt(np.sum((first.pulls - second.pulls) ** 2) * fewest / (fewest - 1))
    half = float(stdtrit(fewest - 1, 1 - 0.025 / pairs) * error)
    difference = first.value - second.value
    answer: Answer = "no_detectable_difference"
    if abs(difference) > half + 1e-9:  # Equal shares can differ by a rounding error.
        answer = "first_higher" if difference > 0 else "second_higher"
    return difference, difference - half, difference + half, answer


def _in_words(one: Difference, parts: Parts) -> str:
    first = parts.seconds[one.first]
    length = one.compared_seconds
    if parts.scene:
        whole_scene = len(first) == len(parts.seconds[one.second])
        return f"the scene {parts.scene}" if whole_scene else f"the first {length} s of the scene {parts.scene}"
    if first.start:
        return f"{first.start} s to {first.start + length} s"
    return "the whole ad" if length >= max(one.first_ad_seconds, one.second_ad_seconds) else f"the first {length} s"

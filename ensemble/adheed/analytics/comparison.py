"""Whether ads, or groups of viewers, really differ in their mean attentive share."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Literal

import numpy as np
from pydantic import BaseModel

from adheed.analytics.table import Group

RESAMPLES = 1000
MIN_PEOPLE = 5
_DRAWS_AT_ONCE = 1 << 18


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
    answer: Literal["first_higher", "second_higher", "no_detectable_difference", "too_few_people"] = "too_few_people"


def compare(groups: Mapping[str, Group], seed: int = 0) -> list[Difference]:
    """Every pair. People are resampled whole, so someone in both groups is their own control.

    The intervals hold together at 95% (Bonferroni). They are t intervals on the bootstrap's standard error, since
    its percentiles are too narrow for small groups.
    """
    from scipy.special import stdtrit  # slow to load, and only this needs it

    if len(groups) < 2:
        return []
    people, who = np.unique(np.concatenate([group.people for group in groups.values()]), return_inverse=True)
    shares, present = np.zeros((2, len(people), len(groups)))
    edges = np.cumsum([len(group.people) for group in groups.values()])[:-1]
    for column, (group, rows) in enumerate(zip(groups.values(), np.split(who, edges), strict=True)):
        known = ~np.isnan(found := group.seconds.shares)
        counts = np.bincount(rows[known], minlength=len(people))
        shares[:, column] = np.bincount(rows[known], found[known], len(people)) / np.maximum(counts, 1)
        present[:, column] = counts > 0
    sizes, resampled = present.sum(axis=0).astype(int), _resampled_means(shares, present, seed)
    means = [float(total / size) if size else None for total, size in zip(shares.sum(axis=0), sizes, strict=True)]

    pairs, differences = list(itertools.combinations(enumerate(groups), 2)), []
    for (a, first), (b, second) in pairs:
        one = Difference(
            first=first,
            second=second,
            first_people=sizes[a],
            second_people=sizes[b],
            people_in_both=int(present[:, a] @ present[:, b]),
            first_share=means[a],
            second_share=means[b],
        )
        if (fewest := min(sizes[a], sizes[b])) >= MIN_PEOPLE:
            error = np.nanstd(resampled[:, a] - resampled[:, b]) * np.sqrt(fewest / (fewest - 1))
            half = float(stdtrit(fewest - 1, 1 - 0.025 / len(pairs)) * error)
            one.difference = (means[a] or 0) - (means[b] or 0)
            one.low, one.high = one.difference - half, one.difference + half
            one.answer = (
                "first_higher" if one.low > 0 else "second_higher" if one.high < 0 else "no_detectable_difference"
            )
        differences.append(one)
    return differences


def _resampled_means(shares: np.ndarray, present: np.ndarray, seed: int) -> np.ndarray:
    rng, people = np.random.default_rng(seed), max(len(shares), 1)
    both, sums = np.hstack([shares, present]), []
    rows = min(max(_DRAWS_AT_ONCE // people, 1), RESAMPLES)
    for _ in range(0, RESAMPLES, rows):
        draws = rng.integers(people, size=(rows, people)) + people * np.arange(rows)[:, None]
        sums.append(np.bincount(draws.ravel(), minlength=rows * people).reshape(rows, people)[:, : len(both)] @ both)
    totals, counts = np.split(np.vstack(sums), 2, axis=1)
    return np.asarray(totals / np.where(counts, counts, np.nan))

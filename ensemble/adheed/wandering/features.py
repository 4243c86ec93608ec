"""The published sets of features, over one window's fixations. Lengths are in degrees, not pixels."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Mapping

import numpy as np

from adheed.measurements import Floats
from adheed.wandering.choices import FeatureSet
from adheed.wandering.events import Fixations

Box = tuple[float, float, float, float]  # left, top, right and bottom, from 0 to 1
Values = dict[str, float]

GRID = 10, 8
_HORIZONTAL_DEGREES = 30
_SHAPE = ("mean", "median", "min", "max", "sd", "range", "kurtosis", "skew")


def _names(measures: Collection[str], statistics: Collection[str]) -> list[str]:
    return [f"{measure}_{statistic}" for measure in measures for statistic in statistics]


_DURATIONS, _RATIOS = ("fixation_seconds", "saccade_seconds"), ("horizontal_share", "fixation_saccade_ratio")
_BOTH = (*_DURATIONS, "saccade_degrees", "saccade_angle")
_GLOBAL = {
    FeatureSet.HUTT: [*_names((*_BOTH, "saccade_turn", "saccade_speed"), ("count", *_SHAPE)), "dispersion", *_RATIOS],
    FeatureSet.ZHAO: [*_names(_BOTH, _SHAPE), "saccade_degrees_count", *_RATIOS],
    FeatureSet.VAN_DIJK: _names(_DURATIONS, ("total", "max", "min", "mean", "median")),
}


def of(fixations: Fixations, sets: Collection[FeatureSet], areas: Mapping[str, Box]) -> Values:
    """NaN for what cannot be known. A feature that several sets share is there once."""
    everything = _global(fixations)
    found = {name: everything[name] for one in sets for name in _GLOBAL.get(one, ())}
    found |= _locality(fixations.places) if FeatureSet.LOCALITY in sets else {}
    return found | (_in_areas(fixations, areas) if FeatureSet.ZHAO in sets else {})


def describe(values: Floats) -> Values:
    """Kurtosis is the excess; both it and skew are the plain moments. SciPy's take twenty times as long on so few."""
    if not len(values) or np.isnan(values).any():
        return dict.fromkeys(("total", *_SHAPE), math.nan) | {"count": len(values)}
    ordered = np.sort(values)
    mean, low, high = ordered.mean(), ordered[0], ordered[-1]
    variance, third, fourth = (((ordered - mean) ** power).mean() for power in (2, 3, 4))
    varies = high - low > 1e-9
    return {
        "count": len(values),
        "total": ordered.sum(),
        "mean": mean,
        "median": (ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2,
        "min": low,
        "max": high,
        "sd": math.sqrt(variance * len(values) / (len(values) - 1)) if len(values) > 1 else math.nan,
        "range": high - low,
        "kurtosis": fourth / variance**2 - 3 if varies else math.nan,
        "skew": third / variance**1.5 if varies else math.nan,
    }


def _global(fixations: Fixations) -> Values:
    degrees, joined = fixations.places * fixations.screen_degrees, fixations.joined
    across, down = np.diff(degrees, axis=0).T
    direction, length = np.degrees(np.arctan2(-down, across)), np.hypot(across, down)
    angle, seconds = ((direction + 90) % 180 - 90)[joined], fixations.saccade_seconds[joined]
    measures = {
        "fixation_seconds": fixations.durations,
        "saccade_seconds": seconds,
        "saccade_degrees": length[joined],
        "saccade_angle": angle,  # to the horizontal
        "saccade_turn": np.abs((np.diff(direction) + 180) % 360 - 180)[joined[1:] & joined[:-1]],  # from the last one
        "saccade_speed": length[joined] / np.where(seconds > 0, seconds, np.nan),
    }
    found = {f"{name}_{key}": float(v) for name, values in measures.items() for key, v in describe(values).items()}
    return found | {
        "dispersion": math.sqrt(degrees.var(axis=0).sum()) if len(degrees) else math.nan,
        "horizontal_share": _share(np.sum(np.abs(angle) <= _HORIZONTAL_DEGREES), len(angle)),
        "fixation_saccade_ratio": _share(fixations.durations.sum(), seconds.sum()),
    }


def _locality(places: Floats) -> Values:
    counts = np.histogram2d(places[:, 0], places[:, 1], GRID, [(0, 1), (0, 1)])[0]
    cells = {f"cell_{x}_{y}": _share(counts[x, y], len(places)) for x, y in itertools.product(*map(range, GRID))}
    return cells | {"out_of_bounds": _share(len(places) - counts.sum(), len(places))}


def _in_areas(fixations: Fixations, areas: Mapping[str, Box]) -> Values:
    """A fixation is in the first area that holds it."""
    where = np.full(len(fixations.places), -1)
    for index, box in reversed(list(enumerate(areas.values()))):
        where[((box[:2] <= fixations.places) & (fixations.places < box[2:])).all(axis=1)] = index
    start, end, found = where[:-1][fixations.joined], where[1:][fixations.joined], {}
    for index, name in enumerate(["outside_areas", *(f"area_{name}" for name in areas)], -1):
        durations, leaves, lands = fixations.durations[where == index], start == index, end == index
        found[f"{name}_dwell_share"] = _share(durations.sum(), fixations.durations.sum())
        found[f"{name}_longest_seconds"] = float(durations.max(initial=0))
        ways = {
            "within": leaves & lands,
            "from_other": ~leaves & (start >= 0) & lands,
            "to_other": leaves & ~lands & (end >= 0),
            "from_outside": (start < 0) & lands,
            "to_outside": leaves & (end < 0),
        }
        found |= {f"{name}_{way}": _share(taken.sum(), len(start)) for way, taken in ways.items() if index >= 0}
    return found


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan

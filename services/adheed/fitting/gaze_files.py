"""Reads gaze from an eye tracker's CSV, OpenFace's, a list of fixations, or a session's measurements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from adheed import tables
from adheed.errors import InputError
from adheed.fitting import footage
from adheed.measurements import Floats
from adheed.verdicts import profile
from adheed.verdicts.timeline import Timeline
from adheed.wandering import session
from adheed.wandering.events import Fixations, Gaze

# Time may be in s, ms or µs: for these rates the step alone tells which.
_RATES = 3, 2500
_TIME = ("time", "timestamp", "time_s", "time_ms", "time_us", "recording_timestamp", "t")
_X = ("x", "gaze_x", "gaze_point_x", "x_px", "start_x", "gaze_angle_x")
_DURATION = ("duration", "duration_s", "duration_ms")
_LONGEST_FIXATION_SECONDS = 20  # so a typical duration above it is in ms


class Screen(NamedTuple):
    pixels: tuple[float, float]
    degrees: tuple[float, float]


def read(path: Path, screen: Screen) -> Gaze | Fixations:
    if path.suffix.lower() == ".json":
        rows, events, facts = footage.stored(path)
        return session.gaze(Timeline.of(rows, facts, profile.load(), events), range(len(rows)))
    rows_read = tables.read(path, [_X])
    if not rows_read:  # a window in which no gaze was found
        return Gaze(np.zeros(0), np.zeros((0, 2)), screen.degrees)
    columns = rows_read[0].cells

    def numbers(names: Sequence[str]) -> Floats | None:
        name = next((name for name in names if name in columns), None)
        return None if name is None else np.array([row.number_or_nan(name) for row in rows_read])

    x_name = next(name for name in _X if name in columns)
    y_name = "y".join(x_name.rsplit("x", 1)) if x_name != "x_px" else "y_px"
    x, y, times, durations = numbers([x_name]), numbers([y_name]), numbers(_TIME), numbers(_DURATION)
    if x is None or y is None or (times is None and durations is None):
        raise InputError(f"{path}: beside {x_name} it needs {y_name}, and time or duration")
    places, valid = np.column_stack([x, y]), numbers(("success", "valid"))
    places[~places.any(axis=1) | (False if valid is None else valid == 0)] = math.nan  # Trackers write 0, 0 for lost.
    if np.isnan(places).any(axis=1).all():
        raise InputError(f"{path}: no row has a gaze point")
    if x_name == "gaze_angle_x":  # Radians, positive to the viewer's left. Their usual gaze is the screen's middle.
        places = 0.5 + np.degrees(places - np.nanmedian(places, axis=0)) * (-1, 1) / screen.degrees
    elif np.nanmedian(np.abs(places)) > 2:
        places /= screen.pixels
    if durations is not None:
        return _listed(path, places, durations, screen)
    assert times is not None
    for row, step in zip(rows_read, np.diff(times, prepend=times[0]), strict=True):
        if not step >= 0:
            raise row.error("its time is missing, or is before the one above it")
    return _sampled(path, places, times, screen)


def _listed(path: Path, places: Floats, durations: Floats, screen: Screen) -> Fixations:
    if not (durations >= 0).all():
        raise InputError(f"{path}: a duration is missing or negative")
    kept = np.flatnonzero(np.isfinite(places).all(axis=1))
    seconds, unknown = (
        durations[kept] / (1000 if np.median(durations) > _LONGEST_FIXATION_SECONDS else 1),
        np.full(len(kept), np.nan),
    )
    return Fixations(unknown, seconds, places[kept], screen.degrees, unknown[1:], np.diff(kept) == 1)


def _sampled(path: Path, places: Floats, times: Floats, screen: Screen) -> Gaze:
    times, first = np.unique(times, return_index=True)
    step = np.median(np.diff(times)) if len(times) > 1 else math.inf
    unit = next((unit for unit in (1, 1e3, 1e6) if _RATES[0] <= unit / step <= _RATES[1]), None)
    if unit is None:
        raise InputError(
            f"{path}: its samples are {step:g} apart, which is not {_RATES[0]} to {_RATES[1]} Hz in s, ms or µs"
        )
    return Gaze((times - times[0]) / unit, places[first], screen.degrees)

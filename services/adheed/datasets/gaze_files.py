"""Reads gaze from an eye tracker's CSV, OpenFace's, a list of fixations, or a session's measurements."""

from __future__ import annotations

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from adheed.datasets import footage, tables
from adheed.errors import InputError
from adheed.measurements import Floats
from adheed.verdicts import profile
from adheed.verdicts.timeline import Timeline
from adheed.wandering import session
from adheed.wandering.events import Fixations, Gaze

# Time may be in s, ms or µs: for these rates the step alone tells which.
_RATES = 3, 2500
_TIME = tuple(
    name + unit
    for name in ("time", "timestamp", "recording_timestamp", "t")
    for unit in ("", "_s", "_ms", "_us", "_μs")
)
_X = ("x", "gaze_x", "gaze_point_x", "x_px", "start_x", "gaze_angle_x", "gaze_x_px", "gaze_point_x_px")
_DURATION = ("duration", "duration_s", "duration_ms")
_VALID = ("success", "valid")
_LONGEST_FIXATION_SECONDS = 20  # so a typical duration above it is in ms


class Screen(NamedTuple):
    pixels: tuple[float, float]
    degrees: tuple[float, float]


def read(path: Path, screen: Screen) -> Gaze | Fixations:
    if path.suffix.lower() == ".json":
        rows, events, facts = footage.stored(path)
        return session.gaze(Timeline.of(rows, facts, profile.load(), events), range(len(rows)))
    table = tables.read(path, [_X])
    if next(iter(table), None) is None:  # a window in which no gaze was found
        return Gaze(np.zeros(0), np.zeros((0, 2)), screen.degrees)
    x_name, time, duration, valid = (
        next((name for name in names if name in table.columns), "") for names in (_X, _TIME, _DURATION, _VALID)
    )
    y_name = "_".join("y" if part == "x" else part for part in x_name.split("_"))
    if y_name not in table.columns or not (time or duration):
        raise InputError(f"{path}: beside {x_name} it needs {y_name}, and time or duration")
    names = [name for name in (x_name, y_name, time, duration, valid) if name]
    columns = dict(zip(names, table.numbers(names).T, strict=True))
    places = np.column_stack([columns[x_name], columns[y_name]])
    places[~places.any(axis=1) | (columns.get(valid, 1) == 0)] = math.nan  # Trackers write 0, 0 for lost.
    if np.isnan(places).any(axis=1).all():
        raise InputError(f"{path}: no row has a gaze point")
    if x_name == "gaze_angle_x":  # Radians, positive to the viewer's left. Their usual gaze is the screen's middle.
        places = 0.5 + np.degrees(places - np.nanmedian(places, axis=0)) * (-1, 1) / screen.degrees
    elif np.nanmedian(np.abs(places)) > 2:
        places /= screen.pixels
    if not duration:
        return _sampled(table, time, places, columns[time], screen)
    if time and len(places) > 10 and np.mean(np.diff(columns[duration]) == 0) > 2 / 3:
        raise InputError(
            f"{path}: its durations repeat from row to row; remove {duration} if rows are samples, "
            f"or {time} if they are fixations"
        )
    return _listed(table, duration, places, columns[duration], screen)


def _listed(table: tables.Table, column: str, places: Floats, durations: Floats, screen: Screen) -> Fixations:
    known = durations >= 0
    if not known.all():
        raise table.row(int(known.argmin())).refusal(column, "; it must be a number, and not negative")
    kept = np.flatnonzero(np.isfinite(places).all(axis=1))
    in_ms = column == "duration_ms" or np.median(durations) > _LONGEST_FIXATION_SECONDS
    seconds = durations[kept] / (1000 if in_ms else 1)
    unknown = np.full(len(kept), np.nan)
    return Fixations(unknown, seconds, places[kept], screen.degrees, unknown[1:], np.diff(kept) == 1)


def _sampled(table: tables.Table, column: str, places: Floats, times: Floats, screen: Screen) -> Gaze:
    steps = np.diff(times, prepend=times[0])
    in_order = steps >= 0
    if not in_order.all():
        raise table.row(int(in_order.argmin())).refusal(
            column, ", which is missing or before the one above it; a file holds one recording, in order of time"
        )
    times, first = np.unique(times, return_index=True)
    if 2 * len(times) < len(places):  # A row for each eye repeats only half of them.
        raise table.row(int(steps[1:].argmin()) + 1).refusal(
            column, " again, and most times repeat; a spreadsheet may have rounded them, so use the tracker's own file"
        )
    step = np.median(np.diff(times)) if len(times) > 1 else math.inf
    unit = next((unit for unit in (1, 1e3, 1e6) if _RATES[0] <= unit / step <= _RATES[1]), None)
    if unit is None:
        raise InputError(
            f"{table.name}: its samples are {step:g} apart, which is not {_RATES[0]} to {_RATES[1]} Hz in s, ms or µs"
        )
    return Gaze((times - times[0]) / unit, places[first], screen.degrees)

"""Where viewers looked, drawn no finer than we can tell."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import BaseModel

from adheed.measurements import TICKS_PER_SECOND, Floats

# Mean error as a share of a laptop's screen, across and down, from the model card. On phones it is not measured.
ERROR = 0.10, 0.22
# A cell reaches at least one error to each side of its middle.
GRID = int(0.5 / ERROR[0]), int(0.5 / ERROR[1])
# A place is stored as two letters, in steps far finer than the error, from half a screen before it to half beyond.
_STEPS, _FIRST, _UNKNOWN = 20, ord("0"), "."
_AT_ONCE = 1000


class Dwell(BaseModel):
    area: str
    share: float | None  # of the gaze that could be read
    seconds: float | None  # for one viewer
    enlarged: bool  # It was smaller than a cell, and counts as that large.


class GazeMap(BaseModel):
    name: str
    validity: float | None  # the share of the viewed time in which gaze could be read
    cells: list[list[float]]  # shares, by row and column; with `off_screen` they sum to 1
    off_screen: float
    dwell: list[Dwell]


def letters(ad_ticks: Sequence[int], places: Floats) -> str:
    """Two for each tenth of a second of the ad: spaces if it was not viewed, and dots if gaze could not be read."""
    codes = np.full((max(ad_ticks) + 1, 2), ord(" "), np.uint8)
    steps = np.floor((places + 0.5) * _STEPS).clip(0, 2 * _STEPS - 1)
    codes[list(ad_ticks)] = np.where(np.isnan(places), ord(_UNKNOWN), _FIRST + steps)
    return codes.tobytes().decode()


def summarise(
    name: str, stored: Sequence[str], start_seconds: float, end_seconds: float, areas: Mapping[str, tuple[float, ...]]
) -> GazeMap:
    start, end = (2 * round(TICKS_PER_SECOND * seconds) for seconds in (start_seconds, end_seconds))
    parts = [part for one in stored if (part := one[start:end]).strip()]
    by_letters = np.zeros((128, 128), np.intp)
    for first in range(0, len(parts), _AT_ONCE):
        x, y = np.frombuffer("".join(parts[first : first + _AT_ONCE]).encode(), np.uint8).reshape(-1, 2).T
        by_letters += np.bincount(y.astype(np.intp) * 128 + x, minlength=128**2).reshape(128, 128)
    counts = by_letters[_FIRST:, _FIRST:][: 2 * _STEPS, : 2 * _STEPS]
    middles, total = (np.arange(2 * _STEPS) + 0.5) / _STEPS - 0.5, int(counts.sum())
    viewed = total + int(by_letters[ord(_UNKNOWN)].sum())

    def inside(left: float, top: float, right: float, bottom: float) -> int:
        return int(counts[(top <= middles) & (middles < bottom)][:, (left <= middles) & (middles < right)].sum())

    columns, rows = GRID
    cells = [
        [inside(c / columns, r / rows, (c + 1) / columns, (r + 1) / rows) for c in range(columns)] for r in range(rows)
    ]
    dwell = []
    for area, box in areas.items():
        middle, size = np.add(box[:2], box[2:]) / 2, np.subtract(box[2:], box[:2])
        reach = np.maximum(size / 2, ERROR)
        ticks = inside(*(middle - reach), *(middle + reach))
        share, seconds = (ticks / total, ticks / TICKS_PER_SECOND / len(parts)) if total else (None, None)
        dwell.append(
            Dwell(area=area, share=share, seconds=seconds, enlarged=bool((size / 2 < np.array(ERROR) - 1e-9).any()))
        )
    return GazeMap(
        name=name,
        validity=total / viewed if viewed else None,
        cells=(np.array(cells) / max(total, 1)).tolist(),
        off_screen=(total - int(np.sum(cells))) / max(total, 1),
        dwell=dwell,
    )

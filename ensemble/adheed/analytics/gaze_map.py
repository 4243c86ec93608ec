"""Where viewers looked while they attended to an ad, drawn no finer than we can tell."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from adheed.measurements import TICKS_PER_SECOND, Bools, Floats

# Mean error as a share of a laptop's screen, across and down, from the model card. On phones it is not measured.
ERROR = 0.10, 0.22
# A cell reaches at least one error to each side of its middle.
GRID = int(0.5 / ERROR[0]), int(0.5 / ERROR[1])
# A place is stored as two letters, in steps far finer than the error, from half a screen before it to half beyond.
_STEPS = 20
_FIRST = ord("0")
_UNKNOWN = "."
_TICKS_AT_ONCE = 1 << 18


class Dwell(BaseModel):
    area: str
    share: float | None  # of the attentive gaze that could be read
    seconds: float | None  # for each viewer who started the ad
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
    name: str,
    stored: Sequence[str],
    attended: Bools,
    start_seconds: float,
    end_seconds: float,
    areas: Mapping[str, tuple[float, ...]],
) -> GazeMap:
    """`attended` has a row for each of `stored`, and a column for each tenth of a second of the ad."""
    start = round(TICKS_PER_SECOND * start_seconds)
    attended = attended[:, start : round(TICKS_PER_SECOND * end_seconds)]
    counts, readable, viewed = _counted(stored, attended, start)
    total = int(counts.sum())
    middles = (np.arange(2 * _STEPS) + 0.5) / _STEPS - 0.5

    def inside(left: float, top: float, right: float, bottom: float) -> int:
        return int(counts[(top <= middles) & (middles < bottom)][:, (left <= middles) & (middles < right)].sum())

    columns, rows = GRID
    cells = [
        [inside(c / columns, r / rows, (c + 1) / columns, (r + 1) / rows) for c in range(columns)] for r in range(rows)
    ]
    dwell = []
    for area, box in areas.items():
        middle = np.add(box[:2], box[2:]) / 2
        size = np.subtract(box[2:], box[:2])
        reach = np.maximum(size / 2, ERROR)
        ticks = inside(*(middle - reach), *(middle + reach))
        dwell.append(
            Dwell(
                area=area,
                share=ticks / total if total else None,
                seconds=ticks / TICKS_PER_SECOND / len(stored) if readable else None,
                enlarged=bool((size / 2 < np.array(ERROR) - 1e-9).any()),
            )
        )
    return GazeMap(
        name=name,
        validity=readable / viewed if viewed else None,
        cells=(np.array(cells) / max(total, 1)).tolist(),
        off_screen=(total - int(np.sum(cells))) / max(total, 1),
        dwell=dwell,
    )


def _counted(stored: Sequence[str], attended: Bools, start: int) -> tuple[NDArray[np.intp], int, int]:
    """The attended ticks at each place, by row and column; the ticks whose gaze was read; and those that were shown."""
    width = attended.shape[1]
    side = 2 * _STEPS
    counts = np.zeros(side**2, np.intp)
    readable = viewed = 0
    rows_at_once = _TICKS_AT_ONCE // (width + 1) + 1
    for first in range(0, len(stored), rows_at_once):
        rows = slice(first, first + rows_at_once)
        text = "".join(one[2 * start : 2 * (start + width)].ljust(2 * width) for one in stored[rows])
        x, y = np.frombuffer(text.encode(), np.uint8).reshape(-1, 2).T.astype(np.intp) - _FIRST
        read = x >= 0
        readable += int(read.sum())
        viewed += int(read.sum()) + text.count(_UNKNOWN) // 2
        counts += np.bincount((y * side + x)[read & attended[rows].ravel()], minlength=side**2)
    return counts.reshape(side, side), readable, viewed

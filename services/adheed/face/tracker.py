"""Follows one viewer from frame to frame: what to ask the face stage, and whose face to keep."""

from __future__ import annotations

import itertools
import math
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import cv2
import numpy as np
from cv2.typing import MatLike

from adheed.face.jobs import FaceJob, FaceResult, Task
from adheed.face.picture import Picture, Region
from adheed.face.stillness import Stillness
from adheed.measurements import TICKS_PER_SECOND, Status

Ask = Callable[[FaceJob], Awaitable[FaceResult]]

# A face that has not moved keeps its measurement for up to this long.
REUSE_TICKS = 4 * TICKS_PER_SECOND // 10
_SURVEY_TICKS = 2 * TICKS_PER_SECOND
# A crop this far off the face, as a share of its side, gives poor landmarks and is cut again.
_RECUT = 0.08
_MAX_CUTS = 3
# A face this many times as prominent as ours is the viewer's.
_MORE_PROMINENT = 1.3
# In luma. Sensor noise stays below it, and someone who moves does not.
_STILL_ROOM_CHANGE = 5
_BYSTANDER_TICKS = 60 * TICKS_PER_SECOND


class _Measured(NamedTuple):
    tick: int
    face: FaceResult
    stillness: Stillness


class Tracker:
    def __init__(self, ask: Ask) -> None:
        self._ask = ask
        self._region: Region | None = None
        self._measured: _Measured | None = None
        self._viewer: Region | None = None  # where they were last seen
        self._seen_tick = 0
        self._survey_tick = 0
        self._search_tick = 0
        # The far detector costs three times what the near one does.
        self._surveys = itertools.cycle([Task.FIND_FAR, Task.FIND_NEAR, Task.FIND_NEAR])
        self._searches = itertools.cycle([Task.FIND_NEAR, Task.FIND_FAR])
        self._bystanders: dict[Region, int] = {}  # with the tick in which each was last seen
        self._thumbnail: MatLike | None = None
        self._upright = False

    async def see(self, tick: int, picture: Picture) -> tuple[float, ...]:
        """The frame's measurement, in the order of FIELDS. With no face it stops after the picture's fields."""
        if self._upright != (picture.height > picture.width):  # A turned phone leaves every region wrong.
            self._upright, self._region, self._viewer, self._bystanders = not self._upright, None, None, {}
        luma, detail, change = self._look_over(picture)
        face = self._unmoved(tick, picture) or (await self._follow(picture, self._region) if self._region else None)
        if face and tick >= self._survey_tick:
            face = await self._survey(tick, picture, face)
        face = face or await self._search(tick, picture, change)
        self._region = face.regions[0] if face else None
        if face:
            self._viewer, self._seen_tick = self._region, tick
        if not self._measured or face is not self._measured.face:
            self._measured = face and _Measured(tick, face, Stillness(picture, face.regions[0]))
        others = sum(tick - seen <= 3 * _SURVEY_TICKS for seen in self._bystanders.values())
        whole = (Status.SEEN, picture.width, picture.height, luma, detail, change, others)
        return whole + face.values if face else whole

    def _unmoved(self, tick: int, picture: Picture) -> FaceResult | None:
        last = self._measured
        return last.face if last and tick - last.tick <= REUSE_TICKS and last.stillness.holds(picture) else None

    async def _follow(self, picture: Picture, region: Region, rough: bool = False) -> FaceResult | None:
        """A detector's region is `rough`: always worth a second cut."""
        for _ in range(_MAX_CUTS):
            face = await self._ask(FaceJob.cut(Task.MEASURE, picture, region))
            if not face.regions or not _plausible(face.regions[0], picture):
                return None
            if not rough and face.regions[0].moved_from(region) < _RECUT:
                break
            region, rough = face.regions[0], False
        return face

    async def _find(self, task: Task, picture: Picture) -> list[Region]:
        found = (await self._ask(FaceJob.cut(task, picture))).regions
        return sorted(found, key=_prominence, reverse=True)

    async def _survey(self, tick: int, picture: Picture, face: FaceResult) -> FaceResult | None:
        """Looks at the whole picture, for other people and to check that what we follow is still a face."""
        self._survey_tick, ours = tick + _SURVEY_TICKS, face.regions[0]
        first = next(self._surveys)
        for task in (first, Task.FIND_NEAR if first is Task.FIND_FAR else Task.FIND_FAR):
            found = await self._find(task, picture)
            others = [region for region in found if not _same_place(region, ours)]
            if len(others) < len(found):
                break
        else:
            return None
        better = others and _prominence(others[0]) > _MORE_PROMINENT * _prominence(ours)
        if better and (other := await self._follow(picture, others[0], True)):
            face, others = other, [ours, *others[1:]]
        # A detector misses a small face now and then, and a poster must not be forgotten for that.
        moved_or_gone = [face.regions[0], *others]
        self._bystanders = {
            region: seen
            for region, seen in self._bystanders.items()
            if tick - seen < _BYSTANDER_TICKS and not any(_same_place(region, other) for other in moved_or_gone)
        } | dict.fromkeys(others, tick)
        return face

    async def _search(self, tick: int, picture: Picture, change: float) -> FaceResult | None:
        tasks = [Task.FIND_NEAR, Task.FIND_FAR]
        lost_ticks = tick - self._seen_tick
        if lost_ticks > TICKS_PER_SECOND:  # An empty room should cost less than a face does, and a still one far less.
            if change < _STILL_ROOM_CHANGE and tick < self._search_tick:
                return None
            tasks, self._search_tick = [next(self._searches)], tick + TICKS_PER_SECOND // 2
        if lost_ticks > _BYSTANDER_TICKS:
            self._viewer = None
        for task in tasks:
            for region in await self._find(task, picture):
                if not self._is_bystander(region) and (face := await self._follow(picture, region, True)):
                    self._survey_tick = min(self._survey_tick, tick + TICKS_PER_SECOND // 2)
                    return face
        return None

    def _is_bystander(self, region: Region) -> bool:
        """A poster stays where it was; a person behind the viewer may move, but stays in the background."""
        if any(region.moved_from(other) < 0.15 for other in self._bystanders):
            return True
        return bool(
            self._bystanders and self._viewer and _MORE_PROMINENT * _prominence(region) < _prominence(self._viewer)
        )

    def _look_over(self, picture: Picture) -> tuple[float, float, float]:
        """Luma, detail and change, from 4,096 samples of four pixels each."""
        thumbnail = cv2.resize(picture.y, (64, 64), interpolation=cv2.INTER_LINEAR).astype(np.float32)
        last, self._thumbnail = self._thumbnail, thumbnail
        # One part, not the whole: a viewer who sits still in a still room is not a frozen picture.
        change = math.nan if last is None else float(_shrink(cv2.absdiff(thumbnail, last), 8).max())
        coarse = _shrink(thumbnail, 16)  # averages sensor noise away
        bends = cv2.Laplacian(coarse, -1)[1:-1, 1:-1]
        return cv2.mean(coarse)[0], cv2.norm(bends, cv2.NORM_L1) / bends.size, change


def _shrink(values: MatLike, side: int) -> MatLike:
    return cv2.resize(values, (side, side), interpolation=cv2.INTER_AREA)


def _prominence(region: Region) -> float:
    """The viewer is near the screen, and in front of it."""
    return region.side / (1 + 2 * math.hypot(region.x, region.y))


def _same_place(one: Region, other: Region) -> bool:
    return math.hypot(one.x - other.x, one.y - other.y) < 0.3 * max(one.side, other.side) and (
        0.5 < one.side / other.side < 2
    )


def _plausible(region: Region, picture: Picture) -> bool:
    longer = max(picture.width, picture.height)
    inside = abs(region.x) * longer < picture.width * 0.6 and abs(region.y) * longer < picture.height * 0.6
    return inside and 16 < region.side * longer < 3 * longer

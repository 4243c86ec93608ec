"""Tells when a face has not moved since it was measured. That costs a thirtieth of measuring it again."""

from __future__ import annotations

import cv2
from cv2.typing import MatLike

from adheed.face.picture import Picture, Region

# The middle of a crop holds the eyes and the mouth. In this many cells a side, one is half as wide as an iris.
_MIDDLE, _CELLS = 0.56, 32
# As a share of the spread of the face's luma, so that a dark or dim face is watched as closely as a bright one.
# Noise only makes a face seem to move, and so costs time and no accuracy.
_STILL_CHANGE = 0.4


class Stillness:
    def __init__(self, picture: Picture, region: Region) -> None:
        longer = max(picture.width, picture.height)
        side = _MIDDLE * region.side * longer
        self._cell, self._shape = max(round(side / _CELLS), 1), picture.y.shape
        spans = []
        for place, whole in ((region.y, picture.height), (region.x, picture.width)):
            first = round(whole / 2 + place * longer - side / 2)
            start, end = max(first, 0), min(first + round(side), whole)
            spans.append(slice(start, start + max(end - start, 0) // self._cell * self._cell))
        self._box = tuple(spans)
        self._cells = self._look(picture)
        self._limit = 0.0 if self._cells is None else _STILL_CHANGE * cv2.meanStdDev(self._cells)[1].item()

    def holds(self, picture: Picture) -> bool:
        """Against the measured frame and not the last one, so that a slow movement adds up."""
        cells = self._look(picture) if picture.y.shape == self._shape else None
        return (
            cells is not None and self._cells is not None and cv2.norm(cells, self._cells, cv2.NORM_INF) < self._limit
        )

    def _look(self, picture: Picture) -> MatLike | None:
        face = picture.y[self._box]
        size = face.shape[1] // self._cell, face.shape[0] // self._cell
        return cv2.resize(face, size, interpolation=cv2.INTER_AREA) if face.size else None

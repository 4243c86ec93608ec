"""An upright picture, and the two small views of it that the face stage is sent."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]

CROP_SIDE = 192
_BLACK_LUMA, _GREY_CHROMA = 16, 128
# The networks lose their way in dim pictures, so views darker than this mean luma are brightened to it.
_DIM_LUMA, _MAX_GAIN = 80.0, 5.0

# One frame is too small a job to share out: OpenCV's threads would cost more than they save.
cv2.setNumThreads(1)


class Region(NamedTuple):
    """A turned square. Lengths are shares of the picture's longer side, and count from its centre.

    So a region stays on the face when the resolution changes.
    """

    x: float
    y: float
    side: float
    angle_radians: float

    def moved_from(self, other: Region) -> float:
        """The largest change of place or size, as a share of the side."""
        return max(abs(self.x - other.x), abs(self.y - other.y), abs(self.side - other.side) / 2) / self.side


@dataclass(frozen=True)
class Picture:
    """Video-range YUV 4:2:0 with square pixels: what decoders give, so that no whole frame is converted."""

    y: Pixels
    u: Pixels
    v: Pixels

    @classmethod
    def from_i420(cls, packed: Pixels) -> Picture:
        """Views of an array of 1.5 × height rows, which holds the three planes one after another."""
        height, width = packed.shape[0] * 2 // 3, packed.shape[1]
        u, v = packed[height:].reshape(2, height // 2, width // 2)
        return cls(packed[:height], u, v)

    @property
    def planes(self) -> tuple[Pixels, Pixels, Pixels]:
        return self.y, self.u, self.v

    @property
    def width(self) -> int:
        return int(self.y.shape[1])

    @property
    def height(self) -> int:
        return int(self.y.shape[0])

    def to_i420(self) -> Pixels:
        return np.concatenate([plane.ravel() for plane in self.planes]).reshape(-1, self.width)

    def within(self, max_pixels: int) -> Picture:
        """This picture, or a smaller copy if it has too many pixels."""
        shrink = math.sqrt(max_pixels / (self.width * self.height))
        if shrink >= 1:
            return self
        width, height = int(self.width * shrink / 2), int(self.height * shrink / 2)
        sizes = [(2 * width, 2 * height), (width, height), (width, height)]
        planes = [cv2.resize(p, size, interpolation=cv2.INTER_AREA) for p, size in zip(self.planes, sizes, strict=True)]
        return Picture(*(np.asarray(plane, np.uint8) for plane in planes))

    def crop(self, region: Region, side: int = CROP_SIDE) -> Pixels:
        """The region as a packed I420 square. What lies outside the picture is black."""
        packed = np.empty((side * 3 // 2, side), np.uint8)
        fills = (_BLACK_LUMA, _GREY_CHROMA, _GREY_CHROMA)
        for plane, target, fill in zip(self.planes, Picture.from_i420(packed).planes, fills, strict=True):
            _warp(plane, region, target, fill)
        return packed


WHOLE_PICTURE = Region(0.0, 0.0, 1.0, 0.0)


def _warp(plane: Pixels, region: Region, target: Pixels, fill: int) -> None:
    height, width = plane.shape
    longer, side = max(height, width), len(target)
    x, y, step = width / 2 + region.x * longer, height / 2 + region.y * longer, region.side * longer / side
    if step >= 2:  # Average before sampling, or a large picture would be noisier than a small one.
        reach = step * side * 0.71
        left, top = max(int(x - reach), 0), max(int(y - reach), 0)
        near = plane[top : max(int(y + reach), 0), left : max(int(x + reach), 0)]
        if min(near.shape) >= step:
            plane, x, y = near, x - left, y - top
            while step >= 2:
                rows, columns = plane.shape[0] // 2, plane.shape[1] // 2
                plane = cv2.resize(plane[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)  # type: ignore[assignment]
                x, y, step = x / 2, y / 2, step / 2
    cos, sin, half = step * math.cos(region.angle_radians), step * math.sin(region.angle_radians), (side - 1) / 2
    to_plane = np.array([[cos, -sin, x - 0.5 - half * (cos - sin)], [sin, cos, y - 0.5 - half * (sin + cos)]])
    cv2.warpAffine(plane, to_plane, (side, side), target, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderValue=fill)


def middle(packed: Pixels) -> Pixels:
    """The luma of the middle half of a packed square: in a face crop, the eyes, nose and mouth."""
    side = packed.shape[1]
    return packed[side // 4 : side * 3 // 4, side // 4 : side * 3 // 4]


def to_rgb(packed: Pixels, target: Pixels) -> None:
    """Writes a packed square as the networks want it: RGB, and not dim."""
    cv2.cvtColor(packed, cv2.COLOR_YUV2RGB_I420, target)
    gain = (_DIM_LUMA - _BLACK_LUMA) / max(cv2.mean(middle(packed))[0] - _BLACK_LUMA, 1.0)
    if gain > 1:
        cv2.convertScaleAbs(target, target, min(gain, _MAX_GAIN))

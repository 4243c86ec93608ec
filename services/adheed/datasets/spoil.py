"""Simulated pictures that real footage lacks, made from good clips."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from fractions import Fraction

import av
import cv2
import numpy as np

from adheed.face.picture import Picture
from adheed.ingest import frames
from adheed.measurements import TICKS_PER_SECOND

Pictures = Iterator[tuple[int, Picture]]
Planes = list[np.ndarray]

SECONDS = 5
# A codec goes on sharpening its first picture for about this long.
SETTLED_SECONDS = 1.5
# Below this a picture is a blank wall, which no one could tell from a covered lens.
MIN_ROOM_DETAIL = 6
_LONGER_SIDE = 480


def _scaled(planes: Planes, gain: float) -> Planes:
    return [(plane - zero) * gain + zero for plane, zero in zip(planes, (16, 128, 128), strict=True)]


def _black(planes: Planes, strength: float) -> Planes:
    return _scaled(planes, 0.06 * strength)


def _covered(planes: Planes, strength: float) -> Planes:
    """Tape, paper or a finger: light gets through, and no shape does."""
    blurred = [
        cv2.resize(cv2.resize(plane, (2, 2), interpolation=cv2.INTER_AREA), plane.shape[::-1]) for plane in planes
    ]
    return _scaled(blurred, 0.1 + 1.7 * strength)


def _dim(planes: Planes, strength: float) -> Planes:
    return _scaled(planes, 0.2 + 0.3 * strength)


def _screen_lit(planes: Planes, strength: float) -> Planes:
    """A dark room, with light only in the middle."""
    down, across = (np.linspace(-1, 1, side) ** 2 for side in planes[0].shape)
    glow = np.exp(-(2 + 2 * strength) * (down[:, None] + across)).astype(np.float32)
    return [(planes[0] - 16) * glow + 16, *planes[1:]]


def _empty(planes: Planes, strength: float) -> Planes:
    """A top corner of the room, which the viewer is seldom in."""
    corners = [
        (plane if strength < 0.5 else plane[:, ::-1])[: len(plane) // 2, : plane.shape[1] // 3] for plane in planes
    ]
    return [cv2.resize(corner, plane.shape[::-1]) for corner, plane in zip(corners, planes, strict=True)]


# How each kind changes the planes, and its label. Without one, a clip keeps the labels that it had.
KINDS: dict[str, tuple[Callable[[Planes, float], Planes] | None, str | None]] = {
    "black": (_black, "poor_image"),
    "covered": (_covered, "poor_image"),
    "frozen": (None, "poor_image"),
    "empty": (_empty, "no_face"),
    "dim": (_dim, None),
    "screen-lit": (_screen_lit, None),
}


def spoil(kind: str, seed: int, pictures: Pictures) -> Pictures:
    """The clip's first seconds. They pass through a real codec, since that decides what frozen or black measures."""
    rng = np.random.default_rng(seed)
    change, label = KINDS[kind]
    strength = rng.random()
    grain = rng.uniform(0, 8 if label == "poor_image" else 3)
    encoder = av.CodecContext.create("libx264", "w")
    decoder = frames.live_decoder("h264")
    convert = frames.Converter()
    packed = None
    for tick, picture in itertools.takewhile(lambda item: item[0] < SECONDS * TICKS_PER_SECOND, pictures):
        if packed is None:
            shrink = _LONGER_SIDE / max(picture.width, picture.height, _LONGER_SIDE)
            width, height = (round(side * shrink / 4) * 4 for side in (picture.width, picture.height))
            encoder.width = width
            encoder.height = height
            encoder.pix_fmt = "yuv420p"
            encoder.time_base = Fraction(1, TICKS_PER_SECOND)
            encoder.thread_count = 1
            encoder.gop_size = 250
            encoder.options = {"preset": "veryfast", "tune": "zerolatency"}
        if packed is None or change:
            sizes = [(width // step, height // step) for step in (1, 2, 2)]
            planes = [cv2.resize(p, size).astype(np.float32) for p, size in zip(picture.planes, sizes, strict=True)]
            if change:
                planes = change(planes, strength)
                planes[0] += grain * rng.standard_normal(planes[0].shape, np.float32)
            packed = Picture(*(plane.round().clip(0, 255).astype(np.uint8) for plane in planes)).to_i420()
        frame = av.VideoFrame.from_ndarray(packed, "yuv420p")
        frame.pts = tick
        for packet in encoder.encode(frame):
            yield from ((tick, convert(decoded)) for decoded in decoder.decode(packet))

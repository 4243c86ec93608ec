"""A simulated viewer, animated from the U.S. Navy's public-domain portrait of Grace Hopper that matplotlib ships."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from enum import StrEnum
from functools import cache
from importlib.metadata import distribution

import cv2
import numpy as np
from cv2.typing import MatLike

from adheed.face.picture import Picture
from adheed.measurements import TICKS_PER_SECOND

WIDTH, HEIGHT = 640, 480

# Places in the portrait, in its pixels.
_EYES = ((222, 192), (305, 189))
_MOUTH = (267, 279)
_NOSE = (266, 225)
_OUTLINE = [(165, 45), (260, 15), (355, 40), (372, 170), (372, 250), (335, 300), (345, 335), (480, 400), (511, 599)]
_OUTLINE += [(0, 599), (20, 420), (195, 335), (195, 300), (158, 250), (152, 170)]
_SKIN, _LASHES, _WHITE, _IRIS, _THROAT = (120, 140, 215), (45, 50, 95), (195, 205, 230), (25, 25, 40), (25, 20, 55)


class Act(StrEnum):
    WATCH = "watches"
    LOOK_ASIDE = "looks aside"
    SPEAK = "speaks"
    YAWN = "yawns"
    CLOSE_EYES = "closes her eyes"
    LEAVE = "leaves"


Script = Sequence[tuple[Act, float]]  # each act with its seconds


def act_at(script: Script, seconds: float) -> tuple[Act, float]:
    """The act, and the share of it that is over."""
    for act, length in script:
        if seconds < length:
            return act, seconds / length
        seconds -= length
    return script[-1][0], 1.0


def frames(script: Script, fps: float, seed: int = 0, scale: float = 0.8, x_px: float = 0) -> Iterator[MatLike]:
    """BGR pictures. The viewer sways and blinks, and the camera has some grain."""
    rng = np.random.default_rng(seed)
    grain, phase = rng.integers(0, 4, (2 * HEIGHT, WIDTH, 3), np.uint8), rng.uniform(0, 10)
    for index in range(round(fps * sum(length for _, length in script))):
        seconds = index / fps
        act, done = act_at(script, seconds + 1e-6)
        picture = room().copy()
        if act is not Act.LEAVE:
            sway = math.sin(0.9 * seconds + phase), math.sin(1.3 * seconds + 2 * phase)
            place(picture, _face(act, done, seconds + phase), scale, (x_px + 8 * sway[0], 4 * sway[1]), 2 * sway[1])
        yield cv2.add(picture, grain[rng.integers(HEIGHT) :][:HEIGHT])


def pictures(script: Script, seed: int = 0) -> Iterator[tuple[int, Picture]]:
    for tick, frame in enumerate(frames(script, TICKS_PER_SECOND, seed)):
        yield tick, picture(frame)


def picture(frame: MatLike) -> Picture:
    return Picture.from_i420(np.asarray(cv2.cvtColor(frame, cv2.COLOR_BGR2YUV_I420), np.uint8))


def place(picture: MatLike, person: MatLike, scale: float, shift_px: tuple[float, float], roll_degrees: float) -> None:
    move = np.array(cv2.getRotationMatrix2D(_NOSE, roll_degrees, scale), np.float64)
    move[:, 2] += WIDTH / 2 - _NOSE[0] + shift_px[0], HEIGHT / 2 - 20 - _NOSE[1] + shift_px[1]
    moved, mask = (cv2.warpAffine(layer, move, (WIDTH, HEIGHT)) for layer in (person, _silhouette()))
    cv2.copyTo(moved, mask, picture)


@cache
def portrait() -> MatLike:
    file = distribution("matplotlib").locate_file("matplotlib/mpl-data/sample_data/grace_hopper.jpg")
    image = cv2.imdecode(np.fromfile(str(file), np.uint8), cv2.IMREAD_COLOR)
    assert image is not None
    return image


@cache
def room() -> MatLike:
    picture = np.full((HEIGHT, WIDTH, 3), (160, 175, 185), np.uint8)
    cv2.rectangle(picture, (30, 40), (170, 260), (235, 220, 200), -1)
    cv2.rectangle(picture, (30, 40), (170, 260), (60, 70, 90), 8)
    cv2.rectangle(picture, (0, 400), (WIDTH, HEIGHT), (70, 95, 125), -1)
    for shelf in range(90, 400, 100):
        cv2.rectangle(picture, (490, shelf), (WIDTH, shelf + 14), (40, 60, 95), -1)
        for book in range(500, WIDTH, 28):
            cv2.rectangle(picture, (book, shelf - 60), (book + 20, shelf), (book % 170, shelf % 150, 120), -1)
    return picture


@cache
def _silhouette() -> MatLike:
    return cv2.fillPoly(np.zeros(portrait().shape[:2], np.uint8), [np.array(_OUTLINE)], 255)


def _face(act: Act, done: float, seconds: float) -> MatLike:
    face = portrait().copy()
    if act is Act.SPEAK:
        _open_mouth(face, 9 + 9 * math.sin(2 * math.pi * 3.3 * seconds))
    elif act is Act.YAWN:
        _open_mouth(face, 48 * min(1, 8 * done, 8 * (1 - done)))
    if act is Act.CLOSE_EYES or seconds % 4.5 < 0.15:
        for x, y in _EYES:
            cv2.ellipse(face, (x, y - 1), (21, 11), 0, 0, 360, _SKIN, -1, cv2.LINE_AA)
            cv2.ellipse(face, (x, y), (18, 6), 0, 0, 180, _LASHES, 2, cv2.LINE_AA)
    elif act is Act.LOOK_ASIDE:
        for x, y in _EYES:
            cv2.ellipse(face, (x, y - 1), (19, 7), 0, 0, 360, _WHITE, -1, cv2.LINE_AA)
            cv2.circle(face, (x + 13, y - 1), 7, _IRIS, -1, cv2.LINE_AA)
            cv2.ellipse(face, (x, y - 1), (19, 7), 0, 180, 360, _LASHES, 2, cv2.LINE_AA)
    return face


def _open_mouth(face: MatLike, drop_px: float) -> None:
    """Pulls down what is below the lips: in an arch at the mouth, as one piece at the chin, and less at the neck."""
    x, y = _MOUTH
    part = face[y : y + 160, x - 90 : x + 90]
    down, across = np.mgrid[: part.shape[0], : part.shape[1]].astype(np.float32)
    half_width = 36 + np.minimum(down, 50)
    pull = drop_px * np.sqrt(np.maximum(1 - ((across - 90) / half_width) ** 2, 0)) * np.clip((160 - down) / 70, 0, 1)
    gap = down < drop_px * np.sqrt(np.maximum(1 - ((across - 90) / 35) ** 2, 0))
    part[:] = cv2.remap(part, across, np.maximum(down - pull, 0).astype(np.float32), cv2.INTER_LINEAR)
    part[gap] = _THROAT

"""Turns a detector's raw output into the regions that hold faces."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from adheed.face.picture import Region

MAX_FACES = 8
# A crop is this many times the face's box, as in the mesh's training.
CROP_MARGIN = 1.5


def _anchors(*grids: tuple[int, int]) -> NDArray[np.float64]:
    """Anchor centres, from the picture's centre, for grids given as (cells a side, anchors a cell)."""
    layers = [np.repeat((np.mgrid[:n, :n][::-1].reshape(2, -1).T + 0.5) / n - 0.5, each, 0) for n, each in grids]
    return np.concatenate(layers)


# By the side of the detector's input.
_ANCHORS = {128: _anchors((16, 2), (8, 6)), 192: _anchors((48, 1))}


def regions(boxes: NDArray[np.float32], logits: NDArray[np.float32], side: int) -> list[Region]:
    """Faces, surest first. Anchors that see the same face are averaged by their scores."""
    hits = np.flatnonzero(logits > 0)
    hits = hits[np.argsort(-logits[hits, 0], kind="stable")]
    scores = 1 / (1 + np.exp(-logits[hits, 0].astype(np.float64)))
    found = boxes[hits, :8] / np.float64(side)  # centre, size, one eye, the other eye
    found[:, :2] += _ANCHORS[side][hits]
    faces: list[Region] = []
    while len(found) and len(faces) < MAX_FACES:
        same = np.abs(found[:, :2] - found[0, :2]).max(axis=1) <= abs(found[0, 2]) / 2
        x, y, width, height, x0, y0, x1, y1 = (scores[same] @ found[same] / scores[same].sum()).tolist()
        if (size := max(width, height)) > 0:
            faces.append(Region(x, y, CROP_MARGIN * size, math.atan2(y1 - y0, x1 - x0)))
        found, scores = found[~same], scores[~same]
    return faces

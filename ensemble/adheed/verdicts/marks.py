"""What a signal can say of a tick or a second."""

from __future__ import annotations

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

Marks = NDArray[np.uint8]


class Mark(IntEnum):
    CLEAR = 0
    # Fired, with a reason.
    GAZE_OFF_SCREEN = 1
    HEAD_TURNED = 2
    SPEAKING = 3
    YAWNING = 4
    EYES_CLOSED = 5
    NO_FACE = 6
    PAGE_HIDDEN = 7
    # Unavailable, with a cause. Where several apply, the lowest is given.
    NO_FRAMES = 32
    POOR_IMAGE = 33
    STAGE_UNAVAILABLE = 34

    @property
    def fired(self) -> bool:
        return Mark.CLEAR < self < Mark.NO_FRAMES

    @property
    def unavailable(self) -> bool:
        return self >= Mark.NO_FRAMES

    @property
    def word(self) -> str:
        return self.name.lower()

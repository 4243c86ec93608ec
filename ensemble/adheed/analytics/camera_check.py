"""Whether the camera is good enough to start, and what to tell the participant if not."""

from __future__ import annotations

from adheed.analytics import quality
from adheed.analytics.quality import Fault
from adheed.measurements import TICKS_PER_SECOND, Measurements, has_face

_RECENT_TICKS = 3 * TICKS_PER_SECOND // 2


def check(rows: Measurements) -> dict[str, bool]:
    """Of the last moments. Size and light cannot pass without a face."""
    recent = rows[-_RECENT_TICKS:]
    found = quality.assess(recent, coverage=1)
    face = bool(has_face(recent[-TICKS_PER_SECOND // 2 :]).any())
    return {
        "face": face,
        "size": face and Fault.SMALL_FACE not in found.reasons,
        "light": face and Fault.DIM_LIGHT not in found.reasons,
        "frame_rate": found.frames_per_second is not None and Fault.LOW_FRAME_RATE not in found.reasons,
    }

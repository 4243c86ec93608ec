"""Checks that an uploaded ad is something that browsers play."""

from __future__ import annotations

from pathlib import Path

from adheed.errors import InputError
from adheed.ingest.recording import Recording

_MEDIA_TYPES = {"mp4": "video/mp4", "webm": "video/webm"}
_CODECS = ("h264", "vp8", "vp9", "av1")


def inspect(path: Path) -> tuple[str, float]:
    """Its media type and its seconds."""
    try:
        video = Recording(path)
    except InputError as error:
        raise InputError(f"the ad cannot be used: {error}") from error
    kinds = [kind for name, kind in _MEDIA_TYPES.items() if name in video.container]
    if not kinds or video.codec not in _CODECS:
        raise InputError(f"not all browsers play {video.codec} in {video.container[0]}; use H.264 in MP4, or WebM")
    if video.damaged:
        raise InputError("the ad is cut off or damaged")
    return kinds[0], round(video.seconds, 2)

"""Turns FFmpeg's frames into pictures, within the limits of size."""

from __future__ import annotations

from fractions import Fraction
from typing import cast

import av
import numpy as np
from av.video.codeccontext import VideoCodecContext
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from adheed.errors import InputError
from adheed.face.picture import Picture

MIN_SIDE = 32
MAX_RECORDED_PIXELS = 4096 * 2304
MAX_LIVE_PIXELS = 1920 * 1200


def check_size(width: int, height: int, max_pixels: int) -> None:
    if width * height > max_pixels:
        raise InputError(f"the picture is {width}×{height}; the limit is {max_pixels:,} pixels")
    if min(width, height) < MIN_SIDE:
        raise InputError(f"the picture is {width}×{height}; each side must be at least {MIN_SIDE}")


def pixel_limit(max_pixels: int) -> dict[str, str]:
    """Decoder options that refuse a huge picture before memory is taken for it. FFmpeg counts padded rows."""
    return {"max_pixels": str(max_pixels * 9 // 8)}


def live_decoder(codec: str) -> VideoCodecContext:
    decoder = av.CodecContext.create(codec, "r")
    assert isinstance(decoder, VideoCodecContext)
    decoder.thread_count = 1
    decoder.options = pixel_limit(MAX_LIVE_PIXELS)
    return decoder


class Converter:
    """One for each stream: it keeps FFmpeg's scaler, which is costly to set up."""

    def __init__(self, pixel_aspect: Fraction | None = None) -> None:
        self._pixel_aspect = pixel_aspect or 1
        self._scaler = VideoReformatter()

    def __call__(self, frame: av.VideoFrame, clockwise_degrees: int = 0) -> Picture:
        """Copies nothing for the usual frame: upright YUV 4:2:0 with square pixels."""
        quarter_turns = round((frame.rotation - clockwise_degrees) / 90) % 4
        width, height = round(frame.width * min(max(self._pixel_aspect, 0.5), 2)), frame.height
        if (frame.format.name, frame.width) != ("yuv420p", width) or frame.color_range == ColorRange.JPEG:
            frame = self._scaler.reformat(
                frame,
                width,
                height,
                "yuv420p",
                src_colorspace=Colorspace.ITU601,  # It refuses some matrices, though YUV to YUV uses none.
                dst_colorspace=Colorspace.ITU601,
                src_color_range=frame.color_range,
                dst_color_range=ColorRange.MPEG,
                threads=1,
            )
        width, height = width // 2 * 2, height // 2 * 2
        planes = []
        for plane, step in zip(frame.planes, (1, 2, 2), strict=True):
            rows = np.frombuffer(cast(bytes, plane), np.uint8).reshape(-1, plane.line_size)[
                : height // step, : width // step
            ]
            planes.append(np.ascontiguousarray(np.rot90(rows, quarter_turns)) if quarter_turns else rows)
        return Picture(*planes)

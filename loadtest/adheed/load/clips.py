"""Recordings as a webcam would send them. They are encoded once, so that a viewer costs the generator little."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.codeccontext import VideoCodecContext

from adheed.errors import InputError
from adheed.face.picture import Picture
from adheed.ingest.recording import Recording
from adheed.simulate import portrait
from adheed.simulate.portrait import Act

WIDTH, HEIGHT = 640, 480
KILOBITS = 500  # what the browser SDK allows
_MAX_SECONDS = 40
# A viewer can begin at any keyframe. Browsers send fewer still, and they cost more to decode than other frames.
_KEYFRAME_SECONDS = 10
_SIMULATED = [(Act.WATCH, 8), (Act.SPEAK, 4), (Act.LOOK_ASIDE, 3), (Act.YAWN, 3), (Act.LEAVE, 2)]
_ENCODERS = {
    "vp8": ("libvpx", {"deadline": "realtime", "cpu-used": "-6", "lag-in-frames": "0", "static-thresh": "1"}),
    "h264": ("libx264", {"profile": "baseline", "preset": "veryfast", "tune": "zerolatency"}),
    "jpeg": ("mjpeg", {"qmin": "4", "qmax": "4", "strict": "unofficial"}),
}


@dataclass(frozen=True)
class EncodedClip:
    name: str
    codec: str
    fps: int
    frames: list[bytes]
    keyframes: list[int]

    def looped(self, phase: int) -> Iterator[bytes]:
        """Without end, from the keyframe with this number."""
        return itertools.islice(itertools.cycle(self.frames), self.keyframes[phase % len(self.keyframes)], None)


def prepared(files: Sequence[Path], codec: str, fps: int) -> list[EncodedClip]:
    return [encoded(name, source, codec, fps) for name, source in sources(files, fps)]


def sources(files: Sequence[Path], fps: int) -> list[tuple[str, Iterator[Picture]]]:
    """A simulated viewer, if there are no files."""
    simulated = "simulated viewer", map(portrait.picture, portrait.frames(_SIMULATED, fps))
    return [(file.name, pictures(file, fps)) for file in files] or [simulated]


def pictures(file: Path, fps: int) -> Iterator[Picture]:
    """At a steady rate, and cut to fill the webcam's picture."""
    try:
        recording, given = Recording(file), 0
        convert = recording.converter()
        for seconds, frame in recording.frames():
            while given / fps <= seconds + 0.25 / fps:
                given += 1
                yield _filling(convert(frame))
    except InputError as error:
        raise InputError(f"{file}: {error}") from error


def _filling(picture: Picture) -> Picture:
    zoom = max(WIDTH / picture.width, HEIGHT / picture.height)
    planes = []
    for plane, step in zip(picture.planes, (1, 2, 2), strict=True):
        width, height = WIDTH // step, HEIGHT // step
        top, left = (round((whole - kept / zoom) / 2) for whole, kept in zip(plane.shape, (height, width), strict=True))
        middle = plane[top : len(plane) - top, left : plane.shape[1] - left]
        how = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
        planes.append(np.asarray(cv2.resize(middle, (width, height), interpolation=how), np.uint8))
    return Picture(*planes)


def encoded(name: str, source: Iterable[Picture], codec: str, fps: int) -> EncodedClip:
    library, options = _ENCODERS[codec]
    encoder = av.CodecContext.create(library, "w")
    assert isinstance(encoder, VideoCodecContext)
    encoder.width, encoder.height, encoder.pix_fmt = WIDTH, HEIGHT, "yuv420p"
    encoder.time_base, encoder.framerate = Fraction(1, fps), Fraction(fps)
    encoder.gop_size, encoder.bit_rate, encoder.thread_count = _KEYFRAME_SECONDS * fps, 1000 * KILOBITS, 1
    encoder.options = options | dict.fromkeys(("minrate", "maxrate", "bufsize"), str(encoder.bit_rate))
    packets = []
    for index, picture in enumerate(itertools.islice(source, _MAX_SECONDS * fps)):
        frame = av.VideoFrame.from_ndarray(picture.to_i420(), "yuv420p")
        frame.pts = index
        packets += encoder.encode(frame)
    packets += encoder.encode(None)
    return EncodedClip(
        name, codec, fps, list(map(bytes, packets)), [n for n, one in enumerate(packets) if one.is_keyframe]
    )

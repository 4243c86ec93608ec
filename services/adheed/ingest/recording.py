"""Reads a recording in any container that FFmpeg knows."""

from __future__ import annotations

import itertools
import os
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import av
import av.logging
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from adheed.errors import InputError
from adheed.face.picture import Picture
from adheed.ingest.frames import MAX_RECORDED_PIXELS, Converter, check_size, pixel_limit
from adheed.ingest.timestamps import MAX_GAP_SECONDS, Timestamps
from adheed.measurements import MAX_SESSION_SECONDS, TICKS_PER_SECOND
from adheed.pipeline.grid import Grid
from adheed.verdicts.device import Device

# FFmpeg would draw a text file as a video, and follow a playlist to other files or hosts.
_NOT_RECORDINGS = {"tty", "bin", "xbin", "adf", "idf", "concat", "hls", "dash", "sdp", "imf"}
_CUT_OFF_SIGNS = ("partial file", "ended prematurely", "truncat", "ebml number", "exceeds containing")
_PHONE_TAGS = ("com.android.", "com.apple.quicktime.model")
_USUAL_FPS = 30
_RUN_PIXELS = 4 << 20
_LOG_LEVEL_LOCK = threading.Lock()


class Recording:
    """Opening reads the whole file once without decoding it, since headers lie about length and completeness."""

    def __init__(self, source: Path | IO[bytes], threads: int = 1) -> None:
        self._source, self._threads, self._bytes = source, threads, 0
        self.warnings: list[str] = []
        self.damaged = False
        self.seconds = 0.0
        with _ffmpeg_log() as log, self._open() as (container, stream):
            self.container, self.codec = container.format.name.split(","), stream.codec_context.codec.canonical_name
            self._pixel_aspect = stream.sample_aspect_ratio
            self.device = Device.MOBILE if _from_phone(container) else None
            timestamps = _timestamps(stream)
            for seconds, _ in timestamps.repair(self._stamped_packets(container, stream)):
                self.seconds = seconds + timestamps.step
                if self.seconds >= MAX_SESSION_SECONDS - 1:
                    raise InputError(f"it is longer than the limit of {MAX_SESSION_SECONDS // 3600} hours")
            index = stream.index_entries
            beyond_end = len(index) and index[-1].pos + index[-1].size > self._bytes
        if beyond_end or any(sign in message.lower() for *_, message in log for sign in _CUT_OFF_SIGNS):
            self.damaged = True
        if self.damaged:
            self.warnings.append(f"the file is cut off or damaged; {self.seconds:.1f} s of it could be read")
        if timestamps.breaks:
            self.warnings.append(
                f"its clock steps back, or jumps by over {MAX_GAP_SECONDS} s, in {timestamps.breaks} place(s); "
                "the seconds are numbered straight on"
            )

    def frames(self) -> Iterator[tuple[float, av.VideoFrame]]:
        """Every frame, with its time since the first decodable one."""
        with self._open() as (container, stream):
            stream.codec_context.options = pixel_limit(MAX_RECORDED_PIXELS)
            stream.codec_context.thread_type, stream.codec_context.thread_count = "AUTO", self._threads
            yield from _timestamps(stream).repair((frame.time, frame) for frame in self._decode(container, stream))

    def converter(self) -> Converter:
        return Converter(self._pixel_aspect)

    def pictures(self) -> Iterator[tuple[int, Picture]]:
        """The frames to analyse, with their ticks."""
        grid, convert = Grid(), self.converter()
        for seconds, frame in self.frames():
            if (tick := grid.choose(seconds)) is not None:
                yield tick, convert(frame)

    def _rewound(self) -> str | IO[bytes]:
        source = self._source
        found = source.stat() if isinstance(source, Path) else os.fstat(source.fileno())
        if not stat.S_ISREG(found.st_mode):
            raise InputError("it is a pipe or a device; save it as a file first")
        if not found.st_size:
            raise InputError("the file is empty")
        self._bytes = found.st_size
        if isinstance(source, Path):
            return f"file:{source}"
        source.seek(0)
        return source

    @contextmanager
    def _open(self) -> Iterator[tuple[InputContainer, VideoStream]]:
        try:
            options = {"protocol_whitelist": "file"} | pixel_limit(MAX_RECORDED_PIXELS)
            container = av.open(self._rewound(), "r", options=options, metadata_errors="replace")
        except OSError as error:
            raise InputError(str(error.strerror).lower()) from error
        except av.FFmpegError as error:
            raise InputError("it is not a video, or it is an MP4 that was cut off before its index") from error
        with container:
            if container.format.name in _NOT_RECORDINGS:
                raise InputError("it is not a video")
            streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
            if not streams:
                raise InputError("it has sound but no video" if container.streams.audio else "it has no video")
            stream = streams[0]
            if stream.codec_context is None:
                raise InputError("its video codec is unknown")
            if stream.codec_context.width:
                check_size(stream.codec_context.width, stream.codec_context.height, MAX_RECORDED_PIXELS)
            yield container, stream

    def _packets(self, container: InputContainer, stream: VideoStream) -> Iterator[av.Packet[VideoStream]]:
        cut_short = False
        try:
            for packet in container.demux(stream):
                if packet.size:
                    cut_short = packet.is_corrupt  # Midway this may only be a join of two files; decoding will tell.
                    yield packet
        except av.FFmpegError:
            cut_short = True
        self.damaged |= cut_short

    def _stamped_packets(self, container: InputContainer, stream: VideoStream) -> Iterator[tuple[float | None, None]]:
        unit = float(stream.time_base or 0)
        return ((None if p.dts is None else p.dts * unit, None) for p in self._packets(container, stream))

    def _decode(self, container: InputContainer, stream: VideoStream) -> Iterator[av.VideoFrame]:
        decoded = failed = 0
        for packet in _then_none(self._packets(container, stream)):
            try:
                batch = stream.codec_context.decode(packet)
            except av.FFmpegError:
                failed += bool(decoded)  # A stream that starts between keyframes is not damaged.
                continue
            for frame in batch:
                check_size(frame.width, frame.height, MAX_RECORDED_PIXELS)
                frame.time_base = stream.time_base
                decoded += 1
                failed += frame.is_corrupt and decoded > 1
                yield frame
        if not decoded:
            raise InputError(f"no frame can be decoded; pictures are limited to {MAX_RECORDED_PIXELS:,} pixels")
        if failed and not self.damaged:
            self.damaged = True
            self.warnings.append(f"{failed} frame(s) are damaged, or the file is cut off")


def in_runs(pictures: Iterator[tuple[int, Picture]]) -> Iterator[list[tuple[int, Picture]]]:
    """Decoding and measuring each go faster in runs, since they push one another out of the processor's cache."""
    for first in pictures:
        yield [first, *itertools.islice(pictures, min(_RUN_PIXELS // first[1].y.size, TICKS_PER_SECOND))]


def _then_none(packets: Iterator[av.Packet[VideoStream]]) -> Iterator[av.Packet[VideoStream] | None]:
    """None drains the decoder."""
    yield from packets
    yield None


def _timestamps(stream: VideoStream) -> Timestamps:
    """The stated rate is used only for frames that have no time of their own, and only if a camera could have it."""
    rate = float(stream.guessed_rate or 0)
    return Timestamps(1 / (rate if 1 <= rate <= 120 else _USUAL_FPS))


def _from_phone(container: InputContainer) -> bool:
    tags = [value for key, value in container.metadata.items() if key.startswith(_PHONE_TAGS)]
    return any("mac" not in value.lower() for value in tags)


@contextmanager
def _ffmpeg_log() -> Iterator[list[tuple[int, str, str]]]:
    """Some demuxers report a cut only in their log, which PyAV keeps switched off."""
    with _LOG_LEVEL_LOCK:
        av.logging.set_level(av.logging.WARNING)
        av.logging.set_skip_repeated(False)
        try:
            with av.logging.Capture() as log:
                yield log
        finally:
            av.logging.set_level(None)

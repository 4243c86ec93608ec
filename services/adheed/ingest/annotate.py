"""Draws face, gaze and verdict on a copy of a user's own recording, so that they can see why."""

from __future__ import annotations

from collections.abc import MutableSequence
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from cv2.typing import MatLike

from adheed.errors import AdheedError
from adheed.ingest.offline import Analysis
from adheed.ingest.recording import Recording
from adheed.measurements import TICKS_PER_SECOND, Measurements, has_face, tick_of
from adheed.signals import screen
from adheed.signals.signal import Window
from adheed.signals.windows import pieces
from adheed.verdicts import geometry
from adheed.verdicts.rule import State, Verdict

_MAX_PIXELS = 1280 * 720
_COLOURS = {State.ATTENTIVE: (70, 150, 30), State.INATTENTIVE: (40, 40, 210), State.UNMEASURED: (110, 110, 110)}
_WHITE, _YELLOW = (255, 255, 255), (0, 230, 255)
_MILLISECONDS = Fraction(1, 1000)


def draw(source: Path, analysis: Analysis, target: Path, progress: MutableSequence[float]) -> None:
    recording, timeline, verdicts = Recording(source), analysis.timeline, analysis.outcome.verdicts
    parts = list(pieces(timeline, 0, len(timeline.log.rows)))
    rows = np.concatenate([part.window.rows[part.core] for part in parts])
    looks = np.concatenate([_looks(part.window)[part.core] for part in parts])
    convert, last_stamp = recording.converter(), -1
    try:
        with av.open(f"file:{target}", "w") as out:
            stream = out.add_stream("libx264", options={"preset": "veryfast"})
            assert isinstance(stream, av.VideoStream)
            for seconds, frame in recording.frames():
                if (stamp := round(seconds * 1000)) <= last_stamp:
                    continue
                image = cv2.cvtColor(convert(frame).within(_MAX_PIXELS).to_i420(), cv2.COLOR_YUV2BGR_I420)
                if last_stamp < 0:
                    stream.height, stream.width = image.shape[:2]
                    stream.codec_context.time_base = _MILLISECONDS
                tick, verdict = min(tick_of(seconds), len(rows) - 1), verdicts[min(int(seconds), len(verdicts) - 1)]
                if has_face(rows[tick : tick + 1])[0]:
                    _draw_face(image, rows[tick : tick + 1], looks[tick].tolist(), _COLOURS[verdict.state])
                image = _fit(image, stream.width, stream.height)
                _draw_verdict(image, verdict)
                drawn = av.VideoFrame.from_ndarray(np.asarray(image, np.uint8), "bgr24")
                drawn.pts, drawn.time_base, last_stamp = stamp, _MILLISECONDS, stamp
                out.mux(stream.encode(drawn))
                progress[0] = tick / TICKS_PER_SECOND / len(verdicts)
            out.mux(stream.encode())
    except av.FFmpegError as error:
        raise AdheedError(f"cannot write {target}: {error.strerror}") from error


def _looks(window: Window) -> np.ndarray:
    """For each tick: the gaze's angles, and its place on the screen, whose edges are at ±1. NaN if unreadable."""
    usual, (x, y) = window.baseline, screen.within(window).T
    aspect = np.full(len(x), usual.screen_height_cm / usual.screen_width_cm)
    looks = np.stack([*geometry.gaze(window.rows, window.profile), 1 - 2 * x, 2 * y - 1, aspect], axis=1)
    return np.where(np.isnan(x)[:, None], np.nan, looks)


def _draw_face(image: MatLike, row: Measurements, look: list[float], colour: tuple[int, int, int]) -> None:
    height, width = image.shape[:2]
    longer, roll = max(height, width), float(row["roll_degrees"][0])
    eyes = np.array([width / 2 + row["face_x"][0] * longer, height / 2 + row["face_y"][0] * longer])
    span, thickness = float(row["eye_span"][0]) * longer, max(longer // 320, 1)
    across = span * np.array([np.cos(np.radians(roll)), np.sin(np.radians(roll))])
    x, y = eyes + 0.3 * across[::-1] * (-1, 1)
    box = cv2.boxPoints(((x, y), (1.7 * span, 2.1 * span), roll))
    cv2.polylines(image, [box.astype(np.int32)], True, colour, thickness, cv2.LINE_AA)
    if np.isnan(look[0]):
        return
    for eye in (eyes - 0.35 * across, eyes + 0.35 * across):
        tip = eye + 1.5 * span * np.sin(np.radians(look[:2]))
        cv2.arrowedLine(image, _point(eye), _point(tip), _YELLOW, thickness, cv2.LINE_AA)
    # The viewer's screen in small, as if seen through from behind, so that the dot moves with the arrows.
    half = np.array([1, look[4]]) * longer / 22 / max(look[4], 1)
    middle = np.array([width, height]) - longer / 9
    cv2.rectangle(image, _point(middle - half), _point(middle + half), _WHITE, thickness)
    dot = middle + (half * look[2:4]).clip(-longer / 10, longer / 10)
    cv2.circle(image, _point(dot), 3 * thickness, _YELLOW, -1, cv2.LINE_AA)


def _draw_verdict(image: MatLike, verdict: Verdict) -> None:
    width = image.shape[1]
    cv2.rectangle(image, (0, 0), (width, width // 18), _COLOURS[verdict.state], -1)
    text = f"{verdict.second} s  {verdict.words}"
    cv2.putText(image, text, (width // 60, width // 25), cv2.FONT_HERSHEY_SIMPLEX, width / 1000, _WHITE, 1, cv2.LINE_AA)


def _fit(image: MatLike, width: int, height: int) -> MatLike:
    """A recording can change size or turn midway; its copy cannot."""
    if image.shape[:2] == (height, width):
        return image
    scale = min(width / image.shape[1], height / image.shape[0])
    move = np.array(
        [[scale, 0, (width - scale * image.shape[1]) / 2], [0, scale, (height - scale * image.shape[0]) / 2]]
    )
    return cv2.warpAffine(image, move, (width, height))


def _point(place: np.ndarray) -> tuple[int, int]:
    return round(place[0]), round(place[1])

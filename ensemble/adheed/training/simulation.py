"""Simulated viewers, as measurements: geometry says where they look, and real clips say how noisy that is.

Real footage has few looks just past a screen's edge, few phones and no laughter. These fill the gaps.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from adheed.measurements import TICKS_PER_SECOND, Floats, Measurements, Status, blank
from adheed.signals import series
from adheed.training import correction
from adheed.training.data import Clip, Span
from adheed.verdicts import baseline, geometry
from adheed.verdicts.device import Camera, Device, DeviceFacts
from adheed.verdicts.profile import Profile

_JITTERY = ("yaw_degrees", "pitch_degrees", "iris_x", "iris_y", "lid_y", "eye_open", "mouth_open", "mouth_width")
# From the footage, in eye spans: iris and lid when looking ahead, and how far the lid follows the iris.
_IRIS_AHEAD, _LID_AHEAD, _LID_FOLLOWS = -0.02, -0.055, 1.2
_GAIN_SPREAD = 0.15  # how much people differ in how far their eyes seem to turn; chosen
_FACE_TO_LENS_DEGREES = 7  # how much people turn the device, or sit, off square


@dataclass(frozen=True)
class Noise:
    jitter: dict[str, float] = field(default_factory=dict)  # by field, from tick to tick
    person_degrees: tuple[float, float] = (0, 0)  # across and down: how far one person's gaze is always misread

    @classmethod
    def measured(cls, clips: Sequence[Clip], profile: Profile) -> Noise:
        """From the spans in which people look at the screen. Medians, since they also blink and shift their gaze."""
        moving = [rows for c in clips if not c.stills and len(rows := c.watching()) >= TICKS_PER_SECOND]
        if not moving:
            return cls()
        jitter = {name: float(np.median([_spread(np.diff(r[name])) for r in moving])) / 2**0.5 for name in _JITTERY}
        _, across, down = correction.resting_errors(clips, profile).T
        return cls(jitter, (float(np.sqrt(np.mean(across**2))), float(np.sqrt(np.mean(down**2)))))


def _spread(values: Floats) -> float:
    return float(1.4826 * np.median(np.abs(values - np.median(values))))


class Viewer:
    """Acts are played one after another; `clip` gives what a camera would have measured, with its labels."""

    def __init__(
        self,
        profile: Profile,
        device: Device = Device.DESKTOP,
        camera: Camera = Camera.TOP,
        *,
        seed: int = 0,
        noise: Noise | None = None,
        distance_cm: float | None = None,
        screen_long_cm: float | None = None,
        camera_offset_degrees: tuple[float, float] = (0, 0),
        eye_open: float = 0.09,
    ) -> None:
        self.rng = np.random.default_rng(seed)
        self._profile, self._device, self._noise, self._eye_open = profile, device, noise or Noise(), eye_open
        mobile = device is Device.MOBILE
        self._distance = distance_cm or (32 if mobile else 60)
        long = screen_long_cm or (15 if mobile else 45)
        self._upright = mobile and camera is Camera.TOP
        short = long / profile.of(device).screen_aspect
        self._size = np.array((short, long) if self._upright else (long, short))
        self._middle = np.array(baseline.screen_middle(camera, *self._size))
        self._middle += self._distance * np.tan(np.radians(camera_offset_degrees))
        askew = np.tan(np.radians(self.rng.normal(0, _FACE_TO_LENS_DEGREES, 2))) * (noise is not None)
        self._face = (self._middle * (1, mobile) / self._distance + askew) * geometry.FOCAL_LENGTH
        self._misread = self.rng.normal(
            (0, baseline.misread_down_degrees(eye_open, profile)), self._noise.person_degrees
        )
        self._gain = self.rng.lognormal(0, _GAIN_SPREAD * (noise is not None), 2)
        self._parts: list[Measurements] = []
        self._spans: list[Span] = []

    @property
    def seconds(self) -> float:
        return sum(map(len, self._parts)) / TICKS_PER_SECOND

    def look(
        self,
        seconds: float,
        x: float = 0,
        y: float = 0,
        *,
        beyond_degrees: tuple[float, float] = (0, 0),
        head_share: float = 0.3,
        head_degrees: tuple[float, float] = (0, 0),
        roll_degrees: float = 0,
        label: str | None = None,
    ) -> Measurements:
        """Looks at (x, y), where the screen's edges are at ±1, and then `beyond_degrees` further.

        The head follows by `head_share` and is turned by `head_degrees` besides; the eyes do the rest.
        """
        rows, distance = blank(series.ticks(seconds)), np.array(self._distance)
        resting = geometry.angle_to(self._middle, self._face, distance)
        gaze = geometry.angle_to(self._middle + self._size * (x, y) / 2, self._face, distance) + beyond_degrees
        head = resting * (1, 0.3) + head_share * (gaze - resting) + head_degrees
        fixed = {
            "status": Status.SEEN,
            "width_px": 480 if self._upright else 640,
            "height_px": 640 if self._upright else 480,
            "luma": 115,
            "detail": 40,
            "change": 5,
            "other_faces": 0,
            "face_x": self._face[0],
            "face_y": self._face[1],
            "eye_span": geometry.FOCAL_LENGTH * geometry.EYE_SPAN_CM / self._distance,
            "roll_degrees": roll_degrees,
            "mouth_open": 0.005,
            "mouth_width": 0.55,
            "mouth_lift": 0,
            "face_score": 20,
            "face_luma": 110,
            "face_sharpness": 0.15,
        }
        for name, value in (fixed | self._pose(head, (gaze - head) * self._gain + self._misread, roll_degrees)).items():
            rows[name] = value
        away = "off_screen_head" if head_share > 0.5 else "off_screen_eyes"
        self._spans.append(
            Span(self.seconds, self.seconds + seconds, label or (away if any(beyond_degrees) else "on_screen"))
        )
        self._parts.append(rows)
        return rows

    def _pose(self, head: Floats, eyes: Floats, roll_degrees: float) -> dict[str, float]:
        """The measurements that the profile's geometry would read as these angles."""
        models, roll = self._profile.models.linear, np.radians(roll_degrees)
        across, down = np.array([[np.cos(roll), np.sin(roll)], [-np.sin(roll), np.cos(roll)]]) @ eyes
        steps, trial = np.linspace(-1, 1, 41), blank(41)
        trial["iris_x"], trial["iris_y"] = 0.12 * steps, _IRIS_AHEAD + 0.05 * steps
        trial["lid_y"] = _LID_AHEAD + 0.05 * _LID_FOLLOWS * steps
        features = geometry.eye_features(trial)
        lowered, at_rest = 0.05 * np.interp([down, self._misread[1]], models["eye_down"](features), steps)
        return {
            "yaw_degrees": head[0] / models["head_yaw"].weights["yaw"],
            "pitch_degrees": (head[1] - models["head_pitch"].bias) / models["head_pitch"].weights["pitch"],
            "iris_x": 0.12 * float(np.interp(across, models["eye_across"](features), steps)),
            "iris_y": _IRIS_AHEAD + lowered,
            "lid_y": _LID_AHEAD + _LID_FOLLOWS * lowered,
            "eye_open": self._eye_open * (1 - 10 * (lowered - at_rest)),
        }

    def close_eyes(self, seconds: float) -> None:
        rows = self.look(seconds, label="eyes_closed" if seconds > 1 else "on_screen")
        rows["eye_open"], rows["lid_y"], rows["iris_y"] = 0.012, 0.005, 0.01

    def speak(self, seconds: float) -> None:
        rows = self.look(seconds, label="speaking")
        rows["mouth_open"] = 0.06 + 0.055 * self._syllables(len(rows))

    def smile(self, seconds: float, laughing: bool = False) -> None:
        rows = self.look(seconds, label="smiling")
        onset = np.minimum(np.arange(len(rows)), np.arange(len(rows))[::-1]).clip(0, 3) / 3
        opening = (
            self.rng.uniform(0.1, 0.28) + 0.04 * self._syllables(len(rows)) if laughing else self.rng.uniform(0, 0.17)
        )
        rows["mouth_open"] += onset * opening
        rows["mouth_width"] += onset * self.rng.uniform(0.13, 0.24)
        rows["mouth_lift"] += onset * 0.09
        rows["eye_open"] *= 1 - onset * self.rng.uniform(0.1, 0.5)

    def yawn(self, seconds: float) -> None:
        rows = self.look(seconds, label="yawning")
        rows["mouth_open"] = 0.38 * np.sin(np.linspace(0.3, np.pi - 0.3, len(rows))) ** 0.5

    def _syllables(self, ticks: int) -> Floats:
        return np.sin(np.cumsum(self.rng.uniform(1.5, 3, ticks)))

    def clip(self, name: str = "simulated") -> Clip:
        rows = np.concatenate(self._parts)
        for column, spread in self._noise.jitter.items():
            rows[column] += self.rng.normal(0, spread, len(rows))
        return Clip(name, name, DeviceFacts(self._device), rows, tuple(self._spans), simulated=True)


def random_viewer(profile: Profile, noise: Noise, device: Device, camera: Camera, seed: int) -> tuple[Viewer, float]:
    """A viewer with a set-up of their own, and the long side of their screen."""
    rng = np.random.default_rng([seed, 1])
    if device is Device.MOBILE:
        long, distance = rng.uniform(13, 17), rng.uniform(25, 42)
    else:  # From a 13-inch laptop to a 32-inch monitor.
        long = rng.uniform(29, 71)
        distance = (22 + 0.8 * long) * rng.lognormal(0, 0.13)
    eye_open = rng.uniform(0.065, 0.115)
    viewer = Viewer(
        profile, device, camera, seed=seed, noise=noise, distance_cm=distance, screen_long_cm=long, eye_open=eye_open
    )
    return viewer, long


def watch(viewer: Viewer, looks: int) -> None:
    """Looks about the screen, with the head not always square to it."""
    rng = viewer.rng
    for _ in range(looks):
        x, y = rng.triangular(-1.3, 0, 1.3, 2).clip(-1, 1)
        turn = rng.normal(0, 6, 2)
        viewer.look(rng.integers(5, 15) / 10, x, y, head_share=rng.uniform(0, 0.5), head_degrees=(turn[0], turn[1]))
        if rng.random() < 0.3:
            viewer.close_eyes(0.2)


def panel(profile: Profile, noise: Noise, device: Device, viewers: int) -> list[Clip]:
    """Viewers who watch, laugh, and now and then look past an edge of the screen."""
    clips = []
    for seed in range(viewers):
        camera = list(Camera)[seed % 4 % 3] if device is Device.MOBILE else Camera.TOP
        viewer, _ = random_viewer(profile, noise, device, camera, seed)
        for turn in range(6):
            watch(viewer, 5)
            side = np.zeros(2)
            side[turn % 2] = viewer.rng.choice([-1, 1])
            x, y = np.where(side, side, viewer.rng.uniform(-1, 1, 2))
            beyond = side * viewer.rng.uniform(10, 40)
            viewer.look(2, x, y, beyond_degrees=(beyond[0], beyond[1]), head_share=viewer.rng.uniform(0, 0.9))
        for laughing in (False, True):
            viewer.smile(3, laughing)
            watch(viewer, 1)
        clips.append(viewer.clip(f"simulated {device} {seed}"))
    return clips

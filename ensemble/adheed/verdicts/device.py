"""What the viewer watches on."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from adheed.errors import InputError

_SCREEN_CM = (3, 300)


class Device(StrEnum):
    DESKTOP = "desktop"
    MOBILE = "mobile"


class Camera(StrEnum):
    """The edge of the screen that the camera is on, as the viewer sees it."""

    TOP = "top"
    LEFT = "left"
    RIGHT = "right"


@dataclass(frozen=True)
class DeviceFacts:
    """What the client says. Whatever is None is inferred."""

    device: Device | None = None
    camera: Camera | None = None
    screen_cm: tuple[float, float] | None = None  # width and height, as it is held

    def __post_init__(self) -> None:
        low, high = _SCREEN_CM
        if self.screen_cm and not all(low <= side <= high for side in self.screen_cm):
            raise InputError(f"the screen is {self.screen_cm} cm; each side must be from {low} to {high}")

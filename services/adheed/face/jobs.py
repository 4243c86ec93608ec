"""What the face stage is asked, and what it answers."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple, Protocol

from adheed.face.picture import CROP_SIDE, WHOLE_PICTURE, Picture, Pixels, Region
from adheed.face.provider import Provider


class Task(StrEnum):
    MEASURE = "mesh"  # a crop around one face
    FIND_NEAR = "near"  # the whole picture, for faces within about 2 m; the cheaper detector
    FIND_FAR = "far"


SIDES = {Task.MEASURE: CROP_SIDE, Task.FIND_NEAR: 128, Task.FIND_FAR: 192}


class FaceJob(NamedTuple):
    task: Task
    pixels: Pixels  # a packed I420 square
    region: Region  # where in the picture it was cut

    @classmethod
    def cut(cls, task: Task, picture: Picture, region: Region = WHOLE_PICTURE) -> FaceJob:
        return cls(task, picture.crop(region, SIDES[task]), region)


class FaceResult(NamedTuple):
    regions: list[Region]  # the faces found; for a crop, where to cut next, or none if it holds no face
    values: tuple[float, ...] = ()  # FACE_FIELDS, for a crop that holds a face


class Engine(Protocol):
    """Named apart from the one real engine, so that a process without the face stage never loads ONNX Runtime."""

    provider: Provider

    def __call__(self, jobs: Sequence[FaceJob]) -> list[FaceResult]: ...

"""How well a viewer could be measured. This says nothing of whether they attended."""

from __future__ import annotations

from enum import StrEnum

import numpy as np

from adheed.measurements import TICKS_PER_SECOND, Measurements, Status, has_face
from adheed.strictness import Open, Stored
from adheed.verdicts.timeline import second_face


class Grade(StrEnum):
    GOOD = "good"
    FAIR = "fair"
    POOR = "poor"


class Fault(StrEnum):
    LOW_COVERAGE = "low_coverage"
    LOW_FRAME_RATE = "low_frame_rate"
    SMALL_FACE = "small_face"
    DIM_LIGHT = "dim_light"
    SECOND_FACE = "second_face"


# Each fault's measure, and the values below which it is fair and poor. All are chosen: lips need about 7 frames a
# second, an iris about 3 pixels, and the mesh's brightening is at its limit at luma 29.
_LIMITS = {
    Fault.LOW_COVERAGE: ("coverage", 0.9, 0.7),
    Fault.LOW_FRAME_RATE: ("frames_per_second", 7, 4),
    Fault.SMALL_FACE: ("eye_span_px", 40, 24),
    Fault.DIM_LIGHT: ("face_luma", 45, 29),
}


class Quality(Stored):
    grade: Grade
    reasons: list[Open[Fault]]
    coverage: float  # the share of exposed seconds that are measured
    frames_per_second: float | None  # analysed, while video came at all
    eye_span_px: float | None
    face_luma: float | None


def assess(rows: Measurements, coverage: float, cut_short: bool = False) -> Quality:
    """Size and light are judged only while a face is seen, so that leaving the room does not lower the grade.

    `cut_short` is for a recording that stops before its ad does. Either the viewer left or the recorder failed. It is
    not graded poor for that, or leaving would take an inattentive viewer out of the results.
    """
    faces, seen = rows[has_face(rows)], np.flatnonzero(rows["status"] == Status.SEEN)
    steps = np.diff(seen)
    steps = steps[steps <= TICKS_PER_SECOND]
    span_px = faces["eye_span"] * np.maximum(faces["width_px"], faces["height_px"])
    measures = {
        "coverage": round(coverage, 3),
        "frames_per_second": round(TICKS_PER_SECOND / float(steps.mean()), 1) if len(steps) else None,
        "eye_span_px": round(float(np.median(span_px)), 1) if len(faces) else None,
        "face_luma": round(float(np.median(faces["face_luma"])), 1) if len(faces) else None,
    }
    grades = {
        fault: Grade.POOR if value < poor else Grade.FAIR
        for fault, (name, fair, poor) in _LIMITS.items()
        if (value := measures[name]) is not None and value < fair
    }
    if cut_short:
        grades.setdefault(Fault.LOW_COVERAGE, Grade.FAIR)
    if second_face(rows):
        grades[Fault.SECOND_FACE] = Grade.FAIR
    return Quality.model_validate(measures | {"grade": worst(list(grades.values())), "reasons": list(grades)})


def worst(grades: list[Grade]) -> Grade:
    return max(grades, key=list(Grade).index, default=Grade.GOOD)

"""The stages' jobs and results as protobuf, both ways. Nothing is rounded, so a hop changes no verdict."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from adheed import wire
from adheed.errors import InputError
from adheed.face.jobs import SIDES, FaceJob, FaceResult, Task
from adheed.face.picture import Region
from adheed.measurements import DTYPE, FACE_FIELDS, FIELDS
from adheed.signals.signal import Judgement, Window
from adheed.v1 import device_pb2, face_pb2, signal_pb2
from adheed.verdicts.baseline import Baseline
from adheed.verdicts.device import Camera, Device
from adheed.verdicts.profile import Profile

_BASELINE_NUMBERS = [
    field.name for field in dataclasses.fields(Baseline) if field.name not in ("device", "camera", "contact")
]


def _region_message(region: Region) -> face_pb2.Region:
    return face_pb2.Region(x=region.x, y=region.y, side=region.side, angle_radians=region.angle_radians)


def _region(message: face_pb2.Region) -> Region:
    return Region(message.x, message.y, message.side, message.angle_radians)


def _check_fields(theirs: Sequence[str], ours: tuple[str, ...]) -> None:
    if tuple(theirs) != ours:
        raise InputError("the caller's measurements are not this stage's; run one version of adheed throughout")


def measure_request(jobs: Sequence[FaceJob]) -> face_pb2.MeasureRequest:
    request = face_pb2.MeasureRequest(fields=FACE_FIELDS)
    for job in jobs:
        task = wire.to_wire(face_pb2.Task, job.task)
        request.jobs.add(task=task, pixels=job.pixels.tobytes(), region=_region_message(job.region))
    return request


def face_jobs(request: face_pb2.MeasureRequest) -> list[FaceJob]:
    _check_fields(request.fields, FACE_FIELDS)
    jobs = []
    for job in request.jobs:
        task, pixels = wire.required(face_pb2.Task, job.task, Task), np.frombuffer(job.pixels, np.uint8)
        side = SIDES[task]
        if len(pixels) != side * side * 3 // 2 or not job.region.side > 0:
            raise InputError(f"{task.name} takes a {side}×{side} I420 square and its region, not {len(pixels)} bytes")
        jobs.append(FaceJob(task, pixels.reshape(-1, side), _region(job.region)))
    return jobs


def measure_response(results: Sequence[FaceResult]) -> face_pb2.MeasureResponse:
    return face_pb2.MeasureResponse(
        results=[face_pb2.FaceResult(regions=map(_region_message, r.regions), values=r.values) for r in results]
    )


def face_results(response: face_pb2.MeasureResponse) -> list[FaceResult]:
    return [FaceResult(list(map(_region, result.regions)), tuple(result.values)) for result in response.results]


def score_request(stage: str, windows: Sequence[Window]) -> signal_pb2.ScoreRequest:
    profiles = list(dict.fromkeys(window.profile.text for window in windows))
    request = signal_pb2.ScoreRequest(stage=stage, fields=FIELDS, profiles=profiles)
    for window in windows:
        baseline = signal_pb2.Baseline(
            device=wire.to_wire(device_pb2.Device, window.baseline.device),
            camera=wire.to_wire(device_pb2.Camera, window.baseline.camera),
            contact=window.baseline.contact,
            **{name: getattr(window.baseline, name) for name in _BASELINE_NUMBERS},
        )
        request.windows.add(rows=window.rows.tobytes(), baseline=baseline, profile=profiles.index(window.profile.text))
    return request


@lru_cache(maxsize=32)
def _profile(text: str) -> Profile:
    return Profile.model_validate_json(text)


def windows(stage: str, request: signal_pb2.ScoreRequest) -> list[Window]:
    if request.stage != stage:
        raise InputError(f"this is the {stage} stage, not the {request.stage} stage")
    _check_fields(request.fields, FIELDS)
    try:
        return [
            Window(
                np.frombuffer(window.rows, DTYPE),
                Baseline(
                    device=wire.required(device_pb2.Device, window.baseline.device, Device),
                    camera=wire.required(device_pb2.Camera, window.baseline.camera, Camera),
                    contact=tuple(window.baseline.contact),
                    **{name: getattr(window.baseline, name) for name in _BASELINE_NUMBERS},
                ),
                _profile(request.profiles[window.profile]),
            )
            for window in request.windows
        ]
    except (ValueError, IndexError) as error:
        raise InputError(f"a window's rows or profile cannot be read: {error}") from error


def score_response(results: Sequence[dict[str, Judgement]]) -> signal_pb2.ScoreResponse:
    response = signal_pb2.ScoreResponse()
    for result in results:
        signals = response.results.add().signals
        for name, (marks, scores) in result.items():
            signals[name].marks, signals[name].scores = marks.tobytes(), scores.astype("<f8").tobytes()
    return response


def judgements(response: signal_pb2.ScoreResponse) -> list[dict[str, Judgement]]:
    return [
        {
            name: Judgement(np.frombuffer(signal.marks, np.uint8), np.frombuffer(signal.scores, "<f8"))
            for name, signal in result.signals.items()
        }
        for result in response.results
    ]

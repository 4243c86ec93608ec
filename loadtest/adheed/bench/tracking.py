"""Face tracking against MediaPipe's Face Mesh: CPU time on the same decoded frames, and landmarks on the same crops."""

from __future__ import annotations

import asyncio
import itertools
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from adheed.bench import peer
from adheed.errors import InputError
from adheed.face.engine import FaceEngine
from adheed.face.jobs import FaceJob, FaceResult, Task
from adheed.face.picture import CROP_SIDE, Picture, Pixels, to_rgb
from adheed.face.provider import Provider
from adheed.face.tracker import Tracker
from adheed.ingest.recording import Recording
from adheed.simulate import portrait
from adheed.simulate.portrait import Act
from adheed.stages import stages
from adheed.stages.server import Engine

_MAX_FRAMES = 150
_IRIS_CENTRES = 468, 473


def compare(clips: Sequence[Path], rounds: int, models: Path | None) -> list[dict[str, Any]]:
    engine, results = FaceEngine(models, Provider.CPU), []
    with peer.mediapipe() as ask:
        for name, frames in _sources(clips):
            timed = len(frames) - 1
            turns = [(asyncio.run(_track(engine, frames)), ask("track", frames)["cpu_seconds"]) for _ in range(rounds)]
            ours, theirs = (1000 * median(side) / timed for side in zip(*turns, strict=True))
            results.append(
                {
                    "clip": name,
                    "size": f"{frames.shape[2]}x{frames.shape[1] * 2 // 3}",
                    "frames": timed,
                    "adheed_ms": ours,
                    "mediapipe_ms": theirs,
                    "ratio": theirs / ours,
                    "worst_landmark_error": worst_landmark_error(engine, frames, ask),
                }
            )
    return results


def _sources(clips: Sequence[Path]) -> Iterator[tuple[str, Pixels]]:
    if not clips:
        yield "simulated viewer", packed(portrait.pictures([(Act.WATCH, 8), (Act.SPEAK, 4), (Act.LOOK_ASIDE, 3)]))
        yield "simulated empty room", packed(portrait.pictures([(Act.LEAVE, 15)]))
    for clip in clips:
        try:
            yield clip.name, packed(Recording(clip).pictures())
        except InputError as error:
            raise InputError(f"{clip}: {error}") from error


def packed(pictures: Iterator[tuple[int, Picture]]) -> Pixels:
    frames = [picture.to_i420() for _, picture in itertools.islice(pictures, _MAX_FRAMES)]
    if len(frames) < 2 or len({frame.shape for frame in frames}) > 1:
        raise InputError("a benchmark needs several frames of one size")
    return np.stack(frames)


async def _track(engine: Engine, frames: Pixels) -> float:
    """All of a frame's work: crop, mesh, measurements, picture checks and the periodic detector."""
    tracker, pictures = Tracker(stages.direct(engine).face), [Picture.from_i420(frame) for frame in frames]
    await tracker.see(0, pictures[0])
    started = time.process_time()
    for tick, picture in enumerate(pictures[1:], 1):
        await tracker.see(tick, picture)
    return time.process_time() - started


def worst_landmark_error(engine: FaceEngine, frames: Pixels, ask: peer.Ask) -> float | None:
    """Over every landmark of every crop that the tracker cut, as a share of the distance between the irises."""
    cut: list[Pixels] = []

    def keeping_crops(jobs: list[FaceJob]) -> list[FaceResult]:
        results = engine(jobs)
        cut.extend(job.pixels for job, result in zip(jobs, results, strict=True) if result.values)
        return results

    asyncio.run(_track(keeping_crops, frames))
    if not cut:
        return None
    crops = np.empty((len(cut), CROP_SIDE, CROP_SIDE, 3), np.uint8)
    for pixels, crop in zip(cut, crops, strict=True):
        to_rgb(pixels, crop)
    errors = []
    for ours, theirs in zip(engine.models[Task.MEASURE](crops)[0], ask("landmarks", crops), strict=True):
        if theirs:
            left, right = np.array(theirs)[_IRIS_CENTRES, :2]
            errors.append(np.linalg.norm(ours - theirs, axis=1).max() / np.linalg.norm(right - left))
    return float(max(errors)) if errors else None

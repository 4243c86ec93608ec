"""Face tracking against MediaPipe's Face Mesh: CPU time on the same decoded frames, and landmarks on the same crops."""

from __future__ import annotations

import asyncio
import itertools
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from adheed.bench import turns
from adheed.bench.peer import environment
from adheed.bench.turns import BenchPlan, Figures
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

_MAX_FRAMES = 150
_IRIS_CENTRES = 468, 473


def against_peer(plan: BenchPlan) -> Iterator[Figures]:
    """CPU ms for an analysed frame. The worst landmark is off by this percentage of the distance between the irises."""
    engine = FaceEngine(plan.models, Provider.CPU)
    with environment.running() as peer:
        for name, frames in sources(plan):
            sides = {"adheed": partial(_track, engine, frames), "peer": partial(peer.on_pictures, "track", frames)}
            ours, theirs = (
                1000 * spent / (len(frames) - 1) for spent in turns.medians(sides, 2 * plan.rounds + 1).values()
            )
            error = worst_landmark_error(engine, frames, peer)
            yield {
                "clip": name,
                "size": f"{frames.shape[2]}x{frames.shape[1] * 2 // 3}",
                "adheed": ours,
                "peer": theirs,
                "ratio": theirs / ours,
                "worst_landmark": error and 100 * error,
            }


def sources(plan: BenchPlan) -> Iterator[tuple[str, Pixels]]:
    if not plan.clips:
        yield "simulated viewer", packed(portrait.pictures([(Act.WATCH, 8), (Act.SPEAK, 4), (Act.LOOK_ASIDE, 3)]))
    for clip in filter(None, (*plan.clips, plan.room)):
        try:
            yield clip.name, packed(Recording(clip).pictures())
        except InputError as error:
            raise InputError(f"{clip}: {error}") from error
    if not plan.room:
        yield "simulated empty room", packed(portrait.pictures([(Act.LEAVE, 15)]))


def packed(pictures: Iterator[tuple[int, Picture]]) -> Pixels:
    frames = [picture.to_i420() for _, picture in itertools.islice(pictures, _MAX_FRAMES)]
    if len(frames) < 2 or len({frame.shape for frame in frames}) > 1:
        raise InputError("a benchmark needs several frames of one size")
    return np.stack(frames)


def _track(engine: Callable[[list[FaceJob]], list[FaceResult]], frames: Pixels) -> float:
    """All of a frame's work: crop, mesh, measurements, picture checks and the periodic detector."""

    async def run() -> float:
        tracker, pictures = Tracker(stages.direct(engine).face), [Picture.from_i420(frame) for frame in frames]
        await tracker.see(0, pictures[0])
        started = time.process_time()
        for tick, picture in enumerate(pictures[1:], 1):
            await tracker.see(tick, picture)
        return time.process_time() - started

    return asyncio.run(run())


def worst_landmark_error(engine: FaceEngine, frames: Pixels, peer: environment.Peer) -> float | None:
    """Over every crop that the tracker cut."""
    if not (jobs := faces_cut(engine, frames)):
        return None
    crops = as_rgb(jobs)
    theirs = peer.on_pictures("landmarks", crops)
    found = [index for index, points in enumerate(theirs) if points]
    return landmark_error(engine.models[Task.MEASURE](crops)[0][found], np.array([theirs[n] for n in found]))


def landmark_error(ours: NDArray[np.floating], theirs: NDArray[np.floating]) -> float:
    """Of the worst landmark of any face, as a share of the distance between its irises."""
    left, right = (theirs[:, centre, :2] for centre in _IRIS_CENTRES)
    return float((np.linalg.norm(ours - theirs, axis=2).max(axis=1) / np.linalg.norm(right - left, axis=1)).max())


def faces_cut(engine: FaceEngine, frames: Pixels) -> list[FaceJob]:
    cut: list[FaceJob] = []

    def keeping_crops(jobs: list[FaceJob]) -> list[FaceResult]:
        results = engine(jobs)
        cut.extend(job for job, result in zip(jobs, results, strict=True) if result.values)
        return results

    _track(keeping_crops, frames)
    return cut


def as_rgb(jobs: list[FaceJob]) -> Pixels:
    crops = np.empty((len(jobs), CROP_SIDE, CROP_SIDE, 3), np.uint8)
    for job, crop in zip(jobs, crops, strict=True):
        to_rgb(job.pixels, crop)
    return crops

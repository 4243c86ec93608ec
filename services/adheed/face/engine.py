"""The face stage's work: a batch of jobs, from any sessions, in and their results out. It keeps no state."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from adheed.face import anatomy, detection, weights
from adheed.face.jobs import FaceJob, FaceResult, Task
from adheed.face.picture import Pixels, middle, to_rgb
from adheed.face.provider import Provider
from adheed.face.runtime import Model


class FaceEngine:
    def __init__(self, models: Path | None = None, provider: Provider = Provider.AUTO) -> None:
        self.models = {Task(name): Model(graph, provider) for name, graph in weights.load(models).items()}
        self.provider = self.models[Task.MEASURE].provider
        for model in self.models.values():  # The first run plans memory; no viewer should wait for that.
            model(np.zeros((1, model.side, model.side, 3), np.uint8))

    def __call__(self, jobs: Sequence[FaceJob]) -> list[FaceResult]:
        results = [FaceResult([])] * len(jobs)
        for task in {job.task for job in jobs}:
            model, chosen = self.models[task], [index for index, job in enumerate(jobs) if job.task is task]
            pixels = np.empty((len(chosen), model.side, model.side, 3), np.uint8)
            for index, target in zip(chosen, pixels, strict=True):
                to_rgb(jobs[index].pixels, target)
            for index, output, logit in zip(chosen, *model(pixels), strict=True):
                if task is not Task.MEASURE:
                    results[index] = FaceResult(detection.regions(output, logit, model.side))
                elif logit > 0:
                    values, region = anatomy.measure(output, jobs[index].region)
                    results[index] = FaceResult(
                        [region], (*values, float(logit), *_quality(middle(jobs[index].pixels)))
                    )
        return results


def _quality(face: Pixels) -> tuple[float, float]:
    luma, spread = cv2.meanStdDev(face)
    return luma.item(), cv2.norm(face[1:], face[:-1], cv2.NORM_L1) / face.size / (spread.item() + 1)

"""The face stage's work: a batch of jobs, from any sessions, in and their results out. It keeps no state."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from adheed.face import anatomy, detection, weights
from adheed.face.jobs import FaceJob, FaceResult, Task
from adheed.face.picture import Pixels, middle, to_rgb
from adheed.face.provider import Provider
from adheed.face.runtime import BoundModel, NoCudaError, OnnxModel

_MESHES = {Provider.CPU: "mesh", Provider.CUDA: "mesh-gpu", Provider.CUDA16: "mesh-gpu16"}


def graphs_for(provider: Provider, graphs: Mapping[str, bytes]) -> dict[Task, bytes]:
    return {task: graphs[_MESHES[provider] if task is Task.MEASURE else task] for task in Task}


class FaceEngine:
    def __init__(self, models: Path | None = None, provider: Provider = Provider.AUTO) -> None:
        graphs = weights.load(models)
        try:
            self._load(graphs, Provider.CUDA if provider is Provider.AUTO else provider)
        except NoCudaError:
            if provider is not Provider.AUTO:
                raise
            self._load(graphs, Provider.CPU)

    def _load(self, graphs: Mapping[str, bytes], provider: Provider) -> None:
        kind, self.provider = OnnxModel if provider is Provider.CPU else BoundModel, provider
        self.models = {task: kind(graph, provider) for task, graph in graphs_for(provider, graphs).items()}
        for model in self.models.values():  # The first run of a size plans it; no viewer should wait for that.
            for size in (1, *model.batches[1:]):
                model(np.zeros((size, model.side, model.side, 3), np.uint8))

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

"""Fits where a phone's camera is. No real footage of phones held sideways is at hand, so this is all simulated."""

from __future__ import annotations

import numpy as np
from sklearn.linear_model import LogisticRegression

from adheed.training import simulation
from adheed.verdicts import baseline
from adheed.verdicts.device import Camera, Device
from adheed.verdicts.fitted import Features, Linear
from adheed.verdicts.profile import Profile


def examples(profile: Profile, noise: simulation.Noise, seeds: range) -> tuple[Features, list[Camera]]:
    cameras = [list(Camera)[seed % len(Camera)] for seed in seeds]
    cues = []
    for seed, camera in zip(seeds, cameras, strict=True):
        viewer, _ = simulation.random_viewer(profile, noise, Device.MOBILE, camera, seed)
        simulation.watch(viewer, 6)
        cues.append(baseline.placement_features(viewer.clip().rows, profile))
    return {name: np.concatenate([cue[name] for cue in cues]) for name in cues[0]}, cameras


def fit(profile: Profile, noise: simulation.Noise) -> dict[str, Linear]:
    features, cameras = examples(profile, noise, range(300))
    table = np.stack(list(features.values()), axis=1)
    # Each viewer again in a mirror, so that left and right are treated alike.
    mirror = np.array([-1 if name.endswith("_x") else 1 for name in features])
    swapped = [{Camera.LEFT: Camera.RIGHT, Camera.RIGHT: Camera.LEFT}.get(camera, camera) for camera in cameras]
    table, scale = np.concatenate([table, table * mirror]), table.std(axis=0)
    model = LogisticRegression(tol=1e-8, max_iter=1000).fit(table / scale, [c.value for c in cameras + swapped])
    return {
        f"camera_{camera}": Linear(weights=dict(zip(features, weights / scale, strict=True)), bias=bias)
        for camera, weights, bias in zip(model.classes_, model.coef_, model.intercept_, strict=True)
    }

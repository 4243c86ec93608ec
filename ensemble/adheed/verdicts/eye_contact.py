"""Eye contact without labels or a screen's size, after Bâce et al.: what a viewer looks at by the camera is the screen.

Their SVM reads a gaze network's features. This one reads gaze and head angles, and is trained for each viewer.
"""

from __future__ import annotations

import numpy as np

from adheed.measurements import Floats, Measurements
from adheed.verdicts import geometry
from adheed.verdicts.profile import Profile

# All chosen. Looks within one screen lie closer than this to one another, and a cluster holds this share of them.
_NEIGHBOURS_DEGREES, _SMALLEST_SHARE, _FEWEST = 5, 0.05, 5
# No screen's middle is further from its camera. Without this, someone who never looks at it would have contact.
_FARTHEST_DEGREES = 30
_UNIT_DEGREES = 10


def _features(rows: Measurements, profile: Profile) -> Floats:
    """With squares, since a line could not bound the screen on both sides."""
    angles = np.column_stack([*geometry.gaze(rows, profile), *geometry.head(rows, profile)]) / _UNIT_DEGREES
    return np.column_stack([angles, angles**2, np.ones(len(rows))])


def learn(faces: Measurements, profile: Profile) -> tuple[float, ...]:
    """The weights for `scores`."""
    from sklearn.cluster import DBSCAN
    from sklearn.svm import LinearSVC

    features, contact = _features(faces, profile), np.zeros(len(faces), bool)
    if len(faces) >= _FEWEST:
        points = features[:, :2] * _UNIT_DEGREES
        clusters = DBSCAN(_NEIGHBOURS_DEGREES, min_samples=max(_FEWEST, int(_SMALLEST_SHARE * len(faces)))).fit_predict(
            points
        )
        distances = {one: np.hypot(*points[clusters == one].mean(axis=0)) for one in set(clusters) - {-1}}
        if distances and min(distances.values()) < _FARTHEST_DEGREES:
            contact = clusters == min(distances, key=lambda one: distances[one])
    if contact.all() or not contact.any():
        return (*[0.0] * (features.shape[1] - 1), 1.0 if contact.any() or len(faces) < _FEWEST else -1.0)
    svm = LinearSVC(class_weight="balanced", dual=False).fit(features[:, :-1], contact)
    return (*svm.coef_[0].tolist(), float(svm.intercept_[0]))


def scores(rows: Measurements, weights: tuple[float, ...], profile: Profile) -> Floats:
    """Above zero is contact, and below it none. With no face it is undefined: NaN."""
    return np.asarray(_features(rows, profile) @ weights)

"""Fitted models as plain data: readable JSON, applied with numpy alone."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adheed.measurements import Floats
from adheed.strictness import Strict

Features = Mapping[str, NDArray[Any]]


def linear(weights: Iterable[float], columns: Iterable[NDArray[Any]], bias: float) -> Floats:
    return np.asarray(sum(weight * column for weight, column in zip(weights, columns, strict=True)) + bias, np.float64)


class Linear(Strict):
    weights: dict[str, float]
    bias: float

    def __call__(self, features: Features) -> Floats:
        return linear(self.weights.values(), (features[name] for name in self.weights), self.bias)

    @property
    def features(self) -> set[str]:
        return set(self.weights)


class Question(Strict):
    """About one feature. Each answer is a class or a further question."""

    feature: str
    threshold: float
    below: Question | str
    above: Question | str

    def __call__(self, features: Features) -> NDArray[np.str_]:
        below, above = (side if isinstance(side, str) else side(features) for side in (self.below, self.above))
        return np.where(features[self.feature] <= self.threshold, below, above)

    @property
    def features(self) -> set[str]:
        return {self.feature}.union(*(side.features for side in (self.below, self.above) if isinstance(side, Question)))


class Tree(Strict):
    features: list[str]  # all that it could have asked about
    root: Question


class Models(Strict):
    linear: dict[str, Linear] = {}
    trees: dict[str, Tree] = {}
    fitted_on: dict[str, str] = {}  # by model: its method and its data

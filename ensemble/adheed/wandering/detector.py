"""A fitted detector as plain data: readable JSON, applied with numpy alone."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from adheed.code_versions import digest
from adheed.measurements import Floats
from adheed.strictness import Strict
from adheed.verdicts.fitted import linear

MAX_FEATURES = 1000
BINS = 3
Positive = Annotated[float, Field(gt=0)]


class LinearClassifier(Strict):
    """Logistic regression, or an SVM. Its weights are in the order of the detector's features."""

    kind: Literal["linear"] = "linear"
    weights: list[float]
    bias: float

    def __call__(self, table: Floats) -> Floats:
        return linear(self.weights, table.T, self.bias)


class Gaussians(Strict):
    """Naive Bayes, with equal priors. Each pair is for focus, then for wandering."""

    kind: Literal["gaussians"] = "gaussians"
    means: tuple[list[float], list[float]]
    variances: tuple[list[Positive], list[Positive]]

    def __call__(self, table: Floats) -> Floats:
        misfit = ((table[:, None] - self.means) ** 2 / self.variances + np.log(self.variances)).sum(axis=2)
        return np.asarray((misfit[:, 0] - misfit[:, 1]) / 2)


class Network(Strict):
    """A Bayesian network in which each feature, cut into thirds, depends on the class and on one other feature."""

    kind: Literal["network"] = "network"
    parents: list[Annotated[int, Field(ge=0)]]  # the root is its own
    log_odds: list[list[list[float]]]  # by feature, its parent's third and its own

    def __call__(self, table: Floats) -> Floats:
        bins = thirds(table)
        return np.asarray(np.array(self.log_odds)[np.arange(table.shape[1]), bins[:, self.parents], bins].sum(axis=1))


def thirds(ranks: Floats) -> np.ndarray:
    return ((ranks + 1) / 2 * BINS).astype(np.intp).clip(0, BINS - 1)


class Scale(Strict):
    """Takes each of `knots` to its value, with straight lines between. Unknown counts as the median."""

    knots: Annotated[list[float], Field(min_length=1)]
    values: list[float]
    median: float

    def __call__(self, column: Floats) -> Floats:
        return np.asarray(np.interp(np.where(np.isfinite(column), column, self.median), self.knots, self.values))


def scaled(scales: Iterable[Scale], table: Floats) -> Floats:
    return np.stack([scale(column) for scale, column in zip(scales, table.T, strict=True)], axis=1)


class Detector(Strict):
    format: Literal[1] = 1
    recipe: str
    scales: Annotated[dict[str, Scale], Field(min_length=1, max_length=MAX_FEATURES)]  # by feature
    # The classifier's order. That of `scales` is not enough, since many tools sort the keys of JSON.
    features: tuple[str, ...]
    classifier: Annotated[LinearClassifier | Gaussians | Network, Field(discriminator="kind")]
    # From scores to log odds, fitted on people left out. So a detector with no skill says the base rate.
    calibration: tuple[float, float] = (1, 0)
    auc: float | None = None  # with people left out
    window_seconds: Annotated[int, Field(ge=2, le=120)] | None = None  # if it was fitted on a study's probes

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        network = self.classifier if isinstance(self.classifier, Network) else None
        try:
            fits = sorted(self.features) == sorted(self.scales)
            fits &= all(np.isfinite(self.probability(dict.fromkeys(self.scales, far))) for far in (-1e30, 1e30))
            fits &= not network or np.shape(network.log_odds) == (len(self.scales), BINS, BINS)
        except (ValueError, IndexError, KeyError):
            fits = False
        if not fits:
            raise ValueError("its parts do not fit together")
        return self

    @cached_property
    def version(self) -> str:
        return digest(self.model_dump_json())

    def scores(self, table: Floats) -> Floats:
        """Above zero speaks for wandering. `table` has a column for each of `features`."""
        return self.classifier(scaled((self.scales[name] for name in self.features), table))

    def probability(self, features: Mapping[str, float]) -> float:
        (score,) = self.scores(np.array([[features.get(name, np.nan) for name in self.features]]))
        return float(1 + np.tanh((self.calibration[0] * score + self.calibration[1]) / 2)) / 2

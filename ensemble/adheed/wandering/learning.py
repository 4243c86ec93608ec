"""Fits a classifier to one training fold. Nothing here sees any other row."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

from adheed.errors import AdheedError
from adheed.measurements import Bools, Floats
from adheed.wandering.choices import Balance, Model
from adheed.wandering.detector import BINS, Gaussians, LinearClassifier, Network, Scale, thirds

Classifier = LinearClassifier | Gaussians | Network

_KNOTS, _NEIGHBOURS = 13, 5
_PENALTIES = {Model.LOGISTIC: (0.01, 0.1, 1.0), Model.SVM: (0.001, 0.01, 0.1)}


class Recipe(NamedTuple):
    model: Model
    c: float = 0

    @property
    def ranked(self) -> bool:
        """Gaze features have long tails, so models see ranks. Naive Bayes sees the values, as in the papers."""
        return self.model is not Model.NAIVE_BAYES

    def __str__(self) -> str:
        return f"{self.model} C={self.c:g}" if self.c else self.model.value


def recipes(models: Sequence[Model]) -> list[Recipe]:
    return [Recipe(model, c) for model in models for c in _PENALTIES.get(model, (0,))]


def scales(table: Floats, ranked: bool) -> list[Scale]:
    """To ranks from -1 to 1, or else to standard scores."""
    found, levels = [], np.linspace(0, 1, _KNOTS)
    for column in np.sort(table, axis=0).T:
        known = column[np.isfinite(column)] if np.isfinite(column[0]) else np.zeros(1)
        knots = np.unique(known[np.round(levels * (len(known) - 1)).astype(np.intp)])
        if ranked:
            values = (np.searchsorted(known, knots) + np.searchsorted(known, knots, "right")) / len(known) - 1
        else:
            values = np.array([-10.0, 10]) * (len(knots) > 1)
            knots = known.mean() + values * known.std()
        found.append(
            Scale.model_construct(knots=knots.tolist(), values=values.tolist(), median=float(known[len(known) // 2]))
        )
    return found


def balanced(table: Floats, labels: Bools, balance: Balance) -> tuple[Floats, Bools]:
    """Every model weighs the classes equally; SMOTE makes them equal in number first."""
    fewer = min(labels.sum(), (~labels).sum())
    if balance is Balance.WEIGHTS or fewer < 2:
        return table, labels
    try:
        from imblearn.over_sampling import SMOTE
    except ImportError as error:
        raise AdheedError("SMOTE needs the extra `wandering`: pip install '.[wandering]'") from error
    return SMOTE(k_neighbors=min(_NEIGHBOURS, fewer - 1), random_state=0).fit_resample(table, labels)  # type: ignore[no-any-return]


def learn(table: Floats, labels: Bools, recipe: Recipe) -> Classifier:
    if labels.all() or not labels.any():
        return LinearClassifier(weights=[0] * table.shape[1], bias=0)
    if recipe.model is Model.BAYES_NET:
        return _network(table, labels)
    if recipe.model is Model.NAIVE_BAYES:
        fitted = GaussianNB().fit(table, labels)
        # A feature that one class happens never to vary in would otherwise outvote all others.
        return Gaussians(means=fitted.theta_.tolist(), variances=(fitted.var_ + 0.01).tolist())
    kind, more = (LinearSVC, {"dual": False}) if recipe.model is Model.SVM else (LogisticRegression, {"max_iter": 1000})
    fitted = kind(C=recipe.c, class_weight="balanced", **more).fit(table, labels)
    return LinearClassifier(weights=fitted.coef_[0].tolist(), bias=fitted.intercept_[0])


def _network(table: Floats, labels: Bools) -> Network:
    """Tree-augmented naive Bayes: features are joined along the strongest dependences that the class leaves."""
    count, every = table.shape[1], np.arange(table.shape[1])
    hot = np.eye(BINS)[thirds(table)].reshape(len(table), -1)
    pairs = np.stack([hot[labels == side].T @ hot[labels == side] for side in (False, True)]) + 1 / BINS
    joint = pairs.reshape(2, count, BINS, count, BINS).transpose(0, 1, 3, 2, 4)
    joint = joint / joint.sum(axis=(3, 4), keepdims=True)
    given, alone = joint / joint.sum(axis=4, keepdims=True), joint.sum(axis=3, keepdims=True)
    information = (joint * np.log(given / alone)).sum(axis=(0, 3, 4))
    _, parents = breadth_first_order(minimum_spanning_tree(-1 - information), 0, directed=False)
    parents[0] = 0
    tables = given[:, parents, every]
    tables[:, 0] = alone[:, 0, 0]
    return Network(parents=parents.tolist(), log_odds=np.log(tables[1] / tables[0]).tolist())

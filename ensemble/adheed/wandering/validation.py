"""Scores each person with a detector that was chosen and fitted on the others alone."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, GroupShuffleSplit

from adheed.errors import InputError
from adheed.measurements import Bools, Floats
from adheed.wandering import learning
from adheed.wandering.choices import Balance, Splits
from adheed.wandering.detector import Detector, scaled
from adheed.wandering.learning import Recipe

Rows = NDArray[np.intp]

MIN_PEOPLE, MAX_ROWS = 3, 50_000
# Up to this many people are left out one at a time. More are left out in this many groups, or time would grow as the
# square of a panel's size.
_MOST_FOLDS, _MOST_INNER_FOLDS, _FEW_FOLDS = 50, 12, 5


@dataclass(frozen=True)
class LabelledProbes:
    names: list[str]
    table: Floats  # a row for each probe, and NaN for unknown
    labels: Bools
    people: NDArray[np.str_]

    def __getitem__(self, rows: Rows) -> LabelledProbes:
        return LabelledProbes(self.names, self.table[rows], self.labels[rows], self.people[rows])

    def check(self) -> None:
        if len(self.labels) > MAX_ROWS:
            raise InputError(f"there are {len(self.labels):,} probes; the limit is {MAX_ROWS:,}")
        for side, said in ((self.labels, "wandering"), (~self.labels, "focused")):
            if not side.any():
                raise InputError(f"there is only one class: no probe is {said}")
            if len(set(self.people[side])) < 2:
                raise InputError(f"only one person is ever {said}, so nobody is left to learn that from")
        if len(set(self.people)) < MIN_PEOPLE:
            raise InputError(f"it takes {MIN_PEOPLE} people to choose, fit and score on different ones")


class Plan(NamedTuple):
    recipes: list[Recipe]
    balance: Balance = Balance.WEIGHTS
    splits: Splits = Splits.EACH_PERSON
    jobs: int = 1


class HeldOut(NamedTuple):
    rows: Rows  # With repeated splits a row is there several times.
    scores: Floats
    chosen: list[Recipe]  # in each fold


def auc(labels: Bools, scores: Floats) -> float:
    """From ranks: it is asked for many thousand times, and scikit-learn's checks would take most of the run."""
    wandering, focused = int(labels.sum()), int((~labels).sum())
    wins = rankdata(scores)[labels].sum() - wandering * (wandering + 1) / 2
    return float(wins / wandering / focused) if wandering and focused else np.nan


def nested(probes: LabelledProbes, plan: Plan) -> HeldOut:
    def fold(train: Rows, test: Rows) -> tuple[Rows, Floats, Recipe]:
        recipe = _best(probes[train], plan)
        return test, _score(probes[train], probes[test], plan._replace(recipes=[recipe]))[0], recipe

    if plan.splits is Splits.REPEATED:
        splits = GroupShuffleSplit(15, test_size=1 / 3, random_state=0).split(probes.table, groups=probes.people)
    else:
        splits = _folds(probes, _MOST_FOLDS)
    rows, scores, chosen = zip(*Parallel(plan.jobs)(delayed(fold)(*split) for split in splits), strict=True)
    return HeldOut(np.concatenate(rows), np.concatenate(scores), list(chosen))


def permutation_p(probes: LabelledProbes, plan: Plan, permutations: int) -> float:
    """How often the best recipe does as well when each person's labels are shuffled, and all is fitted again.

    Shuffling under fixed predictions would be quicker and too lenient, since folds share their training labels.
    """

    def best_auc(seed: int) -> float:
        labels, rng = probes.labels.copy(), np.random.default_rng(seed)
        for person in np.unique(probes.people) if seed else ():
            labels[probes.people == person] = rng.permutation(labels[probes.people == person])
        shuffled = dataclasses.replace(probes, labels=labels)
        return max(auc(labels, scores) for scores in _crossed(shuffled, plan, _FEW_FOLDS))

    real, *chance = Parallel(plan.jobs)(map(delayed(best_auc), range(1 + permutations)))
    return float(1 + np.sum(np.array(chance) >= real)) / (1 + permutations)


def fit(probes: LabelledProbes, plan: Plan) -> Detector:
    """On everyone. Its AUC and its probabilities come from people left out."""
    recipe, held = _best(probes, plan), nested(probes, plan)
    scores = _crossed(probes, plan._replace(recipes=[recipe]), _MOST_FOLDS)[0]
    spread = scores.std() or 1
    line = LogisticRegression().fit(scores[:, None] / spread, probes.labels)
    slope, base_rate = line.coef_[0, 0] / spread, probes.labels.mean()
    found = learning.scales(probes.table, recipe.ranked)
    training = learning.balanced(scaled(found, probes.table), probes.labels, plan.balance)
    classifier = learning.learn(*training, recipe)
    slope /= classifier(training[0]).std() or 1  # as the folds' scores were
    return Detector(
        features=tuple(probes.names),
        recipe=f"{recipe}, {plan.balance}; {len(probes.labels)} probes of {len(set(probes.people))} people",
        scales=dict(zip(probes.names, found, strict=True)),
        classifier=classifier,
        calibration=(slope, line.intercept_[0]) if slope > 0 else (0, np.log(base_rate / (1 - base_rate))),
        auc=auc(probes.labels[held.rows], held.scores),
    )


def _folds(probes: LabelledProbes, most: int) -> Iterator[tuple[Rows, Rows]]:
    yield from GroupKFold(min(len(set(probes.people)), most)).split(probes.table, groups=probes.people)


def _best(probes: LabelledProbes, plan: Plan) -> Recipe:
    if len(plan.recipes) == 1:
        return plan.recipes[0]
    folds = _MOST_INNER_FOLDS if len(set(probes.people)) <= _MOST_INNER_FOLDS else _FEW_FOLDS
    return plan.recipes[int(np.argmax([auc(probes.labels, scores) for scores in _crossed(probes, plan, folds)]))]


def _crossed(probes: LabelledProbes, plan: Plan, folds: int) -> Floats:
    """For each recipe, every row's score with its person left out."""
    scores = np.empty((len(plan.recipes), len(probes.labels)))
    for train, test in _folds(probes, folds):
        scores[:, test] = _score(probes[train], probes[test], plan)
    return scores


def _score(train: LabelledProbes, test: LabelledProbes, plan: Plan) -> list[Floats]:
    """Scores have a spread of 1 on their training rows, so that those of different folds can be pooled."""
    prepared, scores = {}, []
    for ranked in {recipe.ranked for recipe in plan.recipes}:
        found = learning.scales(train.table, ranked)
        table = scaled(found, train.table)
        prepared[ranked] = *learning.balanced(table, train.labels, plan.balance), scaled(found, test.table)
    for recipe in plan.recipes:
        table, labels, unseen = prepared[recipe.ranked]
        classifier = learning.learn(table, labels, recipe)
        scores.append(classifier(unseen) / (classifier(table).std() or 1))
    return scores

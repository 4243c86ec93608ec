"""Every figure that `adheed wandering evaluate` gives."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any

import numpy as np

from adheed.measurements import Bools, Floats
from adheed.wandering import validation
from adheed.wandering.validation import LabelledProbes, Plan

_RESAMPLES = 1000


def evaluate(probes: LabelledProbes, plan: Plan, permutations: int) -> dict[str, Any]:
    """F1 alone shows no skill, so it stands beside guessing at the base rate, and beside always saying yes."""
    held = validation.nested(probes, plan)
    labels, people = probes.labels[held.rows], probes.people[held.rows]
    members = {str(person): np.flatnonzero(people == person) for person in np.unique(people)}
    each: list[dict[str, Any]] = [
        {"name": person} | _figures(labels[rows], held.scores[rows]) for person, rows in members.items()
    ]
    groups, rng = list(members.values()), np.random.default_rng(0)
    draws = (
        np.concatenate([groups[n] for n in rng.integers(len(groups), size=len(groups))]) for _ in range(_RESAMPLES)
    )
    low, high = np.nanpercentile([validation.auc(labels[rows], held.scores[rows]) for rows in draws], (2.5, 97.5))
    pooled = _figures(labels, held.scores)
    return pooled | {
        "probes": len(probes.labels),
        "wandering": int(probes.labels.sum()),
        "people": len(set(probes.people)),
        "features": len(probes.names),
        "auc_low": float(low),
        "auc_high": float(high),
        "permutation_p": validation.permutation_p(probes, plan, permutations) if permutations else math.nan,
        "over_people": {key: _mean([one[key] for one in each]) for key in pooled if key not in ("probes", "wandering")},
        "chosen": dict(Counter(map(str, held.chosen)).most_common()),
        "per_person": each,
        "effect_sizes": _effect_sizes(probes),
    }


def _figures(labels: Bools, scores: Floats) -> dict[str, Any]:
    """A share of nothing is 0, as in the papers."""
    hits, said, truly, rate = (
        int((labels & (scores > 0)).sum()),
        int((scores > 0).sum()),
        int(labels.sum()),
        labels.mean(),
    )
    return {
        "probes": len(labels),
        "wandering": truly,
        "precision": hits / max(said, 1),
        "recall": hits / max(truly, 1),
        "f1": 2 * hits / max(said + truly, 1),
        "auc": validation.auc(labels, scores),
        "chance_f1": float(rate),
        "always_yes_f1": float(2 * rate / (1 + rate)),
    }


def _mean(values: list[float]) -> float:
    known = [value for value in values if not math.isnan(value)]
    return sum(known) / len(known) if known else math.nan


def _effect_sizes(probes: LabelledProbes) -> list[dict[str, Any]]:
    """Cohen's d, largest first. Positive is higher while wandering."""
    sizes = {}
    for name, column in zip(probes.names, probes.table.T, strict=True):
        yes, no = (column[np.isfinite(column) & side] for side in (probes.labels, ~probes.labels))
        if min(len(yes), len(no)) > 1 and (squares := len(yes) * yes.var() + len(no) * no.var()) > 0:
            sizes[name] = float((yes.mean() - no.mean()) / math.sqrt(squares / (len(yes) + len(no) - 2)))
    return [{"name": name, "cohens_d": sizes[name]} for name in sorted(sizes, key=lambda name: -abs(sizes[name]))]

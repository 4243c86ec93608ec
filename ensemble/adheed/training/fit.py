"""Fits every model of a profile. The same footage gives the same numbers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from adheed.measurements import Floats, Status, has_face
from adheed.signals import labels, presence, registry
from adheed.signals.signal import Classifier, Window
from adheed.signals.windows import Piece
from adheed.training import correction, placement, simulation
from adheed.training.data import Clip, Footage
from adheed.verdicts.device import Device
from adheed.verdicts.fitted import Features, Linear, Models, Question, Tree
from adheed.verdicts.profile import Profile

# Fewer real people than this with a behaviour, and its model is left as it was.
MIN_PEOPLE = 2
_SIMULATED_VIEWERS = 40
# Most real seconds are attentive, so a false alarm must cost more than a miss.
_FALSE_ALARM_COST = 3
# A person's weight grows with their labelled ticks only up to here, so that long clips do not rule.
_TICKS_A_PERSON = 30
_DIGITS = 4

Cut = tuple[Clip, list[Piece]]


class Examples(NamedTuple):
    names: list[str]
    table: Floats
    classes: NDArray[Any]
    weights: Floats
    people: Counter[Any]  # real people, by class
    simulated: bool


def fit(footage: Footage, start: Profile) -> tuple[Profile, set[str]]:
    """The profile, and the names of the models that were fitted. The footage lacks labels for the others."""
    profile = start.replace(models=start.models.model_copy(update={"fitted_on": {}}))
    if (people := len({aimed.person for aimed in footage.head_poses})) >= MIN_PEOPLE:
        note = f"robust regression on stills of {people} people at instructed angles"
        profile = _with(profile, correction.fit_head(footage.head_poses), note)
    if (people := len({aimed.person for aimed in footage.screen_dots})) >= MIN_PEOPLE:
        note = f"robust regression on stills of {people} people looking at dots"
        profile = _with(profile, correction.fit_eyes(footage.screen_dots, profile), note)

    real = [clip for clip in footage.clips if not clip.simulated]
    profile = _with(profile, correction.fit_eye_shape(real, profile), "robust regression on people's resting gaze")

    simulated: list[Clip] = []
    noise = simulation.Noise.measured(real, profile)
    if noise.jitter:
        profile = _with(profile, placement.fit(profile, noise), "logistic regression on simulated viewers only")
        simulated = [clip for device in Device for clip in simulation.panel(profile, noise, device, _SIMULATED_VIEWERS)]

    cuts = [(clip, list(clip.pieces(profile))) for clip in footage.clips]
    simulated_cuts = [(clip, list(clip.pieces(profile))) for clip in simulated]
    for classifier in (classifier for signal in registry.SIGNALS for classifier in signal.classifiers):
        chosen = [cut for cut in cuts + simulated_cuts if classifier.device in (None, cut[0].device)]
        found = _examples(chosen, classifier.features, lambda clip, c=classifier: _binary_classes(c, clip))  # type: ignore[misc]
        if found and _enough(found, by_simulation=classifier.device is not None):
            profile = _with(profile, {classifier.name: _svm(found)}, _note("linear SVM", found))

    found = _examples([cut for cut in cuts if not cut[0].stills], presence.features, _presence_classes)
    if found and {presence.PRESENT, presence.ABSENT} <= found.people.keys() and presence.POOR in found.classes:
        profile = _with(profile, {presence.MODEL: _tree(found)}, _note("decision tree", found))
    notes = profile.models.fitted_on
    models = profile.models.model_copy(update={"fitted_on": start.models.fitted_on | notes})
    return profile.replace(models=models), set(notes)


def _enough(found: Examples, by_simulation: bool) -> bool:
    """Simulated viewers can carry a device's gaze models, once someone real is seen on that device."""
    if by_simulation and found.simulated:
        return bool(found.people) and len(set(found.classes)) == 2
    return min(found.people["yes"], found.people["no"]) >= MIN_PEOPLE


def _binary_classes(classifier: Classifier, clip: Clip) -> NDArray[np.str_]:
    no = clip.under(classifier.negative) & ~clip.under(classifier.excused)
    return np.select([~has_face(clip.rows), clip.under(classifier.positive), no], ["", "yes", "no"], "")


def _presence_classes(clip: Clip) -> NDArray[np.str_]:
    present = clip.under(labels.AWAKE | {"silent", "yawning", "eyes_closed", "off_screen_eyes"})
    absent = clip.under({"no_face"}) & ~(has_face(clip.rows) & clip.simulated)
    conditions = [clip.rows["status"] != Status.SEEN, clip.under({"poor_image"}), absent, present]
    return np.select(conditions, ["", presence.POOR, presence.ABSENT, presence.PRESENT], "")


def _examples(
    cuts: Sequence[Cut], features: Callable[[Window], Features], classes_of: Callable[[Clip], NDArray[np.str_]]
) -> Examples | None:
    names: list[str] = []
    tables, classes, owners = [], [], []
    for clip, pieces in cuts:
        labelled = classes_of(clip)
        for piece in pieces if (labelled != "").any() else ():
            found = features(piece.window)
            names, table = list(found), np.stack(list(found.values()), axis=1)[piece.core]
            wanted = labelled[piece.start : piece.end]
            kept = (wanted != "") & np.isfinite(table).all(axis=1)
            tables.append(table[kept])
            classes.append(wanted[kept])
            owners += [(label, clip.simulated, clip.person) for label in wanted[kept].tolist()]
    if not owners:
        return None
    # Classes weigh the same. Within a class so do real and simulated data, and within those, people.
    ticks = Counter(owners)
    share = {owner: min(count, _TICKS_A_PERSON) for owner, count in ticks.items()}
    totals: Counter[tuple[str, bool]] = Counter()
    for (label, simulated, _), amount in share.items():
        totals[label, simulated] += amount
    kinds = Counter(label for label, _ in totals)
    weights = np.array([share[o] / ticks[o] / totals[o[:2]] / kinds[o[0]] for o in owners])
    people = Counter(label for label, simulated, _ in ticks if not simulated)
    table, labelled = np.concatenate(tables), np.concatenate(classes)
    return Examples(names, table, labelled, weights, people, any(simulated for _, simulated in totals))


def _svm(found: Examples) -> Linear:
    yes = found.classes == "yes"
    weights = found.weights * np.where(yes, 1, _FALSE_ALARM_COST)
    middle = np.average(found.table, axis=0, weights=weights)
    scale = np.sqrt(np.average((found.table - middle) ** 2, axis=0, weights=weights)) + 1e-9
    model = LinearSVC(C=3, dual=False, tol=1e-8, intercept_scaling=10).fit((found.table - middle) / scale, yes, weights)
    slopes = model.coef_[0] / scale
    return Linear(weights=dict(zip(found.names, slopes, strict=True)), bias=model.intercept_[0] - slopes @ middle)


def _tree(found: Examples) -> Tree:
    model = DecisionTreeClassifier(max_depth=4, ccp_alpha=0.005, random_state=0)
    weights = found.weights * np.where(found.classes == presence.PRESENT, _FALSE_ALARM_COST, 1)
    nodes = model.fit(found.table, found.classes, weights).tree_

    def branch(node: int) -> Question | str:
        if nodes.children_left[node] < 0:
            return str(model.classes_[nodes.value[node].argmax()])
        below, above = branch(nodes.children_left[node]), branch(nodes.children_right[node])
        if below == above:
            return below
        threshold = _rounded(nodes.threshold[node])
        return Question(feature=found.names[nodes.feature[node]], threshold=threshold, below=below, above=above)

    root = branch(0)
    assert isinstance(root, Question), "three classes need at least one question"
    return Tree(features=found.names, root=root)


def _note(method: str, found: Examples) -> str:
    people = ", ".join(f"{count} {label}" for label, count in sorted(found.people.items()))
    return f"{method}; real people: {people}" + ("; and simulated data" if found.simulated else "")


def _with(profile: Profile, fitted: dict[str, Linear] | dict[str, Tree], note: str) -> Profile:
    old = profile.models
    linear = {
        name: Linear(weights={key: _rounded(w) for key, w in model.weights.items()}, bias=_rounded(model.bias))
        for name, model in fitted.items()
        if isinstance(model, Linear)
    }
    trees = {name: model for name, model in fitted.items() if isinstance(model, Tree)}
    notes = old.fitted_on | dict.fromkeys(fitted, note)
    return profile.replace(models=Models(linear=old.linear | linear, trees=old.trees | trees, fitted_on=notes))


def _rounded(value: float) -> float:
    return float(f"{value:.{_DIGITS}g}") if abs(value) > 1e-6 else 0.0

"""Fitting, on simulated viewers that stand in for labelled people."""

import dataclasses
import itertools

import numpy as np
import pytest

from adheed.training import correction, fit
from adheed.training.data import Aimed, Footage
from adheed.training.simulation import Viewer
from adheed.verdicts.fitted import Linear
from tests.support.scripted import JITTER, story_of


def person(profile, seed):
    viewer = Viewer(profile, noise=JITTER, seed=seed)
    viewer.look(4)
    for act in (viewer.speak, viewer.yawn, viewer.close_eyes):
        act(3)
        viewer.look(2, label="silent")
    viewer.look(2, 1, beyond_degrees=(30, 0), head_share=0.8)
    return viewer


def footage(profile, people):
    return Footage(tuple(dataclasses.replace(person(profile, n).clip(f"p{n}"), simulated=False) for n in range(people)))


def with_linear(profile, **models):
    return profile.replace(models=profile.models.model_copy(update={"linear": profile.models.linear | models}))


def test_fitting_owes_nothing_to_the_old_weights_and_works_on_someone_new(profile):
    names = ["speaking", "yawning", "eyes_closed", "gaze_desktop", "head_desktop"]
    deaf = {name: Linear(weights=dict.fromkeys(profile.models.linear[name].weights, 0), bias=-1) for name in names}
    assert set(story_of(person(profile, 99), with_linear(profile, **deaf))) == {"ok"}

    fitted, done = fit.fit(footage(profile, 4), with_linear(profile, **deaf))
    assert done >= set(names)
    assert story_of(person(profile, 99), fitted) == story_of(person(profile, 99), profile)
    assert fitted.versions == fit.fit(footage(profile, 4), profile)[0].versions


def test_a_model_without_enough_labels_stays_as_it_was(profile):
    fitted, done = fit.fit(footage(profile, 1), profile)
    assert not done & {"speaking", "presence", "gaze_mobile", "head_pitch"}
    assert fitted.models.linear["speaking"] == profile.models.linear["speaking"]
    assert fitted.models.trees == profile.models.trees


def test_the_eye_gains_are_recovered_from_dots_on_screens_of_unknown_size(profile):
    dots = []
    for seed, long_cm in enumerate((30, 34)):
        viewer = Viewer(profile, seed=seed, screen_long_cm=long_cm, distance_cm=1.5 * long_cm)
        places = np.array(list(itertools.product(np.linspace(-1, 1, 7), repeat=2)))
        rows = np.concatenate([viewer.look(0.1, x, y, head_degrees=viewer.rng.normal(0, 6, 2)) for x, y in places])
        dots.append(Aimed(str(seed), rows, (1 - places[:, 0]) / 2, (1 + places[:, 1]) / 2))
    true = profile.models.linear["eye_across"].weights["across"]
    assert correction.fit_eyes(dots, profile)["eye_across"].weights["across"] == pytest.approx(true, rel=0.03)
    assert correction.dot_errors(dots[:1], dots[1:], profile)[0].mean() < 0.02

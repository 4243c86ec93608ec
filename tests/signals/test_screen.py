"""Where simulated viewers look: on the screen's map, and in the eye-contact mode."""

import numpy as np
import pytest

from adheed.analytics import gaze_map
from adheed.signals import screen
from adheed.signals.windows import pieces
from adheed.stages import messages
from adheed.training.simulation import Noise, Viewer
from adheed.verdicts import profile as profiles
from adheed.verdicts.ad_clock import EventKind, PlayerEvent
from adheed.verdicts.timeline import Timeline
from tests.support.scripted import JITTER, story_of

TARGET = [PlayerEvent(0, EventKind.TARGET_SHOWN), PlayerEvent(2, EventKind.TARGET_GONE)]


def test_a_look_at_the_pictures_right_is_at_the_viewers_left(profile):
    viewer = Viewer(profile, screen_long_cm=48)
    viewer.look(2)
    viewer.look(3, 0.8, -0.5)
    viewer.close_eyes(1)
    clip = viewer.clip()
    places, degrees = screen.places(Timeline.of(clip.rows, clip.facts, profile, TARGET), np.arange(60))
    assert places[[10, 30]] == pytest.approx(np.array([(0.5, 0.5), (0.1, 0.25)]), abs=0.02)
    assert np.isnan(places[50:]).all()
    assert degrees == pytest.approx((46, 27), abs=1)

    stored, areas = (
        [gaze_map.letters(range(10, 70), places)] * 2,
        {"left": (0, 0, 0.3, 1), "dot": (0.15, 0.1, 0.16, 0.11)},
    )
    whole, scene, unseen = (
        gaze_map.summarise("", stored, np.ones((2, 70), bool), *span, areas) for span in ((0, 7), (3, 6), (0, 1))
    )
    assert (np.shape(whole.cells), whole.cells[0][0], whole.validity) == ((2, 5), 0.6, pytest.approx(5 / 6))
    assert [(one.share, one.seconds, one.enlarged) for one in whole.dwell] == [(0.6, 3, False), (0.6, 3, True)]
    assert (scene.cells[0][0], scene.off_screen) == (1, 0)
    assert (unseen.validity, unseen.dwell[0].share) == (None, None)


@pytest.fixture
def by_contact(profile):
    return profiles.changed(profile, {"gaze": {"mode": "eye_contact"}})


def test_eye_contact_is_the_cluster_by_the_camera_even_if_most_time_is_spent_elsewhere(by_contact):
    viewer = Viewer(by_contact, noise=Noise(JITTER.jitter))
    viewer.look(3)
    viewer.look(6, 1, beyond_degrees=(15, 0))
    viewer.look(2, -1, beyond_degrees=(-15, 0))
    viewer.look(2, 0.1)
    assert story_of(viewer, by_contact) == ["ok"] * 3 + ["gaze_off_screen"] * 8 + ["ok"] * 2
    clip = viewer.clip()
    window = next(pieces(Timeline.of(clip.rows, clip.facts, by_contact), 0, 10)).window
    assert messages.windows("gaze", messages.score_request("gaze", [window]))[0].baseline == window.baseline


@pytest.mark.parametrize(("degrees", "attentive"), [(0, True), (25, False)])
def test_someone_who_only_ever_looks_at_one_place(by_contact, degrees, attentive):
    viewer = Viewer(by_contact)
    viewer.look(3, bool(degrees), beyond_degrees=(degrees, 0), head_share=0.6)
    assert [word == "ok" for word in story_of(viewer, by_contact)] == [attentive] * 3


def test_the_mode_is_kept_in_a_saved_profile(by_contact, tmp_path):
    profiles.save(by_contact, tmp_path)
    assert profiles.load(tmp_path) == by_contact

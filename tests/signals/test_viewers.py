"""What viewers do, as scripted measurements, against the committed models."""

import itertools

import numpy as np
import pytest

from adheed.measurements import FACE_FIELDS, Status
from adheed.training.simulation import Viewer
from adheed.verdicts.ad_clock import EventKind, PlayerEvent
from adheed.verdicts.device import Camera, Device, DeviceFacts
from adheed.verdicts.profile import GazeSteps
from tests.support.scripted import JITTER, decide, story_of
from tests.support.tools import story

TARGET = [PlayerEvent(0, EventKind.TARGET_SHOWN), PlayerEvent(2, EventKind.TARGET_GONE)]


@pytest.fixture(params=Device)
def viewer(request, profile):
    viewer = Viewer(profile, request.param, noise=JITTER)
    viewer.look(3)
    return viewer


def middle(viewer, profile):
    """The seconds between three of watching and three more."""
    viewer.look(3)
    told = story_of(viewer, profile)
    assert told[:3] == told[-3:] == ["ok"] * 3
    return told[3:-3]


def leave(viewer, seconds):
    rows = viewer.look(seconds)
    for name in FACE_FIELDS:
        rows[name] = np.nan
    return rows


def test_blinks_and_subtitles_are_attentive(viewer, profile):
    for x in (-0.8, -0.3, 0.3, 0.8):
        viewer.look(0.7, x, 0.9)
        viewer.close_eyes(0.3)
    assert middle(viewer, profile) == ["ok"] * 4


def test_each_corner_of_a_large_monitor_is_attentive(profile):
    viewer = Viewer(profile, noise=JITTER, screen_long_cm=70, distance_cm=70)
    viewer.look(3)
    for x, y in itertools.product((-1, 1), repeat=2):
        viewer.look(2, x, y)
    assert middle(viewer, profile) == ["ok"] * 8


@pytest.mark.parametrize("laughing", [False, True])
def test_smiles_and_laughs_are_neither_speech_nor_yawns(viewer, profile, laughing):
    for _ in range(4):
        viewer.smile(3, laughing)
        viewer.look(3)
    assert set(middle(viewer, profile)) == {"ok"}


@pytest.mark.parametrize("seconds", [0.3, 0.6, 0.8])
def test_a_word_or_a_cough_is_attentive(viewer, profile, seconds):
    viewer.speak(seconds)
    viewer.look(2 - seconds)
    assert middle(viewer, profile) == ["ok"] * 2


@pytest.mark.parametrize(
    ("act", "reason"),
    [(Viewer.speak, "speaking"), (Viewer.close_eyes, "eyes_closed"), (Viewer.yawn, "yawning"), (leave, "no_face")],
)
def test_an_episode_counts_from_its_start(viewer, profile, act, reason):
    act(viewer, 2)
    assert middle(viewer, profile) == [reason] * 2


@pytest.mark.parametrize("act", [Viewer.close_eyes, leave])
def test_under_a_second_is_no_episode(viewer, profile, act):
    act(viewer, 0.9)
    viewer.look(0.1)
    assert middle(viewer, profile) == ["ok"]


@pytest.mark.parametrize(("turn", "roll"), [((25, 0), 0), ((-25, 0), 0), ((0, 25), 0), ((0, 0), 35), ((18, 0), -25)])
def test_head_turned_or_rolled_with_eyes_on_the_screen_is_attentive(viewer, profile, turn, roll):
    viewer.look(2, head_degrees=turn, roll_degrees=roll)
    assert middle(viewer, profile) == ["ok"] * 2


@pytest.mark.parametrize(("x", "y"), [(1, 0), (-1, 0), (0, -1), (0, 1)])
def test_head_still_and_eyes_off_the_screen(viewer, profile, x, y):
    viewer.look(2, x, y, beyond_degrees=(20 * x, 20 * y), head_share=0)
    assert middle(viewer, profile) == ["gaze_off_screen"] * 2


def test_a_phone_in_the_lap(viewer, profile):
    viewer.look(3, 0, 1, beyond_degrees=(0, 35), head_share=0.6)
    assert middle(viewer, profile) == ["head_turned"] * 3


def test_all_reasons_are_given(viewer, profile):
    rows = viewer.look(2, 1, beyond_degrees=(20, 0), head_share=0)
    rows["mouth_open"] = np.resize([0.01, 0.12, 0.05], 20)
    assert middle(viewer, profile) == ["gaze_off_screen+speaking"] * 2


@pytest.mark.parametrize("offset", [(15, 0), (-15, 0), (0, 15), (0, -15), (0, -30), (30, 0)])
def test_a_camera_off_to_one_side_is_attentive_given_a_target(profile, offset):
    viewer = Viewer(profile, noise=JITTER, camera_offset_degrees=offset)
    viewer.look(2)
    for x, y in itertools.product((-0.9, 0.9), repeat=2):
        viewer.look(1, x, y, head_share=0.1)
    assert story_of(viewer, profile, TARGET) == ["ok"] * 6


def test_a_target_is_what_saves_a_camera_far_to_the_side(profile):
    viewer = Viewer(profile, noise=JITTER, camera_offset_degrees=(30, 0))
    viewer.look(2)
    viewer.look(2, 0.9, head_share=0)
    assert story_of(viewer, profile)[2:] == ["head_turned"] * 2
    assert story_of(viewer, profile, TARGET)[2:] == ["ok"] * 2


@pytest.mark.parametrize("device", Device)
@pytest.mark.parametrize("head_share", [0, 0.9])
@pytest.mark.parametrize(("x", "y"), [(1, 0), (0, 1)])
def test_the_baseline_does_not_absorb_looking_away_throughout(profile, device, head_share, x, y):
    viewer = Viewer(profile, device, noise=JITTER)
    viewer.look(20, x, y, beyond_degrees=(25 * x, 35 * y), head_share=head_share)
    assert "ok" not in story_of(viewer, profile)


def test_the_baseline_does_not_absorb_sleep(profile):
    viewer = Viewer(profile, noise=JITTER)
    viewer.close_eyes(20)
    assert story_of(viewer, profile) == ["eyes_closed"] * 20


def test_narrow_eyes_are_open_and_can_still_close(profile):
    viewer = Viewer(profile, noise=JITTER, eye_open=0.055)
    viewer.look(3)
    viewer.look(2, 0, 0.9)
    viewer.close_eyes(2)
    assert middle(viewer, profile) == ["ok", "ok", "eyes_closed", "eyes_closed"]


def test_the_same_measurements_differ_on_a_desktop_and_on_a_phone(profile):
    viewer = Viewer(profile, noise=JITTER, distance_cm=45)
    viewer.look(4)
    viewer.look(2, beyond_degrees=(22, 0), head_share=0)
    rows = viewer.clip().rows
    assert story(decide(rows, DeviceFacts(Device.DESKTOP), profile))[4:] == ["ok"] * 2
    assert story(decide(rows, DeviceFacts(Device.MOBILE, Camera.TOP), profile))[4:] == ["gaze_off_screen"] * 2


@pytest.mark.parametrize("camera", [Camera.LEFT, Camera.RIGHT])
def test_a_phone_turned_midway_starts_a_new_baseline(profile, camera):
    upright, sideways = (Viewer(profile, Device.MOBILE, side, noise=JITTER) for side in (Camera.TOP, camera))
    for x in (0, -1, 1, 0):
        upright.look(2, x)
        sideways.look(1, x)
    rows = np.concatenate([upright.clip().rows, sideways.clip().rows])
    assert story(decide(rows, DeviceFacts(), profile)) == ["ok"] * 12
    rows["width_px"], rows["height_px"] = 480, 640  # Taken for one stretch, the far side of the screen is off it.
    assert "head_turned" in story(decide(rows, DeviceFacts(), profile))


@pytest.mark.parametrize(
    ("status", "cause"), [(Status.NO_FRAME, "no_frames"), (Status.STAGE_FAILED, "stage_unavailable")]
)
def test_our_faults_are_neither_attention_nor_inattention(viewer, profile, status, cause):
    leave(viewer, 2)["status"] = status
    assert middle(viewer, profile) == [cause] * 2


def test_a_threshold_in_the_profile_changes_the_verdict(viewer, profile):
    viewer.speak(2)
    patient = profile.desktop.model_copy(update={"speaking_seconds": 3})
    assert middle(viewer, profile.replace(desktop=patient, mobile=patient)) == ["ok"] * 2


@pytest.mark.parametrize("step", GazeSteps.model_fields)
def test_each_gaze_step_matters(profile, step):
    viewer = Viewer(profile, distance_cm=40, screen_long_cm=32, camera_offset_degrees=(-6, 0))
    viewer.look(8)
    viewer.look(2, 1, beyond_degrees=(14, 0), head_share=0)
    told = ["ok"] * 8 + ["gaze_off_screen"] * 2
    assert story_of(viewer, profile) == told
    assert story_of(viewer, profile.replace(gaze_steps=GazeSteps(**{step: False}))) != told


def test_a_long_session_has_no_seams_between_its_windows(profile):
    viewer = Viewer(profile, noise=JITTER)
    viewer.look(119.2)
    viewer.close_eyes(1.6)  # Neither side of the seam at 120 s is long enough alone.
    viewer.look(2.2)
    assert story_of(viewer, profile)[118:122] == ["ok", "eyes_closed", "eyes_closed", "ok"]

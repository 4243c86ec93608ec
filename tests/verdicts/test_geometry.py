import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adheed.training import simulation
from adheed.verdicts import baseline, geometry
from adheed.verdicts.device import Camera, Device, DeviceFacts
from tests.support.scripted import JITTER


def test_a_ray_meets_the_plane_where_trigonometry_says():
    assert geometry.on_plane(np.array(45.0), np.array(0.0), np.array(50.0)) == pytest.approx(50)
    # From anywhere, looking along the line to the camera ends at the camera.
    assert geometry.on_plane(np.array(0.0), np.array(0.3), np.array(50.0)) == pytest.approx(0)


@given(st.floats(-40, 40), st.floats(-0.4, 0.4), st.floats(25, 100))
def test_angle_and_place_are_inverses(angle, face, distance):
    face, distance = np.array(face), np.array(distance)
    assert geometry.angle_to(geometry.on_plane(np.array(angle), face, distance), face, distance) == pytest.approx(
        angle, abs=1e-6
    )


def estimate(viewer, facts, profile):
    simulation.watch(viewer, 5)
    rows = viewer.clip().rows
    return baseline.estimate(rows, rows[:0], facts, profile)


def test_camera_placement_is_inferred_for_simulated_viewers_not_fitted_on(profile):
    noise, right = simulation.Noise(JITTER.jitter, (5, 5)), []
    for seed in range(5000, 5150):
        camera = list(Camera)[seed % 3]
        viewer, _ = simulation.random_viewer(profile, noise, Device.MOBILE, camera, seed)
        simulation.watch(viewer, 5)
        rows = viewer.clip().rows
        rows["width_px"], rows["height_px"] = 640, 480  # so that the picture's shape gives nothing away
        right.append(baseline.estimate(rows, rows[:0], DeviceFacts(Device.MOBILE), profile).camera is camera)
    assert np.mean(right) >= 0.91


def test_simulated_screens_rank_by_size(profile):
    set_ups = [(30, 45), (41, 55), (53, 65), (70, 80)]
    viewers = [simulation.Viewer(profile, screen_long_cm=long, distance_cm=distance) for long, distance in set_ups]
    widths = [estimate(viewer, DeviceFacts(), profile).screen_width_cm for viewer in viewers]
    assert widths == sorted(set(widths))


def test_what_the_client_says_is_used_and_the_rest_inferred(profile):
    said = estimate(simulation.Viewer(profile), DeviceFacts(Device.MOBILE, Camera.LEFT, (20, 12)), profile)
    assert (said.device, said.camera, said.screen_width_cm) == (Device.MOBILE, Camera.LEFT, 20)
    assert estimate(simulation.Viewer(profile, Device.MOBILE), DeviceFacts(), profile).device is Device.MOBILE
    assert estimate(simulation.Viewer(profile), DeviceFacts(), profile).device is Device.DESKTOP

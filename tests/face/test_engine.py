import cv2
import numpy as np
import pytest

from adheed.errors import AdheedError
from adheed.face import runtime
from adheed.face.engine import FaceEngine
from adheed.face.jobs import FaceJob, Task
from adheed.face.picture import Picture
from adheed.face.provider import Provider
from adheed.face.tracker import Tracker
from adheed.measurements import FIELDS
from adheed.simulate import portrait
from adheed.stages import stages


def picture_of(image):
    return Picture.from_i420(cv2.cvtColor(np.ascontiguousarray(image), cv2.COLOR_BGR2YUV_I420))


def scene(*people):
    """Each person is (scale, shift, roll)."""
    image = portrait.room().copy()
    for person in people:
        portrait.place(image, portrait.portrait(), *person)
    return image


async def measure(engine, *images):
    tracker = Tracker(stages.direct(engine).face)
    return [
        dict(zip(FIELDS, await tracker.see(tick, picture_of(image)), strict=False)) for tick, image in enumerate(images)
    ]


async def test_the_eyes_are_found_where_the_portrait_has_them(engine):
    (found,) = await measure(engine, portrait.portrait())
    assert (256 + 600 * found["face_x"], 300 + 600 * found["face_y"]) == pytest.approx((264, 192), abs=3)
    assert 600 * found["eye_span"] == pytest.approx(120, abs=5)
    assert abs(found["yaw_degrees"]) < 5
    assert found["mouth_open"] < 0.02 < 0.06 < found["eye_open"]


async def test_roll_distance_and_mirroring_are_measured_as_they_were_made(engine):
    (plain,), (rolled,) = [await measure(engine, scene(person)) for person in [(0.8, (0, 0), 0), (0.4, (90, 0), -25)]]
    (mirrored,) = await measure(engine, scene((0.4, (90, 0), -25))[:, ::-1])
    assert rolled["roll_degrees"] - plain["roll_degrees"] == pytest.approx(25, abs=2)
    assert plain["eye_span"] / rolled["eye_span"] == pytest.approx(2, rel=0.05)
    assert rolled["mouth_width"] == pytest.approx(plain["mouth_width"], abs=0.04)
    assert mirrored["face_x"] == pytest.approx(-rolled["face_x"], abs=0.005)


async def test_a_face_60_pixels_wide_in_720p_is_found(engine):
    image = cv2.resize(portrait.room(), (1280, 720))
    image[200:680, 500:1140] = scene((60 / 190, (0, 0), 0))
    assert all("eye_span" in found for found in await measure(engine, image, image))


async def test_a_poster_is_counted_and_never_taken_for_the_viewer(engine):
    poster, viewer = (0.35, (-220, -110), 0), (0.8, (60, 0), 0)
    found = await measure(engine, *[scene(poster, viewer)] * 30, *[scene(poster)] * 30, *[scene(poster, viewer)] * 5)
    assert all(row["face_x"] > 0 for row in found[:30] + found[-3:])
    assert found[29]["other_faces"] == 1
    assert not any("face_x" in row for row in found[30:60])


async def test_a_viewer_who_comes_later_takes_over_from_a_poster(engine):
    poster, viewer = (0.35, (-220, -110), 0), (0.8, (60, 0), 0)
    found = await measure(engine, *[scene(poster)] * 10, *[scene(poster, viewer)] * 22)
    assert found[-1]["face_x"] > 0


def jobs(engine):
    pictures = [picture_of(scene((0.5 + n / 20, (10 * n, 0), 3 * n))) for n in range(7)]
    searches = [FaceJob.cut(task, picture) for picture in pictures for task in (Task.FIND_NEAR, Task.FIND_FAR)]
    regions = [result.regions[0] for result in engine(searches[::2])]
    return searches + [FaceJob.cut(Task.MEASURE, *pair) for pair in zip(pictures, regions, strict=True)]


def test_a_result_does_not_depend_on_the_rest_of_its_batch(engine):
    batch = jobs(engine)
    assert all(result.regions for result in engine(batch))
    assert engine(batch) == [engine([job])[0] for job in batch]


@pytest.mark.parametrize(("driver", "cause"), [(False, "no NVIDIA GPU"), (True, r"install adheed\[gpu\]")])
def test_cuda_that_cannot_load_is_refused_with_the_cause(monkeypatch, driver, cause):
    if driver and runtime.cuda_present():
        pytest.skip("this machine has a GPU, so CUDA may load")
    monkeypatch.setattr(runtime, "cuda_present", lambda: driver)
    with pytest.raises(AdheedError, match=cause):
        FaceEngine(provider=Provider.CUDA)
    assert FaceEngine().provider is Provider.CPU


@pytest.mark.skipif(not runtime.cuda_present(), reason="needs an NVIDIA GPU")
def test_cuda_measures_what_the_cpu_does(engine):
    batch = jobs(engine)
    for on_cuda, on_cpu in zip(FaceEngine(provider=Provider.CUDA)(batch), engine(batch), strict=True):
        assert on_cuda.values == pytest.approx(on_cpu.values, rel=1e-2, abs=1e-3)
        assert np.allclose(on_cuda.regions, on_cpu.regions, atol=1e-3)

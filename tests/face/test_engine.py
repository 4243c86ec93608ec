import asyncio

import cv2
import numpy as np
import pytest

from adheed.bench import gpu, tracking
from adheed.bench.turns import BenchPlan
from adheed.errors import AdheedError
from adheed.face import runtime, weights
from adheed.face.engine import FaceEngine, graphs_for
from adheed.face.jobs import FaceJob, Task
from adheed.face.provider import Provider
from adheed.face.tracker import Tracker
from adheed.measurements import FIELDS
from adheed.simulate import portrait
from adheed.simulate.portrait import Act
from adheed.stages import in_process, stages


def scene(*people):
    """Each person is (scale, shift, roll)."""
    image = portrait.room().copy()
    for person in people:
        portrait.place(image, portrait.portrait(), *person)
    return image


async def measure(engine, *images):
    tracker = Tracker(stages.direct(engine).face)
    return [
        dict(zip(FIELDS, await tracker.see(tick, portrait.picture(image)), strict=False))
        for tick, image in enumerate(images)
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


@pytest.mark.parametrize("dimming", [1, 4])
@pytest.mark.parametrize(
    ("act", "field"), [(Act.LOOK_ASIDE, "iris_x"), (Act.CLOSE_EYES, "eye_open"), (Act.SPEAK, "mouth_open")]
)
async def test_a_still_face_is_measured_twice_a_second_and_a_small_movement_at_once(engine, act, field, dimming):
    meshes, images = [], [scene((0.5, (0, 0), 0)) for _ in range(14)]
    portrait.place(images[-1], portrait._face(act, 0.5, 1.5), 0.5, (0, 0), 0)
    noise = np.random.default_rng(0).integers(0, 4, (14, *images[0].shape), np.uint8)

    def counting(batch):
        meshes.extend(job for job in batch if job.task is Task.MEASURE)
        return engine(batch)

    found = await measure(
        counting, *(cv2.add(image // dimming, grain) for image, grain in zip(images, noise, strict=True))
    )
    assert len(meshes) == 5  # two to find it, ticks 5 and 10, and the movement
    assert abs(found[-1][field] - found[-2][field]) > 0.015


def jobs(engine):
    pictures = [portrait.picture(scene((0.5 + n / 20, (10 * n, 0), 3 * n))) for n in range(7)]
    searches = [FaceJob.cut(task, picture) for picture in pictures for task in (Task.FIND_NEAR, Task.FIND_FAR)]
    regions = [result.regions[0] for result in engine(searches[::2])]
    return searches + [FaceJob.cut(Task.MEASURE, *pair) for pair in zip(pictures, regions, strict=True)]


def test_a_result_does_not_depend_on_the_rest_of_its_batch(engine):
    batch = jobs(engine)
    assert all(result.regions for result in engine(batch))
    assert engine(batch) == [engine([job])[0] for job in batch]


@pytest.mark.parametrize(("driver", "cause"), [(False, "no NVIDIA GPU"), (True, r"install adheed\[gpu\]")])
def test_cuda_that_cannot_load_is_refused_with_the_cause(monkeypatch, capsys, driver, cause):
    if driver and runtime.cuda_present():
        pytest.skip("this machine has a GPU, so CUDA may load")
    monkeypatch.setattr(runtime, "cuda_present", lambda: driver)
    with pytest.raises(AdheedError, match=cause):
        FaceEngine(provider=Provider.CUDA)
    assert FaceEngine().provider is Provider.CPU
    assert not capsys.readouterr().out  # where `adheed analyze` writes its results


@pytest.mark.filterwarnings("ignore:Duplicate provider")
def test_a_session_on_cuda_does_not_move_to_the_cpu_when_a_run_fails(monkeypatch):
    failure = runtime.onnxruntime.capi.onnxruntime_pybind11_state.EPFail

    def failing(*_):
        raise failure("CUDA failure")

    monkeypatch.setattr(runtime, "cuda_present", lambda: True)
    monkeypatch.setattr(runtime, "_load_cuda", lambda: None)
    monkeypatch.setattr(runtime, "_CUDA", ("CPUExecutionProvider", {}))
    model = runtime.OnnxModel(graphs_for(Provider.CUDA, weights.load())[Task.MEASURE], Provider.CUDA)
    monkeypatch.setattr(type(model._session._sess), "run", failing)
    monkeypatch.setattr(model._session, "set_providers", lambda _: pytest.fail("it fell back"))
    with pytest.raises(failure):
        model(np.zeros((1, model.side, model.side, 3), np.uint8))


@pytest.mark.parametrize(("provider", "bound"), [(Provider.CUDA, 1e-4), (Provider.CUDA16, 0.005)])
def test_the_gpus_graphs_and_bound_buffers_give_the_same_landmarks_when_a_cpu_runs_them(engine, provider, bound):
    crops = tracking.as_rgb([job for job in jobs(engine) if job.task is Task.MEASURE])
    model = runtime.BoundModel(graphs_for(provider, weights.load())[Task.MEASURE], Provider.CPU)
    batches = crops[:4], crops[3:6], crops[::-1], crops[:1]  # Earlier faces stay in the padding.
    for batch, (landmarks, _) in zip(batches, list(map(model, batches)), strict=True):
        assert tracking.landmark_error(landmarks, engine.models[Task.MEASURE](batch)[0]) < bound


async def test_a_gpus_jobs_are_gathered_across_calls(engine):
    sizes = []

    def on_gpu(batch):
        sizes.append(len(batch))
        return engine(batch)

    on_gpu.provider, batch = Provider.CUDA, jobs(engine)
    async with in_process.batched("face", lambda: on_gpu, "server") as ask:
        assert await asyncio.gather(*map(ask, batch)) == engine(batch)
    assert sizes == [21]


@pytest.mark.skipif(not runtime.cuda_present(), reason="needs an NVIDIA GPU")
@pytest.mark.parametrize("provider", [Provider.CUDA, Provider.CUDA16])
def test_cuda_measures_what_the_cpu_does_and_leaves_it_no_operator(provider):
    found = gpu.on(provider, BenchPlan([], None, 1, None))
    assert (found["result"], found["operators_on_cpu"]) == ("agrees", 0)

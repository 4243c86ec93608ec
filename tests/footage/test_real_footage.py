"""The whole product on recordings of real people."""

import json
import runpy
import shlex
from concurrent.futures import ThreadPoolExecutor

import av
import cv2
import numpy as np
import pytest

from adheed.bench import sessions, tracking
from adheed.bench.peer import environment
from adheed.ingest.recording import Recording
from adheed.load import clips
from adheed.verdicts import profile as profiles
from tests.support import browser, participant, servers, video
from tests.support.tools import ADHEED, analyze, six_processes, spawn, story

pytestmark = pytest.mark.footage

# Between them: speech, a yawn, closed eyes, absence, a turned head, an eyes-only look away, and a rotation tag.
CLIPS = ["openwillis_1-2.mp4", "iiita_06-1.mp4", "incluit_1-1.mp4", "pyfeat_1-1.mov", "incluit_1-3.mp4", "proc_1-2.mp4"]


@pytest.fixture(scope="module")
def labels(footage):
    return [footage / folder / "labels.csv" for folder in ("", "stills", "head-pose", "screen-dots")]


def agreement(pairs):
    return np.mean([one == other for ours, theirs in pairs for one, other in zip(ours, theirs, strict=True)])


def test_the_footages_own_scorer(footage):
    command = shlex.join(ADHEED) + " analyze {file} --device {device} --format jsonl"
    table = runpy.run_path(str(footage / "score.py"))["score"](footage / "labels.csv", command)
    assert table["attention"]["g_mean"] >= 0.97
    assert table["attention/people"]["g_mean"] >= 0.92


def test_people_left_out(labels):
    report = json.loads(spawn("evaluate", *labels, "--people-left-out", "--format", "json").out)
    signals = {row["name"]: row for row in report["signals"]}
    assert report["not_fitted_again"] == "none"
    assert signals["attention"]["specificity"] >= 0.98
    assert signals["smile_as_speech"]["false_alarms"] == 0
    assert all(signals[name]["g_mean"] >= 0.93 for name in ("speaking", "eyes_closed", "off_screen"))
    assert signals["speaking"]["frame_auc"] >= 0.99
    assert report["stills"][0]["g_mean"] >= 0.95
    assert report["head_pose"][0]["pan_error_degrees"] <= 6


def test_the_committed_models_are_what_fitting_gives(labels, tmp_path, profile):
    """Within a tolerance, since another processor rounds the face models differently."""
    assert spawn("fit", *labels, "--out", tmp_path).status == 0
    fitted = profiles.load(tmp_path).models
    assert fitted.fitted_on == profile.models.fitted_on
    for name, model in profile.models.linear.items():
        assert fitted.linear[name].weights == pytest.approx(model.weights, rel=0.1, abs=0.005), name


def test_six_processes_agree_with_analyze(footage):
    files = [footage / "clips" / name for name in CLIPS]
    expected = [analyze(clip).records for clip in files]
    with six_processes() as server, ThreadPoolExecutor(2) as pool:

        def finals(*words):
            runs = list(pool.map(lambda clip: spawn("stream", clip, *server, *words, "--format", "jsonl"), files))
            assert all(run.status == 0 and not run.records[0]["final"] for run in runs)
            return [[record for record in run.records if record["final"]] for run in runs]

        assert finals("--via", "grpc") == expected
        states = [[[record["state"] for record in records] for records in side] for side in (finals(), expected)]
    assert agreement(zip(*states, strict=True)) >= 0.95


async def test_chromium_with_a_real_clip_as_its_camera(footage, server, tmp_path):
    camera = browser.camera_file(tmp_path / "camera.y4m", Recording(footage / "clips/incluit_1-1.mp4").pictures())
    for told in await browser.watch(server, camera, 9):
        assert told[0] == told[1] == "attentive"
        assert told[5:8] == ["inattentive (eyes closed)"] * 3


@pytest.mark.parametrize(("size", "clip"), [("desktop", "nalin_1-1.mp4"), ("phone", "proc_1-1.mp4")])
async def test_a_whole_eventful_visit_with_a_real_clip_as_the_camera(footage, server, tmp_path, size, clip):
    camera = browser.camera_file(tmp_path / "camera.y4m", Recording(footage / "clips" / clip).pictures())
    async with browser.chromium(camera) as chromium, servers.site() as panel:
        told = story(await participant.eventful_visit(server, chromium, size, panel, tmp_path))
    assert told == ["ok"] * 3 + ["page_hidden"] * 2 + ["ok"] * 7


async def test_the_labelling_protocol_in_the_page(footage, server, tmp_path):
    camera = browser.camera_file(tmp_path / "camera.y4m", Recording(footage / "clips/nalin_1-1.mp4").pictures())
    session = await server.session(await server.study(labelling=True), consent=False)
    async with browser.chromium(camera) as chromium:
        page = await chromium.new_page()
        await participant.arrive(page, (await server.get(session))["link"])
        await participant.sees(page, "A short eye exercise")
        await participant.press(page, "Start")
        for heading in ("Follow the dot", "Look well above", "Look well to the right", "Thank you"):
            await participant.sees(page, heading)
    labels = (await server.get(f"{session}/measurements"))["labels"]
    assert [label["behaviour"] for label in labels] == ["on_screen"] + ["off_screen"] * 4
    assert [label["end_seconds"] - label["start_seconds"] for label in labels] == pytest.approx(
        [17.5, 3, 3, 3, 3], abs=0.3
    )


def test_landmarks_are_mediapipes(footage, engine):
    with environment.running() as peer:
        for name in [*CLIPS, "incluit_1-2.mp4", "pur_1-1.mp4", "dipa_A-1.avi"]:
            frames = tracking.packed(Recording(footage / "clips" / name).pictures())
            assert tracking.worst_landmark_error(engine, frames, peer) < 0.01, name


CHANGES = {
    "mirrored": (30, lambda image: image[:, ::-1]),
    "grey": (30, lambda image: cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)),
    "dim": (30, lambda image: image // 3),
    "doubled": (10, lambda image: cv2.resize(image, None, fx=2, fy=2)),
    "10 fps": (10, lambda image: image),
    "15 fps": (15, lambda image: image),
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_look_and_rate_of_a_real_clip_change_few_verdicts(footage, tmp_path, change):
    (fps, alter), pairs = CHANGES[change], []

    def images(clip):
        written = 0
        with av.open(clip) as container:
            for frame in container.decode(video=0):
                image = np.rot90(frame.to_ndarray(format="bgr24"), frame.rotation // 90)
                while written / fps <= frame.time + 0.02:
                    written += 1
                    yield alter(np.ascontiguousarray(image))

    for name in CLIPS:
        clip, copy = footage / "clips" / name, video.write(tmp_path / "copy.mkv", images(footage / "clips" / name), fps)
        ours, theirs = ([word == "ok" for word in story(analyze(path).records)] for path in (clip, copy))
        pairs.append((ours[: len(theirs)], theirs[: len(ours)]))
    assert agreement(pairs) >= 0.95


def test_the_peer_takes_the_same_streams_and_analyses_what_it_should(footage, monkeypatch):
    """A side that did not keep up gives no figure."""
    monkeypatch.setattr(sessions, "_SECONDS", 4)
    ready = clips.prepared([footage / "clips/incluit_1-3.mp4"], "vp8", sessions.FPS)
    with environment.running() as peer:
        assert all(sessions._peers(peer, ready, rate, 2) for rate in (None, 10))
        assert sessions._peers(peer, ready, 20, 2) is None

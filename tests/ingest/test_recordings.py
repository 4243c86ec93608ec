"""Recordings as they really come, through `adheed analyze`."""

import random
import struct
import wave

import av
import cv2
import numpy as np
import pytest

from adheed.ingest import offline
from adheed.ingest.recording import Recording
from adheed.simulate import portrait
from adheed.simulate.portrait import Act
from adheed.verdicts.device import DeviceFacts
from tests.support import video
from tests.support.tools import analyze, spawn, story
from tests.support.video import SCRIPT, SHORT_SCRIPT, SHORT_STORY, STORY


def told(path, status=0):
    run = analyze(path, "--device", "desktop")
    assert run.status == status, run.err
    assert [record["second"] for record in run.records] == list(range(len(run.records)))
    return story(run.records)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("suffix", ["mp4", "mov"])
def test_a_rotation_tag_is_applied(tmp_path, degrees, suffix):
    path = tmp_path / f"a.{suffix}"
    video.viewer(path, SHORT_SCRIPT, change=lambda image: np.rot90(image, -degrees // 90), rotation=degrees)
    _, first = next(Recording(path).pictures())
    assert (first.width, first.height) == (640, 480)
    assert told(path) == SHORT_STORY


def test_browser_webm_with_uneven_frames_no_duration_and_1000_fps(tmp_path):
    rng = random.Random(0)
    stamps, images = zip(
        *[
            (round(n * 1000 / 30), image)
            for n, image in enumerate(portrait.frames(SCRIPT, 30))
            if n % 3 == 0 or rng.random() < 0.8 - n / 300
        ],
        strict=True,
    )
    path = video.write(tmp_path / "a.webm", images, codec="libvpx", stamps=stamps, rate=1000, options={"live": "1"})
    with av.open(path) as container:
        assert container.duration is None
        assert container.streams.video[0].average_rate in (None, 1000)
    assert told(path) == STORY


@pytest.mark.parametrize("stated_seconds", [1, 36_000])
def test_fragmented_mp4_with_a_wrong_duration_and_a_late_start(tmp_path, stated_seconds):
    options = {"movflags": "frag_every_frame+empty_moov+frag_discont", "avoid_negative_ts": "disabled"}
    path = video.viewer(tmp_path / "a.mp4", options=options, restamp=lambda _, stamp: stamp + 5_000_000)
    content = bytearray(path.read_bytes())
    for box in (b"mvhd", b"mdhd"):
        at = content.index(box) + 16
        struct.pack_into(">I", content, at + 4, stated_seconds * struct.unpack_from(">I", content, at)[0])
    path.write_bytes(content)
    with av.open(path) as container:
        assert next(container.decode(video=0)).time > 1000
    assert told(path) == STORY


def test_negative_timestamps(tmp_path):
    path = video.viewer(
        tmp_path / "a.ts", restamp=lambda _, stamp: stamp - 3000, options={"avoid_negative_ts": "disabled"}
    )
    with av.open(path) as container:
        assert next(container.decode(video=0)).time < 0
    assert told(path) == STORY


def test_repeated_timestamps(tmp_path):
    assert told(video.viewer(tmp_path / "a.mkv", restamp=lambda n, _: n // 3 * 300)) == STORY


def test_missing_timestamps(tmp_path):
    path = video.viewer(tmp_path / "a.h264", fps=25)
    with av.open(path) as container:
        assert next(container.decode(video=0)).time is None
    assert told(path) == STORY


def joined(tmp_path, *parts):
    """MPEG-TS files can be put end to end, each with its own clock and size."""
    contents = [video.viewer(tmp_path / f"{n}.ts", SHORT_SCRIPT, **part).read_bytes() for n, part in enumerate(parts)]
    (tmp_path / "joined.ts").write_bytes(b"".join(contents))
    return tmp_path / "joined.ts"


@pytest.mark.parametrize("second_starts_ms", [0, 9 * 3600_000])
def test_a_clock_that_steps_back_or_jumps_hours_neither_doubles_nor_floods(tmp_path, second_starts_ms):
    run = analyze(joined(tmp_path, {}, {"restamp": lambda _, stamp: stamp + second_starts_ms}))
    assert (run.status, story(run.records)) == (0, SHORT_STORY * 2)
    assert "its clock steps back, or jumps" in run.err


def test_a_short_gap_is_unmeasured(tmp_path):
    path = video.viewer(tmp_path / "a.mkv", SHORT_SCRIPT, restamp=lambda n, stamp: stamp + 3000 * (n >= 30))
    assert told(path) == [*SHORT_STORY[:3], *["no_frames"] * 3, "ok"]


CHANGES = {
    "mirrored": lambda image: image[:, ::-1],
    "grey": lambda image: cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR),
    "dim": lambda image: image // 4,
    "doubled": lambda image: cv2.resize(image, None, fx=2, fy=2),
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_look_of_the_picture_changes_no_verdict(tmp_path, change):
    assert told(video.viewer(tmp_path / "a.mp4", change=CHANGES[change])) == STORY


@pytest.mark.parametrize("fps", [10, 15, 30])
def test_the_frame_rate_changes_no_verdict(tmp_path, fps):
    assert told(video.viewer(tmp_path / "a.mp4", fps=fps)) == STORY


def test_a_change_of_resolution_moves_neither_distance_nor_gaze(tmp_path, profile):
    path = joined(tmp_path, {}, {"change": CHANGES["doubled"], "restamp": lambda _, stamp: stamp + 4000})
    (result,) = offline.analyse_all([offline.Job(path, DeviceFacts())], offline.Setup(profile), 1)
    before, after = result.timeline.log.rows[:8], result.timeline.log.rows[40:48]
    assert (before["width_px"][0], after["width_px"][0]) == (640, 1280)
    for field, tolerance in (("eye_span", 0.003), ("iris_x", 0.003), ("iris_y", 0.003), ("yaw_degrees", 1.5)):
        assert np.median(after[field]) == pytest.approx(np.median(before[field]), abs=tolerance)
    assert story(result.outcome.verdicts) == SHORT_STORY * 2


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("a.mp4", {"options": {"movflags": "faststart"}}),
        ("a.mp4", {"options": {"movflags": "frag_every_frame+empty_moov"}}),
        ("a.webm", {"codec": "libvpx", "options": {"live": "1"}}),
        ("a.mkv", {}),
        ("a.avi", {}),
    ],
)
def test_a_file_cut_off_gives_verdicts_up_to_the_cut(tmp_path, name, more):
    path = video.viewer(tmp_path / name, **more)
    with av.open(path) as container:
        packet = next(p for p in container.demux(video=0) if p.pts * p.time_base >= 4.95)
    path.write_bytes(path.read_bytes()[: packet.pos + packet.size // 2])
    run = analyze(path)
    assert (run.status, story(run.records)) == (3, STORY[:5])
    assert f"{name}: warning: the file is cut off" in run.err


def test_bad_files_are_named_with_their_cause_and_the_others_still_run(tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.txt").write_text("Not a video.\n" * 500)
    (tmp_path / "junk.mp4").write_bytes(random.Random(0).randbytes(50_000))
    with wave.open(str(tmp_path / "sound.wav"), "w") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16000))
    cv2.imwrite(str(tmp_path / "still.png"), portrait.room())
    video.viewer(tmp_path / "good.mp4", SHORT_SCRIPT)
    (tmp_path / "list.ffconcat").write_text("ffconcat version 1.0\nfile good.mp4\n")
    causes = {
        "empty.mp4": "the file is empty",
        "notes.txt": "it is not a video",
        "junk.mp4": "it is not a video",
        "sound.wav": "it has sound but no video",
        "still.png": "it has under half a second of video",
        "list.ffconcat": "it is not a video",
        "missing.mp4": "no such file",
    }
    run = spawn("analyze", *causes, "good.mp4", "--format", "jsonl", "--jobs", 2, cwd=tmp_path)
    assert (run.status, story(run.records)) == (1, SHORT_STORY)
    for name, cause in causes.items():
        assert f"adheed: {name}: {cause}" in run.err


@pytest.fixture
def never_decoded(monkeypatch):
    monkeypatch.setattr(Recording, "frames", lambda _: pytest.fail("the refusal must come before any decoding"))


def test_a_picture_past_the_limit_is_refused_before_decoding(tmp_path, never_decoded):
    run = analyze(video.write(tmp_path / "a.mp4", [np.zeros((4096, 4096, 3), np.uint8)] * 2))
    assert (run.status, run.out) == (1, "")
    assert "the picture is 4096×4096; the limit is 9,437,184 pixels" in run.err


def test_a_duration_past_the_limit_is_refused_before_decoding(tmp_path, never_decoded):
    stamps = range(0, 5 * 3600_000, 30_000)
    run = analyze(video.write(tmp_path / "a.mkv", [np.zeros((64, 64, 3), np.uint8)] * len(stamps), stamps=stamps))
    assert (run.status, run.out) == (1, "")
    assert "longer than the limit of 4 hours" in run.err


@pytest.mark.parametrize(
    "spoil",
    [
        lambda image, _: image // 64,
        lambda image, _: cv2.resize(cv2.resize(image, (2, 2), interpolation=cv2.INTER_AREA), (640, 480)) // 3,
        lambda _, frozen: frozen,
    ],
    ids=["black", "covered", "frozen"],
)
def test_a_poor_picture_is_unmeasured(tmp_path, spoil):
    images = list(portrait.frames([(Act.WATCH, 7)], 10))
    images[20:50] = [spoil(image, images[19]) for image in images[20:50]]
    assert told(video.write(tmp_path / "a.mp4", images)) == ["ok"] * 2 + ["poor_image"] * 3 + ["ok"] * 2


def test_odd_sizes_and_other_pixel_formats(tmp_path):
    images = (image[:451, :601] for image in portrait.frames(SHORT_SCRIPT, 10))
    assert told(video.write(tmp_path / "a.mkv", images, codec="ffv1")) == SHORT_STORY

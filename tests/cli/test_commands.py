import csv
import io
import re
import socket
import stat
import subprocess
import sys

import av
import numpy as np
import psutil
import pytest

from adheed.load.local import listening
from tests.support import video
from tests.support.tools import adheed, analyze, six_processes, spawn
from tests.support.video import SHORT_SCRIPT, SHORT_STORY


@pytest.fixture
def clip(tmp_path):
    return video.viewer(tmp_path / "a.mp4", SHORT_SCRIPT, fps=30)


def test_json_lines_follow_the_contract(clip, profile):
    record = analyze(clip, "--device", "Desktop").records[1]
    contract = {"source": str(clip), "second": 1, "state": "inattentive", "reasons": ["yawning"], "final": True}
    assert record.items() >= (contract | profile.versions | {"device_inferred": False}).items()


def test_the_timeline_says_what_happened_and_what_was_assumed(clip):
    out = adheed("analyze", clip).out
    assert "attentive in 2 of 4 measured seconds (50%)" in out
    assert "00:01-00:03  inattentive: yawning" in out
    assert "desktop (inferred" in out


def test_an_upright_picture_or_a_phones_tags_mean_mobile(tmp_path, clip):
    upright = video.viewer(tmp_path / "upright.mp4", SHORT_SCRIPT, change=lambda image: image[:, 150:490])
    with (
        av.open(clip) as source,
        av.open(tmp_path / "tagged.mp4", "w", options={"movflags": "use_metadata_tags"}) as out,
    ):
        out.metadata["com.android.version"] = "14"
        stream = out.add_stream_from_template(source.streams.video[0])
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                out.mux(packet)
    for path in (upright, tmp_path / "tagged.mp4"):
        assert analyze(path).records[0].items() >= {"device": "mobile", "device_inferred": True}.items()


def test_a_folder_gives_one_csv_in_order_and_names_stay_text(tmp_path, clip):
    (tmp_path / "=é, 1").mkdir()
    clip.rename(tmp_path / "=é, 1" / "B.MP4")
    video.viewer(tmp_path / "=é, 1" / "a:b.mkv", SHORT_SCRIPT)
    (tmp_path / "=é, 1" / "notes.txt").touch()
    run = spawn("analyze", "=é, 1", "--format", "csv", cwd=tmp_path)
    rows = list(csv.DictReader(io.StringIO(run.out)))
    assert (run.status, run.err) == (0, "")
    assert [row["source"] for row in rows] == ["'=é, 1/B.MP4"] * 4 + ["'=é, 1/a:b.mkv"] * 4
    assert [row["reasons"] or "ok" for row in rows] == SHORT_STORY * 2


def test_a_look_here_span_calibrates(clip):
    assert analyze(clip, "--look-here", 0, 1.5).records[0]["calibrated"]


def test_annotate_draws_each_seconds_verdict_and_overwrites_nothing(tmp_path, clip):
    assert analyze(clip, "--annotate", tmp_path / "why.mp4").status == 0
    with av.open(tmp_path / "why.mp4") as container:
        images = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    assert len(images) == 120
    assert [["red", "green"][np.argmax(images[n][5, -5])] for n in (15, 45, 75, 105)] == [
        "green",
        "red",
        "red",
        "green",
    ]
    assert (np.abs(images[15][150:300, 200:450] - np.array([255, 230, 0])).sum(axis=2) < 90).any()  # gaze arrows
    before = clip.read_bytes()
    assert "exists already" in analyze(clip, "--annotate", clip).err
    assert clip.read_bytes() == before


def test_six_processes_give_what_analyze_does_over_grpc_and_webrtc(clip):
    with six_processes() as server:
        over_grpc, over_webrtc = (
            spawn("stream", clip, *server, "--via", via, "--format", "jsonl") for via in ("grpc", "webrtc")
        )
    for run in (over_grpc, over_webrtc):
        assert (run.status, run.err) == (0, "")
        assert not run.records[0]["final"]
        assert [record for record in run.records if record["final"]] == analyze(clip).records


def test_serve_is_on_loopback_with_a_private_key_that_lasts_and_is_never_logged(tmp_path, clip):
    keys = []
    for _ in range(2):
        with listening("serve", "--port", 0, "--data", tmp_path / "data") as (process, served):
            hosts = {connection.laddr.ip for connection in psutil.Process(process.pid).net_connections()}
            refused = adheed("stream", clip, "--server", served["url"], "--key", "wrong")
            keys.append((tmp_path / "data" / "key").read_text().strip())
        assert process.returncode == 0
        assert hosts <= {"127.0.0.1", "::ffff:127.0.0.1"}
        assert "refused the key" in refused.err
        assert keys[0] not in str(served)
    assert keys[0] == keys[1]
    assert stat.S_IMODE((tmp_path / "data" / "key").stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["serve", "--port", "{port}"], "cannot listen on 127.0.0.1:{port}"),
        (["serve", "--stage", "mood=127.0.0.1:1"], "there is no stage 'mood'"),
        (["serve", "--stage", "face"], "NAME=HOST:PORT"),
        (["serve", "--public-address", "here"], "must be an IP address"),
        (["stage", "gaze", "--port", "{port}"], "is the port in use"),
        (["stream", "{clip}", "--server", "nonsense"], "must be a URL"),
        (["stream", "{clip}", "--server", "http://127.0.0.2:{port}"], "needs --key"),
        (["stream", "{clip}", "--server", "http://127.0.0.2:{port}", "--key", "k"], "Is `adheed serve` running"),
    ],
)
def test_a_wrong_set_up_is_one_clear_line(tmp_path, monkeypatch, clip, words, message):
    monkeypatch.setenv("ADHEED_DATA", str(tmp_path))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        fill = {"port": taken.getsockname()[1], "clip": clip}
        run = spawn(*(word.format(**fill) for word in words))
    assert run.status == 1
    assert message.format(**fill) in run.err.splitlines()[-1]
    assert "Traceback" not in run.err


def test_the_demo_says_it_is_simulated_and_finds_what_its_viewers_do():
    run = spawn("demo", "--exit")
    assert (run.status, run.err) == (0, "")
    assert "simulated viewers" in run.out
    acts = {"looks aside": "gaze_off_screen", "speaks": "speaking", "yawns": "yawning", "leaves": "no_face"}
    for act, reason in (acts | {"closes her eyes": "eyes_closed"}).items():
        assert re.search(rf"{act} +\d\d:\d\d  inattentive: {reason}\n", run.out)


def test_help_loads_nothing_heavy():
    code = "import sys, adheed.cli.main; print({'numpy', 'av', 'grpc', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"

"""What a misbehaving panel does to an analyst's figures, through the API."""

import csv
import io

import pytest

from adheed.simulate.portrait import Act
from adheed.training.simulation import Viewer
from adheed.verdicts.ad_clock import EventKind, PlayerEvent
from tests.support import video
from tests.support.probed import store_simulated
from tests.support.servers import join
from tests.support.streams import collect, event, frames
from tests.support.tools import adheed

PLAYING = PlayerEvent(0, EventKind.PLAYING, "a")


def ads(**seconds):
    return {ad: {"name": ad, "duration_seconds": length} for ad, length in seconds.items()}


async def measures(server, study, **selection):
    return (await server.get(f"{study}/ads/a/measures", **selection))["groups"][0]["whole"]


async def test_a_recording_that_stops_early_is_a_drop_out_and_is_not_good(server, tmp_path):
    study = await server.study(ads=ads(a=15, b=2))
    content = video.viewer(tmp_path / "v.mp4", [(Act.WATCH, 2)]).read_bytes()
    session = await server.session(study)
    short = await server.post(f"{session}/recordings?ad=a&more=true", content=content)
    whole = await server.post(f"{session}/recordings?ad=b", content=content)
    assert (short["warnings"], whole["warnings"]) == (
        ["it covers 2.0 s of the ad's 15 s; the viewer counts as having left then"],
        [],
    )
    grades = [one["quality"] for one in (await server.get(f"{session}/exposures"))["items"]]
    assert [(one["grade"], one["reasons"]) for one in grades] == [("fair", ["low_coverage"]), ("good", [])]
    found = await measures(server, study)
    assert (found["attentive_share"], found["dropout_share"]) == (0.1333, 1)


async def test_a_window_or_a_scene_can_be_compared(server, profile):
    def with_logo(start):
        return {"name": "Ad", "scenes": [{"name": "Logo", "start_seconds": start, "end_seconds": start + 2}]}

    study = await server.study(ads={"a": with_logo(0), "b": with_logo(4), "c": {"name": "No logo"}})
    viewer = Viewer(profile)
    viewer.look(8)
    viewer.yawn(2)
    events = [PLAYING, PlayerEvent(4, EventKind.PLAYING, "b")]
    await store_simulated(server, await server.session(study), viewer, events)

    async def compared(**query):
        found = (await server.get(f"{study}/comparison", **query))["differences"]
        return [(one["over"], one["first_share"], one["second_share"]) for one in found]

    assert await compared(ad=["a", "b"]) == [("the first 4 s", 1, 1)]
    assert await compared(scene="logo") == [("the scene logo", 1, 0)]
    assert await compared(ad=["a", "b"], start_seconds=1, end_seconds=3) == [("1 s to 3 s", 1, 1)]
    for query in ("scene=nothing", "start_seconds=5", "scene=Logo&end_seconds=1", "start_seconds=2&end_seconds=1"):
        assert await server.refusal("GET", f"{study}/comparison?{query}") == (400, "invalid_input")
    exported = await server.request("GET", f"{study}/export?table=comparison&scene=Logo")
    assert "the scene Logo" in exported.text


async def test_a_reissued_link_counts_once_also_in_a_curve_from_the_export(server, tmp_path):
    study = await server.study()
    second, first = [await server.session(study, consent=False) for _ in range(2)]
    for session, act in ((first, Act.LEAVE), (second, Act.WATCH)):
        await server.post(f"{session}/consent", {"version": "default-1"})
        await server.watch(session, [(act, 2)])
    curve = await server.get(f"{study}/ads/a/curve")
    assert [(point["n_exposed"], point["share"]) for point in curve["curves"][0]["points"]] == [(1, 0)] * 2
    assert curve["left_out"]["viewing"] == 1
    (tmp_path / "s.csv").write_bytes((await server.request("GET", f"{study}/export?table=seconds")).content)
    rows = csv.DictReader(io.StringIO(adheed("curve", tmp_path / "s.csv").out))
    assert [(row["n_exposed"], row["share"]) for row in rows] == [("1", "0.0")] * 2


async def test_gaze_counts_only_while_the_ad_was_visible_and_attended(server, profile):
    area = {"name": "all", "left": 0, "top": 0, "right": 1, "bottom": 1}
    scenes = [{"name": "Hidden", "start_seconds": 4, "end_seconds": 6}]
    study = await server.study(ads={"a": {"name": "A", "areas": [area], "scenes": scenes}})
    viewer = Viewer(profile)
    viewer.look(2)
    viewer.speak(2)
    viewer.look(2)
    await store_simulated(server, await server.session(study), viewer, [PLAYING, PlayerEvent(4, EventKind.HIDDEN)])
    (found,) = (await server.get(f"{study}/ads/a/heatmap"))["groups"]
    assert found["whole"]["dwell"][0]["seconds"] == pytest.approx(2, abs=0.3)
    assert [(one["share"], one["seconds"]) for one in found["scenes"][0]["dwell"]] == [(None, 0)]
    (found,) = (await server.get(f"{study}/ads/a/heatmap", without="speaking"))["groups"]
    assert found["whole"]["dwell"][0]["seconds"] == 4


async def test_every_figure_follows_the_signals_that_are_selected(server, profile):
    study, viewer = await server.study(), Viewer(profile)
    viewer.look(2)
    viewer.speak(6)
    viewer.look(2)
    hidden = [PlayerEvent(6.3, EventKind.HIDDEN), PlayerEvent(6.7, EventKind.VISIBLE)]  # while they speak
    await store_simulated(server, await server.session(study), viewer, [PLAYING, *hidden])
    found = await measures(server, study)
    assert (found["attentive_share"], found["focus_on_screen_share"]) == (0.4, 0)
    found = await measures(server, study, without="speaking")
    assert (found["attentive_share"], found["focus_on_screen_share"], found["shifts"]["screen_to_away"]) == (1, 1, 1)
    assert (found["first_span_seconds"], found["mean_span_seconds"]) == (6.3, 4.8)
    exported = await server.request("GET", f"{study}/export?table=exposures&without=speaking")
    assert next(csv.DictReader(io.StringIO(exported.text)))["attentive_seconds"] == "10"


async def test_no_second_counts_past_an_ads_end(server):
    study = await server.study(ads=ads(a=2.5))
    live, final, *_ = await server.watch(await server.session(study), [(Act.WATCH, 5)])
    assert [verdict.second for verdict in live] == [verdict.second for verdict in final] == [0, 1, 2]
    session = await server.session(study, "p2")
    *_, fault = await collect(
        server.stream([join(session), event(0, "PLAYING", "a", 14000), *frames([(Act.WATCH, 2)])])
    )
    assert "ad_seconds within the ad" in fault.details()
    assert len((await server.get(f"{study}/ads/a/curve"))["curves"][0]["points"]) == 3


async def test_the_funnel_counts_a_viewer_mid_ad_and_no_session_without_a_camera(server):
    study = await server.study()
    await server.post(f"{await server.session(study, 'no video')}/end")
    await collect(server.stream([join(await server.session(study, "events alone")), event(0, "TARGET_SHOWN")]))
    stream = server.stream()
    for message in [join(await server.session(study, "mid-ad")), event(0, "PLAYING", "a"), *frames([(Act.WATCH, 3)])]:
        await stream.write(message)
    for _ in range(2):
        await stream.read()
    await server.app.connections.hand_over(next(iter(server.app.connections._here)), "taken")
    counts = {"invited": 3, "opened": 3, "consented": 3, "passed_camera_check": 1, "finished": 2, "usable": 0}
    assert await server.get(f"{study}/funnel") == counts

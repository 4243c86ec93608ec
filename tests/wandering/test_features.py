"""Fixations, features and files, on scripted gaze."""

import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from adheed.wandering import events, features
from adheed.wandering.choices import FeatureSet, Method
from tests.support.tools import adheed

SCREEN = 40, 20
PLACES = np.array([(0.25, 0.25), (0.75, 0.25), (0.75, 0.75), (1.25, 0.75)])
AREAS = {"face": (0, 0, 0.5, 0.5), "text": (0.5, 0, 1, 0.5), "logo": (0, 0.9, 0.1, 1)}


def scripted(rate):
    """A second at each place, with a hundredth of a degree of noise."""
    seconds = np.arange(4 * rate) / rate
    noise = np.random.default_rng(0).normal(0, 0.01, (len(seconds), 2)) / SCREEN
    return events.Gaze(seconds, PLACES[seconds.astype(int)] + noise, SCREEN)


@pytest.mark.parametrize("method", Method)
@pytest.mark.parametrize("rate", [5, 10, 30, 500])
def test_scripted_fixations_are_found_at_any_rate(rate, method):
    found = events.detect(scripted(rate), method)
    assert found.places == pytest.approx(PLACES, abs=0.002)
    assert found.durations == pytest.approx(1, abs=0.02)
    assert found.joined.all()


def test_the_two_methods_differ_on_a_small_movement_and_repeated_samples_are_not_noise():
    gaze = scripted(10)
    gaze.places[5:10, 0] += 1 / SCREEN[0]  # 10°/s
    gaze.places[1::2] = gaze.places[::2]
    assert [len(events.detect(gaze, method).durations) for method in Method] == [4, 5]


@pytest.mark.parametrize("how", ["lost", "missing"])
def test_a_hole_in_the_data_is_no_saccade(how):
    gaze = scripted(30)
    gaze.places[25:35] = np.nan
    if how == "missing":
        gaze = events.Gaze(gaze.seconds[gaze.valid], gaze.places[gaze.valid], SCREEN)
    assert events.detect(gaze, Method.IVT).joined.tolist() == [False, True, True]


def test_each_set_has_its_published_size_and_the_values_worked_by_hand():
    fixations = events.detect(scripted(10), Method.IVT)
    assert [len(features.of(fixations, [one], AREAS)) for one in FeatureSet] == [57, 81, 58, 10]
    expected = {
        "fixation_seconds_total": 4,
        "saccade_degrees_mean": 50 / 3,
        "saccade_speed_max": 200,
        "saccade_turn_mean": 90,
        "horizontal_share": 2 / 3,
        "fixation_saccade_ratio": 4 / 0.3,
        "dispersion": (200 + 25) ** 0.5,
        "out_of_bounds": 0.25,
        "area_face_to_other": 1 / 3,
        "area_text_from_other": 1 / 3,
        "area_text_to_outside": 1 / 3,
        "area_logo_dwell_share": 0,
        "outside_areas_dwell_share": 0.5,
    }
    found = features.of(fixations, list(FeatureSet), AREAS)
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=0.01)
    assert found["cell_7_1"] + found["cell_7_2"] == 0.25


@given(arrays(float, st.integers(3, 30), elements=st.floats(0, 100), unique=True).filter(lambda v: np.ptp(v) > 1))
def test_the_statistics_are_scipys(values):
    found = features.describe(values)
    expected = [np.median(values), values.std(ddof=1), stats.kurtosis(values), stats.skew(values)]
    assert [found[name] for name in ("median", "sd", "kurtosis", "skew")] == pytest.approx(expected, abs=1e-6)


@given(
    arrays(float, st.tuples(st.integers(0, 40), st.just(2)), elements=st.floats(-1, 2) | st.just(np.nan)),
    st.sampled_from(Method),
)
def test_any_gaze_gives_every_feature_and_none_is_infinite(places, method):
    found = features.of(
        events.detect(events.Gaze(np.arange(len(places)) / 10, places, SCREEN), method), list(FeatureSet), AREAS
    )
    assert len(found) == 57 + 81 + 23 + 2
    assert not np.isinf(list(found.values())).any()


def lines(header, row, rate=30, separator=","):
    gaze = scripted(rate)
    rows = (separator.join(map(str, row(t, x, y))) for t, (x, y) in zip(gaze.seconds, gaze.places, strict=True))
    return "\n".join([header, *rows])


FILES = {
    "pixels and seconds": lines("time,x,y", lambda t, x, y: (t, 1920 * x, 1080 * y)),
    "shares and microseconds": lines(
        "timestamp\tgaze_x\tgaze_y", lambda t, x, y: (1.7e15 + 1e6 * t, x, y), separator="\t"
    ),
    "a spreadsheet's": "Export\r\n\r\n"
    + lines(
        "Recording timestamp;Gaze point X;Gaze point Y", lambda t, x, y: (1000 * t, 1920 * x, 1080 * y), separator=";"
    ).replace(".", ","),
    "with units and a switch": lines(
        "Time [ms],Gaze X [px],Gaze Y [px],Valid", lambda t, x, y: (1000 * t, 1920 * x, 1080 * y, "TRUE")
    ),
    "OpenFace's": lines(
        "frame, timestamp, success, gaze_angle_x, gaze_angle_y",
        lambda t, x, y: (0, t, 1, np.radians(-40 * x + 3), np.radians(20 * y + 9)),
        separator=", ",
    ),
}


@pytest.mark.parametrize("kind", FILES)
def test_every_kind_of_file_gives_the_same_fixations(tmp_path, kind):
    (file := tmp_path / "gaze.csv").write_text(FILES[kind])
    run = adheed("wandering", "fixations", file, "--screen-degrees", *SCREEN)
    found = np.array([[row["x"], row["y"], row["duration_s"]] for row in csv.DictReader(io.StringIO(run.out))], float)
    assert np.diff(found[:, :2], axis=0) == pytest.approx(np.diff(PLACES, axis=0), abs=0.002)
    assert found[:, 2] == pytest.approx(1, abs=0.01)
    assert "30 Hz; 100.0% of samples valid" in run.err


def test_windows_are_cut_from_a_log_and_keep_their_context(tmp_path):
    (tmp_path / "log.csv").write_text(FILES["pixels and seconds"])
    (tmp_path / "list.tsv").write_text("x\ty\tduration\n100\t100\t250\n900\t100\t500\n")
    (table := tmp_path / "windows.csv").write_text(
        "file,end_s,label,pretest\nlog.csv,2,1,-0.5\nlog.csv,4,0,1\nlist.tsv,,0,\n"
    )
    run = adheed("wandering", "features", table, "--seconds", 2, "--set", "zhao", "--area", "Left side=0,0,0.5,1")
    rows = [
        (r["pretest"], round(float(r["area_left_side_dwell_share"]), 2), r["saccade_seconds_max"][:4])
        for r in csv.DictReader(io.StringIO(run.out))
    ]
    assert rows == [("-0.5", 0.5, "0.03"), ("1", 0, "0.03"), ("", 1, "")]


def test_windows_from_a_spreadsheet_keep_their_order_and_numbers(tmp_path):
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text(FILES["pixels and seconds"])
    (table := tmp_path / "windows.csv").write_text("file;end_s;score\na.csv;0:02;1,234\nb.csv;;−0,5\nA.csv;3;007\n")
    rows = csv.DictReader(io.StringIO(adheed("wandering", "features", table).out))
    assert [row["score"] for row in rows] == ["1.234", "-0.5", "007"]
    for text, message in (("file,at\na.csv,2\na.csv,3", "needs its end_s"), ("file,End\na.csv,2", "column end_s")):
        table.write_text(text)
        assert message in adheed("wandering", "features", table).err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2", "no header row with the columns x or gaze_x"),
        ("x,y\n1,2\n3,4", "needs y, and time or duration"),
        ("time,x,y\n2,1,1\n1,1,1", "before the one above"),
        ("time,x,y\n0,1,1\n1e9,1,1", "not 3 to 2500 Hz"),
        ("time,x,y\n0,1,1\n0.1,left,1", "line 3: x is 'left'"),
        ("time,x,y\n0,0,0\n0.1,,", "no row has a gaze point"),
        ("time,x,y\n", "no samples"),
        ("time,x,y\n" + "1.7E+12,1,1\n" * 3, "line 3: time is '1.7E+12' again"),
        ("x,y,duration\n1,1,5\n1,1,-5", "line 3: duration is '-5'"),
        ("time,x,y,duration\n" + "".join(f"{t},1,1,200\n" for t in range(11)), "remove duration if rows are samples"),
    ],
)
def test_a_file_that_cannot_be_read_is_named(tmp_path, text, message):
    (file := tmp_path / "gaze.csv").write_text(text)
    run = adheed("wandering", "fixations", file)
    assert (run.status, message in run.err) == (1, True), run.err

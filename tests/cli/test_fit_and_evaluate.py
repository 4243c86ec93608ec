import dataclasses
import json

import pytest

from adheed.signals import eyes_closed, registry
from adheed.simulate import portrait
from adheed.simulate.portrait import Act
from tests.support import video
from tests.support.tools import adheed, analyze, story

SCRIPT = [(Act.WATCH, 3), (Act.CLOSE_EYES, 2), (Act.LOOK_ASIDE, 2)]
SPANS = ["0;3;On screen", "3;5;eyes_closed", "5,0;7;off_screen_eyes"]


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    folder, lines = tmp_path_factory.mktemp("labelled"), ["File;Person;Start (s);End (s);Behavior;Glasses"]
    for seed, glasses in enumerate(["yes", "$no^$", "yes"]):
        video.write(folder / f"{seed}.mp4", portrait.frames(SCRIPT, 10, seed))
        lines += [f"{seed}.mp4;p{seed};{span};{glasses}" for span in SPANS]
    (folder / "labels.csv").write_text("\n".join(lines))
    return folder / "labels.csv"


def evaluate(*words):
    run = adheed("evaluate", *words, "--format", "json", "--jobs", 1)
    assert run.status == 0, run.err
    return {
        title: {row["name"]: row for row in reversed(table)} if isinstance(table, list) else table
        for title, table in json.loads(run.out).items()
    }


def test_evaluate_gives_signals_groups_ablations_a_baseline_and_a_plot(labels, tmp_path):
    report = evaluate(labels, "--plot", tmp_path / "plot.png")
    assert (
        report["signals"]["attention"].items() >= {"positive_seconds": 12, "negative_seconds": 9, "g_mean": 1}.items()
    )
    assert report["groups"]["glasses: yes"]["people"] == 2
    assert (report["signals_added"]["gaze"]["recall"], report["signals_added"]["+ drowsiness"]["recall"]) == (0.5, 1)
    assert report["baseline"]["head angle alone"]["recall"] == 0
    assert len(report["gaze_steps"]) == 4
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert "0 of 12" in adheed("evaluate", labels, "--jobs", 1).out


def test_a_new_signal_can_be_fitted_before_it_has_a_model(labels, tmp_path, monkeypatch):
    model = dataclasses.replace(eyes_closed.MODEL, name="dozing")
    monkeypatch.setattr(eyes_closed, "MODEL", model)
    monkeypatch.setattr("adheed.training.placement.fit", lambda *_: {})  # slow, and no part of this
    monkeypatch.setattr("adheed.training.fit._SIMULATED_VIEWERS", 4)
    monkeypatch.setattr(
        registry, "SIGNALS", (*registry.SIGNALS, dataclasses.replace(eyes_closed.SIGNAL, classifiers=(model,)))
    )
    assert adheed("fit", labels, "--out", tmp_path, "--jobs", 1).status == 0
    assert story(analyze(labels.parent / "0.mp4", "--profile", tmp_path).records)[3:5] == ["eyes_closed"] * 2


def test_people_left_out_says_which_models_could_not_be_fitted_again(labels):
    kept = evaluate(labels, "--people-left-out")["not_fitted_again"].split()
    assert "speaking" in kept
    assert "eyes_closed" not in kept


def test_a_fitted_profile_is_used_by_analyze_and_never_overwritten(labels, tmp_path, profile):
    run = adheed("fit", labels, "--out", tmp_path / "mine", "--leave-out", "p2", "--jobs", 1)
    assert "eyes_closed    linear SVM; real people: 2 no, 2 yes" in run.out
    records = analyze(labels.with_name("2.mp4"), "--profile", tmp_path / "mine").records
    assert story(records) == ["ok"] * 3 + ["eyes_closed"] * 2 + ["gaze_off_screen"] * 2
    assert records[0]["model_version"] != profile.versions["model_version"]
    assert "exists already" in adheed("fit", labels, "--out", tmp_path / "mine").err


def test_footage_without_a_licence_can_be_left_out(labels):
    labels.with_name("sources.csv").write_text("file,open_licence\n0.mp4,no\n1.mp4,Yes\n")
    assert evaluate(labels, "--only-licensed", labels.with_name("sources.csv"))["signals"]["attention"]["people"] == 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0.mp4,p,0,1,bored", "line 2: behaviour is 'bored'; it must be one of"),
        ("9.mp4,p,0,1,silent", "line 2: there is no file"),
        ("0.mp4,p,2,1,silent", "line 2: end_s is 1, which is not after start_s"),
        ("0.mp4,p,0,1,silent\n0.mp4,q,1,2,silent", "more than one person"),
        ("0.mp4,p,0,3000,silent", "but the recording has only 7"),
    ],
)
def test_a_wrong_label_is_named(labels, line, message):
    labels.with_name("wrong.csv").write_text(f"file,person,start_s,end_s,behaviour\n{line}\n")
    assert message in adheed("evaluate", labels.with_name("wrong.csv"), "--jobs", 1).err

"""The mind-wandering toolkit on public data, beside the footage. `make wandering` prints the figures."""

import csv
import json

import numpy as np
import pytest
from scipy.io import loadmat
from sklearn.metrics import cohen_kappa_score

from adheed.wandering import events
from adheed.wandering.choices import Method
from tests.support.tools import adheed, spawn

pytestmark = pytest.mark.footage

NOT_FEATURES = "--ignore", "*time*", "fullscreen", "video_*"
SETS = {"G": ("*aoi*",), "L": ("--use", "*aoi*"), "G+L": ()}
# Their Table 2: F1, averaged over people, and the classifier that gave it; without SMOTE, and with it.
ZHAO = {
    ("tobii", "G"): ((0.350, "logistic"), (0.336, "logistic")),
    ("tobii", "L"): ((0.309, "logistic"), (0.364, "naive-bayes")),
    ("tobii", "G+L"): ((0.335, "naive-bayes"), (0.330, "svm")),
    ("webgazer", "G"): ((0.395, "naive-bayes"), (0.405, "naive-bayes")),
    ("webgazer", "L"): ((0.394, "naive-bayes"), (0.403, "naive-bayes")),
    ("webgazer", "G+L"): ((0.378, "naive-bayes"), (0.378, "naive-bayes")),
}
SACCADE, USABLE = 2, (1, 2, 3, 4)


@pytest.fixture(scope="module")
def data(footage):
    return footage.parent / "gaze-data"


def evaluate(*words):
    run = adheed("wandering", "evaluate", *words, "--format", "json")
    assert run.status == 0, run.err
    return json.loads(run.out)


def line(found):
    keys = "auc", "auc_low", "auc_high", "permutation_p", "f1", "always_yes_f1"
    pooled = {key: round(found[key], 3) for key in keys if found[key] is not None}
    return pooled | {"auc_over_people": round(found["over_people"]["auc"], 3)} | found["chosen"]


def test_zhaos_table_2(data):
    differences = []
    for (tracker, features), published in ZHAO.items():
        for balance, (f1, model) in zip(("weights", "smote"), published, strict=True):
            table = data / f"zhao2017/features_labels_{tracker}.csv"
            words = "--person", "id", "--model", model, "--balance", balance, "--permutations", 0, "--jobs", 1
            found = evaluate(table, *words, *NOT_FEATURES, *SETS[features])
            ours = found["over_people"]
            print(
                tracker,
                features,
                balance,
                model,
                f1,
                *(f"{ours[k]:.3f}" for k in ("precision", "recall", "f1")),
                f"{found['auc']:.2f}",
            )
            assert (found["probes"], found["wandering"], found["people"]) == (200, 58, 13)
            assert ours["always_yes_f1"] == pytest.approx(0.418, abs=0.001)
            differences.append(ours["f1"] - f1)
    assert np.abs(differences).mean() < 0.05


@pytest.mark.parametrize("tracker", ["webgazer", "tobii"])
def test_zhao_with_the_model_chosen_in_training_folds(data, tracker):
    found = evaluate(data / f"zhao2017/features_labels_{tracker}.csv", "--person", "id", *NOT_FEATURES)
    print(tracker, line(found))
    assert found["features"] == 58
    assert found["always_yes_f1"] == pytest.approx(0.450, abs=0.001)
    assert found["auc_low"] < found["auc"] < found["auc_high"]


def test_free_viewing_is_above_chance_and_shuffled_labels_are_not(data, tmp_path):
    table, shuffled = tmp_path / "features.csv", tmp_path / "shuffled.csv"
    table.write_text(adheed("wandering", "features", data / "free-viewing/labels.csv").out)
    rows = list(csv.DictReader(table.read_text().splitlines()))
    for row, label in zip(
        rows, np.random.default_rng(0).permutation([row["mind_wandering"] for row in rows]), strict=True
    ):
        row["mind_wandering"] = label
    with shuffled.open("w", newline="") as out:
        writer = csv.DictWriter(out, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    words = "--label", "mind_wandering", "--person", "person_id", "--ignore", "n_fixations", "--permutations"
    real, chance = evaluate(table, *words, 99), evaluate(shuffled, *words, 0)
    print(line(real), real["features"], real["effect_sizes"][:4], line(chance), sep="\n")
    assert (real["probes"], real["people"]) == (960, 40)
    assert real["auc_low"] > 0.5
    assert real["permutation_p"] < 0.05
    assert chance["auc"] == pytest.approx(0.5, abs=0.05)


def recordings(data):
    """Each one's gaze, and both coders' labels."""
    rows = list(csv.DictReader((data / "lund2013/labels.csv").read_text().splitlines()))
    for first, second in zip(rows[::2], rows[1::2], strict=True):
        assert (first["person_id"], first["coder"], second["coder"]) == (second["person_id"], "MN", "RA")
        mn, ra = (loadmat(data / "lund2013" / row["file"], simplify_cells=True)["ETdata"] for row in (first, second))
        count = min(len(mn["pos"]), len(ra["pos"]))
        places = mn["pos"][:count, 3:5] / mn["screenRes"]
        places[~places.any(axis=1)] = np.nan
        seconds = np.arange(count) / float(first["timestamp_hz"] or first["stated_hz"])
        degrees = np.degrees(2 * np.arctan(mn["screenDim"] / 2 / mn["viewDist"]))
        yield events.Gaze(seconds, places, tuple(degrees)), np.stack([one["pos"][:count, 5] for one in (mn, ra)])


def test_saccades_against_lund_2013s_coders(data):
    """At a lower rate, each of the coders' samples takes the verdict on the step that it falls in."""
    found = list(recordings(data))
    labels = np.hstack([coded for _, coded in found])
    usable, coded = np.isin(labels, USABLE).all(axis=0), labels == SACCADE
    kappas = {"coders": cohen_kappa_score(*coded[:, usable])}
    print(len(found), usable.sum(), kappas)
    for rate in (None, 30, 10):
        for method in Method:
            marks = []
            for gaze, _ in found:
                kept = (
                    np.unique((gaze.seconds * rate + 1e-9).astype(int), return_index=True)[1] if rate else slice(None)
                )
                slow = events.Gaze(gaze.seconds[kept], gaze.places[kept], gaze.screen_degrees)
                steps = events.saccadic(events.velocities(slow), method)
                marks.append(steps[(np.searchsorted(slow.seconds, gaze.seconds) - 1).clip(0, len(steps) - 1)])
            ours = np.concatenate(marks)
            kappas[rate, method] = [cohen_kappa_score(ours[usable], one[usable]) for one in coded]
            saccades = [
                run for run in np.split(np.arange(len(ours)), np.flatnonzero(np.diff(coded[0])) + 1) if coded[0, run[0]]
            ]
            print(
                rate,
                method,
                np.round(kappas[rate, method], 3),
                f"{np.mean([ours[run].any() for run in saccades]):.2f} of {len(saccades)}",
            )
    assert len(found) == 34
    assert all(kappas["coders"] > min(kappas[None, method]) > 0.5 for method in Method)
    assert all(max(kappas[10, method]) < min(kappas[None, method]) for method in Method)


def test_the_eye_contact_mode_beside_the_default(footage):
    labels = [footage / folder / "labels.csv" for folder in ("", "stills", "eye-contact")]
    rows = {row["name"]: row for row in json.loads(spawn("evaluate", *labels, "--format", "json").out)["gaze_modes"]}
    print(
        *(
            {key: row[key] for key in ("name", "mcc", "missed", "false_alarms", "positive_seconds", "negative_seconds")}
            for row in rows.values()
        ),
        sep="\n",
    )
    assert rows["clips: screen"]["mcc"] > rows["clips: eye_contact"]["mcc"] > 0.3
    assert rows["into the lens: eye_contact"]["positive_seconds"] == 139

"""Learning from simulated probes."""

import json
import sys

import numpy as np
import pytest
from pydantic import ValidationError
from sklearn.metrics import roc_auc_score

from adheed.datasets import tables
from adheed.wandering import learning, validation
from adheed.wandering.choices import Balance, Model, Splits
from adheed.wandering.detector import Detector
from adheed.wandering.validation import LabelledProbes, Plan
from tests.support.tools import adheed

EVERY = learning.recipes(list(Model))


def simulated(effect, people=10, each=30, features=8, seed=0):
    rng = np.random.default_rng(seed)
    labels, table = rng.random(people * each) < 0.3, rng.normal(size=(people * each, features))
    table[:, 0] += effect * labels
    table[rng.random(table.shape) < 0.02] = np.nan
    return LabelledProbes(
        [f"f{n}" for n in range(features)], table, labels, np.repeat(np.arange(people), each).astype(str)
    )


def held_out_auc(probes, *plan):
    held = validation.nested(probes, Plan(*plan))
    assert validation.auc(probes.labels[held.rows], held.scores) == pytest.approx(
        roc_auc_score(probes.labels[held.rows], held.scores)
    )
    return validation.auc(probes.labels[held.rows], held.scores)


@pytest.mark.parametrize("balance", Balance)
@pytest.mark.parametrize("model", Model)
def test_each_model_finds_an_effect_and_is_the_same_after_json(model, balance):
    probes = simulated(2)
    probes.names.reverse()
    detector = validation.fit(probes, Plan(learning.recipes([model])[:1], balance))
    assert detector.auc > 0.8
    again = Detector.model_validate_json(json.dumps(detector.model_dump(), sort_keys=True))
    assert again.scores(probes.table) == pytest.approx(detector.scores(probes.table))
    said = np.array([again.probability(dict(zip(probes.names, row, strict=True))) for row in probes.table])
    for rows in (said < 0.3, said >= 0.3):
        assert said[rows].mean() == pytest.approx(probes.labels[rows].mean(), abs=0.15)
    assert said[probes.labels].mean() > said[~probes.labels].mean() + 0.2


def test_the_network_sees_what_only_two_features_together_show():
    probes = simulated(0, features=3)
    probes.table[:, 2] = np.where(probes.labels, 1, -1) * probes.table[:, 1]
    assert held_out_auc(probes, learning.recipes([Model.BAYES_NET])) > 0.85
    assert held_out_auc(probes, learning.recipes([Model.NAIVE_BAYES])) < 0.65


def test_shuffled_labels_give_one_half_though_smote_and_selection_could_leak():
    found = [held_out_auc(simulated(0, people=6, features=40, seed=n), EVERY, Balance.SMOTE) for n in range(6)]
    assert np.mean(found) == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("splits", Splits)
def test_knowing_who_someone_is_does_not_help(splits):
    """Each person always answers alike, and has features of their own."""
    rng, people = np.random.default_rng(1), np.repeat(np.arange(30), 6)
    table = rng.normal(size=(30, 20))[people] + rng.normal(0, 0.01, (180, 20))
    probes = LabelledProbes(list("abcdefghijklmnopqrst"), table, people % 2 == 0, people.astype(str))
    assert held_out_auc(probes, [learning.Recipe(Model.LOGISTIC, 1)], Balance.WEIGHTS, splits) < 0.7


def test_the_permutation_test_holds_its_level_and_has_power():
    plan = Plan(learning.recipes([Model.NAIVE_BAYES]))
    chance = [validation.permutation_p(simulated(0, 4, 15, 2, seed), plan, 9) for seed in range(40)]
    assert np.mean(chance) == pytest.approx(0.55, abs=0.1)
    assert validation.permutation_p(simulated(1.5), plan, 39) == 1 / 40


def test_a_model_with_no_skill_says_about_the_base_rate():
    probes = simulated(0)
    detector = validation.fit(probes, Plan(learning.recipes([Model.NAIVE_BAYES])))
    said = [detector.probability(dict(zip(probes.names, row, strict=True))) for row in probes.table]
    assert np.percentile(said, (5, 95)) == pytest.approx(probes.labels.mean(), abs=0.1)


@pytest.mark.parametrize("model", Model)
def test_a_model_whose_parts_do_not_fit_is_refused(model):
    data = validation.fit(simulated(2), Plan(learning.recipes([model])[:1])).model_dump()
    del data["scales"]["f0"]
    with pytest.raises(ValidationError, match="do not fit"):
        Detector.model_validate(data)


@pytest.fixture
def table(tmp_path):
    probes = simulated(2, 5, 12, 3)
    rows = zip(probes.people, probes.labels, probes.table, strict=True)
    rows = [
        {"Who": f"p{p}", "MW": int(y), "day": "Monday", "answer": int(y), "rt": 5 * int(y), "a": a, "b": b, "c": c}
        for p, y, (a, b, c) in rows
    ]
    (file := tmp_path / "features.csv").write_text(tables.write(rows))
    return file


def evaluate(file, *words):
    more = "--label", "MW", "--person", "who", "--permutations", 3, "--jobs", 1, "--model", "naive-bayes"
    return adheed("wandering", "evaluate", file, *more, *words)


def test_the_report_has_its_baselines_and_a_spreadsheets_copy_gives_the_same(table):
    found = json.loads(evaluate(table, "--format", "json", "--ignore", "answer", "rt").out)
    rate = found["wandering"] / 60
    assert (found["features"], found["columns_left_out"], len(found["per_person"])) == (3, ["day"], 5)
    assert (found["chance_f1"], found["always_yes_f1"]) == pytest.approx((rate, 2 * rate / (1 + rate)))
    assert found["f1"] == pytest.approx(2 / (1 / found["precision"] + 1 / found["recall"]))
    assert found["effect_sizes"][0] == {"name": "a", "cohens_d": pytest.approx(2, abs=0.6)}
    text = table.read_text().replace(",", ";").replace(".", ",").replace("p1;", "P1 ;", 3).replace(";;", ";#N/A;")
    table.write_text("\ufeffProbes\r\n" + text.replace("\n", "\r\n") + ";;\r\n")
    assert json.loads(evaluate(table, "--format", "json", "--ignore", "answer,RT").out) == found
    assert "always-yes F1" in evaluate(table).out


@pytest.mark.parametrize(
    ("change", "words", "message"),
    [
        (lambda text: text.replace("mw", "x").replace("MW", "x"), (), "no header row with the columns mw, who"),
        (lambda text: text.replace(",1,Monday", ",0,Monday"), (), "only one class: no probe is wandering"),
        (lambda text: text.replace(",1,Monday", ",-1,Monday"), (), "mw is '-1'"),
        (lambda text: text.replace("Monday,1,5", "Monday,1,five", 1), (), "rt is 'five'"),
        (lambda text: "\n".join(text.splitlines()[:25]), (), "it takes 3 people"),
        (lambda text: text.splitlines()[0], (), "no probes"),
        (lambda text: text.replace("p1,", "1.23E+11,"), (), "line 14: who is '1.23E+11'"),
        (lambda text: text + "p,1\n" * 50_000, (), "the limit is 50,000"),
        (str, ("--ignore", "anser"), "no column 'anser'"),
        (str, ("--use", "day"), "0 columns of numbers"),
        (str, ("other.csv",), "only one table"),
    ],
)
def test_a_table_that_cannot_be_used_is_named(table, change, words, message):
    table.write_text(change(table.read_text()))
    run = evaluate(table, *words)
    assert (run.status, message in run.err) == (1, True), run.err


def test_without_the_extra_only_smote_is_missing(table, monkeypatch):
    monkeypatch.setitem(sys.modules, "imblearn.over_sampling", None)
    assert evaluate(table).status == 0
    assert "[wandering]" in evaluate(table, "--balance", "smote").err

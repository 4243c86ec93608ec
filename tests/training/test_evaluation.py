import math

import numpy as np
import pytest
from sklearn import metrics

from adheed.measurements import Status
from adheed.training import evaluation
from adheed.training.evaluation import CHECKS, Case
from adheed.training.simulation import Viewer


def trials(profile, outcomes):
    viewer = Viewer(profile)
    viewer.look(1)
    return [
        Case(viewer.clip(person), 0, expected, said == expected, score) for person, expected, said, score in outcomes
    ]


def test_figures_match_scikit_learn(profile):
    rng = np.random.default_rng(0)
    expected = rng.random(200) < 0.3
    scores = expected + rng.normal(-0.5, 0.5, 200)
    found = evaluation.measures(
        trials(profile, zip(map(str, np.arange(200) % 8), expected, scores > 0, scores, strict=True))
    )
    recall, specificity = (metrics.recall_score(expected, scores > 0, pos_label=label) for label in (True, False))
    assert found["g_mean"] == pytest.approx(math.sqrt(recall * specificity))
    assert found["f1"] == pytest.approx(metrics.f1_score(expected, scores > 0))
    assert found["mcc"] == pytest.approx(metrics.matthews_corrcoef(expected, scores > 0))
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(expected, scores))
    assert found["g_mean_low"] < found["g_mean"] < found["g_mean_high"]


def test_over_people_a_long_clip_weighs_no_more_than_a_short_one(profile):
    found = evaluation.measures(
        trials(profile, [("a", True, True, 1)] * 99 + [("b", True, False, 0), ("a", False, False, 0)])
    )
    assert (found["g_mean"], found["g_mean_over_people"]) == pytest.approx((math.sqrt(0.99), math.sqrt(0.5)))


def test_partly_labelled_seconds_do_not_count_and_abstaining_is_wrong(profile):
    viewer = Viewer(profile)
    viewer.look(1.5)
    viewer.close_eyes(2.5)
    viewer.look(1)["status"] = Status.STAGE_FAILED
    judged = evaluation.judge(viewer.clip(), profile)
    found = evaluation.second_trials(judged, CHECKS["attention"], judged.verdicts(profile))
    assert [(t.second, t.expected, t.right) for t in found] == [
        (0, False, True),
        (2, True, True),
        (3, True, True),
        (4, False, False),
    ]

"""Against SciPy, against figures worked by hand, and in seeded simulation."""

import numpy as np
import pytest
from scipy import stats

from adheed.analytics import comparison, curves, measures
from adheed.analytics.seconds import Seconds, bits_of
from adheed.analytics.selection import Selection
from adheed.analytics.table import ExposureTable, Group
from adheed.errors import InputError, TooLargeError
from adheed.verdicts.marks import Mark
from tests.support.summaries import choose, summary


def simulated(attentive, first_person=0):
    everywhere = np.ones(attentive.shape, bool)
    seconds = Seconds(everywhere, everywhere, attentive, (~attentive * bits_of([Mark.SPEAKING])).astype(np.uint16))
    return Group("", (first_person + np.arange(len(attentive))).astype(str), seconds, 1 + attentive.astype(np.int8))


def test_counts_shares_and_blanks():
    points = curves.curve(choose([summary("01P"), summary("0.P"), summary("11P")]).groups[0].seconds)
    assert [(p.n_exposed, p.n_measured, p.n_attentive, p.share) for p in points] == [
        (3, 3, 2, 0.666667),
        (2, 2, 0, 0),
        (3, 0, 0, None),
    ]
    assert [point.reasons["gaze_off_screen"] for point in points] == [1, 2, 0]


def test_a_player_that_ran_on_does_not_lengthen_the_ad():
    table = ExposureTable(Selection(), ["ticks"])
    table.add([summary("00") for _ in range(999)] + [summary("0" * 14000)])
    (group,) = table.choose(duration_seconds=2).groups
    assert (len(curves.curve(group.seconds)), measures.measure("ad", group, 0, 2).completion) == (2, 1)
    assert table.choose().ad_seconds == 2
    with pytest.raises(TooLargeError, match="set its duration_seconds"):
        table.choose(duration_seconds=14000)


def test_a_signal_can_be_left_out_of_the_rule_but_missing_video_stays_unmeasured():
    points = curves.curve(choose([summary("1P")], without=["gaze"]).groups[0].seconds)
    assert [point.share for point in points] == [1, None]


def test_an_exposure_from_before_a_signal_was_added_keeps_its_verdicts():
    old = summary("01.0")
    del old["signals"]["yawning"]
    assert [point.share for point in curves.curve(choose([old]).groups[0].seconds)] == [1, 0, 0, 1]


def test_a_filter_means_what_was_meant_or_is_refused():
    everyone = [summary("0", segments={"region": "North"}), summary("0", grade="poor", segments={"region": "south"})]
    for text in ("segment.region:north", "quality:poor", "device:Desktop"):
        assert len(choose(everyone, filter=[text]).groups[0].people) == 1
    assert not len(choose(everyone, filter=["segment.region:east"]).groups[0].people)
    for text, message in (("device:phone", "desktop or mobile"), ("segment.region:north,south", "repeat a filter")):
        with pytest.raises(InputError, match=message):
            choose(everyone, filter=[text])


def test_someone_who_never_attends_has_no_span_of_any_kind():
    found = measures.measure("ad", choose([summary("00"), summary("11")]).groups[0], 0, 2)
    assert found.mean_span_seconds == found.first_span_seconds == found.longest_span_seconds == 2


def test_every_result_says_who_was_left_out_and_the_inattentive_stay_by_default():
    everyone = [
        summary("11"),
        summary("00", "the same"),
        summary("00", "the same", viewing=2),
        summary("00", grade="poor"),
        summary("00", device="mobile"),
    ]
    assert choose(everyone).left_out == {"filter": 0, "viewing": 1, "quality": 1, "inattentive": 0}
    assert choose(everyone, filter=["device:desktop"], min_attentive_share=0.5).left_out == dict.fromkeys(
        choose([]).left_out, 1
    )
    assert {group.name: len(group.people) for group in choose(everyone, split="viewing").groups} == {
        "first": 3,
        "repeat": 1,
    }
    with pytest.raises(InputError, match=r"there is no 'segment\.age'"):
        choose(everyone, split="segment.age")


@pytest.mark.parametrize(("successes", "trials"), [(0, 1), (0, 20), (7, 20), (20, 20), (640, 1000)])
def test_wilson_intervals_are_scipys(successes, trials):
    assert curves.wilson(successes, trials) == pytest.approx(
        stats.binomtest(successes, trials).proportion_ci(method="wilson")
    )


@pytest.mark.parametrize("viewers", [50, 200])
def test_a_curves_intervals_cover_93_to_97_percent(viewers):
    rng = np.random.default_rng(0)
    truth = rng.uniform(0.3, 0.95, 4000)
    points = curves.curve(simulated(rng.random((viewers, len(truth))) < truth).seconds)
    print(coverage := np.mean([point.low <= share <= point.high for point, share in zip(points, truth, strict=True)]))
    assert 0.93 <= coverage <= 0.97


@pytest.mark.parametrize(("viewers", "paired", "ads"), [(20, True, 2), (60, False, 2), (40, True, 4)])
def test_identical_ads_are_called_different_at_most_6_percent_of_the_time(viewers, paired, ads):
    rng, called = np.random.default_rng(0), []
    for _ in range(5000):  # so that chance moves the rate by only 0.3 points
        habits = rng.beta(4, 1.5, (1 if paired else ads, viewers, 1)).repeat(ads if paired else 1, axis=0)
        groups = {
            str(n): simulated(rng.random((viewers, 15)) < habits[n], 0 if paired else n * viewers) for n in range(ads)
        }
        called.append(any(one.answer != "no_detectable_difference" for one in comparison.compare(groups)))
    print(np.mean(called))
    assert 0.03 <= np.mean(called) <= 0.06


def test_a_paired_difference_is_found_with_scipys_interval_and_the_same_each_time():
    rng = np.random.default_rng(0)
    habits = rng.uniform(0.3, 0.9, (80, 1))
    groups = {name: simulated(rng.random((80, 30)) < habits + lift) for name, lift in (("a", 0.06), ("b", 0))}
    (found,) = comparison.compare(groups)
    expected = stats.ttest_rel(*(group.seconds.shares for group in groups.values())).confidence_interval()
    assert (found.answer, found.people_in_both) == ("first_higher", 80)
    assert (found.low, found.high) == pytest.approx(expected)
    assert comparison.compare(groups) == [found]
    assert comparison.compare({"a": groups["a"], "b": simulated(np.ones((2, 30), bool))})[0].answer == "too_few_people"


def test_a_planted_drop_is_found_at_its_second_with_its_reason():
    attentive = np.random.default_rng(0).random((200, 30)) < np.where(np.arange(30) < 17, 0.9, 0.65)
    steepest, *others = measures.measure("ad", simulated(attentive), 0, 30).drops
    assert (steepest.second, steepest.reason, steepest.beyond_chance) == (17, "speaking", True)
    assert not any(drop.beyond_chance for drop in others)


def test_measures_worked_by_hand():
    blinking = summary("0000", ticks="0" * 15 + "55" + "0" * 23)
    group = choose([blinking, summary("0100"), summary("0011"), summary("00")]).groups[0]
    found = measures.measure("ad", group, 0, 4)
    assert (found.attentive_share, found.attentive_seconds, found.longest_run_seconds) == (0.6875, 2.75, 2.5)
    assert (found.attentive_share_while_watching, found.dropout_share, found.played_seconds) == (0.8125, 0.25, 3.5)
    assert (found.completion, found.focus_on_screen_share) == (0.75, 0.5)
    assert (found.mean_span_seconds, found.first_span_seconds, found.longest_span_seconds) == (2.2, 2.25, 2.5)
    assert (found.shifts["screen_to_away"], found.shifts["away_to_screen"]) == (0.5, 0.25)
    assert (found.never_lapsed_share, found.first_lapse_seconds) == (0.25, 2)
    scene = measures.measure("scene", group, 2, 4)
    assert (scene.exposures, scene.first_lapse_seconds) == (3, 0)
    assert measures.measure("past the end", group, 9, 12).attentive_share is None

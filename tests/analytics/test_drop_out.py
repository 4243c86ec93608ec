"""Leaving early, a second link or a shorter cut never makes an ad look better."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adheed.analytics import comparison, curves, gaze_map, measures
from adheed.analytics.comparison import Parts
from adheed.analytics.seconds import Seconds, Tick
from adheed.analytics.table import Group
from tests.support.summaries import choose, summary

LENGTH = 6
RISING_IS_BETTER = (
    "attentive_share",
    "attentive_seconds",
    "attentive_at_end_share",
    "never_lapsed_share",
    "longest_run_seconds",
    "completion",
    "played_seconds",
    "first_span_seconds",
    "longest_span_seconds",
    "focus_on_screen_share",
)


def group(letters, duration_seconds=None):
    return choose(list(map(summary, letters)), duration_seconds).groups[0]


def test_five_who_leave_after_three_seconds_do_not_beat_six_who_stay():
    left, stayed = group(["000"] * 5, 60), group(["01" * 30] * 6, 60)
    (found,) = comparison.compare({"left": left, "stayed": stayed})
    assert (found.first_share, found.second_share, found.answer) == (pytest.approx(0.05), 0.5, "second_higher")
    assert (found.first_dropout_share, found.second_dropout_share, found.dropout_answer) == (1, 0, "first_higher")
    assert (found.first_share_while_watching, found.first_attentive_seconds) == (1, 3)
    points = curves.curve(left.seconds)
    assert [(point.share, point.n_left) for point in points[2:4]] == [(1, 0), (0, 5)]
    whole = measures.measure("", left, 0, 60)
    assert (whole.attentive_share, whole.dropout_share, whole.first_lapse_seconds) == (0.05, 1, 3)
    assert (whole.drops[0].second, whole.drops[0].reason) == (3, "left")


def test_a_skippable_ad_tells_who_stayed_and_how_they_watched():
    points = curves.curve(group(["00"] * 6 + ["0..0", "0000", "0001", "000P"], 4).seconds)
    last = points[3]
    assert (points[2].n_left, points[2].n_skipped, points[2].share, points[2].share_while_watching) == (6, 1, 0.3, 1)
    assert (last.n_left, last.share, last.share_while_watching) == (6, round(2 / 9, 6), round(2 / 3, 6))


def test_cuts_of_the_same_viewings_are_equal_over_their_common_seconds():
    viewings = ["0" * (4 + number) + "1" * (26 - number) for number in range(8)]
    groups = {str(length): group([one[:length] for one in viewings], length) for length in (6, 15, 30)}
    found = comparison.compare(groups)
    assert [(one.over, one.difference, one.answer) for one in found] == [
        (f"the first {length} s", 0, "no_detectable_difference") for length in (6, 6, 15)
    ]
    assert (found[1].first_attentive_seconds, found[1].second_attentive_seconds) == (45 / 8, 7.5)
    (window,) = comparison.compare({"a": groups["15"], "b": groups["30"]}, Parts(dict.fromkeys("ab", range(10, 12))))
    assert (window.over, window.first_share) == ("10 s to 12 s", 1 / 16)


def test_a_person_counts_once_by_the_session_that_they_took_first():
    invited_first = summary("00", "p", consented_at=200.0)
    taken_first = summary("1", "p", consented_at=100.0)
    chosen = choose([invited_first, taken_first], 2)
    assert (chosen.groups[0].seconds.shares.tolist(), chosen.left_out["viewing"]) == ([0], 1)
    assert choose([invited_first, taken_first], 2, viewing="repeat").groups[0].seconds.shares.tolist() == [1]


def test_an_empty_room_plays_to_the_end_but_is_not_attentive_at_it():
    found = measures.measure("", group(["00"] * 45 + ["06"] * 105), 0, 2)
    assert (found.completion, found.attentive_at_end_share) == (1, 0.3)


def test_one_wrong_ad_time_does_not_stretch_an_ad_of_unknown_length():
    chosen = choose([summary("0000"), summary("00" + "." * 14000 + "00"), summary("." * 14000 + "0000")])
    assert (chosen.ad_seconds, chosen.length_known, chosen.left_out["quality"]) == (4, False, 1)
    reported = choose([summary("00", duration_seconds=seconds) for seconds in (6.0, 14000.0, 6.0)])
    assert (reported.ad_seconds, reported.length_known) == (6, True)


def test_neither_one_long_viewing_nor_poor_ones_make_a_panel_seem_to_leave():
    for others in ([summary("." * 30 + "000000")], [summary("0" + "P" * 600, grade="poor") for _ in range(3)]):
        chosen = choose([*(summary("000000") for _ in range(5)), *others])
        assert (chosen.ad_seconds, chosen.groups[0].seconds.shares.tolist()) == (6, [1] * 5)


def test_an_outage_among_those_who_stayed_is_a_blank_and_no_drop():
    points = curves.curve(group(["0"] * 10 + ["0P0"] * 9 + ["000"], 3).seconds)
    assert [point.share for point in points] == [1, None, 0.5]


def test_the_leaving_of_someone_never_measured_does_not_put_off_the_first_lapse():
    for unmeasured in ("PPP", "P"):
        assert measures.measure("", group(["100", "000", unmeasured], 3), 0, 3).first_lapse_seconds == 0


def test_spellings_of_a_segment_are_one_group():
    segments = [{"sex": "Male"}, {"sex": "Male"}, {"Sex": "male "}, {"sex": "Zoë"}, {"sex": "ZOE\u0308"}]
    everyone = [summary("0", segments=one) for one in segments]
    chosen = choose(everyone, split="segment.SEX")
    assert [(one.name.casefold(), len(one.people)) for one in chosen.groups] == [("male", 3), ("zoe\u0308", 2)]
    assert chosen.values["segment.sex"][0] == "Male"
    assert len(choose(everyone, filter=["segment.sex:male"]).groups[0].people) == 3


def test_an_exposure_with_no_episodes_follows_the_selection_by_the_second():
    found = measures.measure("", choose([summary("010")], without=["gaze"]).groups[0], 0, 3)
    assert (found.longest_span_seconds, found.shifts["screen_to_away"]) == (3, 0)


def stored(ticks, person):
    """From a letter a tick, as the ad clock and the rule would have it."""
    pieces = [ticks[start : start + 10] for start in range(0, len(ticks), 10)]
    seconds = [max(piece, key=piece.count) for piece in pieces]
    return summary("".join(seconds), person, ticks=ticks)


def default_figures(summaries):
    (found,) = choose(summaries, LENGTH).groups
    figures = {f"curve {point.second}": point.share for point in curves.curve(found.seconds)}
    for start, end in ((0, LENGTH), (2, 5)):
        part = measures.measure("", found, start, end)
        figures |= {f"{name} {start}": getattr(part, name) for name in RISING_IS_BETTER}
        figures[f"lapse {start}"] = math.inf if part.first_lapse_seconds is None else part.first_lapse_seconds
    for length in (3, 9):
        (pair,) = comparison.compare({"a": found, "b": group(["0" * length])})
        figures |= {f"share against {length}": pair.first_share, "seconds": pair.first_attentive_seconds}
    gaze = [gaze_map.letters(range(10 * LENGTH), np.full((10 * LENGTH, 2), 0.5))] * len(found.people)
    heatmap = gaze_map.summarise("", gaze, found.ticks == Tick.SCREEN, 0, LENGTH, {"all": (0, 0, 1, 1)})
    return figures | {"dwell": heatmap.dwell[0].seconds}


RUNS = st.lists(st.tuples(st.sampled_from("001P"), st.integers(1, 25)), min_size=1, max_size=12)
TICKS = RUNS.map(lambda runs: "".join(letter * count for letter, count in runs).ljust(10 * LENGTH, runs[-1][0]))
VIEWING = st.tuples(TICKS, st.integers(1, LENGTH)).map(lambda pair: pair[0][: 10 * pair[1]])
PANEL = st.lists(VIEWING, min_size=1, max_size=6)


@settings(max_examples=300)
@given(PANEL, st.data())
def test_removing_the_end_of_any_viewing_never_raises_a_default_figure(viewings, data):
    who = data.draw(st.integers(0, len(viewings) - 1))
    seconds = data.draw(st.integers(1, len(viewings[who]) // 10))
    cut = [ticks[: 10 * seconds] if number == who else ticks for number, ticks in enumerate(viewings)]
    before, after = (default_figures([stored(ticks, None) for ticks in panel]) for panel in (viewings, cut))
    # A blank in the curve says that too few were measured. It is no figure, so none is higher than it.
    after = {name: now for name, now in after.items() if before[name] is not None or not name.startswith("curve")}
    raised = {name: (before[name], now) for name, now in after.items() if (now or 0) > (before[name] or 0) + 1e-9}
    assert not raised


@given(PANEL, VIEWING, st.data())
def test_repeating_any_participant_changes_no_default_figure(viewings, again, data):
    everyone = [stored(ticks, f"p{number}") for number, ticks in enumerate(viewings)]
    repeated = stored(again, data.draw(st.sampled_from(everyone))["person"])
    assert default_figures([repeated | {"consented_at": 1.0}, *everyone]) == default_figures(everyone)


@pytest.mark.parametrize(
    ("viewers", "paired", "lengths"), [(20, True, (6, 30)), (60, False, (15, 30)), (40, True, (6, 15, 15, 30))]
)
def test_equal_ads_with_drop_out_and_unequal_lengths_differ_at_most_6_percent_of_the_time(viewers, paired, lengths):
    """Attention fades and 3% leave in each second, in the same way in every ad."""
    rng = np.random.default_rng(0)
    shares_differ, drop_outs_differ = [], []
    for _ in range(3000):
        habits = rng.beta(4, 1.5, (viewers, 1))
        groups = {}
        for number, length in enumerate(lengths):
            habits = habits if paired else rng.beta(4, 1.5, (viewers, 1))
            exposed = np.arange(length) < rng.geometric(0.03, (viewers, 1))
            measured = exposed & (rng.random(exposed.shape) > 0.05)
            attentive = measured & (rng.random(exposed.shape) < habits * 0.98 ** np.arange(length))
            people = (np.arange(viewers) + (0 if paired else number * viewers)).astype(str)
            seconds = Seconds(exposed, measured, attentive, np.zeros(exposed.shape, np.uint16))
            groups[str(number)] = Group("", people, seconds, None)
        found = comparison.compare(groups)
        shares_differ.append(any(one.answer != "no_detectable_difference" for one in found))
        drop_outs_differ.append(any(one.dropout_answer != "no_detectable_difference" for one in found))
    print(np.mean(shares_differ), np.mean(drop_outs_differ))
    assert 0.03 <= np.mean(shares_differ) <= 0.06
    assert np.mean(drop_outs_differ) <= 0.06

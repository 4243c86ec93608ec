import pytest
from hypothesis import given
from hypothesis import strategies as st

from adheed.measurements import Status, blank, tick_of
from adheed.verdicts.marks import Mark
from adheed.verdicts.rule import State, Verdict, hold, mark_of_second, or_rule

CLEAR, SPEAKING, NO_FRAMES = Mark.CLEAR, Mark.SPEAKING, Mark.NO_FRAMES


@pytest.mark.parametrize(
    ("ticks", "expected"),
    [
        ([SPEAKING] * 6 + [CLEAR] * 4, SPEAKING),
        ([SPEAKING] * 5 + [CLEAR] * 5, CLEAR),
        ([NO_FRAMES] * 6 + [SPEAKING] * 4, NO_FRAMES),
        ([NO_FRAMES] * 5 + [SPEAKING] * 3 + [CLEAR] * 2, SPEAKING),
        ([Mark.GAZE_OFF_SCREEN] * 2 + [Mark.HEAD_TURNED] * 4 + [CLEAR] * 4, Mark.HEAD_TURNED),
    ],
)
def test_ticks_become_a_second(ticks, expected):
    assert mark_of_second(ticks) is expected


@pytest.mark.parametrize(
    ("marks", "expected"),
    [
        ([CLEAR, CLEAR], (State.ATTENTIVE, (), None)),
        ([SPEAKING, Mark.HEAD_TURNED], (State.INATTENTIVE, (Mark.HEAD_TURNED, SPEAKING), None)),
        ([SPEAKING, Mark.STAGE_UNAVAILABLE], (State.UNMEASURED, (), Mark.STAGE_UNAVAILABLE)),
        ([Mark.PAGE_HIDDEN, NO_FRAMES], (State.INATTENTIVE, (Mark.PAGE_HIDDEN,), None)),
    ],
)
def test_or_rule(marks, expected):
    assert or_rule(marks) == expected


@given(st.lists(st.sampled_from(Mark), unique=True))
def test_only_inattention_has_reasons_and_json_keeps_everything(marks):
    verdict = Verdict(3, *or_rule(marks), final=True, exposure=2, ad="x")
    assert bool(verdict.reasons) == (verdict.state is State.INATTENTIVE)
    assert bool(verdict.cause) == (verdict.state is State.UNMEASURED)
    assert Verdict.from_json(verdict.to_json()) == verdict


def test_a_frame_is_held_for_two_ticks_and_no_more():
    rows = blank(6)
    rows["status"][1] = Status.SEEN
    assert hold(rows)["status"].tolist() == [0, 2, 2, 2, 0, 0]


def test_jitter_at_ten_frames_a_second_costs_no_frame():
    assert [tick_of(n / 10 + (0.02 if n % 2 else -0.02)) for n in range(1, 50)] == list(range(1, 50))

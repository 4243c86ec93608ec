from hypothesis import given
from hypothesis import strategies as st

from adheed.verdicts.ad_clock import AdClock, EventKind, PlayerEvent


def play(at, ad_seconds=0, ad="a"):
    return PlayerEvent(at, EventKind.PLAYING, ad, ad_seconds)


def seconds(events, until, step=None):
    """(exposure, ad second, first capture tick)"""
    clock = AdClock()
    for event in events:
        clock.add(event)
    done = [second for tick in range(step or until * 10, until * 10 + 1, step or 1) for second in clock.advance(tick)]
    return [(second.exposure, second.second, second.ticks[0]) for second in done + clock.finish()]


def test_without_a_player_seconds_count_from_the_first_frame():
    assert seconds([], 2) == [(0, 0, 0), (0, 1, 10)]


def test_a_pause_counts_nowhere_and_later_seconds_stay_aligned():
    events = [play(0), PlayerEvent(1.3, EventKind.STOPPED), play(4.3, 1.3)]
    assert seconds(events, 6) == [(1, 0, 0), (1, 1, 10), (1, 2, 50)]


def test_after_a_seek_back_the_first_viewing_counts():
    assert seconds([play(0), play(2, 0)], 5) == [(1, 0, 0), (1, 1, 10), (1, 2, 40)]


def test_skipped_seconds_are_not_exposed():
    assert seconds([play(0), play(1.2, 7)], 2) == [(1, 0, 0), (1, 7, 12)]


def test_a_replay_and_another_ad_are_new_exposures():
    events = [play(0), PlayerEvent(1, EventKind.ENDED), play(2), play(3, ad="b")]
    assert seconds(events, 4) == [(1, 0, 0), (2, 0, 20), (3, 0, 30)]


def test_a_late_event_is_placed_by_its_own_timestamp():
    clock = AdClock()
    clock.advance(4)
    clock.add(play(0))
    assert [(second.second, second.ticks[-1]) for second in clock.advance(20)] == [(0, 9), (1, 19)]


events = st.builds(PlayerEvent, st.floats(0, 20), st.sampled_from(EventKind), st.sampled_from("ab"), st.floats(0, 8))


@given(st.lists(events, max_size=12))
def test_no_second_is_counted_twice_and_small_steps_change_nothing(events):
    found = seconds(events, 21)
    assert len({(exposure, second) for exposure, second, _ in found}) == len(found)
    assert seconds(events, 21, step=7) == found

import itertools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adheed.ingest.clocks import PageClock, RtpClock
from adheed.ingest.timestamps import MAX_GAP_SECONDS, Timestamps


def repaired(stamps):
    return [seconds for seconds, _ in Timestamps(0.1).repair((stamp, None) for stamp in stamps)]


@given(st.lists(st.none() | st.floats(-1e6, 1e6) | st.floats(0, 3), min_size=1))
def test_any_timestamps_become_a_steady_timeline(stamps):
    times = repaired(stamps)
    assert (len(times), times[0]) == (len(stamps), 0)
    assert all(0 <= later - earlier <= MAX_GAP_SECONDS + 1e-6 for earlier, later in itertools.pairwise(times))


@pytest.mark.parametrize(
    ("stamps", "times"),
    [
        ([5, 5.1, 40, 5.3], [0, 0.1, 0.2, 0.3]),  # one stray
        ([0, 0.1, 0.2, 0.1, 0.2, 0.3], [0, 0.1, 0.2, 0.2, 0.2, 0.3]),  # sent twice
        ([0, None, 0.2], [0, 0.1, 0.2]),
    ],
)
def test_small_faults_shift_nothing(stamps, times):
    assert repaired(stamps) == pytest.approx(times)


def test_rtp_time_survives_a_wrap_a_step_back_and_a_jump():
    clock, start = RtpClock(), 2**32 - 9000
    frames = [(start, 100), (0, 100.3), (start + 4500, 100.4), (10**9, 100.5), (10**9 + 9000, 100.6)]
    assert [clock.capture_seconds(*frame) for frame in frames] == pytest.approx([100, 100.1, 100.05, 100.5, 100.6])


def test_an_event_lands_on_the_frame_that_was_captured_with_it_whatever_the_jitter():
    rng, rtp, page = random.Random(0), RtpClock(), PageClock()

    def arrival(sent):
        return 5000 + sent + 0.08 + rng.expovariate(1 / 0.05)

    captured = {}
    for n in range(100):
        arrived = arrival(n / 10) + 0.4 * (n == 0)  # The first keyframe is slow.
        captured[n] = rtp.capture_seconds(777 + 9000 * n, arrived)
        page.note_frame(captured[n], arrived)
        if n % 10 == 0:
            page.note_message(123 + n / 10, arrival(n / 10))
    assert page.capture_seconds(123 + 9) == pytest.approx(captured[90], abs=0.02)

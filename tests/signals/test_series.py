import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from adheed.signals import series


@given(st.lists(st.floats(-9, 9) | st.just(np.nan), min_size=1, max_size=30))
def test_windows_agree_with_plain_numpy(values):
    values = np.array(values)
    means, medians = series.mean(values, 0.3, 0.1), series.median(values, 0.2)
    for tick in range(len(values)):
        around = [v for v in values[max(tick - 3, 0) : tick + 2] if v == v]
        assert np.isclose(means[tick], np.mean(around) if around else np.nan, equal_nan=True)
        around = sorted(v for v in values[max(tick - 2, 0) : tick + 3] if v == v)
        assert np.isclose(medians[tick], around[len(around) // 2] if around else np.nan, equal_nan=True)


def test_episodes_bridge_short_breaks_and_drop_short_runs():
    active = np.array([c == "x" for c in "xxx.xx...xxxx."])
    assert "".join(".x"[int(kept)] for kept in series.episodes(active, 0.4, 0.1)) == "xxxxxx........"


def test_gaps_are_filled_from_the_nearest_tick_within_reach():
    filled = series.nearest(np.array([1, *[np.nan] * 5, 2]), 0.2)
    assert np.array_equal(filled, [1, 1, 1, np.nan, 2, 2, 2], equal_nan=True)

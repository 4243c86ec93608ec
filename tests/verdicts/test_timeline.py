import pytest

from adheed.errors import InputError
from adheed.training.simulation import Viewer
from adheed.verdicts.ad_clock import EventKind, PlayerEvent
from adheed.verdicts.device import DeviceFacts
from adheed.verdicts.timeline import MAX_TARGETS, Timeline


def test_stretches_are_found_by_any_of_their_ticks(profile):
    timeline = Timeline(DeviceFacts(), profile)
    for end in (20, 40, 60):
        timeline.set_facts(DeviceFacts(screen_cm=(end, 20)))
        timeline.log.extend_to(end)
    for ticks, starts in (((), [0, 20, 40]), ((0, 19), [0]), ((19, 20), [0, 20]), ((59, 99), [40]), ((60, 99), [])):
        assert [stretch.start for stretch in timeline.stretches(*ticks)] == starts


def test_a_late_target_changes_the_baseline_and_there_is_a_limit_to_them(profile):
    viewer = Viewer(profile)
    viewer.look(4)
    timeline = Timeline.of(viewer.clip().rows, DeviceFacts(), profile)
    assert not timeline.summary().calibrated
    for kind in (EventKind.TARGET_SHOWN, EventKind.TARGET_GONE) * MAX_TARGETS:
        timeline.add_event(PlayerEvent(3 * (kind is EventKind.TARGET_GONE), kind))
    assert timeline.summary().calibrated
    with pytest.raises(InputError, match="at most 100 targets"):
        timeline.add_event(PlayerEvent(0, EventKind.TARGET_SHOWN))

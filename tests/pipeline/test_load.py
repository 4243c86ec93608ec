"""Overload and rest, with scripted loads and timestamps."""

from contextlib import aclosing

import numpy as np
import pytest

from adheed.measurements import Status
from adheed.pipeline.grid import Thinner
from adheed.pipeline.live import LiveSession
from adheed.pipeline.load import Governor
from adheed.pipeline.pipeline import Pipeline
from adheed.pipeline.sink import Relay
from adheed.simulate import portrait
from adheed.simulate.portrait import Act
from adheed.stages import stages
from adheed.verdicts.ad_clock import EventKind, PlayerEvent
from adheed.verdicts.device import DeviceFacts
from adheed.verdicts.timeline import Timeline
from tests.support.tools import story


def run(governor, seconds, sessions, busy, streams=None, wait=0.01):
    for _ in range(2 * seconds):
        for _ in range(5 * (sessions if streams is None else streams)):
            governor.note_tick()
            governor.note_analysed(wait)
        governor.update(0.5, busy / 2, sessions)
    return governor.rate, governor.admits(sessions)


def test_rising_load_lowers_the_rate_before_it_refuses_and_falling_load_undoes_both():
    governor = Governor()
    told = [run(governor, 8, sessions, sessions / 80) for sessions in (56, 65, 70, 80, 62, 56)]
    assert told == [(10, True), (7.5, True), (7.5, False), (5, False), (7.5, True), (10, True)]


def test_a_crowd_that_is_still_connecting_counts_in_full():
    governor = Governor()
    assert run(governor, 8, sessions=20, busy=0.5) == (10, True)
    assert not governor.admits(40)


def test_a_rush_of_handshakes_is_not_taken_for_costly_video():
    governor = Governor()
    for sessions in range(3, 25, 3):  # A session costs 0.025 of the core, and its start 0.05 s.
        for _ in range(3):
            governor.note_join()
        for _ in range(5 * (sessions - 3)):
            governor.note_tick()
        governor.update(0.5, 0.5 * 0.025 * (sessions - 3) + 3 * 0.05, sessions)
        assert (governor.rate, governor.admits(sessions)) == (10, True)


def test_recordings_that_fill_the_core_are_neither_thinned_nor_a_reason_to_refuse():
    assert run(Governor(), 8, sessions=3, busy=1, streams=90) == (10, True)


def test_a_slow_face_stage_is_overload_though_the_loop_is_idle():
    assert run(Governor(), 8, sessions=20, busy=0.1, wait=0.2) == (5, False)


@pytest.mark.parametrize(("rate", "longest_step"), [(10, 1), (7.5, 2), (5, 2), (10 / 3, 3)])
def test_thinning_is_even(rate, longest_step):
    thinner = Thinner()
    kept = [tick for tick in range(7, 607) if thinner.keeps(tick, rate)]
    assert len(kept) == pytest.approx(60 * rate, abs=1)
    assert np.diff(kept).max() == longest_step


def test_a_camera_that_is_slow_already_loses_nothing():
    thinner = Thinner()
    assert all(thinner.keeps(tick, 5) for tick in range(1, 99, 2))


async def watch(engine, profile, governor, events, checking=False):
    """12 s. `events` are by the tick at which they arrive."""

    async def ignore(_):
        pass

    session = Pipeline(stages.direct(engine), Timeline(DeviceFacts(), profile))
    async with aclosing(LiveSession(session, Relay(ignore), governor, "grpc")) as live:
        live.checking = checking
        for tick, picture in portrait.pictures([(Act.WATCH, 12)]):
            if live.choose(tick / 10) is not None:
                await live.see(tick, picture)
            if tick in events:
                live.add_event(events[tick])
        return session.timeline.log.rows["status"] == Status.SEEN, await live.finish()


async def test_little_is_analysed_between_ads_and_a_late_start_loses_no_second(engine, profile):
    events = {
        0: PlayerEvent(0, EventKind.PLAYING, "a"),
        20: PlayerEvent(2, EventKind.ENDED),
        105: PlayerEvent(9, EventKind.PLAYING, "b"),
    }
    seen, outcome = await watch(engine, profile, Governor(), events)
    assert seen[:50].all()
    assert seen[51:105].sum() == 18
    assert seen[106:].all()
    assert story(outcome.verdicts) == ["ok"] * 5


@pytest.mark.parametrize(("checking", "frames"), [(False, 60), (True, 120)])
async def test_overload_thins_frames_and_keeps_verdicts_but_spares_the_camera_check(engine, profile, checking, frames):
    governor = Governor()
    run(governor, 8, 40, 1)
    seen, outcome = await watch(engine, profile, governor, {}, checking)
    assert seen.sum() == frames
    assert story(outcome.verdicts) == ["ok"] * 12

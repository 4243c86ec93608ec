"""Verdicts for scripted measurements."""

import asyncio

from adheed.pipeline import scoring
from adheed.stages.stages import DIRECT_SIGNALS
from adheed.training.simulation import Noise
from adheed.verdicts.timeline import Timeline
from tests.support.tools import story

# About what real clips have.
JITTER = Noise(
    {"yaw_degrees": 0.3, "pitch_degrees": 0.4, "iris_x": 0.001, "iris_y": 0.001, "lid_y": 0.001}
    | {"eye_open": 0.002, "mouth_open": 0.001, "mouth_width": 0.006}
)


def decide(rows, facts, profile, events=()):
    timeline = Timeline.of(rows, facts, profile, events)
    return asyncio.run(scoring.verdicts(timeline, DIRECT_SIGNALS, timeline.ad_seconds(), final=True))


def story_of(viewer, profile, events=()):
    clip = viewer.clip()
    return story(decide(clip.rows, clip.facts, profile, events))

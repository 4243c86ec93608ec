import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adheed.ingest.channel import Channel
from adheed.verdicts.device import DeviceFacts
from adheed.verdicts.timeline import Timeline


def connected(profile):
    timeline, sent = Timeline(DeviceFacts(), profile), []
    session = SimpleNamespace(set_facts=timeline.set_facts, add_event=lambda event, _: timeline.add_event(event))
    channel = Channel(session, lambda: 100.0)
    channel.attach(
        SimpleNamespace(label="adheed", on=lambda *_: None, readyState="open", bufferedAmount=0, send=sent.append)
    )
    return channel, timeline, sent


@pytest.mark.parametrize(
    ("text", "detail"),
    [
        ("{", "Invalid JSON"),
        (b"\xff", "Invalid JSON"),
        ("x" * 5000, "at most 4096 bytes"),
        ('{"type": "dance", "sent": 1}', "'beat', 'event', 'device'"),
        ('{"type": "event", "sent": 1, "at": NaN, "kind": "playing"}', "event.at"),
        ('{"type": "event", "sent": 1, "at": 1, "kind": "playing", "ad_seconds": -1}', "cannot be negative"),
        ('{"type": "device", "sent": 1, "screen_cm": [1920, 1080]}', "from 3 to 300"),
    ],
)
def test_a_bad_message_is_answered_and_the_next_still_counts(profile, text, detail):
    channel, timeline, sent = connected(profile)
    channel.receive(text)
    channel.receive('{"type": "event", "sent": 1, "at": 0.6, "kind": "hidden"}')
    (answer,) = map(json.loads, sent)
    assert answer["type"] == "error"
    assert detail in answer["detail"]
    assert [event.capture_seconds for event in timeline.events] == [pytest.approx(99.6)]


numbers = st.floats() | st.integers()
messages = st.fixed_dictionaries(
    {"type": st.sampled_from(["event", "beat", "device"]), "sent": numbers},
    optional={
        "at": numbers,
        "kind": st.sampled_from(["playing", "label"]),
        "ad": st.text(),
        "screen_cm": st.lists(numbers),
    },
)


@given(st.lists(messages.map(json.dumps) | st.text() | st.binary(), max_size=5))
def test_no_message_raises_or_lands_in_the_future(profile, texts):
    channel, timeline, _ = connected(profile)
    for text in texts:
        channel.receive(text)
    assert all(event.capture_seconds <= 100 for event in timeline.events)

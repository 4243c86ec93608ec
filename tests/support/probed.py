"""Simulated viewers, stored without a stream. Some answer thought probes."""

from adheed.measurements import FIELDS
from adheed.storage import chunks, records
from adheed.training.simulation import Viewer
from adheed.verdicts.ad_clock import EventKind, PlayerEvent


async def add_simulated(server, study, number, profile):
    """Their eyes roam while they are focused, and rest while they are not."""
    session, viewer = await server.session(study, f"simulated-{number}"), Viewer(profile, seed=number)
    events = [PlayerEvent(0, EventKind.PLAYING, "a")]
    for label in ("focused", "wandering"):
        for _ in range(10):
            viewer.look(0.3, *viewer.rng.uniform(-0.7, 0.7, 2) * (label == "focused"))
        events.append(PlayerEvent(viewer.seconds - 0.1, EventKind.PROBE, label=label))
    await store_simulated(server, session, viewer, events)


async def store_simulated(server, session, viewer, events, ticks=None, end=True):
    """As if a connection had measured the viewer, or their first `ticks`."""
    ref, rows = records.SessionRef("default", *session.split("/")[3::2]), viewer.clip().rows
    header = chunks.Header(ticks=list(range(len(rows)))[:ticks], events=events, fields=list(FIELDS))
    await server.app.data.store.commit(chunks.append(ref, header, rows))
    if end:
        await server.post(f"{session}/end", {})

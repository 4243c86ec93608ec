"""A simulated panel: scripted measurements, stored and scored as a real session's would be."""

from __future__ import annotations

import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path

import av
import cv2
import numpy as np

from adheed.application import Application
from adheed.measurements import FIELDS
from adheed.schema.roles import Role
from adheed.schema.sessions import Ending, NewSession
from adheed.schema.studies import NewAd, NewStudy, Scene, Study
from adheed.storage import chunks
from adheed.storage.records import SessionRef
from adheed.studies.access import Caller
from adheed.training.simulation import Viewer
from adheed.verdicts.ad_clock import EventKind, PlayerEvent
from adheed.verdicts.device import Device, DeviceFacts

# Each scene has its name, its seconds, and the chance in each second that a viewer lapses.
_DEMO_ADS = {
    "story": [("Opening", 6, 0.02), ("The dog", 8, 0.01), ("Logo", 6, 0.06)],
    "offer": [("Opening", 6, 0.03), ("Small print", 8, 0.3), ("Logo", 6, 0.08)],
    "story-recut": [("The dog", 8, 0.01), ("Opening", 6, 0.02), ("Logo", 6, 0.06)],
}
_DEMO_VIEWERS = 120


async def add_session(
    app: Application, caller: Caller, study: Study, number: int, lapses: Mapping[str, Sequence[float]]
) -> SessionRef:
    """`lapses` has, for each ad, the chance of a lapse in each of its seconds."""
    device = Device.MOBILE if number % 5 < 2 else Device.DESKTOP
    new = NewSession(participant=f"simulated-{number}", segments={"age": ("18-34", "35-54", "55+")[number // 3 % 3]})
    ref = caller.study(study.id).session((await app.sessions.create(caller, study.id, new, None, "")).id)
    order = (await app.sessions.consent(ref, study.consent.version, "platform")).ad_order
    viewer, events = Viewer(app.catalog.profile_of(study), device, seed=number), []
    viewer.look(2)
    for ad in order:
        start, chances = viewer.seconds, lapses[ad]
        while (second := round(viewer.seconds - start)) < len(chances):
            kind = viewer.rng.integers(5) if viewer.rng.random() < chances[second] else -1
            seconds = min(int(viewer.rng.integers(2, 5)), len(chances) - second)
            if kind < 0:
                viewer.look(1)
            elif kind < 3:
                viewer.look(seconds, 1, beyond_degrees=(25, 0), head_share=0.4 * int(kind))
            else:
                (viewer.speak if kind == 3 else viewer.yawn)(seconds)
        events += [PlayerEvent(start, EventKind.PLAYING, ad), PlayerEvent(viewer.seconds, EventKind.ENDED)]
    rows = viewer.clip().rows
    header = chunks.Header(
        ticks=list(range(len(rows))), events=events, fields=list(FIELDS), facts={0: DeviceFacts(device)}
    )
    await app.data.store.commit(chunks.append(ref, header, rows))
    await app.finalizer.end(ref, Ending.COMPLETED)
    return ref


async def demo_study(app: Application, tenant: str, viewers: int = _DEMO_VIEWERS) -> str:
    caller, ads = Caller(tenant, Role.PLATFORM), {}
    for ad, scenes in _DEMO_ADS.items():
        ends = np.cumsum([seconds for _, seconds, _ in scenes]).tolist()
        parts = [
            Scene(name=s[0], start_seconds=end - s[1], end_seconds=end) for s, end in zip(scenes, ends, strict=True)
        ]
        ads[ad] = NewAd(name=ad.replace("-", ", ").capitalize(), scenes=parts)
    study = await app.catalog.create(caller, NewStudy(name="Soap (simulated panel)", ads=ads), None)
    for ad, scenes in _DEMO_ADS.items():
        await app.ads.upload(caller, study.id, ad, _title_cards([s[0] for s in scenes for _ in range(s[1])]))
    lapses = {ad: [chance for _, seconds, chance in scenes for _ in range(seconds)] for ad, scenes in _DEMO_ADS.items()}
    for number in range(viewers):
        await add_session(app, caller, study, number, lapses)
    return study.id


async def _title_cards(titles: Sequence[str]) -> AsyncIterator[bytes]:
    """A video with a card for each second."""
    with tempfile.TemporaryDirectory() as folder:
        with av.open(file := Path(folder) / "ad.mp4", "w", options={"movflags": "faststart"}) as out:
            stream = out.add_stream("libx264", rate=1)
            stream.width, stream.height = 640, 360
            for second, title in enumerate(titles):
                image = np.full((360, 640, 3), (60 + 9 * len(title), 70, 40), np.uint8)
                cv2.putText(image, title, (50, 180), cv2.FONT_HERSHEY_SIMPLEX, 2, (255, 255, 255), 2, cv2.LINE_AA)
                cv2.putText(
                    image, f"simulated ad, {second} s", (50, 240), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (220, 220, 220)
                )
                out.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
            out.mux(stream.encode())
        yield file.read_bytes()

"""`adheed analyze` on five minutes of video, against the peer."""

from __future__ import annotations

import itertools
import os
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import av

from adheed.bench import turns
from adheed.bench.peer import environment
from adheed.bench.turns import BenchPlan, Figures
from adheed.load import clips, local
from adheed.measurements import TICKS_PER_SECOND

_FPS, _SECONDS, _KILOBITS = 30, 300, 1000


def against_peer(plan: BenchPlan) -> Iterator[Figures]:
    """CPU seconds for 5 minutes of 640×480 H.264 at 30 fps. adheed's start is counted, and the peer's is not."""
    with tempfile.NamedTemporaryFile(suffix=".mp4") as video, environment.running() as peer:
        _write(plan, Path(video.name))
        models = local.models_option(plan.models)
        ours = partial(_cpu_seconds, [*local.COMMAND, "analyze", video.name, "--provider=cpu", *models])
        peers = (partial(peer, "analyze", video.name, rate) for rate in (None, TICKS_PER_SECOND))
        yield turns.against_peer([ours, *peers], plan.rounds)


def _write(plan: BenchPlan, file: Path) -> None:
    """The clips one after another, as often as it takes. Like a webcam's recording, it has no B-frames."""
    sources = (source for _ in itertools.count() for _, source in clips.sources(plan.clips, _FPS))
    with av.open(file, "w") as container:
        stream = container.add_stream("h264", _FPS, {"preset": "veryfast", "bf": "0"}, bit_rate=1000 * _KILOBITS)
        stream.width, stream.height = clips.WIDTH, clips.HEIGHT
        for picture in itertools.islice(itertools.chain.from_iterable(sources), _FPS * _SECONDS):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture.to_i420(), "yuv420p")))
        container.mux(stream.encode(None))


def _cpu_seconds(command: list[str]) -> float:
    before = os.times()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return sum(os.times()[2:4]) - sum(before[2:4])

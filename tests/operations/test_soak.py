import asyncio
import time

import numpy as np
import psutil
import pytest

from adheed.load import clips, local, trial

MINUTES = 30


@pytest.mark.soak
@pytest.mark.timeout(60 * (MINUTES + 5))
async def test_memory_threads_and_sockets_are_flat_while_viewers_come_and_go():
    """Every half minute, six new WebRTC viewers and two by gRPC, through a remote face stage."""
    ways = [(clips.prepared([], codec, 10), count) for codec, count in (("vp8", 4), ("h264", 2), ("jpeg", 2))]
    with local.service(apart=["face"]) as (server, pids):
        end, samples, trials = time.monotonic() + 60 * MINUTES, [], []
        while time.monotonic() < end:
            trials += await asyncio.gather(*(trial.run(server, None, *way, 22) for way in ways))
            each = [
                (one.memory_info().rss / 1e6, one.num_threads(), one.num_fds()) for one in map(psutil.Process, pids)
            ]
            samples.append(each)
            print(len(samples), np.round(each).tolist(), flush=True)
    # The first third fills caches and pools.
    _, middle, last = (np.median(part, axis=0) for part in np.array_split(np.array(samples), 3))
    print(f"{sum(one.sessions for one in trials)} sessions. MB, threads, files:", middle.tolist(), last.tolist())
    assert (last[:, 0] < 1.05 * middle[:, 0]).all()
    assert (last[:, 1:] <= middle[:, 1:] + 1).all()
    assert not any(one.refused or one.failed for one in trials)
    assert np.mean([one.measured for one in trials]) >= 0.99

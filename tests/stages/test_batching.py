import asyncio

import pytest

from adheed.errors import StageUnavailableError
from adheed.stages.batching import MAX_BATCH, Batcher


async def test_jobs_from_many_sessions_share_calls_and_get_their_own_results(no_leaked_tasks):
    sizes = []

    async def double(jobs):
        sizes.append(len(jobs))
        await asyncio.sleep(0)
        return [2 * job for job in jobs]

    batcher = Batcher("face", double)
    assert await asyncio.gather(*map(batcher, range(20))) == list(range(0, 40, 2))
    assert sizes == [MAX_BATCH, 20 - MAX_BATCH]


async def test_a_failure_or_a_cancelled_caller_does_not_spoil_the_next_call(no_leaked_tasks):
    async def invert(jobs):
        await asyncio.sleep(0.01)
        return [1 / job for job in jobs]

    batcher = Batcher("face", invert)
    with pytest.raises(StageUnavailableError, match="division by zero"):
        await batcher(0)
    gone, staying = batcher(1), batcher(2)
    await asyncio.sleep(0.001)
    gone.cancel()
    assert await staying == 0.5


async def test_a_batch_waits_for_late_jobs_only_so_long(no_leaked_tasks):
    batches = []

    async def echo(jobs):
        batches.append(jobs)
        return jobs

    batcher = Batcher("face", echo, most=3, wait_seconds=0.2)
    first = batcher(1)
    await asyncio.sleep(0.01)
    assert await asyncio.gather(first, batcher(2)) == [1, 2]
    await asyncio.gather(*map(batcher, range(4)))
    assert batches == [[1, 2], [0, 1, 2], [3]]

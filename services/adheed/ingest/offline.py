"""Runs recordings through the pipeline, on all cores."""

from __future__ import annotations

import asyncio
import dataclasses
import multiprocessing
from collections.abc import Callable, Iterator, MutableSequence, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar, cast

from adheed import processes
from adheed.errors import InputError
from adheed.face import weights
from adheed.face.engine import FaceEngine
from adheed.face.picture import Picture
from adheed.face.provider import Provider
from adheed.ingest.recording import Recording, in_runs
from adheed.measurements import TICKS_PER_SECOND
from adheed.pipeline.pipeline import Outcome, Pipeline
from adheed.stages import stages
from adheed.verdicts.ad_clock import PlayerEvent
from adheed.verdicts.device import DeviceFacts
from adheed.verdicts.profile import Profile
from adheed.verdicts.timeline import Timeline

Item = TypeVar("Item")
Pictures = Iterator[tuple[int, Picture]]

_MAX_DECODER_THREADS = 4


@dataclass(frozen=True)
class Setup:
    profile: Profile
    models: Path | None = None
    provider: Provider = Provider.AUTO


@dataclass(frozen=True)
class Job:
    path: Path
    facts: DeviceFacts
    events: tuple[PlayerEvent, ...] = ()
    alter: Callable[[Pictures], Pictures] | None = None  # for simulating bad pictures


@dataclass(frozen=True)
class Analysis:
    outcome: Outcome
    timeline: Timeline
    warnings: list[str]
    damaged: bool


def analyse_all(
    jobs: Sequence[Job], setup: Setup, workers: int, progress: MutableSequence[float] | None = None
) -> Iterator[Analysis | InputError]:
    """In the order of `jobs`. `progress`, from `shared_progress`, gets the share of each that is done."""
    at_once = min(workers, len(jobs))
    threads = min(workers // max(at_once, 1), _MAX_DECODER_THREADS)
    start = setup, threads, progress or [0.0] * len(jobs)
    if at_once <= 1:
        _start(*start)
        yield from map(_run, enumerate(jobs))
        return
    weights.load(setup.models)  # so that one process downloads, and its failure is reported once
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(at_once, multiprocessing.get_context("spawn"), _start_worker, start) as pool:
        try:
            yield from pool.map(_run, enumerate(jobs))
        finally:  # On Ctrl-C the pool would wait for every file that it has begun.
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()


def shared_progress(jobs: int) -> MutableSequence[float]:
    return cast(MutableSequence[float], multiprocessing.RawArray("d", jobs))


# What a worker process was started with.
_worker: tuple[Setup, int, MutableSequence[float]]


def _start(setup: Setup, threads: int, progress: MutableSequence[float]) -> None:
    global _worker
    _worker = setup, threads, progress


def _start_worker(setup: Setup, threads: int, progress: MutableSequence[float]) -> None:
    processes.follow_parent()
    _start(setup, threads, progress)


_engine = cache(FaceEngine)


def _run(numbered: tuple[int, Job]) -> Analysis | InputError:
    (index, job), (setup, threads, progress) = numbered, _worker
    try:
        return asyncio.run(_analyse(job, setup, threads, lambda share: progress.__setitem__(index, share)))
    except InputError as error:
        return error
    finally:
        progress[index] = 1.0


async def _analyse(job: Job, setup: Setup, threads: int, report: Callable[[float], None]) -> Analysis:
    recording = Recording(job.path, threads)
    facts = dataclasses.replace(job.facts, device=job.facts.device or recording.device)
    session = Pipeline(stages.direct(_engine(setup.models, setup.provider)), Timeline(facts, setup.profile))
    for event in job.events:
        if event.capture_seconds > recording.seconds + 0.5:
            raise InputError(f"--look-here reaches {event.capture_seconds:g} s, but it has {recording.seconds:.1f} s")
        session.timeline.add_event(event)
    pictures = job.alter(recording.pictures()) if job.alter else recording.pictures()
    for run in _read_ahead(in_runs(pictures)) if threads > 1 else in_runs(pictures):
        for tick, picture in run:
            await session.see(tick, picture)
        await asyncio.sleep(0)  # Nothing else here suspends, and Ctrl-C arrives as a cancellation.
        report(min(tick / TICKS_PER_SECOND / (recording.seconds + 1), 1))
    outcome = await session.outcome()
    if job.events and not outcome.summary.calibrated:
        recording.warnings.append("no open eyes were seen during --look-here, so it is uncalibrated")
    summary = dataclasses.replace(outcome.summary, device_inferred=job.facts.device is None)
    return Analysis(Outcome(outcome.verdicts, summary), session.timeline, recording.warnings, recording.damaged)


def _read_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Decodes the next run while this one is measured."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item

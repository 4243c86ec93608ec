"""What a lower frame rate does to verdicts."""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

from adheed.bench.turns import BenchPlan, Figures
from adheed.errors import InputError
from adheed.ingest import offline
from adheed.load import local
from adheed.pipeline.grid import Thinner
from adheed.pipeline.load import RATES
from adheed.processes import cores
from adheed.verdicts import profile
from adheed.verdicts.device import DeviceFacts
from adheed.verdicts.marks import Mark


def measure(plan: BenchPlan) -> Iterator[Figures]:
    """Seconds that keep the verdict they get when every frame, up to 30 a second, goes through the mesh."""
    if not plan.clips:
        raise InputError("rates needs recordings of real people")
    command = [sys.executable, "-m", "adheed.bench.full_rate", "analyze", "--jobs=1", "--format=jsonl"]
    command += [*local.models_option(plan.models), "--", *map(str, plan.clips)]
    lines = subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout.splitlines()
    full = {(one["source"], one["second"]): one for one in map(json.loads, lines)}
    for rate in RATES:
        jobs = [offline.Job(clip, DeviceFacts(), alter=partial(_thinned, rate)) for clip in plan.clips]
        results, pairs = offline.analyse_all(jobs, offline.Setup(profile.load(), plan.models), cores()), []
        for clip, result in zip(plan.clips, results, strict=True):
            if isinstance(result, InputError):
                raise InputError(f"{clip}: {result}")
            pairs += [(v, full[key]) for v in result.outcome.verdicts if (key := (str(clip), v.second)) in full]
        same = [(ours, theirs) for ours, theirs in pairs if ours.state == theirs["state"]]
        spoke = [(Mark.SPEAKING in ours.reasons, Mark.SPEAKING.word in theirs["reasons"]) for ours, theirs in pairs]
        yield {
            "frames_a_second": str(rate),
            "seconds": len(pairs),
            "percent_same_state": 100 * len(same) / len(pairs),
            "and_reasons": 100 * sum(v.to_json()["reasons"] == other["reasons"] for v, other in same) / len(pairs),
            "speech_added": spoke.count((True, False)),
            "speech_lost": spoke.count((False, True)),
            "speech_kept": spoke.count((True, True)),
        }


def _thinned(rate: float, pictures: offline.Pictures) -> offline.Pictures:
    thinner = Thinner()
    return ((tick, picture) for tick, picture in pictures if thinner.keeps(tick, rate))

"""Finds the most sessions that a server holds: up from a few, then by halves between a pass and a failure."""

from __future__ import annotations

import math
import time
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from adheed.errors import InputError
from adheed.load.trial import MAX_LAG_SECONDS, Trial

_FIRST, _GROWTH = 8, 2.5
_CLOSE_ENOUGH = 0.06  # The machine's noise is larger than any finer answer.


def capacity(trials: Sequence[Trial]) -> int:
    return max((trial.sessions for trial in trials if trial.passed), default=0)


def next_count(trials: Sequence[Trial], most: int) -> int | None:
    """None when the answer is found."""
    good = capacity(trials)
    bad = min((trial.sessions for trial in trials if trial.sessions > good), default=None)
    if bad is None:
        return min(max(round(good * _GROWTH), _FIRST), most) if good < most else None
    return (good + bad) // 2 if bad - good > max(1, _CLOSE_ENOUGH * good) else None


async def search(run: Callable[[int], Awaitable[Trial]], most: int, seconds: float) -> list[Trial]:
    """Begins no further trial after `seconds`."""
    trials, deadline = list[Trial](), time.monotonic() + seconds
    while (count := next_count(trials, most)) and (not trials or time.monotonic() < deadline):
        trials.append(await run(count))
    return trials


def megabytes_per_session(trials: Sequence[Trial]) -> float | None:
    """From the first trial to the fullest. Not the others: a process keeps memory that it once had."""
    first, fullest = trials[0], max(trials, key=lambda trial: trial.admitted)
    more = fullest.admitted - first.admitted
    return (fullest.megabytes - first.megabytes) / more if more else None


def plot(trials: Sequence[Trial], file: Path) -> None:
    from matplotlib.figure import Figure

    ordered = sorted(trials, key=lambda trial: trial.sessions)
    sessions, figure = [trial.sessions for trial in ordered], Figure((9, 6), layout="constrained")
    panels: dict[str, list[float]] = {
        "p99 verdict lag, s": [min(trial.lag_p99_seconds, 3 * MAX_LAG_SECONDS) for trial in ordered],
        "measured seconds, %": [100 * trial.measured for trial in ordered],
        "sessions admitted": [trial.admitted for trial in ordered],
        "frames analysed a second": [trial.analysed_per_second for trial in ordered],
        "server CPU, ms a session-second": [trial.cpu_ms if trial.admitted else math.nan for trial in ordered],
        "server memory, MB": [trial.megabytes for trial in ordered],
    }
    for axes, (title, values) in zip(figure.subplots(2, 3).flat, panels.items(), strict=True):
        axes.plot(sessions, values, color="lightgrey", zorder=1)
        axes.scatter(sessions, values, c=["tab:blue" if trial.passed else "tab:red" for trial in ordered])
        axes.set(title=title, xlabel="sessions offered", xlim=0, ylim=(0, 1.1 * max([1.0, *values])))
    figure.axes[0].axhline(MAX_LAG_SECONDS, color="grey", linestyle="--")
    figure.suptitle(f"{capacity(trials)} sessions passed. Red: late, unmeasured or refused")
    try:
        figure.savefig(file)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot write the plot to {file}: {error}") from error

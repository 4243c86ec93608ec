"""Prints verdicts to standard output, and progress to standard error."""

from __future__ import annotations

import csv
import dataclasses
import itertools
import json
import sys
from collections.abc import Iterator, MutableSequence, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from adheed.cli.options import Format
from adheed.datasets.tables import cell
from adheed.verdicts.rule import State, Verdict
from adheed.verdicts.timeline import Summary

if TYPE_CHECKING:
    from rich.console import Console

_COLUMNS = ["source", "second", "state", "reasons", "cause", "final", *(f.name for f in dataclasses.fields(Summary))]
_STYLES = {State.ATTENTIVE: "green", State.INATTENTIVE: "red", State.UNMEASURED: "bright_black"}
_BLOCKS = {State.ATTENTIVE: "#", State.INATTENTIVE: "x", State.UNMEASURED: "?"}


@cache
def _console() -> Console:
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def printable(text: str) -> str:
    """A file's name can hold control characters, or bytes that are no text at all."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def warn(source: str, message: object) -> None:
    print(f"adheed: {printable(source)}: {message}", file=sys.stderr)


class Printer:
    def __init__(self, form: Format) -> None:
        self._form, self._started = form, False

    def live(self, source: str, verdict: Verdict) -> None:
        if self._form is Format.TIMELINE:
            _console().print(
                f"{printable(source)}  {_clock(verdict.second)}  {verdict.words}", style=_STYLES[verdict.state]
            )
        else:
            self._records(source, [verdict], {})

    def final(self, source: str, verdicts: Sequence[Verdict], summary: Summary) -> None:
        if self._form is Format.TIMELINE:
            _timeline(printable(source), verdicts, summary)
        else:
            self._records(source, verdicts, dataclasses.asdict(summary))

    def _records(self, source: str, verdicts: Sequence[Verdict], more: dict[str, object]) -> None:
        records = ({"source": source} | verdict.to_json() | more for verdict in verdicts)
        if self._form is Format.JSONL:
            sys.stdout.writelines(json.dumps(record) + "\n" for record in records)
        else:
            writer = csv.DictWriter(sys.stdout, _COLUMNS, lineterminator="\n")
            if not self._started:
                writer.writeheader()
            writer.writerows({column: cell(value) for column, value in record.items()} for record in records)
        self._started = True
        sys.stdout.flush()


def _timeline(source: str, verdicts: Sequence[Verdict], summary: Summary) -> None:
    from rich.text import Text

    console, states = _console(), [verdict.state for verdict in verdicts]
    attentive, unmeasured = states.count(State.ATTENTIVE), states.count(State.UNMEASURED)
    measured = len(states) - unmeasured
    share = (
        f"attentive in {attentive} of {measured} measured seconds ({attentive / measured:.0%})"
        if measured
        else "nothing measured"
    )
    console.print(f"\n{source}: {share}" + f", {unmeasured} unmeasured" * bool(unmeasured), style="bold")
    notes = [
        f"{summary.device}{' (inferred; --device sets it)' * summary.device_inferred}",
        f"camera {summary.camera}",
        "calibrated" if summary.calibrated else "uncalibrated",
        *["a second face was seen"] * summary.second_face,
        f"model {summary.model_version}, profile {summary.profile_version}",
    ]
    console.print("  " + ", ".join(notes), style="dim")
    for start in range(0, len(states), 60):
        blocks = [(_BLOCKS[state], _STYLES[state]) for state in states[start : start + 60]]
        console.print(Text.assemble(f"  {_clock(start)}  ", *blocks))
    for words, run in itertools.groupby(verdicts, lambda verdict: verdict.words):
        first, *rest = run
        console.print(
            f"  {_clock(first.second)}-{_clock(first.second + len(rest) + 1)}  {words}", style=_STYLES[first.state]
        )


def _clock(second: int) -> str:
    return f"{second // 60:02}:{second % 60:02}"


@contextmanager
def progress_bar(title: str, shares: MutableSequence[float]) -> Iterator[None]:
    """On a terminal, shows the mean of `shares` as other processes fill them in."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console, RenderableType
    from rich.live import Live
    from rich.progress import Progress

    bar = Progress()
    task = bar.add_task(title, total=len(shares))

    def render() -> RenderableType:
        bar.update(task, completed=sum(shares))
        return bar

    with Live(console=Console(stderr=True), get_renderable=render, transient=True, redirect_stdout=sys.stdout.isatty()):
        yield

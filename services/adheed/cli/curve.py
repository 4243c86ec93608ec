"""`adheed curve`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from adheed.errors import InputError


class CurveFormat(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"


def curve(
    files: Annotated[
        list[Path], typer.Argument(metavar="VERDICTS.jsonl...", help="From `adheed analyze --format jsonl`.")
    ],
    form: Annotated[CurveFormat, typer.Option("--format", case_sensitive=False)] = CurveFormat.CSV,
) -> None:
    """An attention curve from verdicts, with each `source` as one viewer. Only final verdicts count."""
    import numpy as np

    from adheed import tables
    from adheed.analytics import curves, table
    from adheed.measurements import MAX_SESSION_SECONDS
    from adheed.verdicts.rule import State, Verdict

    viewers: dict[str, dict[int, Verdict]] = {}
    for file in files:
        try:
            lines = file.read_text("utf-8-sig").split("\n")
        except (OSError, ValueError) as error:
            raise InputError(f"{file}: {getattr(error, 'strerror', 'it is not UTF-8 text')}") from error
        for number, line in ((number, line) for number, line in enumerate(lines, 1) if line.strip()):
            try:
                verdict = Verdict.from_json(
                    {"final": True, "reasons": []}
                    | (fields := {k: v for k, v in json.loads(line).items() if v is not None})
                )
                source, second = str(fields["source"]), verdict.second
                if type(second) is not int or not 0 <= second < MAX_SESSION_SECONDS:
                    raise ValueError(f"second is {second!r}, and not a whole number below {MAX_SESSION_SECONDS}")
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise InputError(
                    f"{file}, line {number}: it is not a verdict with a source, second and state ({error})"
                ) from error
            if verdict.final and viewers.setdefault(source, {}).setdefault(second, verdict) != verdict:
                raise InputError(f"{file}, line {number}: {source} has two different verdicts for second {second}")
    if not viewers:
        raise InputError("there are no final verdicts")

    shape = len(viewers), 1 + max(max(verdicts) for verdicts in viewers.values())
    seconds = table.Seconds(
        np.zeros(shape, bool), np.zeros(shape, bool), np.zeros(shape, bool), np.zeros(shape, np.uint16)
    )
    for row, verdicts in enumerate(viewers.values()):
        for second, verdict in verdicts.items():
            seconds.exposed[row, second], seconds.measured[row, second] = True, verdict.state is not State.UNMEASURED
            seconds.attentive[row, second] = verdict.state is State.ATTENTIVE
            seconds.reasons[row, second] = sum(1 << reason for reason in set(verdict.reasons) if reason.fired)
    rows = [point.flat() for point in curves.curve(seconds)]
    if form is CurveFormat.CSV:
        print(tables.write(rows), end="")
    else:
        print(*map(json.dumps, rows), sep="\n")

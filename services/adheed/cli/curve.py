"""`adheed curve`."""

import json
import re
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from adheed.errors import InputError


class CurveFormat(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"


def curve(
    files: Annotated[
        list[Path], typer.Argument(metavar="VERDICTS...", help="From `adheed analyze --format jsonl`, or csv.")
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
    ads = set()
    for file in files:
        for number, given in _records(file):
            try:
                fields = {"final": True, "reasons": []} | {k: v for k, v in given.items() if v is not None}
                verdict, source = Verdict.from_json(fields), str(fields["source"])
                if type(second := verdict.second) is not int or not 0 <= second < MAX_SESSION_SECONDS:
                    raise ValueError(f"second is {second!r}, and not a whole number below {MAX_SESSION_SECONDS}")
                if verdict.final not in (True, False):
                    raise ValueError(f"final is {verdict.final!r}, and not true or false")
                ads.add(verdict.ad)
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                why = f"{str(error).lower()} is missing, or is no reason" if isinstance(error, KeyError) else error
                raise InputError(
                    f"{file}, line {number}: it is not a verdict with a source, second and state ({why})"
                ) from error
            if len(ads) > 1 and len(ads - {""}) > 1:
                raise InputError(f"{file}, line {number}: ad is {verdict.ad!r}, a second one; give one ad's verdicts")
            if verdict.final and viewers.setdefault(source, {}).setdefault(second, verdict) != verdict:
                raise InputError(f"{file}, line {number}: {source} has two different verdicts for second {second}")
    if not viewers:
        raise InputError("there are no final verdicts")

    shape = len(viewers), 1 + max(max(verdicts) for verdicts in viewers.values())
    if shape[0] * shape[1] > table.MAX_SECONDS:
        raise InputError(f"{shape[0]:,} viewers of {shape[1]:,} s are over the limit of {table.MAX_SECONDS:,} seconds")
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


def _records(file: Path) -> Iterator[tuple[int, Any]]:
    """Each line's number and fields. In a study's `seconds` table, a viewer is one exposure of a session."""
    from adheed import tables
    from adheed.measurements import MAX_SESSION_SECONDS
    from adheed.verdicts.rule import State

    content = tables.content_of(file)
    if re.match(rb"\W*(\{|\Z)", content):
        for number, line in enumerate(tables.lines(content, str(file)), 1):
            try:
                yield from [(number, json.loads(line))] if line.strip() else ()
            except json.JSONDecodeError as error:
                raise InputError(f"{file}, line {number}: each line must be one JSON object ({error.msg})") from error
        return
    table = tables.Table(content, str(file), [("source", "session"), "second", "state"])
    states = {state.value for state in State}
    viewer = ["source"] if "source" in table.columns else ["session", "exposure"]
    for row in table:
        second = row.number("second", 0, MAX_SESSION_SECONDS)
        fields = {
            "source": " ".join([row.id(viewer[0]), *map(row.get, viewer[1:])]),
            "ad": row.get("ad"),
            "second": int(second) if second.is_integer() else second,
            "state": row.choice("state", states),
            "reasons": row.get("reasons").split(),
            "final": "final" not in table.columns or row.flag("final"),
        }
        yield row.line, fields

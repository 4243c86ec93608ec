"""`adheed curve`."""

import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from adheed import text_files
from adheed.errors import InputError

if TYPE_CHECKING:
    from adheed.verdicts.rule import Verdict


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
    from adheed.analytics import curves
    from adheed.analytics.seconds import MAX_SECONDS, Seconds, likely_length
    from adheed.datasets import tables

    viewers = _viewers(files)
    length = likely_length(Counter(second for verdicts in viewers for second in verdicts), len(viewers))
    viewers = [verdicts for verdicts in viewers if min(verdicts) < length]
    if not viewers:
        raise InputError("there are no final verdicts from the start of an ad")
    if len(viewers) * length > MAX_SECONDS:
        raise InputError(f"{len(viewers):,} viewers of {length:,} s are over the limit of {MAX_SECONDS:,} seconds")
    seconds = Seconds.blank((len(viewers), length))
    for row, verdicts in enumerate(viewers):
        for second, verdict in verdicts.items():
            if second < length:
                seconds.put((row, second), verdict.state, verdict.reasons)
    rows = [point.flat() for point in curves.curve(seconds)]
    if form is CurveFormat.CSV:
        print(tables.write(rows), end="")
    else:
        print(*map(json.dumps, rows), sep="\n")


def _viewers(files: list[Path]) -> list[dict[int, "Verdict"]]:
    """Each viewer's final verdicts, by second. Of a participant who has several viewings, the earliest counts."""
    viewers: dict[str, dict[int, Verdict]] = {}
    viewings: dict[str, dict[str, str]] = {}  # by participant: each source, and when its session was consented to
    ads = set()
    for file in files:
        for number, given in _records(file):
            where = f"{file}, line {number}"
            source, verdict = _verdict(given, where)
            if verdict.ad:
                ads.add(verdict.ad)
            if len(ads) > 1:
                raise InputError(f"{where}: ad is {verdict.ad!r}, a second one; give one ad's verdicts")
            if participant := given.get("participant"):
                viewings.setdefault(str(participant), {})[source] = str(given.get("consented_at", ""))
            if verdict.final and viewers.setdefault(source, {}).setdefault(verdict.second, verdict) != verdict:
                raise InputError(f"{where}: {source} has two different verdicts for second {verdict.second}")
    repeats = {source for own in viewings.values() for source in sorted(own, key=own.__getitem__)[1:]}
    return [verdicts for source, verdicts in viewers.items() if source not in repeats]


def _verdict(given: Any, where: str) -> tuple[str, "Verdict"]:
    from adheed.measurements import MAX_SESSION_SECONDS
    from adheed.verdicts.rule import Verdict

    try:
        fields = {"final": True, "reasons": []} | {name: value for name, value in given.items() if value is not None}
        verdict = Verdict.from_json(fields)
        if type(verdict.second) is not int or not 0 <= verdict.second < MAX_SESSION_SECONDS:
            raise ValueError(f"second is {verdict.second!r}, and not a whole number below {MAX_SESSION_SECONDS}")
        if verdict.final not in (True, False):
            raise ValueError(f"final is {verdict.final!r}, and not true or false")
        if not isinstance(verdict.ad, str):
            raise ValueError(f"ad is {verdict.ad!r}, and not text")
        return str(fields["source"]), verdict
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        why = f"{str(error).lower()} is missing, or is no reason" if isinstance(error, KeyError) else error
        raise InputError(f"{where}: it is not a verdict with a source, second and state ({why})") from error


def _records(file: Path) -> Iterator[tuple[int, Any]]:
    """Each line's number and fields. In a study's `seconds` table, a viewer is one exposure of a session."""
    from adheed.datasets import tables
    from adheed.measurements import MAX_SESSION_SECONDS
    from adheed.verdicts.rule import State

    content = text_files.read_bytes(file)
    if re.match(rb"\W*(\{|\Z)", content):
        for number, line in enumerate(io.StringIO(text_files.decode(content, str(file)), newline=None), 1):
            try:
                if line.strip():
                    yield number, json.loads(line)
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
            "participant": row.get("participant"),
            "consented_at": row.get("consented_at"),
            "ad": row.get("ad"),
            "second": int(second) if second.is_integer() else second,
            "state": row.choice("state", states),
            "reasons": row.get("reasons").split(),
            "final": "final" not in table.columns or row.flag("final"),
        }
        yield row.line, fields

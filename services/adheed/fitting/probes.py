"""Tables of thought probes: making one from gaze files, and reading one to learn from."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from adheed import tables
from adheed.errors import InputError
from adheed.fitting import gaze_files
from adheed.wandering import events, features
from adheed.wandering.choices import FeatureSet, Method
from adheed.wandering.detector import MAX_FEATURES
from adheed.wandering.features import Box
from adheed.wandering.validation import Probes

WINDOW = "window_seconds"  # A study's table has it. It describes the features, and is not one.
_LABELS = dict.fromkeys(("1", "1_0", "1_00", "yes", "true", "wandering"), True)
_LABELS |= dict.fromkeys(("0", "0_0", "0_00", "no", "false", "focused"), False)


def with_features(
    path: Path,
    screen: gaze_files.Screen,
    method: Method,
    sets: Collection[FeatureSet],
    areas: Mapping[str, Box],
    seconds: float,
) -> Iterator[dict[str, object]]:
    """Each row of a table that names gaze files, with the features of its window. Its other columns are context."""
    load, rows = lru_cache(1)(partial(gaze_files.read, screen=screen)), tables.read(path, ["file"])
    if not rows:
        raise InputError(f"{path}: it has no rows")
    for row in rows:
        found = load(path.parent / row.text("file").replace("\\", "/"))
        if row.cells.get("end_s"):
            if not isinstance(found, events.Gaze):
                raise row.error("end_s needs a file of samples; a list of fixations is one window")
            end = row.number("end_s", 0, found.seconds.max(initial=0) + 1)
            found = found.between(end - seconds, end)
        fixations = events.detect(found, method) if isinstance(found, events.Gaze) else found
        # Negative context must stay a number, where text would be guarded against spreadsheets.
        signed = {
            name: row.number_or_nan(name)
            for name, cell in row.cells.items()
            if cell[:1] in "+-" and row.has_number(name)
        }
        context: dict[str, object] = {
            name: signed.get(name, cell) for name, cell in row.cells.items() if name != "end_s"
        }
        yield context | dict(features.of(fixations, sets, areas))


def read(
    path: Path, label: str, person: str, use: Sequence[str], ignore: Sequence[str]
) -> tuple[Probes, list[str], int | None]:
    """The probes, the columns left out as having no numbers or only one, and the window if the table gives it."""
    label, person = tables.word(label), tables.word(person)
    rows = tables.read(path, (label, person))
    if not rows:
        raise InputError(f"{path}: it has no probes")
    columns = list(rows[0].cells)
    unwanted = {label, person, WINDOW, *_matching(path, columns, ignore)}
    wanted = [name for name in (_matching(path, columns, use) if use else columns) if name not in unwanted]
    numeric = [name for name in wanted if any(row.has_number(name) for row in rows)]
    values = {name: np.array([row.number_or_nan(name) for row in rows]) for name in numeric}
    values = {name: column for name, column in values.items() if np.nanmin(column) < np.nanmax(column)}
    if not 0 < len(values) <= MAX_FEATURES:
        raise InputError(f"{path}: it has {len(values)} columns of numbers that vary; it needs 1 to {MAX_FEATURES}")
    for row in rows:
        if tables.word(row.text(label)) not in _LABELS or row.text(label).startswith(("-", "−")):
            raise row.error(f"{label} is {row.text(label)!r}; it must be 1 or 0, yes or no, or true or false")
    labels = np.array([_LABELS[tables.word(row.text(label))] for row in rows])
    people = np.array([" ".join(row.text(person).casefold().split()) for row in rows])
    probes = Probes(list(values), np.column_stack(list(values.values())), labels, people)
    try:
        probes.check()
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    windows = {row.number(WINDOW, 2, 120) for row in rows} if WINDOW in columns else set()
    if len(windows) > 1:
        raise InputError(f"{path}: it mixes windows of {min(windows):g} and {max(windows):g} s")
    return probes, [name for name in wanted if name not in values], math.ceil(windows.pop()) if windows else None


def _matching(path: Path, columns: Sequence[str], patterns: Sequence[str]) -> list[str]:
    """A name that matches nothing is refused: a column that was meant to be left out could give the label away."""
    found = []
    for pattern in (one for several in patterns for one in several.split(",")):
        plain = "*".join(map(tables.word, pattern.split("*")))
        if not (matches := [name for name in columns if fnmatchcase(name, plain)]):
            raise InputError(f"{path}: it has no column {pattern!r}")
        found += matches
    return list(dict.fromkeys(found))

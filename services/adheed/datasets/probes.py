"""Tables of thought probes: making one from gaze files, and reading one to learn from."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import compress, islice
from pathlib import Path

import numpy as np

from adheed.datasets import gaze_files, tables
from adheed.datasets.folder import Folder
from adheed.errors import InputError
from adheed.spelling import folded
from adheed.wandering import events, features
from adheed.wandering.choices import FeatureSet, Method
from adheed.wandering.detector import MAX_FEATURES
from adheed.wandering.features import Box
from adheed.wandering.session import ANSWERS
from adheed.wandering.validation import MAX_ROWS, LabelledProbes

WINDOW = "window_seconds"  # A study's table has it. It describes the features, and is not one.
_FIRST_ROWS = 50  # Enough to refuse most tables that are too wide, without reading all.


def with_features(
    path: Path,
    screen: gaze_files.Screen,
    method: Method,
    sets: Collection[FeatureSet],
    areas: Mapping[str, Box],
    seconds: float,
) -> list[dict[str, object]]:
    """Each row of a table that names gaze files, with the features of its window. Its other columns are context."""
    table = tables.read(path, ["file"])
    folder = Folder(path)
    by_file: dict[Path, list[tables.Row]] = {}
    if "end_s" not in table.columns and (ends := table.columns.keys() & {"end", "end_ms"}):
        raise InputError(f"{path}: it has {min(ends)}; a window's end must be in the column end_s, in seconds")
    for row in _rows(table, "rows"):
        by_file.setdefault(folder.file(row), []).append(row)
    done = {}
    for file, rows in by_file.items():
        whole = gaze_files.read(file, screen)
        for row in rows:
            found = _window(row, whole, seconds, len(rows))
            fixations = events.detect(found, method) if isinstance(found, events.Gaze) else found
            done[row.line] = _context(row) | dict(features.of(fixations, sets, areas))
    return [done[line] for line in sorted(done)]


def _window(
    row: tables.Row, whole: events.Gaze | events.Fixations, seconds: float, rows_of_file: int
) -> events.Gaze | events.Fixations:
    if not isinstance(whole, events.Gaze):
        if row.get("end_s"):
            raise row.error("end_s needs a file of samples; a list of fixations is one window")
        return whole
    if row.get("end_s"):
        end = row.seconds("end_s", whole.seconds[-1:].sum() + 1)
        return whole.between(end - seconds, end)
    if rows_of_file > 1:
        raise row.refusal("file", f", as in {rows_of_file} rows in all; each of them needs its end_s")
    return whole


def _context(row: tables.Row) -> dict[str, object]:
    """Numbers take the output's decimal point. Negative ones as text would be guarded against spreadsheets."""
    context: dict[str, object] = {}
    for name, cell in row.cells.items():
        number = row.any_number(name) if cell.startswith(("-", "−")) or "," in cell else None
        context[name] = cell if number is None else number
    context.pop("end_s", None)
    return context


def _rows(table: tables.Table, what: str) -> Iterator[tables.Row]:
    count = sum(1 for _ in islice(table, MAX_ROWS + 1))
    if not count:
        raise InputError(f"{table.name}: it has no {what}")
    if count > MAX_ROWS:
        raise InputError(f"{table.name}: it has too many {what}; the limit is {MAX_ROWS:,}")
    return iter(table)


def read(
    path: Path, label: str, person: str, use: Sequence[str], ignore: Sequence[str]
) -> tuple[LabelledProbes, list[str], int | None]:
    """The probes, the columns left out as having no numbers or only one, and the window if the table gives it."""
    label = tables.word(label)
    person = tables.word(person)
    table = tables.read(path, (label, person))
    columns = list(table.columns)
    unwanted = {label, person, WINDOW, *_matching(path, columns, ignore)}
    wanted = [name for name in (_matching(path, columns, use) if use else columns) if name not in unwanted]
    labels = []
    people = []
    spellings: dict[str, str] = {}
    windows = set()
    for row in _rows(table, "probes"):
        said = tables.word(row.text(label))
        labels.append(ANSWERS[said] if said in ANSWERS else row.flag(label))
        name = row.id(person)
        people.append(spellings.setdefault(tables.loose(name), folded(name)))
        if WINDOW in table.columns:
            windows.add(row.number(WINDOW, 2, 120))
    for most_rows in (_FIRST_ROWS, None):
        values = table.numbers(wanted, text_allowed=True, most_rows=most_rows) if wanted else np.zeros((1, 0))
        vary = np.fmin.reduce(values) < np.fmax.reduce(values)
        if vary.sum() > MAX_FEATURES or not (most_rows or vary.any()):
            raise InputError(f"{path}: it has {vary.sum()} columns of numbers that vary; it needs 1 to {MAX_FEATURES}")
    names = list(compress(wanted, vary))
    probes = LabelledProbes(names, values.compress(vary, axis=1), np.array(labels), np.array(people))
    try:
        probes.check()
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if len(windows) > 1:
        raise InputError(f"{path}: it mixes windows of {min(windows):g} and {max(windows):g} s")
    return probes, list(compress(wanted, ~vary)), math.ceil(windows.pop()) if windows else None


def _matching(path: Path, columns: Sequence[str], patterns: Sequence[str]) -> list[str]:
    """A name that matches nothing is refused: a column that was meant to be left out could give the label away."""
    found = []
    for pattern in (one for several in patterns for one in several.split(",")):
        plain = "*".join(map(tables.word, pattern.split("*")))
        if not (matches := [name for name in columns if fnmatchcase(name, plain)]):
            raise InputError(f"{path}: it has no column {pattern!r}")
        found += matches
    return list(dict.fromkeys(found))

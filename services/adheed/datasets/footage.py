"""Reads labels files, and measures the footage that they name."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from adheed import text_files
from adheed.datasets import spoil, tables
from adheed.datasets.folder import Folder
from adheed.errors import InputError
from adheed.ingest.offline import Analysis, Job
from adheed.measurements import MAX_SESSION_SECONDS, TICKS_PER_SECOND, Measurements, blank, rows_of
from adheed.schema.results import SessionMeasurements
from adheed.signals import labels
from adheed.training.data import Aimed, Clip, Footage, Span
from adheed.verdicts.ad_clock import EventKind, PlayerEvent
from adheed.verdicts.device import Device, DeviceFacts

Analyse = Callable[[Sequence[Job]], Iterable[Analysis | InputError]]


class Kind(Enum):
    """A labels file's kind, by the columns that it has besides `file` and `person`."""

    SPANS = ("start_s", "end_s", "behaviour")
    HEAD_POSES = ("pan_deg", "tilt_deg")
    SCREEN_DOTS = ("x_norm", "y_norm")
    STILLS = ("behaviour",)
    LENS = ("looking_at_camera",)


_NOT_GROUPS = {"file", "person", "device", *(column for kind in Kind for column in kind.value)}
_TIMES = {"start", "end", "from", "begin", "onset", "starttime", "endtime"}  # Spans, in an unknown unit.
_DEVICES = {device.value: device for device in Device}


@dataclass(frozen=True, slots=True)
class Label:
    kind: Kind
    path: Path
    person: str
    device: Device
    groups: dict[str, str]
    behaviour: str = ""
    numbers: tuple[float, float] = (0, 0)  # start and end, or x and y


def read_labels(path: Path) -> list[Label]:
    table = tables.read(path, ("file", "person"))
    folder = Folder(path)
    people: dict[str, str] = {}
    kind = next((kind for kind in Kind if set(kind.value) <= table.columns.keys()), None)
    if kind is None:
        raise InputError(f"{path}: it needs the columns {'; or '.join(', '.join(kind.value) for kind in Kind)}")
    times = [name for name in table.columns if name.partition("_")[0] in _TIMES]
    if kind is Kind.STILLS and times:
        raise InputError(f"{path}: it has {' and '.join(times)}; spans need the columns start_s and end_s, in seconds")
    found = []
    for row in table:
        # One person in two spellings would be fitted on and scored at once.
        person = people.setdefault(tables.loose(row.id("person")), row.id("person"))
        found.append(_label(kind, row, folder.file(row), person))
    if not found:
        raise InputError(f"{path}: it has no labels")
    return found


def _label(kind: Kind, row: tables.Row, file: Path, person: str) -> Label:
    numbers = (0.0, 0.0)
    if kind is Kind.SPANS:
        numbers = row.seconds("start_s", MAX_SESSION_SECONDS), row.seconds("end_s", MAX_SESSION_SECONDS)
        if numbers[1] <= numbers[0]:
            raise row.error(f"end_s is {numbers[1]:g}, which is not after start_s, {numbers[0]:g}")
    elif kind is Kind.HEAD_POSES:  # The labels' positive is left and up; ours is right and down.
        numbers = -row.number("pan_deg", -180, 180), -row.number("tilt_deg", -90, 90)
    elif kind is Kind.SCREEN_DOTS:
        numbers = row.number("x_norm", 0, 1), row.number("y_norm", 0, 1)
    behaviour = row.choice("behaviour", labels.BEHAVIOURS) if "behaviour" in kind.value else ""
    if kind is Kind.LENS:
        behaviour = "on_screen" if row.flag("looking_at_camera") else "off_screen"
    device = _DEVICES[row.choice("device", _DEVICES)] if "device" in row.table.columns else Device.DESKTOP
    groups = {column: row.get(column) for column in row.table.columns if column not in _NOT_GROUPS}
    return Label(kind, file, person, device, groups, behaviour, numbers)


def unlicensed(sources: Path) -> set[Path]:
    """The files that a table of sources does not mark as openly licensed."""
    table = tables.read(sources, ("file", "open_licence"))
    folder = Folder(sources)
    return {folder.path(row.text("file")).resolve() for row in table if not row.flag("open_licence")}


def measure(all_labels: Sequence[Label], analyse: Analyse, with_spoilt: bool) -> Footage:
    """`with_spoilt` adds simulated bad pictures, for fitting, from the first clip of each person."""
    sessions: dict[tuple[Kind, Path | str], list[Label]] = defaultdict(list)
    for label in all_labels:
        sitting = f"{label.person}\n{label.groups.get('recording', '')}"
        sessions[label.kind, label.path if label.kind is Kind.SPANS else sitting].append(label)
    saved = {label.path: stored(label.path) for label in all_labels if label.path.suffix.lower() == ".json"}
    firsts = {
        part[0].person: part[0].path
        for (kind, _), part in reversed(sessions.items())
        if kind is Kind.SPANS and part[0].path not in saved
    }
    spoilt = [(path, kind) for path in firsts.values() for kind in spoil.KINDS] if with_spoilt else []
    paths = list(dict.fromkeys(label.path for label in all_labels if label.path not in saved))
    jobs = [Job(path, DeviceFacts()) for path in paths]
    jobs += [
        Job(path, DeviceFacts(), alter=partial(spoil.spoil, kind, seed)) for seed, (path, kind) in enumerate(spoilt)
    ]
    measured = [_rows(job, result) for job, result in zip(jobs, analyse(jobs), strict=True)]
    rows = dict(zip(paths, measured, strict=False)) | {path: found for path, (found, *_) in saved.items()}

    clips: dict[Path | str, Clip] = {}
    lens: list[Clip] = []
    aimed: dict[Kind, list[Aimed]] = defaultdict(list)
    for (kind, key), part in sessions.items():
        first = part[0]
        groups = {
            column: value for column, value in first.groups.items() if all(p.groups.get(column) == value for p in part)
        }
        if kind is Kind.SPANS:
            _, events, _ = saved.get(first.path, (None, (), None))
            clips[key] = _clip(part, rows[first.path], groups, events)
            continue
        stills = np.concatenate([rows[label.path][:1] for label in part])
        if kind is Kind.STILLS:
            clips[key] = Clip.of_stills(first.person, first.device, stills, [p.behaviour for p in part], groups)
        elif kind is Kind.LENS:
            lens.append(Clip.of_stills(first.person, first.device, stills, [p.behaviour for p in part], groups))
        else:
            aimed[kind].append(Aimed(first.person, stills, *np.array([label.numbers for label in part]).T))
    extra = [_spoilt(clips[path], kind, r) for (path, kind), r in zip(spoilt, measured[len(paths) :], strict=True)]
    return Footage(
        (*clips.values(), *extra), tuple(aimed[Kind.HEAD_POSES]), tuple(aimed[Kind.SCREEN_DOTS]), tuple(lens)
    )


def _clip(part: Sequence[Label], rows: Measurements, groups: dict[str, str], events: tuple[PlayerEvent, ...]) -> Clip:
    """From the labelled spans of one recording."""
    first = part[0]
    if any((label.person, label.device) != (first.person, first.device) for label in part):
        raise InputError(f"{first.path} is labelled with more than one person or device")
    spans = tuple(Span(*label.numbers, label.behaviour) for label in part)
    last = max(end for _, end in (label.numbers for label in part))
    length = len(rows) / TICKS_PER_SECOND
    if last > 1.5 * length + 1:  # Most likely milliseconds or frames.
        raise InputError(f"{first.path} is labelled up to {last:g} s, but the recording has only {length:g} s")
    return Clip(str(first.path), first.person, DeviceFacts(first.device), rows, spans, groups, events=events)


def stored(path: Path) -> tuple[Measurements, tuple[PlayerEvent, ...], DeviceFacts]:
    """A session's measurements from `adheed study labelled`, with the events of its "look here" target."""
    text = text_files.read_text(path)
    try:
        session = SessionMeasurements.model_validate_json(text)
        if session.format != 1:
            raise InputError(f"{path}: it has format {session.format}; upgrade adheed")
        facts = DeviceFacts(Device(session.device))
        rows = blank(min(max(session.ticks, default=0) + 1, MAX_SESSION_SECONDS * TICKS_PER_SECOND))
        rows[session.ticks] = rows_of(
            np.array(session.rows, np.float32).reshape(-1, len(session.fields)), session.fields
        )
        events = TypeAdapter(list[PlayerEvent]).validate_python(session.events)
    except (ValueError, IndexError) as error:
        raise InputError(f"{path}: it is not a file of measurements from `adheed study labelled`") from error
    targets = tuple(event for event in events if event.kind in (EventKind.TARGET_SHOWN, EventKind.TARGET_GONE))
    return rows, targets, facts


def _rows(job: Job, result: Analysis | InputError) -> Measurements:
    if isinstance(result, InputError):
        raise InputError(f"{job.path}: {result}")
    return result.timeline.log.rows


def _spoilt(clip: Clip, kind: str, rows: Measurements) -> Clip:
    _, label = spoil.KINDS[kind]
    spans = (Span(spoil.SETTLED_SECONDS, spoil.SECONDS, label),) if label else clip.spans
    if label == "no_face" and np.nanmedian(rows["detail"]) < spoil.MIN_ROOM_DETAIL:
        spans = ()
    return dataclasses.replace(clip, name=f"{clip.name}, {kind}", rows=rows, spans=spans, simulated=True)

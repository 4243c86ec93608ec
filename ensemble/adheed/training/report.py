"""The whole evaluation: every figure that `adheed evaluate` gives, as tables of plain rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.stats import spearmanr

from adheed.measurements import has_face
from adheed.training import correction, evaluation, placement, simulation
from adheed.training.data import Clip, Footage
from adheed.training.evaluation import ATTENTION, CHECKS, Case, Judged
from adheed.verdicts import baseline, geometry
from adheed.verdicts.device import Camera, Device, DeviceFacts
from adheed.verdicts.profile import GazeMode, GazeSettings, GazeSteps, Profile

ResultRows = list[dict[str, Any]]
# The profile that each person is scored with.
Profiles = Mapping[str, Profile]

# In the paper's order.
_SIGNALS_ADDED = {
    "gaze": {"gaze"},
    "+ drowsiness": {"gaze", "yawning", "eyes_closed"},
    "+ speaking": {"gaze", "yawning", "eyes_closed", "speaking"},
    "+ no face (all)": {"gaze", "yawning", "eyes_closed", "speaking", "no_face"},
}
_MAX_GROUP_VALUES = 20
_NARROW_EYES, _DARK_FACE_LUMA = 0.08, 90
# Seeds that fitting does not use.
_UNSEEN_SEEDS = range(10_000, 10_300)


def report(footage: Footage, profiles: Profiles, whole: Profile) -> dict[str, ResultRows]:
    """Tables with nothing in them are left out. `whole` is fitted on everyone, and scores only simulated viewers."""
    real = [clip for clip in footage.clips if not clip.simulated]
    judged = [evaluation.judge(clip, profiles[clip.person]) for clip in real]
    clips, stills = ([one for one in judged if one.clip.stills is kind] for kind in (False, True))
    trials = {name: _trials(clips, name, whole) for name in CHECKS}
    tables = {
        "signals": [
            _row(name, found)
            | {"frame_auc": evaluation.frame_auc(clips, CHECKS[name])}
            | {"frame_auc_clear_faces": evaluation.frame_auc(clips, CHECKS[name], clear_faces=True)}
            for name, found in trials.items()
            if found
        ],
        "groups": list(_groups(real, trials)),
        "signals_added": [
            _row(name, _trials((one.only(kept) for one in clips), ATTENTION, whole))
            for name, kept in _SIGNALS_ADDED.items()
        ],
        "baseline": [
            _row("head angle alone", _trials([evaluation.head_angle_only(j.clip) for j in clips], ATTENTION, whole))
        ],
        "gaze_steps": list(_gaze_steps(real, profiles)),
        "gaze_modes": [
            _row(
                f"{name}: {mode}",
                _with_changed(
                    part,
                    dict(profiles) | dict.fromkeys((c.person for c in footage.lens), whole),
                    gaze=GazeSettings(mode=mode),
                ),
            )
            for name, part in (
                ("clips", [c for c in real if not c.stills]),
                ("stills", [c for c in real if c.stills]),
                ("into the lens", footage.lens),
            )
            for mode in GazeMode
        ],
        "stills": [_row("off_screen", _trials(stills, "off_screen", whole))],
        "head_pose": list(_head_pose(footage, profiles)),
        "screen_dots": list(_screen_dots(footage, profiles)),
        "simulated": list(_simulated(real, whole)),
        "errors": [
            {"name": t.clip.name, "second": t.second, "error": "missed" if t.expected else "false alarm"}
            for t in trials[ATTENTION]
            if not t.right
        ],
    }
    tables = {title: [row for row in table if row.get("people") != 0] for title, table in tables.items()}
    return {title: table for title, table in tables.items() if table}


def _trials(judged: Iterable[Judged], check: str, profile: Profile) -> list[Case]:
    return [t for one in judged for t in evaluation.second_trials(one, CHECKS[check], one.verdicts(profile))]


def _row(name: str, trials: Sequence[Case]) -> dict[str, Any]:
    return {"name": name} | evaluation.measures(trials)


def _own_groups(clip: Clip) -> dict[str, str]:
    """Groups that need no label: those in which a face is known to be harder to read."""
    groups, faces = {"device": clip.device.value}, clip.rows[has_face(clip.rows)]
    if len(faces):
        groups["eye opening"] = "narrow" if np.quantile(faces["eye_open"], 0.8) < _NARROW_EYES else "other"
        groups["face in picture"] = "dark" if np.median(faces["face_luma"]) < _DARK_FACE_LUMA else "other"
    return groups


def _groups(clips: Sequence[Clip], trials: Mapping[str, list[Case]]) -> Iterator[dict[str, Any]]:
    groups = {clip.name: _own_groups(clip) | clip.groups for clip in clips}
    for check, found in trials.items():
        columns: dict[str, dict[str, list[Case]]] = defaultdict(lambda: defaultdict(list))
        for trial in found:
            for column, value in groups[trial.clip.name].items():
                columns[column][value or "(blank)"].append(trial)
        for column, values in columns.items():
            if len(values) <= _MAX_GROUP_VALUES:  # More is a column of notes, not of groups.
                yield from ({"signal": check} | _row(f"{column}: {v}", values[v]) for v in sorted(values))


def _gaze_steps(clips: Sequence[Clip], profiles: Profiles) -> Iterator[dict[str, Any]]:
    """Off-screen gaze with each step taken out, and nothing fitted again."""
    steps = {"all steps": GazeSteps()} | {f"without {s}": GazeSteps(**{s: False}) for s in GazeSteps.model_fields}
    for name, chosen in steps.items():
        yield _row(name, _with_changed(clips, profiles, gaze_steps=chosen))


def _with_changed(clips: Sequence[Clip], profiles: Profiles, **parts: Any) -> list[Case]:
    changed = ((clip, profiles[clip.person].replace(**parts)) for clip in clips)
    return [t for clip, profile in changed for t in _trials([evaluation.judge(clip, profile)], "off_screen", profile)]


def _head_pose(footage: Footage, profiles: Profiles) -> Iterator[dict[str, Any]]:
    poses = [correction.usable_poses(aimed) for aimed in footage.head_poses]
    errors = [np.array(geometry.head(aimed.rows, profiles[aimed.person])) - (aimed.x, aimed.y) for aimed in poses]
    for name, rested in (("as measured", False), ("less each person's median error", True)) if poses else ():
        pan, tilt = np.abs(np.hstack([e - rested * np.median(e, axis=1, keepdims=True) for e in errors]))
        yield {
            "name": name,
            "people": len({aimed.person for aimed in poses}),
            "stills": len(pan),
            "pan_error_degrees": pan.mean(),
            "tilt_error_degrees": tilt.mean(),
        }


def _screen_dots(footage: Footage, profiles: Profiles) -> Iterator[dict[str, Any]]:
    dots = footage.screen_dots
    people = sorted({aimed.person for aimed in dots})
    if len(people) < 2:
        return
    errors = {
        person: correction.dot_errors(
            [a for a in dots if a.person == person], [a for a in dots if a.person != person], profiles[person]
        )
        for person in people
    }
    for name, (across, down) in ({"all": np.hstack(list(errors.values()))} | errors).items():
        yield {"name": name, "stills": len(across), "error_across": across.mean(), "error_down": down.mean()}


def _simulated(clips: Sequence[Clip], profile: Profile) -> Iterator[dict[str, Any]]:
    noise = simulation.Noise.measured(clips, profile)
    if not noise.jitter:
        return
    features, cameras = placement.examples(profile, noise, _UNSEEN_SEEDS)
    found = np.argmax([profile.models.linear[f"camera_{camera}"](features) for camera in Camera], axis=0)
    accuracy = np.mean(np.array(list(Camera))[found] == np.array(cameras))
    yield {"name": "camera placement: accuracy", "viewers": len(cameras), "value": accuracy}

    sizes = []
    for seed in _UNSEEN_SEEDS:
        viewer, long_cm = simulation.random_viewer(profile, noise, Device.DESKTOP, Camera.TOP, seed)
        simulation.watch(viewer, 3)
        rows = viewer.clip().rows
        sizes.append((long_cm, baseline.estimate(rows, rows[:0], DeviceFacts(Device.DESKTOP), profile).screen_width_cm))
    yield {"name": "screen size: rank correlation", "viewers": len(sizes), "value": spearmanr(sizes).statistic}

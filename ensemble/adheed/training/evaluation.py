"""Scores verdicts against labels, second by second."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

from adheed.measurements import TICKS_PER_SECOND, Floats, Status, clear_face
from adheed.signals import labels, registry, series
from adheed.signals.signal import Judgement
from adheed.training.data import Clip
from adheed.verdicts.marks import Mark
from adheed.verdicts.profile import Profile
from adheed.verdicts.rule import State, Verdict
from adheed.verdicts.timeline import Timeline, verdict

# The share of a second that a label must cover for the second to count.
_POSITIVE_COVER, _NEGATIVE_COVER = 0.75, 0.9
_STEPS = 20
_RESAMPLES = 1000
ATTENTION = "attention"


class Check(NamedTuple):
    positive: Collection[str]  # labels under which it must fire
    negative: Collection[str]  # labels under which it must not
    excused: Collection[str]  # labels that void a negative
    reasons: Collection[Mark]
    signal: str | None  # whose score ranks the seconds; None for the highest of all


_AWAY = {Mark.GAZE_OFF_SCREEN, Mark.HEAD_TURNED, Mark.NO_FACE}
_MOUTH = {"silent", "speaking", "yawning", "smiling"}
CHECKS = {
    ATTENTION: Check(labels.DISTRACTED, {"on_screen"}, labels.DISTRACTED | {"talks_at_times"}, set(Mark), None),
    "off_screen": Check(labels.OFF_SCREEN, {"on_screen"}, labels.DISTRACTED, _AWAY, "gaze"),
    "off_screen_eyes": Check({"off_screen_eyes"}, {"on_screen"}, labels.DISTRACTED, {Mark.GAZE_OFF_SCREEN}, "gaze"),
    "speaking": Check({"speaking"}, _MOUTH, labels.HIDDEN | {"speaking"}, {Mark.SPEAKING}, "speaking"),
    "smile_as_speech": Check((), {"smiling"}, labels.HIDDEN | {"speaking"}, {Mark.SPEAKING}, "speaking"),
    "yawning": Check({"yawning"}, _MOUTH, labels.HIDDEN | {"yawning"}, {Mark.YAWNING}, "yawning"),
    "eyes_closed": Check(
        {"eyes_closed"}, labels.AWAKE, labels.HIDDEN | {"eyes_closed"}, {Mark.EYES_CLOSED}, "eyes_closed"
    ),
    "no_face": Check(
        {"no_face"}, labels.AWAKE | {"off_screen_eyes"}, labels.HIDDEN - {"off_screen_eyes"}, {Mark.NO_FACE}, "no_face"
    ),
}


class Judged(NamedTuple):
    clip: Clip
    signals: dict[str, Judgement]  # for every tick

    def only(self, signals: Collection[str]) -> Judged:
        return Judged(self.clip, {name: self.signals[name] for name in signals})

    def verdicts(self, profile: Profile) -> list[Verdict]:
        marks = {name: judgement.marks for name, judgement in self.signals.items()}
        seconds = Timeline.of(self.clip.rows, self.clip.facts, profile).ad_seconds()
        return [verdict(second, marks, 0, final=True) for second in seconds]

    def scores(self, signal: str | None) -> Floats:
        """A face that is not found counts as the signal's lowest score, or for the gaze, as its highest."""
        chosen = [self.signals[signal].scores] if signal else [j.scores for j in self.signals.values()]
        return np.asarray(np.nan_to_num(np.fmax.reduce(chosen), nan=10 if signal == "gaze" else -10))


class Case(NamedTuple):
    """One labelled second or tick."""

    clip: Clip
    second: float
    expected: bool
    right: bool
    score: float


def judge(clip: Clip, profile: Profile) -> Judged:
    pieces, signals = list(clip.pieces(profile)), {}
    for signal in registry.SIGNALS:
        parts = [[column[piece.core] for column in signal(piece.window)] for piece in pieces]
        signals[signal.name] = Judgement(*map(np.concatenate, zip(*parts, strict=True)))
    return Judged(clip, signals)


def head_angle_only(clip: Clip) -> Judged:
    """The usual simple rule: yaw over 20°, pitch over 25°, or no face."""
    turned = np.fmax(np.abs(clip.rows["yaw_degrees"]) / 20, np.abs(clip.rows["pitch_degrees"]) / 25) - 1
    scores = np.nan_to_num(series.nearest(turned.astype(np.float64), 0.2), nan=1)
    return Judged(
        clip, {"gaze": Judgement(np.where(scores > 0, Mark.HEAD_TURNED, Mark.CLEAR).astype(np.uint8), scores)}
    )


def second_trials(judged: Judged, check: Check, verdicts: Sequence[Verdict]) -> list[Case]:
    """A second that is missing or unmeasured is wrong either way, so that abstaining never helps."""
    clip, scores = judged.clip, judged.scores(check.signal)
    last = math.ceil(max((span.end_seconds for span in clip.spans), default=0))
    moments = np.arange(last, dtype=np.float64)[:, None] + (np.arange(_STEPS) + 0.5) / _STEPS
    positive = clip.under(check.positive, moments).mean(axis=1) >= _POSITIVE_COVER
    negative = clip.under(check.negative, moments).mean(axis=1) >= _NEGATIVE_COVER
    negative &= ~clip.under(check.excused, moments).any(axis=1)
    trials = []
    for second in np.flatnonzero(positive | negative).tolist():
        expected, score, right = bool(positive[second]), 0.0, False
        if second < len(verdicts) and verdicts[second].state is not State.UNMEASURED:
            right = any(reason in check.reasons for reason in verdicts[second].reasons) == expected
            score = float(np.median(scores[second * TICKS_PER_SECOND : (second + 1) * TICKS_PER_SECOND]))
        trials.append(Case(clip, second, expected, right, score))
    return trials


def frame_auc(judged: Iterable[Judged], check: Check, clear_faces: bool = False) -> float:
    """Over every labelled frame, or only those in which the mesh is sure of the face."""
    expected, scores = [], []
    for one in judged:
        positive = one.clip.under(check.positive)
        known = positive | (one.clip.under(check.negative) & ~one.clip.under(check.excused))
        known &= clear_face(one.clip.rows) if clear_faces else one.clip.rows["status"] != Status.NO_FRAME
        expected += positive[known].tolist()
        scores += one.scores(check.signal)[known].tolist()
    return _auc(expected, scores)


def measures(trials: Sequence[Case]) -> dict[str, float]:
    """Pooled figures, the G-mean with every person weighing the same, and 95% intervals from resampling people."""
    by_person: dict[str, Floats] = defaultdict(lambda: np.zeros(4))
    for trial in trials:  # hits, misses, clear, false alarms
        by_person[trial.clip.person][2 * (not trial.expected) + (not trial.right)] += 1
    counts = np.array(list(by_person.values())).reshape(-1, 4)
    hits, misses, clear, alarms = counts.sum(axis=0).tolist()
    draws = counts[np.random.default_rng(0).integers(len(counts) or 1, size=(_RESAMPLES, len(counts)))]
    spread = math.sqrt((hits + alarms) * (hits + misses) * (clear + alarms) * (clear + misses))
    return {
        "people": len(counts),
        "positive_seconds": hits + misses,
        "negative_seconds": clear + alarms,
        "missed": misses,
        "false_alarms": alarms,
        "recall": _ratio(hits, hits + misses),
        "specificity": _ratio(clear, clear + alarms),
        **_with_interval("g_mean", _pooled_g_mean, counts, draws),
        **_with_interval("g_mean_over_people", _g_mean_over_people, counts, draws),
        "f1": _ratio(2 * hits, 2 * hits + misses + alarms) if hits + misses else math.nan,
        "mcc": _ratio(hits * clear - alarms * misses, spread),
        "auc": _auc([trial.expected for trial in trials], [trial.score for trial in trials]),
    }


def _with_interval(name: str, figure: Callable[[Floats], Floats], counts: Floats, draws: Floats) -> dict[str, float]:
    with np.errstate(invalid="ignore"):
        value, resampled = float(figure(counts)), figure(draws)
    resampled = resampled[~np.isnan(resampled)]
    low, high = np.percentile(resampled, [2.5, 97.5]) if len(resampled) and len(counts) > 1 else (math.nan, math.nan)
    return {name: value, f"{name}_low": float(low), f"{name}_high": float(high)}


def _rates(counts: Floats) -> Floats:
    """Recall and specificity, along the last axis."""
    return counts[..., ::2] / (counts[..., ::2] + counts[..., 1::2])


def _pooled_g_mean(counts: Floats) -> Floats:
    return np.asarray(np.sqrt(_rates(counts.sum(axis=-2)).prod(axis=-1)))


def _g_mean_over_people(counts: Floats) -> Floats:
    rates = _rates(counts)
    return np.asarray(np.sqrt((np.nansum(rates, axis=-2) / (rates == rates).sum(axis=-2)).prod(axis=-1)))


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else math.nan


def _auc(expected: list[bool], scores: list[float]) -> float:
    return float(roc_auc_score(expected, scores)) if len(set(expected)) == 2 else math.nan

"""Stored exposures, written as letters."""

import itertools

from adheed.analytics.selection import SIGNALS, Selection
from adheed.analytics.table import ExposureTable

_numbers = itertools.count()


def summary(gaze, person=None, grade="good", **more):
    """`gaze` has a letter a second: 0 clear, 1 looks away, P no frames, and a dot for not shown.

    Each is of a new person unless one is named.
    """
    clear = "".join(letter if letter in ".P" else "0" for letter in gaze)
    number = next(_numbers)
    return {
        "signals": dict.fromkeys(SIGNALS, clear) | {"gaze": gaze},
        "ticks": "".join(10 * letter for letter in gaze),
        "person": person or f"person {number}",
        "segments": {},
        "device": "desktop",
        "position": 1,
        "viewing": 1,
        "quality": {"grade": grade},
        "model_version": "m",
        "profile_version": "p",
    } | more


def choose(summaries, duration_seconds=None, reads=("ticks",), **selection):
    table = ExposureTable(Selection(**selection), reads)
    table.add(summaries)
    return table.choose(duration_seconds)

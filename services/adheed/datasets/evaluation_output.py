"""Shows an evaluation as text, JSON or a plot."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

from pydantic_core import to_json
from rich import box
from rich.console import Console
from rich.table import Table

from adheed.errors import AdheedError
from adheed.training.evaluation import ATTENTION
from adheed.training.report import ResultRows

_TITLES = {
    "signals": "Each signal, by the second (intervals are 95%, from resampling people)",
    "groups": "Attention by group (JSON has every signal)",
    "signals_added": "Attention as signals are added",
    "baseline": "Attention by a simple rule, for comparison",
    "gaze_steps": "Off-screen gaze with one step taken out (clips and stills)",
    "gaze_modes": "Off-screen gaze by each gaze mode",
    "stills": "Stills",
    "head_pose": "Head pose, within ±45° pan and ±30° tilt",
    "screen_dots": "Gaze error as a share of the screen",
    "simulated": "On simulated viewers only",
    "wandering": "With people left out (the interval is 95%, from resampling people)",
    "per_person": "Each person",
    "effect_sizes": "The largest effects; positive is higher while wandering",
    "errors": "Seconds with the wrong attention verdict",
}
_HEADINGS = {
    "name": "",
    "missed": "missed",
    "g_mean": "G-mean",
    "g_mean_over_people": "over people",
    "f1": "F1",
    "chance_f1": "chance F1",
    "always_yes_f1": "always-yes F1",
    "cohens_d": "Cohen's d",
    "mcc": "MCC",
    "auc": "AUC",
    "frame_auc": "frame AUC",
    "frame_auc_clear_faces": "clear faces",
}
_MAX_ROWS = 40
_WIDTH = 190


def as_json(figures: dict[str, Any]) -> str:
    """NaN becomes null."""
    return to_json(figures, indent=1, inf_nan_mode="null", fallback=lambda number: number.item()).decode()


def show(header: dict[str, Any], tables: dict[str, ResultRows]) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = console.width if console.is_terminal else _WIDTH
    console.print(", ".join(f"{name.replace('_', ' ')}: {value}" for name, value in header.items()))
    for title, table in tables.items():
        rows = [_cells(row) for row in table if row.get("signal", ATTENTION) == ATTENTION]
        if not rows:
            continue
        shown = Table(*(_HEADINGS.get(c, c.replace("_", " ")) for c in rows[0]), box=box.SIMPLE_HEAD)
        for row in rows[:_MAX_ROWS]:
            shown.add_row(*row.values())
        cut = f" (the first {_MAX_ROWS})" if len(rows) > _MAX_ROWS else ""
        console.print(f"\n{_TITLES[title]}{cut}", style="bold")
        console.print(shown)


def _cells(row: dict[str, Any]) -> dict[str, str]:
    cells = {}
    for column, value in row.items():
        if column in ("missed", "false_alarms"):
            cells[column] = (
                f"{value:.0f} of {row['positive_seconds' if column == 'missed' else 'negative_seconds']:.0f}"
            )
        elif not column.endswith(("_low", "_high", "_seconds", "signal")):
            cells[column] = _shown(value)
            if not math.isnan(row.get(f"{column}_low", math.nan)):
                cells[column] += f" ({row[f'{column}_low']:.2f}-{row[f'{column}_high']:.2f})"
    return cells


def _shown(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return "-" if math.isnan(value) else f"{value:.3f}"


def plot(tables: dict[str, ResultRows], target: Path) -> None:
    """G-means with their intervals, a panel for each table that has them."""
    from matplotlib.figure import Figure

    scored = {
        title: [
            r for r in table if not math.isnan(r.get("g_mean", math.nan)) and r.get("signal", ATTENTION) == ATTENTION
        ]
        for title, table in tables.items()
    }
    scored = {title: rows for title, rows in scored.items() if rows}
    if not scored:
        raise AdheedError("there is nothing to plot: no signal has both positive and negative labels")
    heights = [len(rows) + 0.5 for rows in scored.values()]
    figure = Figure((9, 0.3 * sum(heights) + 0.5 * len(heights) + 0.5), layout="constrained")
    panels = figure.subplots(len(scored), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
    for axes, (title, rows) in zip(panels, scored.items(), strict=True):
        for column, shift, label in (("g_mean", -0.15, "pooled"), ("g_mean_over_people", 0.15, "each person alike")):
            places = [index + shift for index in range(len(rows))]
            (dots,) = axes.plot([row[column] for row in rows], places, "o", markersize=4, label=label)
            low, high = ([row[f"{column}_{end}"] for row in rows] for end in ("low", "high"))
            axes.hlines(places, low, high, color=dots.get_color())
        axes.set_yticks(range(len(rows)), [row["name"] for row in rows], parse_math=False)
        axes.set(ylim=(len(rows) - 0.4, -0.6))
        axes.set_title(_TITLES[title].partition(" (")[0], loc="left", fontsize=10, fontweight="bold")
        axes.grid(axis="x", alpha=0.3)
    panels[-1].set_xlabel("G-mean, with its 95% interval over people")
    panels[0].legend(loc="upper left", fontsize=8)
    try:
        figure.savefig(target, dpi=130)
    except (OSError, ValueError) as error:
        raise AdheedError(f"cannot write {target}: {error}") from error

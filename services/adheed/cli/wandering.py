"""`adheed wandering`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from adheed.cli import options
from adheed.cli.options import Report
from adheed.errors import InputError
from adheed.wandering.choices import Balance, FeatureSet, Method, Model, Splits

if TYPE_CHECKING:
    from adheed.datasets.gaze_files import Screen
    from adheed.wandering.validation import Plan

app = typer.Typer(
    help="Mind wandering from gaze: fixations, features, and models of thought probes.", no_args_is_help=True
)

Pair = tuple[float, float]
MethodOption = Annotated[Method, typer.Option(help="ivt is 30°/s; engbert-kliegl follows each recording's noise.")]
PixelsOption = Annotated[Pair, typer.Option(metavar="WIDTH HEIGHT", help="The screen, for gaze in pixels.")]
DegreesOption = Annotated[Pair, typer.Option(metavar="WIDTH HEIGHT", help="The screen, as the viewer saw it.")]
TableArgument = Annotated[Path, typer.Argument(metavar="FEATURES.csv", help="A row for each probe.")]
MoreArgument = Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")]
LabelOption = Annotated[str, typer.Option(metavar="COLUMN", help="1 for wandering, and 0 for focused.")]
PersonOption = Annotated[str, typer.Option(metavar="COLUMN")]
IgnoreOption = Annotated[list[str] | None, typer.Option(metavar="COLUMN...", help="Not features; * is a wildcard.")]
UseOption = Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Only these; * is a wildcard. Repeatable.")]
ModelOption = Annotated[
    list[Model] | None, typer.Option(help="Repeatable. Training folds choose among them; by default, all.")
]
BalanceOption = Annotated[Balance, typer.Option(help="How training folds make up for the rarer class.")]
_PIXELS, _DEGREES = (1920, 1080), (45, 26)


@app.command()
def fixations(
    file: Annotated[Path, typer.Argument(help="An eye tracker's or OpenFace's CSV, or a session's measurements.")],
    method: MethodOption = Method.IVT,
    screen_px: PixelsOption = _PIXELS,
    screen_degrees: DegreesOption = _DEGREES,
) -> None:
    """Print the fixations, each with the saccade that led to it, as CSV."""
    import math

    from adheed.datasets import gaze_files, tables
    from adheed.wandering import events

    gaze = gaze_files.read(file, _screen(screen_px, screen_degrees))
    if not isinstance(gaze, events.Gaze):
        raise InputError(f"{file}: it is a list of fixations already")
    if not len(gaze.seconds):
        raise InputError(f"{file}: it has no samples")
    found = events.detect(gaze, method)
    saccades = [
        math.nan,
        *(s if joined else math.nan for s, joined in zip(found.saccade_seconds, found.joined, strict=True)),
    ]
    names = "start_s", "duration_s", "x", "y", "saccade_before_s"
    rows = zip(found.starts, found.durations, *found.places.T, saccades, strict=False)
    print(
        tables.write([{name: round(float(v), 4) for name, v in zip(names, row, strict=True)} for row in rows]), end=""
    )
    print(
        f"{len(found.starts)} fixations at {1 / gaze.step_seconds:.0f} Hz; {gaze.valid.mean():.1%} of samples valid",
        file=sys.stderr,
    )


@app.command()
def features(
    windows: Annotated[
        Path,
        typer.Argument(metavar="WINDOWS.csv", help="A gaze `file` in each row, and `end_s` if it has several probes."),
    ],
    sets: Annotated[list[FeatureSet] | None, typer.Option("--set", help="Repeatable. All if not given.")] = None,
    area: Annotated[
        list[str] | None, typer.Option(metavar="NAME=LEFT,TOP,RIGHT,BOTTOM", help="From 0 to 1, for zhao.")
    ] = None,
    seconds: Annotated[float, typer.Option(min=1, help="The window before `end_s`.")] = 30,
    method: MethodOption = Method.IVT,
    screen_px: PixelsOption = _PIXELS,
    screen_degrees: DegreesOption = _DEGREES,
) -> None:
    """Print the table again, with each window's features. Its own columns stay, as label, person and context."""
    from adheed.datasets import probes, tables

    areas = {}
    for text in area or ():
        try:
            left, top, right, bottom = map(float, text.partition("=")[2].split(","))
            if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
                raise ValueError
        except ValueError as error:
            raise InputError(f"--area takes NAME=LEFT,TOP,RIGHT,BOTTOM, from 0 to 1, not {text!r}") from error
        areas[tables.word(text.partition("=")[0])] = left, top, right, bottom
    rows = probes.with_features(
        windows, _screen(screen_px, screen_degrees), method, sets or list(FeatureSet), areas, seconds
    )
    print(tables.write(rows), end="")


@app.command()
def evaluate(
    table: TableArgument,
    more: MoreArgument = None,
    label: LabelOption = "label",
    person: PersonOption = "person",
    ignore: IgnoreOption = None,
    use: UseOption = None,
    model: ModelOption = None,
    balance: BalanceOption = Balance.WEIGHTS,
    splits: Annotated[
        Splits, typer.Option(help="repeated leaves out a third of the people, 15 times.")
    ] = Splits.EACH_PERSON,
    permutations: Annotated[int, typer.Option(min=0, max=10_000, help="For the test against chance.")] = 99,
    form: options.ReportOption = Report.TEXT,
    jobs: options.JobsOption = None,
) -> None:
    """Score people with models that were chosen and fitted on the others, beside chance and always saying yes."""
    from adheed.datasets import evaluation_output, probes
    from adheed.wandering import report

    found, left_out, _ = probes.read(table, label, person, use or [], _ignored(ignore, more))
    figures: dict[str, Any] = report.evaluate(found, _plan(model, balance, splits, jobs), permutations) | {
        "columns_left_out": left_out
    }
    if form is Report.JSON:
        print(evaluation_output.as_json(figures))
        return
    _name_left_out(left_out)
    means = {"name": "mean over people"} | figures["over_people"]
    pooled = {"name": "pooled"} | {key: figures[key] for key in (*figures["over_people"], "auc_low", "auc_high")}
    header = {key: figures[key] for key in ("probes", "wandering", "people", "features", "permutation_p")}
    header |= {"most often chosen": next(iter(figures["chosen"])), "columns with no numbers that vary": len(left_out)}
    evaluation_output.show(
        header,
        {
            "wandering": [pooled, means],
            "per_person": figures["per_person"],
            "effect_sizes": figures["effect_sizes"][:10],
        },
    )


@app.command()
def fit(
    table: TableArgument,
    more: MoreArgument = None,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="MODEL.json", help="A new file.")] = Path(
        "wandering.json"
    ),
    label: LabelOption = "label",
    person: PersonOption = "person",
    ignore: IgnoreOption = None,
    use: UseOption = None,
    model: ModelOption = None,
    balance: BalanceOption = Balance.WEIGHTS,
    jobs: options.JobsOption = None,
) -> None:
    """Fit a model on everyone, and save it as JSON. `adheed study wandering` gives one to a study."""
    from adheed.datasets import probes
    from adheed.wandering import validation

    if out.exists() or not out.parent.is_dir():
        raise InputError(f"--out must be a new file in a folder that exists, not {out}")
    found, left_out, window = probes.read(table, label, person, use or [], _ignored(ignore, more))
    _name_left_out(left_out)
    detector = validation.fit(found, _plan(model, balance, Splits.EACH_PERSON, jobs))
    out.write_text(detector.model_copy(update={"window_seconds": window}).model_dump_json() + "\n", "utf-8")
    print(f"Wrote {out}: {detector.recipe}. With people left out its AUC is {detector.auc:.2f}; chance is 0.50.")


def _name_left_out(columns: list[str]) -> None:
    if columns:
        names = ", ".join(columns[:10]) + f" and {len(columns) - 10} more" * (len(columns) > 10)
        print(f"Left out, as having no numbers that vary: {names}", file=sys.stderr)


def _ignored(ignore: list[str] | None, more: list[str] | None) -> list[str]:
    if more and not ignore:
        raise InputError(f"only one table can be given, and {more[0]!r} follows no --ignore")
    return [*(ignore or ()), *(more or ())]


def _screen(pixels: Pair, degrees: Pair) -> "Screen":
    from adheed.datasets.gaze_files import Screen

    if not (min(*pixels, *degrees) > 0 and max(degrees) < 180):
        raise InputError("a screen's sides must be above 0, and under 180 degrees")
    return Screen(pixels, degrees)


def _plan(models: list[Model] | None, balance: Balance, splits: Splits, jobs: int | None) -> "Plan":
    from adheed.processes import cores
    from adheed.wandering import learning, validation

    return validation.Plan(learning.recipes(models or list(Model)), balance, splits, jobs or cores())

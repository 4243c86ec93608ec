"""`adheed fit` and `adheed evaluate`."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from adheed.cli import options
from adheed.cli.options import Report
from adheed.errors import AdheedError, InputError
from adheed.face.provider import Provider

if TYPE_CHECKING:
    from adheed.ingest.offline import Analysis, Job, Setup
    from adheed.training.data import Footage

LabelsArgument = Annotated[
    list[Path],
    typer.Argument(
        metavar="LABELS.csv...", help="Each names files beside it. docs/reference/fitting.md has the columns."
    ),
]
LeaveOutOption = Annotated[
    list[str] | None, typer.Option(metavar="PERSON", help="Ignore these people; * is a wildcard. Repeatable.")
]
LicensedOption = Annotated[
    Path | None,
    typer.Option(metavar="SOURCES.csv", help="Ignore each `file` whose `open_licence` is `no` in this table."),
]


def fit(
    labels: LabelsArgument,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="Where to write the profile.")] = Path(
        "profile"
    ),
    leave_out: LeaveOutOption = None,
    only_licensed: LicensedOption = None,
    profile: options.ProfileOption = None,
    jobs: options.JobsOption = None,
    models: options.ModelsOption = None,
    provider: options.ProviderOption = Provider.AUTO,
) -> None:
    """Fit the signals' models on labelled footage. Use the result with `--profile DIR`."""
    from adheed.ingest.offline import Setup
    from adheed.training import fit as training
    from adheed.verdicts import profile as profiles

    start = profiles.load(profile)
    if taken := [file for name in profiles.SAVED_FILES if (file := out / name).exists()]:
        raise InputError(f"{taken[0]} exists already; choose another --out")
    footage = _measure(labels, leave_out, only_licensed, Setup(start, models, provider), jobs, with_spoilt=True)
    fitted, names = training.fit(footage, start)
    if not names:
        raise AdheedError(f"no model could be fitted: each needs labels from at least {training.MIN_PEOPLE} people")
    profiles.save(fitted, out)
    for name, note in fitted.models.fitted_on.items():
        print(f"{name:14} {note if name in names else 'not fitted, for lack of labels: it stays as it was'}")
    print(f"Wrote model {fitted.versions['model_version']}. Use it with --profile {out}")


def evaluate(
    labels: LabelsArgument,
    people_left_out: Annotated[
        bool, typer.Option("--people-left-out", help="Score each person with models fitted on the others.")
    ] = False,
    form: options.ReportOption = Report.TEXT,
    plot: Annotated[
        Path | None, typer.Option(metavar="OUT.png", help="Also draw the figures (PNG, SVG or PDF).")
    ] = None,
    leave_out: LeaveOutOption = None,
    only_licensed: LicensedOption = None,
    profile: options.ProfileOption = None,
    jobs: options.JobsOption = None,
    models: options.ModelsOption = None,
    provider: options.ProviderOption = Provider.AUTO,
) -> None:
    """Score verdicts against labelled footage: by signal, device and group, with ablations and a baseline."""
    import joblib

    from adheed.datasets import evaluation_output
    from adheed.ingest.offline import Setup
    from adheed.processes import cores
    from adheed.training import fit as training
    from adheed.training.report import report
    from adheed.verdicts import profile as profiles

    whole = profiles.load(profile)
    footage = _measure(labels, leave_out, only_licensed, Setup(whole, models, provider), jobs, people_left_out)
    by_person = dict.fromkeys(footage.people, whole)
    header = {"scored_with": "the profile as it is", **whole.versions}
    if people_left_out:
        folds = (joblib.delayed(training.fit)(footage.without(person), whole) for person in by_person)
        fits = dict(zip(by_person, joblib.Parallel(jobs or cores())(folds), strict=True))
        by_person = {person: fitted for person, (fitted, _) in fits.items()}
        # A model that some fold could not fit may have seen that fold's person.
        kept = {name for _, names in fits.values() for name in whole.models.fitted_on if name not in names}
        header = {
            "scored_with": "each person left out of the fit",
            "not_fitted_again": " ".join(sorted(kept)) or "none",
        }
    tables = report(footage, by_person, whole)
    if form is Report.JSON:
        print(evaluation_output.as_json(header | tables))
    else:
        evaluation_output.show(header, tables)
    if plot:
        evaluation_output.plot(tables, plot)


def _measure(
    files: list[Path],
    leave_out: list[str] | None,
    sources: Path | None,
    setup: "Setup",
    jobs: int | None,
    with_spoilt: bool,
) -> "Footage":
    from adheed.cli import printing
    from adheed.datasets import footage
    from adheed.ingest import offline
    from adheed.processes import cores

    labels = [label for file in dict.fromkeys(files) for label in footage.read_labels(file)]
    for pattern in leave_out or ():
        kept = [label for label in labels if not fnmatchcase(label.person, pattern)]
        if len(kept) == len(labels):
            raise InputError(f"--leave-out {pattern!r} matches nobody")
        labels = kept
    if sources:
        closed = footage.unlicensed(sources)
        labels = [label for label in labels if label.path.resolve() not in closed]
    if not labels:
        raise InputError("no labels are left")

    def analyse(work: Sequence["Job"]) -> Iterator["Analysis | InputError"]:
        shares = offline.shared_progress(len(work))
        with printing.progress_bar("Measuring", shares):
            for job, result in zip(work, offline.analyse_all(work, setup, jobs or cores(), shares), strict=True):
                for warning in () if isinstance(result, InputError) or job.alter else result.warnings:
                    printing.warn(str(job.path), f"warning: {warning}")
                yield result

    return footage.measure(labels, analyse, with_spoilt)

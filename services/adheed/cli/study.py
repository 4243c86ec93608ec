"""`adheed study`: the REST API from a shell."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from adheed.cli.connected import connected
from adheed.errors import AdheedError, InputError, explain
from adheed.wandering.choices import WINDOW_SECONDS

if TYPE_CHECKING:
    from pydantic import BaseModel

    from adheed.analytics.selection import Selection
    from adheed.client import Client

app = typer.Typer(help="Run studies on a server. Lists print as JSON lines.", no_args_is_help=True)

StudyId = Annotated[str, typer.Argument(metavar="STUDY")]
SelectOption = Annotated[
    list[str] | None,
    typer.Option(
        "--select", "-s", metavar="NAME=VALUE", help="Such as split=device, filter=segment.age:30 or without=speaking."
    ),
]


def _lines(items: Iterable["BaseModel"], flush: bool = False) -> None:
    for item in items:
        print(item.model_dump_json(exclude_none=True), flush=flush)


@app.command()
@connected
def create(
    client: "Client",
    name: str,
    ads: Annotated[list[str] | None, typer.Argument(metavar="[AD]...", help="Video files to upload, or URLs.")] = None,
    settings: Annotated[str, typer.Option(metavar="JSON", help="More of the study's fields, as in the API.")] = "{}",
    labelling: Annotated[
        bool, typer.Option("--labelling", help="Add the dot and looks away, for `adheed evaluate`.")
    ] = False,
) -> None:
    """Make a study, and print its id. Each ad's id comes from its file's name."""
    from urllib.parse import urlsplit

    from pydantic import ValidationError

    from adheed.schema.studies import NewStudy

    fields: dict[str, dict[str, str]] = {}
    files = {}
    for ad in ads or ():
        remote = ad.startswith(("http://", "https://"))
        stem = Path(urlsplit(ad).path if remote else ad).stem
        ad_id = re.sub(r"[^A-Za-z0-9]+", "-", stem).strip("-")[:50] or "ad"
        if ad_id in fields:
            ad_id += f"-{len(fields) + 1}"
        fields[ad_id] = {"name": stem or ad_id} | ({"url": ad} if remote else {})
        if not remote:
            files[ad_id] = Path(ad)
            if not files[ad_id].is_file():
                raise InputError(f"there is no file {ad}")
    try:
        new = NewStudy.model_validate({"name": name, "ads": fields, "labelling": labelling} | json.loads(settings))
    except ValidationError as error:
        raise InputError(explain(error.errors())) from error
    except (ValueError, TypeError) as error:
        raise InputError(f"--settings must be a JSON object: {error}") from error
    study = client.create_study(new)
    for ad_id, file in files.items():
        try:
            client.upload_ad(study.id, ad_id, file)
        except AdheedError as error:
            client.delete_study(study.id)
            raise AdheedError(f"{file}: {error}") from error
    print(study.id)


@app.command("list")
@connected
def list_studies(client: "Client") -> None:
    """Every study."""
    _lines(client.studies())


@app.command()
@connected
def link(
    client: "Client",
    study: StudyId,
    participants: Annotated[list[str], typer.Argument(metavar="PARTICIPANT...", help="Your own ids for them.")],
    segment: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="Repeatable.")] = None,
) -> None:
    """Print a link for each participant, a line each, in order."""
    if wrong := [text for text in segment or () if "=" not in text]:
        raise InputError(f"--segment takes NAME=VALUE, not {wrong[0]!r}")
    segments = dict(text.split("=", 1) for text in segment or ())
    for participant in participants:
        print(client.create_session(study, participant, segments).link, flush=True)


@app.command()
@connected
def sessions(client: "Client", study: StudyId) -> None:
    """Every session, with how it ended and its quality."""
    _lines(client.sessions(study))


@app.command()
@connected
def exposures(client: "Client", study: StudyId) -> None:
    """Every viewing of an ad, with its attentive seconds."""
    _lines(client.exposures(study))


@app.command()
@connected
def verdicts(
    client: "Client",
    study: StudyId,
    follow: Annotated[bool, typer.Option("--follow", help="Live verdicts too, and wait for more.")] = False,
) -> None:
    """The final verdicts of every session that has ended."""
    if follow:
        _lines(client.follow(study), flush=True)
    for session in client.sessions(study):
        _lines(client.verdicts(study, session.id) if session.ending else ())


@app.command()
@connected
def rescore(client: "Client", study: StudyId) -> None:
    """Score the study again, with the server's models and the study's thresholds as they are now."""
    _lines([client.rescore(study)])


@app.command()
@connected
def labelled(
    client: "Client",
    study: StudyId,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="A new folder.")] = Path("labelled"),
) -> None:
    """Save a labelling study's measurements and labels, for `adheed evaluate` and `adheed fit`."""
    import csv

    from adheed.datasets.tables import cell, word

    if out.exists():
        raise InputError(f"{out} exists already; choose another --out")
    rows = list[dict[str, object]]()
    for session in client.sessions(study):
        if session.ending and (measured := client.measurements(study, session.id)).labels:
            out.mkdir(parents=True, exist_ok=True)
            (out / f"{session.id}.json").write_text(measured.model_dump_json(), "utf-8")
            about = {"file": f"{session.id}.json", "person": session.id, "device": measured.device}
            groups = {f"segment_{word(name)}": cell(value) for name, value in session.segments.items()}
            spans = (
                {"start_s": s.start_seconds, "end_s": s.end_seconds, "behaviour": cell(s.behaviour)}
                for s in measured.labels
            )
            rows += (about | span | groups for span in spans)
    if not rows:
        raise AdheedError("no session with labels has ended; the study needs `labelling`")
    with (out / "labels.csv").open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(column for row in rows for column in row)))
        writer.writeheader()
        writer.writerows(rows)
    print(out / "labels.csv")


@app.command()
@connected
def curve(client: "Client", study: StudyId, ad: str, select: SelectOption = None) -> None:
    """An ad's attention curve, as CSV. Standard error says who was left out."""
    from adheed.datasets import tables

    found = client.curves(study, ad, _selection(select))
    print(tables.write(found.rows()), end="")
    typer.echo(f"left out: {json.dumps(found.left_out)}", err=True)


@app.command()
@connected
def compare(
    client: "Client",
    study: StudyId,
    ads: Annotated[list[str] | None, typer.Argument(metavar="[AD]...", help="All of them if none.")] = None,
    select: SelectOption = None,
    start_seconds: Annotated[float | None, typer.Option(help="Compare from here.")] = None,
    end_seconds: Annotated[float | None, typer.Option(help="Compare up to here.")] = None,
    scene: Annotated[str | None, typer.Option(help="Compare the scene of this name in each ad.")] = None,
) -> None:
    """Whether ads differ, over their common first seconds; or with a split, whether one ad's groups do."""
    found = client.compare(
        study, ads or (), _selection(select), start_seconds=start_seconds, end_seconds=end_seconds, scene=scene
    )
    _lines([found])


@app.command("export")
@connected
def export_study(
    client: "Client",
    study: StudyId,
    out: Annotated[Path, typer.Argument(help="A new file that ends in .xlsx, .html or .csv.")],
    table: Annotated[
        str, typer.Option(help="For CSV: curves, measures, comparison, exposures, seconds or dictionary.")
    ] = "curves",
    select: SelectOption = None,
) -> None:
    """Save a workbook, a one-file report, or a table."""
    if out.exists() or not out.parent.is_dir():
        raise InputError(f"{out} must be a new file in a folder that exists")
    client.download(study, out, _selection(select), table=table)


@app.command()
@connected
def segments(
    client: "Client",
    study: StudyId,
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    id_column: Annotated[str | None, typer.Option(metavar="NAME", help="The column of participants' ids.")] = None,
    column: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Import only this one. Repeatable.")] = None,
) -> None:
    """Add segments from a table, such as a Prolific or Qualtrics export. Identifying columns are left out."""
    _lines([client.import_segments(study, file, id_column=id_column, columns=column or ())])


@app.command()
@connected
def heatmap(client: "Client", study: StudyId, ad: str, select: SelectOption = None) -> None:
    """Where viewers looked, in the whole ad and each scene, with the dwell in each area."""
    _lines([client.heatmaps(study, ad, _selection(select))])


@app.command()
@connected
def probes(
    client: "Client",
    study: StudyId,
    window_seconds: Annotated[
        int, typer.Option(min=2, max=120, help="Of viewing, before each probe.")
    ] = WINDOW_SECONDS,
) -> None:
    """Print the answered thought probes with their features, as CSV for `adheed wandering`."""
    print(client.probes(study, window_seconds), end="")


@app.command()
@connected
def wandering(
    client: "Client",
    study: StudyId,
    model: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="From `adheed wandering fit`.")],
) -> None:
    """Report mind wandering with this model from now on. `rescore` adds it to the sessions that have ended."""
    try:
        detector = json.loads(model.read_bytes())
    except ValueError as error:
        raise InputError(f"{model}: it is not a model from `adheed wandering fit`") from error
    client.change_study(study, wandering_model=detector)


def _selection(given: list[str] | None) -> "Selection":
    from pydantic import ValidationError

    from adheed.analytics.selection import Selection

    pairs = [text.partition("=")[::2] for text in given or ()]
    lists = {name: [value for other, value in pairs if other == name] for name in ("filter", "without")}
    try:
        return Selection.model_validate(dict(pairs) | lists)
    except ValidationError as error:
        raise InputError(f"--select {explain(error.errors())}") from error

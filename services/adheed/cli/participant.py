"""`adheed participant`."""

from typing import TYPE_CHECKING, Annotated

import typer

from adheed.cli.connected import connected

if TYPE_CHECKING:
    from adheed.client import Client

app = typer.Typer(help="Export or erase one participant's data.", no_args_is_help=True)

ParticipantId = Annotated[str, typer.Argument(help="Your own id for them.")]


@app.command()
@connected
def export(client: "Client", participant: ParticipantId) -> None:
    """Print all that is kept about them, as JSON."""
    print(client.export(participant).model_dump_json())


@app.command()
@connected
def erase(client: "Client", participant: ParticipantId) -> None:
    """Erase them from all of your studies, and print the receipt."""
    print(client.erase(participant).model_dump_json())

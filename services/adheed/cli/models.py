"""`adheed models`."""

import typer

from adheed.cli.options import ModelsOption

app = typer.Typer(help="Prepare the face models.", no_args_is_help=True)


@app.command()
def fetch(models: ModelsOption = None) -> None:
    """Download, verify and convert the face models now, not at first use. Prints their folder."""
    from adheed.face import weights

    weights.load(models)
    print(models or weights.default_folder())

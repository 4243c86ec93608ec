"""Gives a command its settings: from flags, else the environment, else a TOML file."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from adheed.cli import options
from adheed.settings import FIELDS, LISTS, TYPES, Use

_CONFIG = typer.Option(
    metavar="FILE",
    envvar="ADHEED_CONFIG",
    help="A TOML file of settings. Variables such as ADHEED_PORT win, and flags over them.",
)


def configured(use: Use) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """The command's parameter `settings` becomes an option for each setting of this use."""
    names = [name for name, one in FIELDS.items() if use & one.metadata["use"]]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        def run(config: Path | None, **given: Any) -> None:
            from adheed import settings_sources  # slow to load, and --help does not need it

            flags = {name: given.pop(name) for name in names}
            command(settings=settings_sources.load(flags, config), **given)

        kinds = {"config": Annotated[Path | None, _CONFIG]} | {name: _option(name) for name in names}
        added = [
            inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=k) for n, k in kinds.items()
        ]
        return options.in_place_of(command, "settings", run, added)

    return decorate


def _flag(name: str) -> str:
    return str(FIELDS[name].metadata.get("flag", "--" + name.replace("_", "-")))


def _default(name: str) -> str:
    return str(FIELDS[name].default or "")


def _option(name: str) -> Any:
    about = FIELDS[name].metadata
    kind = list[str] if name in LISTS else TYPES[name]
    shown: dict[str, Any] = {
        "metavar": about.get("metavar"),
        "show_default": _default(name) or False,
        "case_sensitive": False,
    }
    return Annotated[kind | None, typer.Option(_flag(name), help=about["text"], **shown)]


def reference() -> str:
    """The table in docs/reference/settings.md."""
    lines = ["| setting | flag | read by | default | meaning |", "|---|---|---|---|---|"]
    for name, one in FIELDS.items():
        uses = ", ".join(str(use.name).lower() for use in one.metadata["use"]).replace("store", "store commands")
        within = " From {:,} to {:,}.".format(*one.metadata["within"]) if "within" in one.metadata else ""
        lines.append(f"| `{name}` | `{_flag(name)}` | {uses} | {_default(name)} | {one.metadata['text']}{within} |")
    return "\n".join(lines) + "\n"

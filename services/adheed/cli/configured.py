"""Gives a command its settings: from flags, else the environment, else a TOML file."""

import dataclasses
import difflib
import inspect
import re
import tomllib
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, get_args, get_type_hints

import typer

from adheed.cli import options
from adheed.errors import InputError, explain
from adheed.settings import Settings, Use

_FIELDS = {one.name: one for one in dataclasses.fields(Settings)}
_TYPES = get_type_hints(Settings)
_LISTS = {name for name, kind in _TYPES.items() if kind == tuple[str, ...]}
_BACKSLASHES = "a backslash in double quotes is an escape; put a Windows path in 'single quotes'"
_CONFIG = typer.Option(metavar="FILE", envvar="ADHEED_CONFIG", help="A TOML file of settings. Flags and ADHEED_* win.")


def configured(use: Use) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """The command's parameter `settings` becomes an option for each setting of this use."""
    names = [name for name, one in _FIELDS.items() if use & one.metadata["use"]]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        def run(config: Path | None, **given: Any) -> None:
            chosen = {name: value for name in names if (value := given.pop(name)) not in (None, [], "")}
            command(settings=_validated((from_file(config) if config else {}) | chosen), **given)

        kinds = {"config": Annotated[Path | None, _CONFIG]} | {name: _option(name) for name in names}
        added = [
            inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=k) for n, k in kinds.items()
        ]
        return options.in_place_of(command, "settings", run, added)

    return decorate


def _flag(name: str) -> str:
    return str(_FIELDS[name].metadata.get("flag", "--" + name.replace("_", "-")))


def _default(name: str) -> str:
    return str(_FIELDS[name].default or "")


def _option(name: str) -> Any:
    about, kind = _FIELDS[name].metadata, list[str] if name in _LISTS else _TYPES[name]
    shown: dict[str, Any] = {
        "metavar": about.get("metavar"),
        "show_default": _default(name) or False,
        "case_sensitive": False,
    }
    return Annotated[
        kind | None, typer.Option(_flag(name), envvar=f"ADHEED_{name.upper()}", help=about["text"], **shown)
    ]


def from_file(file: Path) -> dict[str, Any]:
    """Names may be written as the flags or the variables are. Paths count from the file's folder."""
    found: dict[str, Any] = {}
    for written, value in _toml(file).items():
        name = written.lower().replace("-", "_").removeprefix("adheed_")
        if name not in _FIELDS:
            hint = "".join(f"; is it {near}?" for near in difflib.get_close_matches(name, _FIELDS, 1))
            raise InputError(f"{file}: there is no setting {written!r}{hint}")
        if name in found:
            raise InputError(f"{file}: {name} is given twice")
        if name in _LISTS:
            value = (
                [f"{k}={v}" for k, v in value.items()]
                if isinstance(value, dict)
                else [value]
                if isinstance(value, str)
                else value
            )
        elif Path in get_args(_TYPES[name]) and isinstance(value, str) and value:
            value = file.parent / _path(value, f"{file}: {written} is {value!r}")
        elif name in ("provider", "log_level"):
            value = str(value).lower()
        found[name] = value
    return {name: value for name, value in found.items() if value != ""}


def _toml(file: Path) -> dict[str, Any]:
    """A faulty line is not quoted, since it may hold a secret."""
    try:
        text = file.read_text("utf-8-sig")
        return tomllib.loads(text)
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{file}: it is not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        escape = re.search("hex value|Unescaped|Escaped", str(error))
        fix = _BACKSLASHES if escape else 'a line is name = "text", name = 1.5 or name = true, with straight quotes'
        raise InputError(f"{file}: {error}; {fix}") from error


def _path(text: str, said: str) -> Path:
    if re.search(r"[\b\t\n\f\r]", text):
        raise InputError(f"{said}; {_BACKSLASHES}")
    if PureWindowsPath(text).drive and not Path(text).is_absolute():
        raise InputError(f"{said}, a Windows drive; give a path on this machine")
    return Path(text.replace("\\", "/")).expanduser()


def _validated(given: dict[str, Any]) -> Settings:
    from pydantic import TypeAdapter, ValidationError

    try:  # A secret that was read from a file often ends in a newline.
        return TypeAdapter(Settings).validate_python({k: v.strip() if type(v) is str else v for k, v in given.items()})
    except ValidationError as error:
        raise InputError(explain(error.errors())) from error


def reference() -> str:
    """The table in docs/reference/settings.md."""
    lines = ["| setting | flag | read by | default | meaning |", "|---|---|---|---|---|"]
    for name, one in _FIELDS.items():
        uses = ", ".join(str(use.name).lower() for use in one.metadata["use"]).replace("store", "store commands")
        within = " From {:,} to {:,}.".format(*one.metadata["within"]) if "within" in one.metadata else ""
        lines.append(f"| `{name}` | `{_flag(name)}` | {uses} | {_default(name)} | {one.metadata['text']}{within} |")
    return "\n".join(lines) + "\n"

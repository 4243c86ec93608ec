"""Where settings come from: flags, else the environment, else a TOML file."""

import difflib
import re
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Any, get_args

from pydantic import ValidationError, ValidationInfo, create_model, field_validator
from pydantic_settings import BaseSettings, InitSettingsSource, PydanticBaseSettingsSource, SettingsConfigDict

from adheed import text_files
from adheed.errors import InputError, explain
from adheed.settings import FIELDS, LISTS, TYPES, Settings


class _AsTyped(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="ADHEED_", env_ignore_empty=True, enable_decoding=False, extra="ignore"
    )

    @field_validator("*", mode="before")
    @classmethod
    def _tidy(cls, value: object, info: ValidationInfo) -> object:
        if not isinstance(value, str):
            return value
        if info.field_name in LISTS:
            return value.split()
        if info.field_name in ("provider", "log_level"):
            return value.strip().lower()
        return value.strip()  # A secret that was read from a file often ends in a newline.


def load(flags: Mapping[str, Any], config: Path | None) -> Settings:
    """`flags` has each setting that the command reads. Variables for other commands cannot make it fail."""
    in_file = from_file(config) if config else {}

    class WithFile(_AsTyped):
        @classmethod
        def settings_customise_sources(
            cls, settings_cls: type[BaseSettings], *_: Any, **sources: PydanticBaseSettingsSource
        ) -> tuple[PydanticBaseSettingsSource, ...]:
            return sources["init_settings"], sources["env_settings"], InitSettingsSource(settings_cls, in_file)

    fields: dict[str, Any] = {name: (TYPES[name], FIELDS[name].default) for name in flags}
    given = {name: value for name, value in flags.items() if value not in (None, [], "")}
    try:
        return Settings(**dict(create_model("Settings", __base__=WithFile, **fields)(**given)))
    except ValidationError as error:
        raise InputError(explain(error.errors())) from error


def from_file(file: Path) -> dict[str, Any]:
    """Names may be written as the flags or the variables are. Paths count from the file's folder."""
    found: dict[str, Any] = {}
    for written, value in text_files.read_toml(file).items():
        name = written.lower().replace("-", "_").removeprefix("adheed_")
        if name not in FIELDS:
            hint = "".join(f"; is it {near}?" for near in difflib.get_close_matches(name, FIELDS, 1))
            raise InputError(f"{file}: there is no setting {written!r}{hint}")
        if name in found:
            raise InputError(f"{file}: {name} is given twice")
        if name in LISTS and isinstance(value, dict):
            value = [f"{stage}={address}" for stage, address in value.items()]
        elif Path in get_args(TYPES[name]) and isinstance(value, str) and value:
            value = file.parent / _path(value, f"{file}: {written} is {value!r}")
        found[name] = value
    return {name: value for name, value in found.items() if value != ""}


def _path(text: str, said: str) -> Path:
    if re.search(r"[\b\t\n\f\r]", text):
        raise InputError(f"{said}; {text_files.BACKSLASHES}")
    if PureWindowsPath(text).drive and not Path(text).is_absolute():
        raise InputError(f"{said}, a Windows drive; give a path on this machine")
    return Path(text.replace("\\", "/")).expanduser()

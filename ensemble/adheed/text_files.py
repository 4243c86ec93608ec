"""Reading the files that users save."""

from __future__ import annotations

import io
import json
import tomllib
from pathlib import Path
from typing import Any

from adheed.errors import InputError

BACKSLASHES = "a backslash in double quotes is an escape; put a Windows path in 'single quotes'"
_TOML_SYNTAX = "write 1.5 with a point, true in lower case, and text or a path in 'single quotes'"


def read_bytes(path: Path, most_bytes: int = -1) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(most_bytes)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def decode(content: bytes, name: str) -> str:
    """UTF-8 or UTF-16, with or without a byte order mark."""
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise InputError(
            f"{name}: it is not Unicode text; save it as UTF-8, or if it is a table, save it as CSV UTF-8"
        ) from error


def read_text(path: Path) -> str:
    return io.StringIO(decode(read_bytes(path), str(path)), newline=None).read()


def read_toml(path: Path) -> dict[str, Any]:
    """A faulty line is not quoted, since it may hold a secret."""
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {error}; {_TOML_SYNTAX}") from error

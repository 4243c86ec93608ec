"""Finds the files that a table names, as Windows and macOS would."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from adheed.datasets import tables
from adheed.spelling import folded


class Folder:
    """Names may have backslashes, the quotes of "Copy as path", another case, or accents in another form."""

    def __init__(self, table: Path) -> None:
        self._root = table.parent
        self._listing = cache(_listing)
        self._found: dict[str, Path] = {}

    def file(self, row: tables.Row) -> Path:
        """The one in its `file` column, which must exist."""
        if (name := row.text("file")) not in self._found:
            if not os.path.isfile(path := self.path(name)):  # noqa: PTH113 (Path's raises if a name is too long)
                raise row.error(f"there is no file {path}; names count from the table's folder")
            self._found[name] = path
        return self._found[name]

    def path(self, name: str) -> Path:
        path = self._root
        for part in Path(name.strip('"').replace("\\", "/").replace("\0", "")).parts:
            alike = self._listing(path).get(folded(part), ())
            path /= alike[0] if len(alike) == 1 else part
        return path


def _listing(folder: Path) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    with suppress(OSError):
        for entry in folder.iterdir():
            names.setdefault(folded(entry.name), []).append(entry.name)
    return names

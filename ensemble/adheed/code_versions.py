"""Digests of the code that decides a verdict, for the model version. Comments, imports and layout do not count."""

from __future__ import annotations

import ast
import hashlib
import importlib.util
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

# From pixels to measurements. The face weights are here too: `face.weights` pins each by its SHA-256.
MEASURING = ("adheed.face", "adheed.measurements", "adheed.ingest.frames", "adheed.pipeline.grid")
# From measurements to verdicts.
SCORING = ("adheed.signals", "adheed.verdicts", "adheed.pipeline.scoring")


@cache
def measuring() -> str:
    return _digest_of(MEASURING)


@cache
def scoring() -> str:
    return _digest_of(SCORING)


def digest(content: str | bytes) -> str:
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()[:8]


def _digest_of(modules: Sequence[str]) -> str:
    return digest(repr([_essence(ast.parse(file.read_bytes())) for module in modules for file in _files(module)]))


def _files(module: str) -> Iterator[Path]:
    """Found without importing the module, which may be heavy."""
    spec = importlib.util.find_spec(module)
    assert spec and spec.origin  # noqa: PT018
    file = Path(spec.origin)
    yield from sorted(file.parent.glob("*.py")) if spec.submodule_search_locations else [file]


def _essence(node: object) -> object:
    """A syntax tree as plain lists. Empty fields are left out, since each version of Python adds some."""
    if isinstance(node, list):
        return [_essence(item) for item in node if not _does_nothing(item)]
    if not isinstance(node, ast.AST):
        return node
    fields = [(name, _essence(value)) for name, value in ast.iter_fields(node)]
    return type(node).__name__, [(name, value) for name, value in fields if value is not None and value != []]


def _does_nothing(node: object) -> bool:
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or isinstance(node, ast.Import | ast.ImportFrom)

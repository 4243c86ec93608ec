"""The server's key, which every call under /v1/ and every gRPC stream must bring."""

from __future__ import annotations

import os
import secrets
from pathlib import Path

import filelock
import platformdirs

from adheed.errors import AdheedError

_MIN_LENGTH = 16


def default_data_folder() -> Path:
    return platformdirs.user_data_path("adheed")


def key_file(data: Path) -> Path:
    return data / "key"


def ensure(data: Path) -> str:
    """Makes the key on first run, readable by its owner alone."""
    file = key_file(data)
    try:
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
        with filelock.FileLock(data / ".lock"):
            if not file.exists():
                with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as out:
                    out.write(f"adh_{secrets.token_urlsafe(32)}\n")
    except OSError as error:
        raise AdheedError(f"cannot use the data folder {data}: {error.strerror}") from error
    return read(data)


def read(data: Path) -> str:
    file = key_file(data)
    try:
        key = file.read_text("utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise AdheedError(f"cannot read the key in {file}: {error.strerror}; pass --key or set ADHEED_KEY") from error
    if len(key) < _MIN_LENGTH or not key.isascii():
        raise AdheedError(
            f"the key in {file} needs at least {_MIN_LENGTH} ASCII characters; delete it to get a new one"
        )
    return key


def accepts(key: str, authorization: str) -> bool:
    scheme, _, given = authorization.partition(" ")
    return scheme.lower() == "bearer" and secrets.compare_digest(given.strip().encode(), key.encode())

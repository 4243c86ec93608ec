"""Every setting of the service and its stages. Flags, variables, the file and the reference come from here."""

from __future__ import annotations

import ipaddress
import re
from dataclasses import dataclass, field, fields
from enum import Flag, StrEnum, auto
from pathlib import Path
from typing import Any, get_type_hints

import platformdirs

from adheed.errors import InputError
from adheed.face.provider import Provider

_MIN_SECRET = 16


class Use(Flag):
    """The commands that read a setting."""

    SERVE = auto()
    STAGE = auto()
    STORE = auto()  # keys, backup and restore


class Level(StrEnum):
    DEBUG = "debug"
    INFO = "info"


_BOTH = Use.SERVE | Use.STAGE
_STORED = Use.SERVE | Use.STORE
_PORTS = 0, 65535


def _is(default: object, text: str, use: Use = Use.SERVE, **more: object) -> Any:
    """`more` is `metavar`, `within` (least and most), `secret`, or a `flag` other than the name."""
    return field(default=default, repr=not more.get("secret"), metadata={"text": text, "use": use, **more})


@dataclass(frozen=True, kw_only=True)
class Settings:
    host: str = _is("127.0.0.1", "The address to listen on.", _BOTH, metavar="ADDRESS")
    port: int = _is(8080, "For HTTP (TCP) and WebRTC (UDP). 0 takes free ones.", within=(0, 65000))
    grpc_port: int | None = _is(None, "For the public gRPC services, if not the one after port.", within=_PORTS)
    workers: int = _is(1, "Processes: one for each core. Each takes the next UDP port.", within=(1, 256))
    max_sessions: int = _is(200, "For each worker. A full core refuses them sooner.", within=(1, 10_000))
    public_url: str | None = _is(None, "Where participants reach this service, for their links.", metavar="URL")
    public_address: str | None = _is(None, "Where browsers, or the TURN relay, send their video.", metavar="IP")
    turn_url: tuple[str, ...] = _is((), "A TURN relay, such as turn:relay.example:3478. Repeatable.", metavar="URL")
    turn_secret: str | None = _is(None, "coturn's static-auth-secret.", secret=True)
    tls_cert: Path | None = _is(None, "A PEM certificate chain, for HTTP and gRPC.", metavar="FILE")
    tls_key: Path | None = _is(None, "Its PEM key.", metavar="FILE")

    data: Path | None = _is(None, "For SQLite and the first key, if not your data folder.", _STORED, metavar="DIR")
    store: str | None = _is(
        None, "A redis:// or rediss:// URL, in place of SQLite.", _STORED, metavar="URL", secret=True
    )
    unsafe_store: bool = _is(False, "Accept a Redis that evicts data or does not persist it.", _STORED)
    media: Path | None = _is(
        None, "For ads and the erasure journal, if not in data. Servers must share it.", _STORED, metavar="DIR"
    )
    drain_seconds: int = _is(120, "How long running ads may go on after SIGTERM.", within=(0, 4 * 3600))
    abandon_seconds: int = _is(300, "A session with no connection for this long is ended.", within=(3, 86_400))
    allow_private_webhooks: bool = _is(False, "Let webhooks go to private and loopback addresses.")
    profile: Path | None = _is(None, "A TOML file of thresholds, or a folder made by `adheed fit`.")

    stage: tuple[str, ...] = _is(
        (), "Call a stage over gRPC: at a name, or at IP addresses with commas. Repeatable.", metavar="NAME=HOST:PORT"
    )
    stage_port: int | None = _is(None, "7001 to 7005, by stage, if not given.", Use.STAGE, within=_PORTS, flag="--port")
    metrics_port: int | None = _is(None, "For a stage's /metrics. None if not given.", Use.STAGE, within=_PORTS)
    stage_secret: str | None = _is(None, "The same on both sides, it encrypts calls to stages.", _BOTH, secret=True)
    stage_ca: Path | None = _is(
        None, "In place of a secret: the authority of the other side's certificate.", _BOTH, metavar="FILE"
    )
    stage_cert: Path | None = _is(None, "This side's PEM certificate, for calls to stages.", _BOTH, metavar="FILE")
    stage_key: Path | None = _is(None, "Its PEM key.", _BOTH, metavar="FILE")

    models: Path | None = _is(None, "The face models' folder, if not your cache.", _BOTH, metavar="DIR")
    provider: Provider = _is(Provider.AUTO, "Where the face models run; auto is CUDA if present.", _BOTH)
    log_level: Level = _is(Level.INFO, "debug adds each call to a stage, with its sessions.", _BOTH)

    def __post_init__(self) -> None:
        for one in fields(self):
            value = getattr(self, one.name)
            least, most = one.metadata.get("within", (None, None))
            if least is not None and value is not None and not least <= value <= most:
                raise InputError(f"{one.name} must be from {least} to {most}, not {value}")
        for names in (("tls_cert", "tls_key"), ("stage_ca", "stage_cert", "stage_key"), ("turn_url", "turn_secret")):
            if len({bool(getattr(self, name)) for name in names}) > 1:
                raise InputError(f"{' and '.join(names)} must be given together")
        if self.stage_secret and self.stage_ca:
            raise InputError("give stage_secret or stage_ca, not both")
        for name in ("stage_secret", "turn_secret"):
            if (secret := getattr(self, name)) and not re.fullmatch(rf"[!-~]{{{_MIN_SECRET},}}", secret):
                raise InputError(f"{name} must be {_MIN_SECRET} or more ASCII characters, with no spaces")
        if self.public_address and not is_ip_address(self.public_address):
            raise InputError(f"public_address must be an IP address, not {self.public_address!r}")
        if self.public_url and not re.fullmatch(r"https?://[^/?#]+/?", self.public_url):
            raise InputError(
                f"public_url must be a scheme and a host, as in https://ads.example, not {self.public_url!r}"
            )
        for url in self.turn_url:
            if not re.fullmatch(
                r"turns?:([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(\?transport=(udp|tcp))?", url, re.ASCII
            ):
                raise InputError(f"turn_url must be like turn:relay.example:3478?transport=tcp, not {url!r}")

    @property
    def data_folder(self) -> Path:
        return self.data or platformdirs.user_data_path("adheed")

    @property
    def media_folder(self) -> Path:
        return self.media or self.data_folder / "media"

    @property
    def wanted_grpc_port(self) -> int:
        if self.grpc_port is not None:
            return self.grpc_port
        return self.port + 1 if self.port else 0

    @property
    def on_loopback(self) -> bool:
        return self.host == "localhost" or (is_ip_address(self.host) and ipaddress.ip_address(self.host).is_loopback)

    def pem(self, name: str) -> bytes | None:
        """The content of the file that this setting names."""
        file: Path | None = getattr(self, name)
        try:
            return file.read_bytes() if file else None
        except OSError as error:
            raise InputError(f"{name}: cannot read {file}: {error.strerror}") from error


FIELDS = {one.name: one for one in fields(Settings)}
TYPES = get_type_hints(Settings)
LISTS = [name for name, kind in TYPES.items() if kind == tuple[str, ...]]


def is_ip_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True

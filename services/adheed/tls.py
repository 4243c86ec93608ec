"""Certificates from the settings, checked here since gRPC and uvicorn do not say what is wrong with one."""

from __future__ import annotations

import hashlib
import ssl
from datetime import datetime
from typing import Literal

import grpc
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from adheed.errors import InputError
from adheed.settings import Settings

_STAGE_NAME = "stage.adheed.invalid"


def identity(settings: Settings, of: Literal["tls", "stage"]) -> tuple[bytes, bytes] | None:
    """The key and its certificate chain."""
    key, chain = settings.pem(f"{of}_key"), settings.pem(f"{of}_cert")
    if key is None or chain is None:
        return None
    try:
        files = getattr(settings, f"{of}_cert"), getattr(settings, f"{of}_key")
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(*files, password="")
    except ssl.SSLError as error:
        raise InputError(f"{of}_cert and {of}_key must be a PEM certificate and its key, with no password") from error
    return key, chain


def for_public(settings: Settings) -> grpc.ServerCredentials | None:
    ours = identity(settings, "tls")
    return grpc.ssl_server_credentials([ours]) if ours else None


def for_stage(settings: Settings) -> grpc.ServerCredentials | None:
    found = _mutual(settings)
    return grpc.ssl_server_credentials([found[1:]], found[0], require_client_auth=True) if found else None


def to_stages(settings: Settings) -> tuple[grpc.ChannelCredentials | None, list[tuple[str, str]]]:
    """With the channel's options."""
    found, named = _mutual(settings), [("grpc.ssl_target_name_override", _STAGE_NAME)]
    return grpc.ssl_channel_credentials(*found) if found else None, named if settings.stage_secret else []


def _mutual(settings: Settings) -> tuple[bytes, bytes, bytes] | None:
    """The authority that both sides trust, our key, and our certificate."""
    if settings.stage_secret:
        return _from_secret(settings.stage_secret)
    ours, authority = identity(settings, "stage"), settings.pem("stage_ca")
    if ours is None or authority is None:
        return None
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(settings.stage_ca)
    except ssl.SSLError as error:
        raise InputError("stage_ca must be a PEM certificate") from error
    return authority, *ours


def _from_secret(secret: str) -> tuple[bytes, bytes, bytes]:
    """Whoever has the secret derives the same key. So calls, which carry crops of faces, need no certificate files."""
    seed = hashlib.scrypt(secret.encode(), salt=_STAGE_NAME.encode(), n=1 << 14, r=8, p=1, dklen=31)
    key, pem = ec.derive_private_key(1 + int.from_bytes(seed), ec.SECP256R1()), serialization.Encoding.PEM

    def certificate(name: str, extension: x509.ExtensionType) -> bytes:
        issuer, subject = (x509.Name.from_rfc4514_string(f"CN={one}") for one in ("adheed", name))
        always = datetime(2000, 1, 1), datetime(9999, 12, 31)
        builder = x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number(), *always)
        return builder.add_extension(extension, critical=True).sign(key, hashes.SHA256()).public_bytes(pem)

    return (
        certificate("adheed", x509.BasicConstraints(ca=True, path_length=0)),
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
        certificate(_STAGE_NAME, x509.SubjectAlternativeName([x509.DNSName(_STAGE_NAME)])),
    )

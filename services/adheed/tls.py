"""Certificates from the settings, checked here since gRPC and uvicorn do not say what is wrong with one."""

from __future__ import annotations

import ssl
from typing import Literal

import grpc

from adheed.errors import InputError
from adheed.settings import Settings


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


def _authority(settings: Settings) -> bytes | None:
    if (content := settings.pem("stage_ca")) is not None:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(settings.stage_ca)
        except ssl.SSLError as error:
            raise InputError("stage_ca must be a PEM certificate") from error
    return content


def for_public(settings: Settings) -> grpc.ServerCredentials | None:
    ours = identity(settings, "tls")
    return grpc.ssl_server_credentials([ours]) if ours else None


def for_stage(settings: Settings) -> grpc.ServerCredentials | None:
    ours, theirs = identity(settings, "stage"), _authority(settings)
    if theirs and not ours:
        raise InputError("a stage with stage_ca needs stage_cert and stage_key too")
    return grpc.ssl_server_credentials([ours], theirs, require_client_auth=bool(theirs)) if ours else None


def to_stages(settings: Settings) -> grpc.ChannelCredentials | None:
    ours, theirs = identity(settings, "stage"), _authority(settings)
    return grpc.ssl_channel_credentials(theirs, *(ours or ())) if ours or theirs else None

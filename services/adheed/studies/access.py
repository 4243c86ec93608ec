"""Who is calling: keys for platforms and analysts, and short-lived tokens for browsers."""

from __future__ import annotations

import hashlib
import re
import secrets
import time
from dataclasses import dataclass
from enum import StrEnum

import jwt

from adheed.errors import ConflictError, ForbiddenError, InputError, NotFoundError, UnauthenticatedError
from adheed.schema.roles import Role
from adheed.storage import base, records
from adheed.storage.base import Delete, Expect, Key, Put
from adheed.storage.journal import Entry, Journal
from adheed.storage.records import KEYS, TENANTS, Records, SessionRef, StudyRef
from adheed.storage.rows import KeyRecord

KEY_PREFIX = "adh_"
TOKEN_SECONDS = 15 * 60


class Purpose(StrEnum):
    LINK = "link"  # opens one session, until its participant consents
    VISIT = "visit"  # acts for one session
    MEDIA = "media"  # loads one ad
    TRY = "try"  # streams to the try page, which stores nothing


@dataclass(frozen=True)
class Caller:
    tenant: str
    role: Role

    def study(self, study: str) -> StudyRef:
        return StudyRef(self.tenant, study)

    def must_be_platform(self) -> None:
        if self.role is not Role.PLATFORM:
            raise ForbiddenError("this needs a platform key; an analyst's key can only read", "wrong_role")


@dataclass(frozen=True)
class Token:
    purpose: Purpose
    tenant: str
    study: str = ""
    subject: str = ""  # a session or an ad
    nonce: str = ""

    @property
    def session(self) -> SessionRef:
        return SessionRef(self.tenant, self.study, self.subject)


def _row_of(key: str) -> Key:
    """Keys are long and random, so a fast hash is enough."""
    return Key(KEYS, hashlib.sha256(key.encode()).hexdigest())


class Access:
    def __init__(self, data: Records) -> None:
        self._data = data
        self._signing_key = data.digest("tokens")

    async def make_key(self, tenant: str, role: Role, name: str, *only_if: Expect) -> tuple[KeyRecord, str]:
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", tenant):
            raise InputError(f"a tenant's name is up to 64 of a-z, 0-9, - and _, not {tenant!r}")
        key = KEY_PREFIX + secrets.token_urlsafe(32)
        record = KeyRecord(id=records.new_id("key"), tenant=tenant, role=role, name=name, created_at=records.now())
        steps = [records.put(_row_of(key), record), Put(Key(TENANTS, tenant), b"")]
        if await self._data.store.commit(*only_if, *steps) is None:
            raise ConflictError("another server made the key first")
        return record, key

    async def has_tenants(self) -> bool:
        return bool(await self._data.store.scan(TENANTS, limit=1))

    async def keys(self) -> dict[str, KeyRecord]:
        return {row: KeyRecord.model_validate_json(raw) async for row, raw in base.rows(self._data.store, KEYS)}

    async def revoke(self, key_id: str, journal: Journal) -> None:
        found = [Delete(Key(KEYS, row)) for row, record in (await self.keys()).items() if record.id == key_id]
        if not found:
            raise NotFoundError(f"there is no key with the id {key_id}")
        await journal.note(Entry.GONE, key_id)
        await self._data.store.commit(*found)
        await journal.finish(Entry.GONE, key_id)

    async def caller(self, key: str) -> Caller:
        raw = await base.value(self._data.store, _row_of(key))
        if raw is None:
            raise UnauthenticatedError(
                "the server refused the key; send a good one as `Authorization: Bearer KEY`", "bad_key"
            )
        record = KeyRecord.model_validate_json(raw)
        return Caller(record.tenant, record.role)

    def sign(self, token: Token, expires: float | None = None) -> str:
        claims = {"aud": token.purpose, "for": [token.tenant, token.study, token.subject, token.nonce]}
        return jwt.encode(claims | {"exp": int(expires or time.time() + TOKEN_SECONDS)}, self._signing_key, "HS256")

    def try_link(self, caller: Caller, site: str, expires: float | None = None) -> str:
        caller.must_be_platform()
        return f"{site}/try/#{self.sign(Token(Purpose.TRY, caller.tenant), expires)}"

    def verify(self, text: str, *purposes: Purpose) -> Token:
        try:
            claims = jwt.decode(text, self._signing_key, ["HS256"], audience=purposes)
        except jwt.ExpiredSignatureError as error:
            raise UnauthenticatedError("this link or token has expired", "token_expired") from error
        except jwt.InvalidTokenError as error:
            raise UnauthenticatedError("this link or token is not valid here", "bad_token") from error
        return Token(Purpose(claims["aud"]), *claims["for"])


def bearer(authorization: str) -> str:
    scheme, _, credential = authorization.partition(" ")
    return credential.strip() if scheme.lower() == "bearer" else ""

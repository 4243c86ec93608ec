import re
import time

import grpc
import jwt
import pytest

from adheed.schema.roles import Role
from adheed.simulate.portrait import Act
from adheed.storage import verdict_log
from adheed.studies.access import Purpose, Token
from adheed.v1 import verdict_pb2, verdict_pb2_grpc
from tests.support.servers import bearer, bytes_in, join
from tests.support.streams import collect

BODIES = {
    "create_study": {"name": "S"},
    "change_study": {"name": "Taken"},
    "put_ad": {"name": "A"},
    "create_session": {"participant": "p1"},
    "record_consent": {"version": "default-1"},
    "add_event": {"kind": "ended"},
    "end_session": {},
    "export_participant": {"participant": "p1"},
    "erase_participant": {"participant": "p1"},
}
CONSENT = {"version": "default-1"}


async def operations(server, session):
    """Every operation for keys, from the OpenAPI document, so that a new one is covered without a new test."""
    *_, study, _, session = session.split("/")
    for path, methods in (await server.get("/openapi.json"))["paths"].items():
        for method, operation in methods.items():
            if not {"browsers", "operations"} & set(operation["tags"]):
                query = {"upload_recording": "?ad=a", "follow_verdicts": "?wait=false", "export": "?format=csv"}
                url = path.format(study=study, session=session, ad="a", receipt="era_1")
                url += query.get(operation["operationId"], "")
                yield method.upper(), url, BODIES.get(operation["operationId"])


async def test_another_tenant_can_neither_read_nor_change_anything(server):
    study = await server.study()
    session, other = await server.session(study), await server.new_key("other")
    await server.watch(session, [(Act.WATCH, 1)])
    before = await server.post("/v1/participants/export", {"participant": "p1"}), await server.get(study)
    async for method, url, body in operations(server, session):
        answer = await server.request(method, url, body, other)
        assert answer.status_code == 404 if study in url else study.rpartition("/")[2] not in answer.text, url
    *_, fault = await collect(server.stream([join(session)], other))
    assert fault.code() is grpc.StatusCode.NOT_FOUND
    assert (await server.post("/v1/participants/export", {"participant": "p1"}), await server.get(study)) == before


async def test_an_analyst_can_only_read_and_sees_no_secret(server):
    study = await server.study(webhook_url="http://127.0.0.1:1/hush", exits={"completion_code": "hush"})
    session, analyst = await server.session(study, consent=False), await server.new_key(role=Role.ANALYST)
    async for method, url, body in operations(server, session):
        answer = await server.request(method, url, body, analyst)
        assert answer.status_code == (403 if method != "GET" else 404 if "erasures" in url else 200), url
        assert not re.search("whsec_|/watch/#|hush|eyJ", answer.text), url
    assert await server.refusal("POST", "/v1/whip", key=analyst) == (403, "wrong_role")
    *_, fault = await collect(server.stream([], analyst))
    assert fault.code() is grpc.StatusCode.PERMISSION_DENIED


async def test_a_browsers_token_opens_nothing_else(server):
    study = await server.study()
    created = await server.post(f"{study}/sessions", {"participant": "p1"})
    token = (await server.post("/v1/visit", key=created["link_token"]))["token"]
    async for method, url, body in operations(server, f"{study}/sessions/{created['id']}"):
        assert await server.refusal(method, url, body, token) == (401, "bad_key")
    assert await server.refusal("POST", "/v1/visit/consent", CONSENT, created["link_token"]) == (401, "bad_token")
    assert await server.refusal("POST", "/v1/visit", key=token) == (401, "bad_token")


async def test_a_link_is_spent_by_consent_and_only_its_latest_token_works(server):
    link = (await server.post(f"{await server.study()}/sessions", {"participant": "p1"}))["link_token"]
    first, second = [(await server.post("/v1/visit", key=link))["token"] for _ in range(2)]
    assert await server.refusal("GET", "/v1/visit", key=first) == (401, "token_replaced")
    await server.post("/v1/visit/consent", CONSENT, second)
    assert await server.refusal("POST", "/v1/visit", key=link) == (409, "link_used")
    await server.post("/v1/visit/end", {"ending": "failed"}, second)
    assert await server.refusal("POST", "/v1/visit/consent", CONSENT, second) == (409, "session_ended")


async def test_expired_and_forged_tokens_are_refused(server):
    study = await server.study()
    link = (await server.post(f"{study}/sessions", {"participant": "p1", "link_hours": 1e-9}))["link_token"]
    assert await server.refusal("POST", "/v1/visit", key=link) == (401, "token_expired")
    old = server.app.access.sign(Token(Purpose.VISIT, "default"), time.time() - 1)
    assert await server.refusal("POST", "/v1/whip", key=old) == (401, "token_expired")
    claims = jwt.decode(link, options={"verify_signature": False}) | {"exp": time.time() + 99}
    for forged in (jwt.encode(claims, "x" * 32), jwt.encode(claims, None, "none")):
        assert await server.refusal("POST", "/v1/visit", key=forged) == (401, "bad_token")


async def test_only_a_studys_own_origins_may_use_its_tokens(server):
    study = await server.study(origins=["https://Panel.example/"])
    link = bearer((await server.post(f"{study}/sessions", {"participant": "p1"}))["link_token"])
    assert await server.refusal("POST", "/v1/visit", headers=link | {"Origin": "https://other.example"}) == (
        403,
        "origin_not_allowed",
    )
    for origin in ("https://panel.example", server.url):
        assert (await server.request("POST", "/v1/visit", headers=link | {"Origin": origin})).status_code == 200
    for_keys = await server.request("GET", study, headers=bearer(server.key) | {"Origin": "https://panel.example"})
    assert "access-control-allow-origin" not in for_keys.headers


async def test_keys_are_stored_hashed_and_revoking_one_ends_its_subscription(server, tmp_path, monkeypatch):
    monkeypatch.setattr(verdict_log, "_RECHECK_SECONDS", 0)
    study, (record, key) = await server.study(), await server.app.access.make_key("default", Role.ANALYST, "")
    assert key.encode() not in bytes_in(tmp_path)
    request = verdict_pb2.FollowRequest(study=study.rpartition("/")[2])
    following = verdict_pb2_grpc.VerdictServiceStub(server.channel).Follow(
        request, metadata=[("authorization", f"Bearer {key}")]
    )
    async with server.http.stream("GET", f"{study}/verdicts", headers=bearer(key)) as events:
        await server.app.access.revoke(record.id, server.app.journal)
        assert b"bad_key" in await events.aread()
    with pytest.raises(grpc.aio.AioRpcError, match="UNAUTHENTICATED"):
        await following.read()
    assert await server.refusal("GET", study, key=key) == (401, "bad_key")

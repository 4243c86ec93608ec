import asyncio
import re

import pytest

from adheed.simulate.portrait import Act
from tests.support import video
from tests.support.servers import bearer, join, on_both_stores
from tests.support.streams import ending, event, frames
from tests.support.video import SHORT_SCRIPT


@on_both_stores
async def test_creation_is_safe_to_retry(server):
    headers = bearer(server.key) | {"Idempotency-Key": "k"}
    studies = await asyncio.gather(*(server.post("/v1/studies", {"name": "S"}, headers=headers) for _ in range(5)))
    assert studies == studies[:1] * 5 == (await server.get("/v1/studies"))["items"] * 5
    assert await server.refusal("POST", "/v1/studies", {"name": "T"}, headers=headers) == (
        409,
        "idempotency_key_reused",
    )
    path = f"/v1/studies/{studies[0]['id']}/sessions"
    assert await server.post(path, {"participant": "p"}, headers=headers) == await server.post(
        path, {"participant": "p"}, headers=headers
    )
    other = bearer(await server.new_key("other")) | {"Idempotency-Key": "k"}
    assert (await server.post("/v1/studies", {"name": "S"}, headers=other))["id"] != studies[0]["id"]


@on_both_stores
async def test_lists_are_paged_in_order_of_creation(server):
    study, seen, after = await server.study(), [], ""
    for number in range(7):
        await server.session(study, f"p{number}", consent=False, segments={"age": "=1+1"})
    while after is not None:
        page = await server.get(f"{study}/sessions", after=after, limit=3)
        seen.append([session["participant"] for session in page["items"]])
        after = page["next"]
    assert seen == [["p0", "p1", "p2"], ["p3", "p4", "p5"], ["p6"]]
    assert page["items"][0]["segments"] == {"age": "=1+1"}


async def test_each_ad_is_first_equally_often_among_those_who_consent(server):
    study = await server.study(ads={name: {"name": name} for name in "xyz"})
    orders = []
    for _ in range(6):
        await server.session(study, consent=False)
        orders.append("".join((await server.get(await server.session(study)))["ad_order"]))
    assert orders == ["xyz", "yzx", "zxy"] * 2


@pytest.mark.parametrize(
    ("fields", "detail"),
    [
        ({"nmae": "x"}, "nmae: Extra inputs"),
        ({"ads": {"a": {"name": "A", "url": "javascript:alert(1)"}}}, "url"),
        ({"ads": {"a": {"name": "A", "scenes": [{"name": "s", "start_seconds": 2, "end_seconds": 1}]}}}, "end after"),
        ({"origins": ["https://panel.example/path"]}, "a scheme and a host"),
        ({"thresholds": {"mobile": {"speaking_seconds": 9}}}, "mobile.speaking_seconds"),
        ({"retention_days": 0}, "retention_days"),
    ],
)
async def test_a_wrong_field_is_named(server, fields, detail):
    answer = await server.request("POST", "/v1/studies", {"name": "S"} | fields)
    assert (answer.status_code, answer.json()["code"]) == (400, "invalid_input")
    assert detail in answer.json()["detail"]


async def test_a_new_consent_text_needs_a_new_version_and_old_pages_must_show_it(server):
    study = await server.study()
    session = await server.session(study, consent=False)
    assert await server.refusal("PATCH", study, {"consent": {"text": "New"}}) == (409, "consent_version_reused")
    changed = await server.post(study, {"consent": {"text": "New", "version": "2"}}, method="PATCH")
    assert (changed["name"], len(changed["ads"])) == ("Soap", 2)
    assert await server.refusal("POST", f"{session}/consent", {"version": "default-1"}) == (409, "consent_outdated")
    assert (await server.post(f"{session}/consent", {"version": "2"}))["consent"]["version"] == "2"


async def test_an_uploaded_ad_is_served_by_any_replica_in_ranges_to_its_participants_only(
    server, start_server, tmp_path
):
    study, content = await server.study(), video.viewer(tmp_path / "ad.mp4", SHORT_SCRIPT).read_bytes()
    ad = await server.post(f"{study}/ads/a/video", method="PUT", content=content)
    assert (ad["media_type"], ad["duration_seconds"]) == ("video/mp4", 4)
    for wrong in (b"<script>", video.viewer(tmp_path / "ad.avi", SHORT_SCRIPT).read_bytes()):
        assert await server.refusal("PUT", f"{study}/ads/a/video", content=wrong) == (400, "invalid_input")

    link = (await server.post(f"{study}/sessions", {"participant": "p"}))["link_token"]
    visit = await server.post("/v1/visit", key=link)
    assert visit["ads"] == []
    url = (await server.post("/v1/visit/consent", {"version": "default-1"}, visit["token"]))["ads"][0]["url"]
    async with start_server() as replica:
        part = await replica.request("GET", url, headers={"Range": "bytes=10-19"})
    assert (part.status_code, part.content) == (206, content[10:20])
    assert await server.refusal("GET", f"/media/{link}") == (401, "bad_token")

    await server.request("DELETE", study)
    assert await server.refusal("GET", url) == (404, "study_not_found")
    assert [folder.name for folder in (tmp_path / "data/media").iterdir()] == ["erasures"]


async def test_oversized_bodies_are_refused(server, monkeypatch):
    study = await server.study()
    assert await server.refusal("POST", "/v1/studies", {"name": "x" * (2 << 20)}, "no key") == (413, "too_large")
    monkeypatch.setattr("adheed.ingest.receiving.MAX_UPLOAD_BYTES", 1000)
    assert await server.refusal("PUT", f"{study}/ads/a/video", content=bytes(2000)) == (413, "too_large")
    path = f"{await server.session(study)}/recordings?ad=a"

    async def with_no_length():
        yield bytes(2000)

    assert await server.refusal("POST", path, content=with_no_length()) == (413, "too_large")


async def test_the_usual_slips_with_curl_are_named_and_store_nothing(server):
    study = await server.study()
    session = await server.session(study)

    async def said(method, path, **more):
        answer = await server.request(method, path, **more)
        return f"{answer.status_code} {answer.json()['detail']}"

    for method, path in (
        ("POST", f"{session}/recordings?ad=a"),
        ("PUT", f"{study}/ads/a/video"),
        ("POST", f"{study}/segments"),
    ):
        assert re.match("415 .*--data-binary", await said(method, path, files={"f": b"video"}))
    assert "400 this call has no parameter 'ad_start'" in await said("POST", f"{session}/recordings?ad=a&ad_start=2")
    assert re.match("415 .*application/json", await said("POST", "/v1/studies", data={"name": "S"}))
    assert "400 the body is not JSON" in await said(
        "POST", "/v1/studies", content="{,}", headers={"Content-Type": "application/json"}
    )
    assert "the study's id, not its name" in await said("GET", "/v1/studies/Søap & Bière")
    assert (await server.post(f"{session}/end"))["ending"] == "completed"
    assert "more=true" in await said("POST", f"{session}/recordings?ad=a&device=mobile", content=b"video")
    assert (await server.get(f"{study}/exposures"))["items"] == []


async def test_a_watched_ads_video_cannot_become_another(server, tmp_path):
    study = await server.study(ads={"a": {"name": "A"}, "b": {"name": "B", "url": "https://ads.example/1.mp4"}})
    old, new = (video.viewer(tmp_path / f"{n}.mp4", [(Act.LEAVE, n)]).read_bytes() for n in (1, 2))
    for content in (new, old):
        await server.post(f"{study}/ads/a/video", method="PUT", content=content)
    stream = server.stream()
    for message in [join(await server.session(study)), event(0, "PLAYING", "a"), *frames([(Act.WATCH, 2)])]:
        await stream.write(message)
    await stream.read()
    await asyncio.sleep(0.2)
    refused = 409, "ad_has_exposures"
    assert await server.refusal("PUT", f"{study}/ads/a/video", content=new) == refused  # under way
    await stream.write(event(2, "PLAYING", "b"))
    await stream.write(event(3, "ENDED"))
    await stream.done_writing()
    await ending(stream)

    assert await server.refusal("PUT", f"{study}/ads/a/video", content=new) == refused
    assert await server.refusal("PUT", f"{study}/ads/b/video", content=new) == refused
    moved = {"name": "B", "url": "https://ads.example/2.mp4"}
    for ad in "ab":
        assert await server.refusal("PUT", f"{study}/ads/{ad}", moved) == refused
    assert (await server.request("GET", (await server.get(f"{study}/ads/a/address"))["url"])).content == old
    await server.post(f"{study}/ads/a/video", method="PUT", content=old)
    await server.post(f"{study}/ads/a", {"name": "Renamed"}, method="PUT")
    in_own_player = await server.study()
    await server.watch(await server.session(in_own_player), [(Act.WATCH, 1)])
    assert await server.refusal("PUT", f"{in_own_player}/ads/a/video", content=new) == refused
    assert (await server.post(f"{study}/ads/b?same_video=true", moved, method="PUT"))["url"] == moved["url"]


@pytest.mark.parametrize(
    "wrong", ["{pid}", "{Participant}", "{{%PROLIFIC_PID%}}", "${e://Field/id}", "[ID]", "%7Bcode%7D"]
)
async def test_a_placeholder_that_would_not_be_filled_is_refused(server, wrong):
    exits = {"failed": f"https://panel.example/?id={{participant}}&list[a]=1&x={wrong}"}
    for method, path, body in (("POST", "/v1/studies", {"name": "S"}), ("PATCH", await server.study(), {})):
        answer = await server.request(method, path, body | {"exits": exits})
        assert (answer.status_code, f"exits: {wrong} would be sent" in answer.json()["detail"]) == (400, True)

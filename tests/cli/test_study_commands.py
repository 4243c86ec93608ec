"""The commands and the Python client, against a server in this process."""

import asyncio
import json

import httpx
import pytest

from adheed.client import ApiError, Client, NewAd, NewStudy
from adheed.errors import InputError
from adheed.simulate.portrait import Act
from tests.support import video
from tests.support.servers import join
from tests.support.streams import collect, event, frames
from tests.support.tools import spawn, story
from tests.support.video import SHORT_SCRIPT, SHORT_STORY


@pytest.fixture
def command(server, tmp_path):
    def run(group, *words):
        return asyncio.to_thread(
            spawn, group, "--server", server.url, "--data", tmp_path / "data", *words, cwd=tmp_path
        )

    return run


async def test_the_client_uploads_follows_rescores_and_erases_though_answers_get_lost(server, tmp_path, monkeypatch):
    send, calls = httpx.Client.send, []

    def losing_every_other_answer(*given, **named):
        calls.append(send(*given, **named))
        if len(calls) % 2:
            calls[-1].close()
            raise httpx.ReadError("reset")
        return calls[-1]

    def work():
        with Client(server.url, server.key + "\n") as client:
            study = client.create_study(NewStudy(name="S", ads={"a": NewAd(name="A")}))
            session = client.create_session(study.id, "p1")
            client.record_consent(study.id, session.id, study.consent.version)
            client.upload_recording(study.id, session.id, "a", video.viewer(tmp_path / "v.mp4", SHORT_SCRIPT))
            assert (
                len(list(client.studies()))
                == len(list(client.sessions(study.id)))
                == len(list(client.exposures(study.id)))
                == 1
            )
            followed = list(client.follow(study.id, wait=False))
            assert story(verdict.model_dump() for verdict in followed) == SHORT_STORY
            assert next(client.follow(study.id, cursor=followed[1].cursor)) == followed[2]
            client.change_study(study.id, thresholds={"desktop": {"yawning_seconds": 3}})
            assert client.rescore(study.id).sessions == 1
            assert {verdict.state for verdict in client.verdicts(study.id, session.id)} == {"attentive"}
            assert list(client.live(study.id)) == []
            assert client.receipt((receipt := client.erase("p1")).id) == receipt
            with pytest.raises(ApiError) as caught:
                client.session(study.id, session.id)
            assert (caught.value.status, caught.value.code) == (404, "session_not_found")

    monkeypatch.setattr(httpx.Client, "send", losing_every_other_answer)
    monkeypatch.setattr("adheed.client.rest._RETRY_SECONDS", (0,))
    await asyncio.to_thread(work)


def test_a_key_that_is_no_header_is_not_quoted():
    with pytest.raises(InputError, match="a key is one word") as caught:
        Client("http://127.0.0.1:9", "adh_secret\nmore")
    assert "secret" not in str(caught.value)


async def test_a_labelling_study_gives_what_evaluate_and_fit_read(server, command, tmp_path):
    study = (await command("study", "create", "Validation", "--labelling")).out.strip()
    labels = [event(at, "LABEL", label=label) for at, label in ((0, "on_screen"), (3, ""), (4, "off_screen"), (6, ""))]
    for name in ("p1", "p2"):
        session = await server.session(f"/v1/studies/{study}", name, segments={"Age band": "=30"})
        await collect(server.stream([join(session), *frames([(Act.WATCH, 3.5), (Act.LOOK_ASIDE, 3)]), *labels]))
    assert (await command("study", "labelled", study, "--out", "mine")).status == 0

    report = json.loads(
        (await asyncio.to_thread(spawn, "evaluate", "mine/labels.csv", "--format", "json", cwd=tmp_path)).out
    )
    assert (
        report["signals"][0].items() >= {"people": 2, "positive_seconds": 4, "negative_seconds": 6, "g_mean": 1}.items()
    )
    assert "segment_age_band: =30" in [row["name"] for row in report["groups"]]
    fitted = await asyncio.to_thread(spawn, "fit", "mine/labels.csv", cwd=tmp_path)
    assert "gaze_desktop   linear SVM; real people: 2 no, 2 yes" in fitted.out
    assert len(json.loads((await command("participant", "export", "p1")).out)["sessions"]) == 1
    assert len(json.loads((await command("participant", "erase", "p1")).out)["sessions"]) == 1


async def test_an_ad_that_cannot_play_leaves_no_study_behind(command, tmp_path):
    (tmp_path / "ad.mp4").write_text("not a video")
    assert "ad.mp4: the ad cannot be used" in (await command("study", "create", "S", "ad.mp4")).err
    assert await command("study", "list") == (0, "", "")


async def test_keys_are_made_and_revoked_while_the_server_runs(server, tmp_path):
    def keys(*words):
        return asyncio.to_thread(spawn, "keys", *words, "--data", tmp_path / "data")

    key = (await keys("create", "--tenant", "acme", "--role", "analyst")).out.strip()
    assert (await server.get("/v1/studies", key))["items"] == []
    key_id, *listed = (await keys("list")).out.splitlines()[-1].split()
    assert listed[:2] == ["acme", "analyst"]
    assert (await keys("revoke", key_id)).status == 0
    assert await server.refusal("GET", "/v1/studies", key=key) == (401, "bad_key")

"""From thought probes in the page, to a fitted model, to a live probability and a curve."""

import asyncio
import csv
import io
import json

import pytest

from adheed.simulate.portrait import Act
from adheed.wandering import features
from tests.support import browser, participant
from tests.support.participant import press, sees
from tests.support.probed import add_simulated
from tests.support.tools import adheed

PLAYER_THAT_PAUSES = """async (link) => {
    const { Session } = await import("/sdk/adheed.js");
    const session = await Session.open(link);
    await session.consent();
    await session.start();
    const video = document.body.appendChild(document.createElement("video"));
    video.src = session.visit.ads[0].url;
    session.attach(video, session.visit.ads[0].id);
    await video.play();
    const told = await new Promise((resolve) => session.addEventListener("wandering", ({ detail }) => resolve(detail)));
    video.pause();
    await session.end("failed");
    return told;
}"""


async def test_probes_to_a_model_to_a_live_probability(server, camera, tmp_path, profile):
    area = {"name": "pack_shot", "left": 0.3, "top": 0.2, "right": 0.7, "bottom": 0.8}
    study = await server.study(probes={"min_seconds": 3, "max_seconds": 3.5}, ads={"a": {"name": "A", "areas": [area]}})
    await participant.add_ads(server, study, tmp_path, 6, "a")
    first, second = [await server.session(study, name, consent=False) for name in ("p1", "p2")]
    name, model = study.rpartition("/")[2], tmp_path / "model.json"

    async def command(*words):
        run = await asyncio.to_thread(adheed, *words)
        assert run.status == 0, run.err
        return run.out

    async with browser.chromium(camera) as chromium:
        page = await chromium.new_page(viewport={"width": 1200, "height": 1900})
        await participant.arrive(page, (await server.get(first))["link"])
        await sees(page, "Where was your mind just now?")
        assert await page.evaluate(f"{participant.PLAYER}.paused")
        await press(page, "On something else")
        await sees(page, "Thank you")
        assert "wandering" not in json.dumps((await server.get(f"{first}/verdicts"))["items"])
        assert (await server.get(f"{study}/ads/a/wandering"))["curves"] == []

        for number in range(8):
            await add_simulated(server, study, number, profile)
        of_study = "study", "--server", server.url, "--key", server.key
        (table := tmp_path / "probes.csv").write_text(await command(*of_study, "probes", name, "--window-seconds", 2))
        rows = list(csv.DictReader(io.StringIO(table.read_text())))
        assert (len(rows), rows[0]["session"], rows[0]["label"]) == (17, first.rpartition("/")[2], "1")
        assert float(rows[0]["area_pack_shot_dwell_share"]) > 0.8
        assert "its AUC is" in await command("wandering", "fit", table, "-o", model, "--jobs", 1)
        await command(*of_study, "wandering", name, model)

        await page.goto(f"{server.url}/healthz")
        told = await page.evaluate(PLAYER_THAT_PAUSES, (await server.get(second))["link_token"])
        assert (told["ad"], told["second"] in (1, 2), 0 <= told["probability"] <= 1) == ("a", True, True)
        followed = (await server.request("GET", f"{study}/verdicts?wait=false")).text
        assert f'"final":false,"wandering":{told["probability"]}' in followed

        assert (await server.get(f"{study}/ads/a/wandering"))["curves"][0]["to_rescore"] == 9
        await command(*of_study, "rescore", name)
        (curve,) = (await server.get(f"{study}/ads/a/wandering"))["curves"]
        by_second = {point["second"]: point["probability"] for point in curve["points"]}
        assert (curve["to_rescore"], 0 in by_second, by_second[2] < 0.4, by_second[5] > 0.6) == (0, False, True, True)
        assert {verdict["state"] for verdict in (await server.get(f"{first}/verdicts"))["items"]} == {"attentive"}

        await page.goto(f"{server.url}/dashboard/#key={server.key}&study={name}&page=ad")
        await page.locator(".chart.short .point").first.wait_for()
        await page.get_by_text("off by about 10% of the screen across and 22% down").wait_for()
        await page.get_by_role("cell", name="pack shot").wait_for()
        await sees(page, "Mind wandering")


async def test_with_no_model_the_live_path_computes_no_feature_and_gaze_validity_is_reported(server, monkeypatch):
    monkeypatch.setattr(features, "of", lambda *_: pytest.fail("it was computed"))
    session = await server.session(await server.study())
    live, final, _, fault = await server.watch(session, [(Act.WATCH, 3), (Act.LEAVE, 1)])
    assert (fault, {verdict.wandering for verdict in live + final}) == (None, {None})
    assert 0.65 <= (await server.get(f"{session}/exposures"))["items"][0]["gaze_validity"] <= 0.75


@pytest.mark.parametrize(
    ("feature", "window", "detail"), [("dispersion", None, "not fitted on"), ("pretest", 5, "needs 'pretest'")]
)
async def test_a_model_that_our_gaze_cannot_feed_is_refused(server, feature, window, detail):
    model = {
        "recipe": "",
        "features": [feature],
        "scales": {feature: {"knots": [0], "values": [0], "median": 0}},
        "classifier": {"kind": "linear", "weights": [1], "bias": 0},
        "window_seconds": window,
    }
    answer = await server.request("PATCH", await server.study(), {"wandering_model": model})
    assert (answer.status_code, detail in answer.json()["detail"]) == (400, True)

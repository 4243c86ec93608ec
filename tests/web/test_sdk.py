"""The SDK in a platform's own page, on another origin."""

import numpy as np

from adheed.measurements import Status
from adheed.storage import chunks, records
from tests.support import browser, participant

# The camera is a canvas whose brightness tells the ad's time, so each frame says where it belongs.
PAGE = """async ([server, link]) => {
    const video = document.body.appendChild(document.createElement("video"));
    const canvas = Object.assign(document.createElement("canvas"), { width: 320, height: 240 });
    const pen = canvas.getContext("2d");
    navigator.mediaDevices.getUserMedia = async () => canvas.captureStream();
    setInterval(() => {
        pen.fillStyle = `rgb(${Array(3).fill(20 + 40 * video.currentTime)})`;
        pen.fillRect(0, 0, 320, 240);
    }, 100);

    const { Session } = await import(`${server}/sdk/adheed.js`);
    const session = await Session.open(link);
    await session.consent();
    await session.start();
    const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
    await sleep(1000);
    video.src = session.visit.ads[0].url;
    session.attach(video, session.visit.ads[0].id);
    await video.play();
    await sleep(1300);
    video.pause();
    await sleep(1070);
    await video.play();
    await sleep(800);
    video.currentTime = 3;
    await new Promise((resolve) => (video.onended = resolve));
    await sleep(600);
    return session.end();
}"""


async def test_frames_land_on_the_ad_clock_within_100_ms(server, camera, panel, tmp_path, profile):
    study = await server.study(origins=[panel.url], allow_skipping=True)
    await participant.add_ads(server, study, tmp_path, 5)
    session = await server.session(study, consent=False)
    async with browser.chromium(camera) as chromium:
        page = await chromium.new_page()
        await page.goto(panel.url)
        visit = await page.evaluate(PAGE, [server.url, (await server.get(session))["link_token"]])
    assert visit["ending"] == "completed"

    ref = records.SessionRef("default", *session.split("/")[3::2])
    timeline = (await chunks.load(server.app.data.store, ref, profile)).timeline
    seconds = timeline.ad_seconds()
    assert [second.second for second in seconds] == [0, 1, 3, 4]
    ticks, ad_ticks = np.array(
        [pair for second in seconds for pair in zip(second.ticks, second.ad_ticks, strict=True)]
    ).T
    luma = timeline.log.rows["luma"]
    at_start, at_end = np.nanmedian(luma[: ticks[0]]), np.nanmedian(luma[ticks[-1] + 2 :])
    shown = 5 * (luma[ticks] - at_start) / (at_end - at_start)
    errors = np.abs(shown - (ad_ticks / 10 + 0.025))  # A tick's frames are, on average, 25 ms into it.
    print(f"ad clock error, ms: median {1000 * np.nanmedian(errors):.0f}, worst {1000 * np.nanmax(errors):.0f}")
    assert np.isfinite(errors).sum() >= 30
    assert np.nanquantile(errors, 0.9) <= 0.1  # A frame at a seek can show either side of it.


TWO_ADS_FAR_APART = """async ([server, link]) => {
    const { Session } = await import(`${server}/sdk/adheed.js`);
    const session = await Session.open(link);
    await session.consent();
    await session.start();
    const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
    const video = document.body.appendChild(document.createElement("video"));
    for (const [index, ad] of session.visit.ads.entries()) {
        await sleep(index ? 8300 : 1000);
        video.src = ad.url;
        const detach = session.attach(video, ad.id);
        await video.play();
        await new Promise((resolve) => (video.onended = resolve));
        await sleep(0);
        detach();
    }
    return session.end();
}"""


async def test_the_camera_rests_between_ads_and_is_back_for_the_first_second(server, camera, panel, tmp_path, profile):
    study = await server.study(origins=[panel.url])
    await participant.add_ads(server, study, tmp_path, 2)
    session = await server.session(study, consent=False)
    async with browser.chromium(camera) as chromium:
        page = await chromium.new_page()
        await page.goto(panel.url)
        await page.evaluate(TWO_ADS_FAR_APART, [server.url, (await server.get(session))["link_token"]])
    ref = records.SessionRef("default", *session.split("/")[3::2])
    timeline = (await chunks.load(server.app.data.store, ref, profile)).timeline
    seen, start = timeline.log.rows["status"] == Status.SEEN, timeline.ad_seconds()[2].ticks[0]
    print("".join(".#"[int(one)] for one in seen), start)
    assert seen[start - 40 : start - 5].sum() <= 6
    assert seen[start : start + 10].sum() >= 7
    assert [v["state"] for v in (await server.get(f"{session}/verdicts"))["items"]] == ["attentive"] * 4

"""A participant at the hosted page."""

import os
from pathlib import Path

from adheed.simulate.portrait import Act
from tests.support import video

SIZES = {
    "desktop": {"viewport": {"width": 1280, "height": 720}},
    "phone": {
        "viewport": {"width": 390, "height": 700},
        "screen": {"width": 390, "height": 844},
        "is_mobile": True,
        "has_touch": True,
    },
}
PLAYER = "document.querySelector('#player')"


async def add_ads(server, study, folder, seconds, ads="ab"):
    content = video.viewer(folder / "ad.mp4", [(Act.LEAVE, seconds)], options={"movflags": "faststart"}).read_bytes()
    for ad in ads:
        await server.post(f"{study}/ads/{ad}/video", method="PUT", content=content)


async def sees(page, heading):
    """With ADHEED_SCREENSHOTS=FOLDER, each screen is saved for looking at."""
    await page.get_by_role("heading", name=heading).wait_for()
    assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    if folder := os.environ.get("ADHEED_SCREENSHOTS"):
        await page.screenshot(path=Path(folder) / f"{page.viewport_size['width']} {heading}.png")


async def press(page, name):
    await page.get_by_role("button", name=name, exact=True).click()


async def arrive(page, link):
    """Up to the first ad."""
    await page.goto(link)
    await sees(page, "Before you start")
    await press(page, "I agree")
    await page.get_by_text("All good").wait_for()
    await sees(page, "Check your camera")
    await press(page, "Continue")
    await sees(page, "Ready")
    await press(page, "Start")
    await sees(page, "Look at the dot")


async def played(page, seconds):
    await page.wait_for_function(f"() => {PLAYER}.currentTime >= {seconds}")


async def set_hidden(page, hidden):
    """Headless Chromium never hides a tab, so this is what the page would be told."""
    script = "hidden => { Object.defineProperty(document, 'hidden', { value: hidden, configurable: true }); "
    await page.evaluate(script + "document.dispatchEvent(new Event('visibilitychange')); }", hidden)


async def eventful_visit(server, browser, size, panel, folder):
    """Two 6 s ads, with a pause, a stall, a hidden tab and a reload. Gives the session and its final verdicts."""
    study = await server.study(exits={"completed": f"{panel.url}/done?id={{participant}}&code={{code}}"})
    await add_ads(server, study, folder, 6)
    session = await server.session(study, "p&1 é", consent=False)
    page, failures = await browser.new_page(**SIZES[size]), []
    page.on("pageerror", failures.append)
    await arrive(page, (await server.get(session))["link"])

    await sees(page, "Video 1 of 2")
    await played(page, 1.2)
    await press(page, "Pause")
    await page.wait_for_timeout(1500)
    await press(page, "Play")
    await played(page, 2.95)
    await set_hidden(page, True)
    await played(page, 4.95)
    await set_hidden(page, False)

    await sees(page, "Video 2 of 2")
    await played(page, 1.3)
    # A stall, as the player shows one: no data, so time stands still though it is not paused.
    await page.evaluate(f"""async () => {{
        const player = {PLAYER};
        player.playbackRate = 0;
        Object.defineProperty(player, 'readyState', {{ value: 2, configurable: true }});
        player.dispatchEvent(new Event('waiting'));
        await new Promise((resolve) => setTimeout(resolve, 1500));
        delete player.readyState;
        player.playbackRate = 1;
        player.dispatchEvent(new Event('playing'));
    }}""")
    await played(page, 3.4)
    await page.reload()
    await press(page, "Continue")
    await sees(page, "Thank you")
    await page.wait_for_url(f"{panel.url}/**")

    ended, verdicts = await server.get(session), (await server.get(f"{session}/verdicts"))["items"]
    assert page.url == f"{panel.url}/done?id=p%261%20%C3%A9&code={ended['completion_code']}"
    assert (ended["ending"], ended["consent"]["recorded_by"], failures) == ("completed", "participant", [])
    assert [(v["exposure"], v["ad"], v["second"]) for v in verdicts] == [
        (n, ad, s) for n, ad in ((1, "a"), (2, "b")) for s in range(6)
    ]
    exposures = (await server.get(f"{session}/exposures"))["items"]
    assert [(one["device"], one["calibrated"]) for one in exposures] == [
        ("mobile" if size == "phone" else "desktop", True)
    ] * 2
    live = (await server.request("GET", f"{study}/verdicts?wait=false")).text.count('"final":false')
    assert live in (11, 12)  # The last second's may be overtaken by the end.
    return verdicts

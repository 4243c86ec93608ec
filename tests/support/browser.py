"""Headless Chromium with a file as its camera."""

from contextlib import asynccontextmanager

import av
from playwright.async_api import async_playwright

from tests.support.tools import program


def camera_file(path, pictures):
    with av.open(str(path), "w") as out:
        stream = out.add_stream("wrapped_avframe", rate=10)
        for tick, picture in pictures:
            frame = av.VideoFrame.from_ndarray(picture.within(640 * 480).to_i420(), "yuv420p")
            if not tick:
                stream.width, stream.height = frame.width, frame.height
            out.mux(stream.encode(frame))
    return path


@asynccontextmanager
async def chromium(camera, *more_flags, allow=True):
    flags = [
        *more_flags,
        "--allow-loopback-in-peer-connection",
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream" + "=deny" * (not allow),
        f"--use-file-for-fake-video-capture={camera}",
    ]
    path = program("chromium", "chromium-browser", "google-chrome")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=path, args=flags)
        try:
            yield browser
        finally:
            await browser.close()


async def watch(server, camera, seconds):
    """What the page says of each second: live, and then final."""
    async with chromium(camera) as browser:
        page = await browser.new_page()
        await page.goto((await server.post("/v1/try"))["link"])
        await page.get_by_role("button", name="Start").click()
        await page.locator("#seconds li").nth(seconds - 1).wait_for(timeout=(seconds + 20) * 1000)
        titles = "items => items.map(item => item.title.split(': ')[1])"
        live = await page.locator("#seconds li").evaluate_all(titles)
        await page.get_by_role("button", name="Stop").click()
        await page.get_by_text("Final: attentive in").wait_for()
        return live, await page.locator("#seconds li").evaluate_all(titles)

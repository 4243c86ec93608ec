"""The hosted page, with a participant who opens it twice or is in a hurry."""

import pytest

from tests.support import browser, participant
from tests.support.participant import PLAYER, SIZES, press, sees
from tests.support.tools import story


@pytest.fixture
def invite(server, tmp_path):
    async def with_ads(seconds, ads="ab", **fields):
        study = await server.study(**fields)
        await participant.add_ads(server, study, tmp_path, seconds, ads)
        session = await server.session(study, consent=False)
        return session, (await server.get(session))["link"]

    return with_ads


async def seconds_of(server, session):
    return [(v["exposure"], v["ad"], v["second"]) for v in (await server.get(f"{session}/verdicts"))["items"]]


async def test_a_second_tab_goes_on_from_where_the_first_is_and_a_third_deletes_nothing(server, camera, invite):
    session, link = await invite(4)
    async with browser.chromium(camera) as chromium:
        context = await chromium.new_context(**SIZES["phone"])
        first, second, third = [await context.new_page() for _ in range(3)]
        for page in (second, third):
            await page.goto(link)
            await sees(page, "Before you start")
        await participant.arrive(first, link)
        await sees(first, "Video 2 of 2")
        await participant.played(first, 1)
        await press(second, "I agree")
        await sees(first, "The study is open somewhere else")
        await press(second, "Continue")
        await sees(second, "Video 2 of 2")
        assert await second.evaluate(f"{PLAYER}.currentTime") >= 1
        await sees(second, "Thank you")

        await press(third, "I do not agree")
        await sees(third, "This visit is finished")
        assert await third.locator("#code strong").text_content() == (await server.get(session))["completion_code"]
        await press(third, "Stop and delete my data")  # The question is dismissed.
        await third.reload()
        await sees(third, "Thank you")
    assert await seconds_of(server, session) == [(n, ad, s) for n, ad in ((1, "a"), (2, "b")) for s in range(4)]


async def test_seeks_and_speed_are_undone(server, camera, invite):
    session, link = await invite(5, "a")
    async with browser.chromium(camera) as chromium:
        page = await chromium.new_page()
        await participant.arrive(page, link)
        for seconds, cheat in ((0.5, "currentTime = 99"), (1.5, "playbackRate = 8"), (3, "currentTime = 0")):
            await participant.played(page, seconds)
            await page.evaluate(f"{PLAYER}.{cheat}")
            await page.wait_for_timeout(200)
            assert seconds - 0.3 < await page.evaluate(f"{PLAYER}.currentTime") < seconds + 1
        assert await page.locator("#skip").is_hidden()
        await sees(page, "Thank you")
    assert await seconds_of(server, session) == [(1, "a", second) for second in range(5)]


async def test_an_ad_that_was_not_watched_is_shown_again(server, camera, invite):
    session, link = await invite(3)
    async with browser.chromium(camera) as chromium:
        page = await chromium.new_page(**SIZES["phone"])
        tampered = {"content_type": "text/javascript", "body": "export const holdCourse = () => () => {};"}
        await page.route("**/playback.js", lambda route: route.fulfill(**tampered))
        await participant.arrive(page, link)
        await sees(page, "Video 2 of 2")
        await participant.played(page, 1)
        await page.evaluate(f"{PLAYER}.currentTime = 99")
        await sees(page, "Some of it was missed")
        await press(page, "Try again")
        await press(page, "Continue")
        await sees(page, "Thank you")
    exposures = (await server.get(f"{session}/exposures"))["items"]
    assert [(one["ad"], one["exposed_seconds"]) for one in exposures] == [("a", 3), ("b", 1), ("b", 3)]


async def test_a_study_can_allow_skipping(server, camera, invite):
    session, link = await invite(9, "a", allow_skipping=True)
    async with browser.chromium(camera) as chromium:
        page = await chromium.new_page(**SIZES["phone"])
        await participant.arrive(page, link)
        await sees(page, "Video 1 of 1")
        await participant.played(page, 1.8)
        await press(page, "Skip")
        await sees(page, "Thank you")
    assert story((await server.get(f"{session}/verdicts"))["items"]) == ["ok"] * 2


async def test_a_study_with_no_video_pays_nobody(server, camera, invite):
    session, link = await invite(1, "")
    async with browser.chromium(camera) as chromium:
        page = await chromium.new_page(**SIZES["phone"])
        await page.goto(link)
        await press(page, "I agree")
        await press(page, "Continue")
        await sees(page, "This study is not ready")
    assert (await server.get(session))["ending"] is None


async def test_a_reload_goes_on_though_the_ads_host_cannot_seek(server, camera, invite, tmp_path):
    session, link = await invite(4, "a")
    async with browser.chromium(camera) as chromium:
        page = await chromium.new_page()
        whole = {"path": tmp_path / "ad.mp4", "headers": {"Cache-Control": "no-store"}}
        await page.route("**/media/*", lambda route: route.fulfill(**whole))
        await participant.arrive(page, link)
        await participant.played(page, 2)
        await page.reload()
        await press(page, "Continue")
        await sees(page, "Thank you")
    assert await seconds_of(server, session) == [(1, "a", second) for second in range(4)]

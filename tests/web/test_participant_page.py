import asyncio

import pytest

from adheed.ingest.shared_port import SharedPort
from adheed.simulate import portrait
from adheed.simulate.portrait import Act
from tests.support import browser, participant
from tests.support.participant import SIZES, press, sees
from tests.support.tools import story, until


async def test_a_whole_eventful_visit_at_desktop_and_phone_sizes(server, camera, panel, tmp_path):
    async with browser.chromium(camera) as chromium:
        visits = await asyncio.gather(
            *(participant.eventful_visit(server, chromium, size, panel, tmp_path) for size in SIZES)
        )
    for verdicts in visits:
        assert story(verdicts) == ["ok"] * 3 + ["page_hidden"] * 2 + ["ok"] * 7


@pytest.fixture
async def invited(server, panel):
    """A session's path and its link."""
    exits = {name: f"{panel.url}/{name}/{{participant}}{{code}}" for name in ("declined", "failed")}
    study = await server.study(exits=exits, consent={"version": "1", "text": "<script>Agree?</script>"})
    session = await server.session(study, consent=False)
    return session, (await server.get(session))["link"]


async def test_declining_has_its_own_exit_and_never_asks_for_the_camera(server, camera, panel, invited):
    async with browser.chromium(camera) as chromium:
        page = await chromium.new_page(**SIZES["phone"])
        await page.add_init_script("navigator.mediaDevices.getUserMedia = () => { location.href = 'about:blank'; }")
        await page.goto(invited[1])
        await page.get_by_text("<script>Agree?</script>").wait_for()
        await page.keyboard.press("Tab")  # The keyboard alone will do.
        await page.keyboard.press("Tab")
        await page.keyboard.press("Enter")
        await sees(page, "No problem")
        await page.wait_for_url(f"{panel.url}/declined/p1")
        other = await chromium.new_page()
        await other.goto(invited[1][:-9])
        await sees(other, "This link does not work")
        await other.goto(invited[1])
        await sees(other, "This link has been used")
    assert (await server.get(invited[0])).items() >= {"ending": "declined", "consent": None}.items()


async def test_a_denied_camera_is_explained_and_has_its_own_exit(server, camera, panel, invited):
    async with browser.chromium(camera, allow=False) as chromium:
        page = await chromium.new_page(**SIZES["phone"])
        await page.goto(invited[1])
        await press(page, "I agree")
        await sees(page, "The camera is blocked")
        await press(page, "Leave the study")
        await sees(page, "Sorry about that")
        await page.wait_for_url(f"{panel.url}/failed/p1")
    assert (await server.get(invited[0])).items() >= {"ending": "failed", "passed_camera_check": False}.items()


async def test_an_insecure_origin_is_explained(camera, invited):
    async with browser.chromium(camera, "--host-resolver-rules=MAP adheed.test 127.0.0.1") as chromium:
        page = await chromium.new_page()
        await page.goto(invited[1].replace("127.0.0.1", "adheed.test"))
        await sees(page, "This page is not secure")


async def test_the_camera_check_guides_and_a_participant_can_withdraw(server, tmp_path, panel, invited):
    empty = browser.camera_file(tmp_path / "empty.y4m", portrait.pictures([(Act.LEAVE, 2)]))
    async with browser.chromium(empty) as chromium:
        page = await chromium.new_page()
        page.on("dialog", lambda dialog: dialog.accept())
        await page.goto(invited[1])
        await press(page, "I agree")
        await page.get_by_text("We cannot see your face").wait_for()
        assert await page.get_by_role("button", name="Continue").is_disabled()
        await press(page, "Stop and delete my data")
        await page.wait_for_url(f"{panel.url}/declined/p1")
    assert (await server.get(f"{invited[0]}/measurements"))["rows"] == []


async def test_when_the_network_changes_the_page_reconnects_and_no_second_counts_twice(
    server, camera, tmp_path, monkeypatch
):
    study = await server.study()
    await participant.add_ads(server, study, tmp_path, 7)
    session, receive = await server.session(study, consent=False), SharedPort.route
    addresses, lost, ports = set(), set(), []

    def lossy(self, data, address):
        addresses.add(address)
        ports[:] = [self]
        return address in lost or receive(self, data, address)

    monkeypatch.setattr(SharedPort, "route", lossy)
    async with browser.chromium(camera) as chromium:
        page = await chromium.new_page()
        await participant.arrive(page, (await server.get(session))["link"])
        await participant.played(page, 1)
        lost |= addresses  # Nothing gets through on the old path, either way.
        for peer in ports[0]._by_user.values():
            peer._protocol.transport.sendto = lambda *_: None
        await sees(page, "Video 2 of 2")
        await server.post(f"{session}/end", {})
        await sees(page, "This visit has ended")
        await until(lambda: server.active == 0)
    verdicts = [verdict for verdict in (await server.get(f"{session}/verdicts"))["items"] if verdict["ad"] == "a"]
    assert [verdict["second"] for verdict in verdicts] == list(range(7))
    assert set(story(verdicts)) == {"ok", "no_frames"}
    assert story(verdicts)[-1] == "ok"


async def test_leaving_and_coming_back_mid_ad_invents_no_seconds(server, camera, tmp_path, monkeypatch):
    monkeypatch.setattr("adheed.ingest.webrtc.SILENCE_SECONDS", 3)
    study = await server.study()
    await participant.add_ads(server, study, tmp_path, 6)
    session = await server.session(study, consent=False)
    link = (await server.get(session))["link"]
    async with browser.chromium(camera) as chromium:
        context = await chromium.new_context()
        for position in (1.7, 4.7):
            page = await context.new_page()
            if position < 2:
                await participant.arrive(page, link)
            else:
                await asyncio.sleep(3)
                await page.goto(link)
                await press(page, "Continue")
            await participant.played(page, position)
            await page.close()
            await until(lambda: server.active == 0)
    live = (await server.get(f"{session}/verdicts"))["items"]
    await server.post(f"{session}/end", {})
    assert story(live) == ["ok"] * len(live)
    assert story((await server.get(f"{session}/verdicts"))["items"]) == ["ok"] * 5


async def test_a_withdrawal_stops_the_study_and_outlasts_a_failed_request(server, camera, tmp_path):
    study = await server.study()
    await participant.add_ads(server, study, tmp_path, 3)
    session = await server.session(study, consent=False)
    async with browser.chromium(camera) as chromium:
        page = await chromium.new_page()
        page.on("dialog", lambda dialog: dialog.accept())
        await page.route("**/v1/visit/end", lambda route: route.fulfill(status=400, json={}), times=1)
        await participant.arrive(page, (await server.get(session))["link"])
        await press(page, "Stop and delete my data")
        await asyncio.sleep(3.5)  # by when the first ad would have begun
        await sees(page, "We cannot connect")
        await press(page, "Leave the study")
        await sees(page, "No problem")
    assert (await server.get(session))["ending"] == "declined"
    assert (await server.get(f"{session}/measurements"))["rows"] == []

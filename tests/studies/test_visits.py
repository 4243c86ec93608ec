"""The server knows where a visit is, and whether it is complete."""

import numpy as np
import pytest

from adheed.training.simulation import Viewer
from adheed.verdicts.ad_clock import EventKind, PlayerEvent
from tests.support.probed import store_simulated

URL = "https://ads.example/ad.mp4"
TWO_ADS = {ad: {"name": ad, "url": URL, "duration_seconds": 10} for ad in "ab"}
REFUSED = 409, "not_watched"


def playing(at, ad="a", ad_seconds=0, **more):
    return PlayerEvent(at, EventKind.PLAYING, ad, ad_seconds, **more)


def ended(at):
    return PlayerEvent(at, EventKind.ENDED)


def at_speed(speed):
    """As the SDK reports it: four times a second."""
    return [*(playing(at, "a", speed * at) for at in np.arange(0, 10 / speed, 0.25).tolist()), ended(10 / speed)]


B = [playing(10, "b"), ended(20)]


@pytest.fixture
def visit(server, profile):
    async def open_with(events, camera_seconds=20, **study_fields):
        """Gives the session and the visit's token."""
        session = await server.session(await server.study(**{"ads": TWO_ADS} | study_fields), consent=False)
        token = await server.visit(session)
        viewer = Viewer(profile)
        viewer.look(camera_seconds or 1)
        await store_simulated(server, session, viewer, events, ticks=int(10 * camera_seconds), end=False)
        return session, token

    return open_with


@pytest.mark.parametrize(
    ("events", "camera_seconds", "study", "why"),
    [
        ([], 0, {}, "the ad a was not played"),
        ([playing(0), ended(10), *B], 0, {}, "the ad a was played without the camera"),
        ([playing(0), ended(10), *B], 12, {}, "the ad b was played without the camera"),
        ([playing(0), ended(10)], 20, {}, "the ad b was not played"),
        ([playing(0), playing(1, "a", 9), ended(2), *B], 20, {}, "the ad a was not played through"),
        ([*at_speed(8), *B], 20, {}, "the ad a was not played"),
        ([*at_speed(2), *B], 20, {}, "the ad a was not played through"),
        ([playing(0, duration_seconds=1), ended(1), *B], 20, {}, "the ad a was not played through"),
        ([playing(0, duration_seconds=9), ended(2)], 20, {"ads": {"a": {"name": "A", "url": URL}}}, "played through"),
        ([], 20, {"ads": {"a": {"name": "No video"}}}, "the ad a was not played"),
        ([], 20, {"ads": {}}, "the study has no ads"),
        ([playing(0), ended(10)], 0, {"allow_skipping": True}, "no ad was played with the camera on"),
    ],
)
async def test_no_pay_without_watching(server, visit, events, camera_seconds, study, why):
    session, token = await visit(events, camera_seconds, **study)
    answer = await server.request("POST", "/v1/visit/end", {"ending": "completed"}, token)
    assert ((answer.status_code, answer.json()["code"]), why in answer.json()["detail"]) == (REFUSED, True), answer.text
    assert (await server.get("/v1/visit", token))["completion_code"] is None
    assert (await server.post(f"{session}/end"))["ending"] == "completed"  # The platform may decide otherwise.


@pytest.mark.parametrize(
    ("events", "camera_seconds", "study"),
    [
        ([*at_speed(1), *B], 20, {}),
        ([playing(0), ended(10), *B], 16, {}),
        ([playing(0), PlayerEvent(1, EventKind.HIDDEN), ended(10), *B], 20, {}),
        ([playing(0), ended(2)], 2, {"allow_skipping": True}),
        ([playing(0), ended(4)], 4, {"ads": {"a": {"name": "In a platform's own player"}}}),
        ([PlayerEvent(at, EventKind.LABEL, label="on_screen") for at in (0, 4)], 4, {"ads": {}, "labelling": True}),
    ],
)
async def test_pay_for_watching(server, visit, events, camera_seconds, study):
    _, token = await visit(events, camera_seconds, **study)
    assert (await server.post("/v1/visit/end", {"ending": "completed"}, token))["completion_code"]


async def test_the_visit_says_where_to_go_on(server, visit):
    target = [PlayerEvent(0, EventKind.TARGET_SHOWN), PlayerEvent(0, EventKind.TARGET_GONE)]
    _, token = await visit([*target, playing(0), ended(10), playing(10, "b")], 13.7)
    found = await server.get("/v1/visit", token)
    assert [(ad["done"], ad["resume_seconds"]) for ad in found["ads"]] == [(True, 0), (False, 3.7)]
    assert found["target_shown"]


async def test_declining_deletes_nothing_unless_it_means_to_withdraw(server, visit):
    session, token = await visit([playing(0), ended(10), *B])
    unaware = {"ending": "declined", "withdraw": False}
    assert await server.refusal("POST", "/v1/visit/end", unaware, token) == (409, "already_consented")
    await server.post("/v1/visit/end", {}, token)
    for body in (unaware, {"ending": "declined"}):
        assert await server.refusal("POST", "/v1/visit/end", body, token) == (409, "session_ended")
    assert len((await server.get(f"{session}/exposures"))["items"]) == 2
    assert (await server.post("/v1/visit/end", unaware | {"withdraw": True}, token))["ending"] == "declined"
    assert (await server.get(f"{session}/exposures"))["items"] == []


async def test_a_length_that_was_typed_too_long_costs_no_pay_and_is_named(server, visit):
    session, token = await visit([playing(0, duration_seconds=7.5), ended(7.5), *B])
    assert (await server.post("/v1/visit/end", {}, token))["ending"] == "completed"
    assert (await server.get(session))["warnings"] == [
        "the player says that the ad a lasts 7.5 s, but the study says 10 s"
    ]

"""Servers and clients of two releases work side by side."""

import json

import httpx

from adheed.client import Client, NewStudy
from adheed.simulate.portrait import Act
from adheed.storage import records
from adheed.storage.base import Put
from tests.support import participant

LATER = {"from_a_later_release": 1}


def with_later_fields(value, maps=("segments", "signals", "thresholds", "left_out", "reasons", "shifts")):
    """In every object at any depth, except those whose keys are data."""
    if isinstance(value, list):
        return list(map(with_later_fields, value))
    if not isinstance(value, dict):
        return value
    return {name: inner if name in maps else with_later_fields(inner) for name, inner in value.items()} | LATER


async def test_a_server_keeps_what_a_later_one_stored_and_shows_none_of_it(server, tmp_path):
    scenes = [{"name": "s", "start_seconds": 0, "end_seconds": 1}]
    study = await server.study(ads={"a": {"name": "A", "scenes": scenes}, "b": {"name": "B"}}, probes={})
    session = await server.session(study)
    await server.watch(session, [(Act.WATCH, 2)])
    ref, store = records.SessionRef("default", *session.split("/")[3::2]), server.app.data.store
    keys = [ref.parent.key, ref.key, ref.exposure("a", 1)]
    written = [with_later_fields(json.loads(raw)) for raw in await store.get(keys)]
    written[2]["quality"]["reasons"] = ["a_later_reason"]
    written[2]["signals"]["gaze"] = "0Z"  # a later cause
    await store.commit(*(Put(key, json.dumps(row).encode()) for key, row in zip(keys, written, strict=True)))

    await server.post(study, {"name": "Renamed"}, method="PATCH")
    await server.post(f"{study}/ads/b", {"name": "Renamed"}, method="PUT")
    await participant.add_ads(server, study, tmp_path, 1, "b")
    await server.post(f"{study}/segments", content=b"participant,age\np1,30")
    for raw, row in zip(await store.get(keys), written, strict=True):
        assert (json.loads(raw) != row, raw.count(b"from_a_later")) == (True, json.dumps(row).count("from_a_later"))

    answers = [await server.get(path) for path in (study, session, f"{study}/exposures", f"{study}/ads/a/curve")]
    assert "from_a_later" not in json.dumps(answers)
    (exposure,) = answers[2]["items"]
    assert (exposure["quality"]["reasons"], exposure["measured_seconds"]) == (["a_later_reason"], 1)
    assert [point["share"] for point in answers[3]["curves"][0]["points"]] == [1, None]


async def test_the_client_accepts_fields_and_values_of_a_later_server(server):
    study = await server.study(probes={})
    session = await server.session(study)
    await server.watch(session, [(Act.WATCH, 1)])
    paths = [study, session, f"{session}/verdicts", f"{study}/exposures", f"{study}/comparison"]
    answers = {path: with_later_fields(await server.get(path)) for path in paths}
    answers[study] |= {"thresholds": {"television": {}}, "wandering_model": {"format": 2}, "retention_days": 9999}
    answers[session] |= {"ending": "screened_out", "quality": "excellent"}
    answers[paths[2]]["items"][0]["state"] = "absorbed"
    answers[paths[3]]["items"][0] |= {"device": "television"}
    answers[paths[3]]["items"][0]["quality"]["reasons"] = ["dim_light", "a_later_reason"]
    answers[paths[4]]["differences"][0]["answer"] = "equivalent"
    answers["/v1/studies"], sent = answers[study], []

    def later_server(request):
        sent.append(request.content)
        return httpx.Response(200, json=answers[request.url.path])

    ids = session.split("/")[3::2]
    with Client(server.url, server.key) as client:
        client._http._transport = httpx.MockTransport(later_server)
        assert client.study(ids[0]).wandering_model == {"format": 2}
        assert client.session(*ids).ending == "screened_out"
        assert next(client.verdicts(*ids)).state == "absorbed"
        assert next(client.exposures(ids[0])).quality.reasons == ["dim_light", "a_later_reason"]
        assert client.compare(ids[0]).differences[0].answer == "equivalent"
        client.create_study(NewStudy(name="Only what was given goes to an older server"))
    assert json.loads(sent[-1]).keys() == {"name"}

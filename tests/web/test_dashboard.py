"""An analyst's way through a study: dashboard, exports, and the other interfaces."""

import asyncio
import csv
import io
import json
import re
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest

from adheed.analytics.selection import Selection
from adheed.client import Client
from adheed.reports.dictionary import DICTIONARY
from adheed.schema.roles import Role
from adheed.simulate import panel
from adheed.simulate.portrait import Act
from adheed.v1 import analytics_pb2, analytics_pb2_grpc
from tests.support import browser
from tests.support.participant import press, sees
from tests.support.servers import join, on_both_stores
from tests.support.streams import event, frames
from tests.support.tools import ROOT, adheed, spawn

SEGMENTS = "\ufeffPanel export\r\n\r\nParticipant ID;Team\r\n" + "".join(
    f"simulated-{n};{['=1+1', 'Zoë'][n % 2]}\r\n" for n in range(30)
)


@pytest.fixture
async def study(server):
    study = f"/v1/studies/{await panel.demo_study(server.app, 'default', viewers=30)}"
    await server.post(f"{study}/ads/story-recut", {"name": "<script>"}, method="PUT")
    imported = await server.post(f"{study}/segments", content=(SEGMENTS + "nobody;x\r\n").encode())
    assert imported == {"sessions": 30, "fields": ["team"], "unknown": ["line 34"]}
    return study


@on_both_stores
async def test_every_interface_gives_the_same_curve_and_erasure_changes_it(server, study):
    name, rest = study.rpartition("/")[2], await server.get(f"{study}/ads/offer/curve", split="segment.team")
    shares = [point["share"] for curve in rest["curves"] for point in curve["points"]]
    assert [(curve["group"], curve["exposures"]) for curve in rest["curves"]] == [("=1+1", 15), ("Zoë", 15)]

    request = analytics_pb2.GetCurvesRequest(study=name, ad="offer", selection={"split": "segment.team"})
    answer = await analytics_pb2_grpc.AnalyticsServiceStub(server.channel).GetCurves(
        request, metadata=[("authorization", f"Bearer {server.key}")]
    )
    assert [point.share for curve in answer.curves for point in curve.points] == shares
    with Client(server.url, server.key) as client:
        frame = (await asyncio.to_thread(client.curves, name, "offer", Selection(split="segment.team"))).to_dataframe()
    assert frame["share"].tolist() == shares
    run = await asyncio.to_thread(
        spawn, "study", "--server", server.url, "--key", server.key, "curve", name, "offer", "-s", "split=segment.team"
    )
    assert [float(row["share"]) for row in csv.DictReader(io.StringIO(run.out))] == shares

    await server.post("/v1/participants/erase", {"participant": "simulated-0"})
    assert (await server.get(f"{study}/ads/offer/curve"))["curves"][0]["points"][0]["n_exposed"] == 29


async def test_exports_keep_text_as_text_and_explain_every_column(server, study):
    await server.post(f"{study}/ads/a", {"name": "{=1}"}, method="PUT")
    await server.watch(await server.session(study, "007"), [(Act.WATCH, 1)])
    book = openpyxl.load_workbook(io.BytesIO((await server.request("GET", f"{study}/export")).content))
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert {"007", "=1+1", "Zoë", "<script>", "{=1}"} <= {cell.value for cell in cells if cell.data_type == "s"}
    assert not [cell for cell in cells if cell.data_type == "f"]
    for table, lines in (("curves", 61), ("measures", 10), ("comparison", 6), ("exposures", 91), ("seconds", 1801)):
        content = (await server.request("GET", f"{study}/export?format=csv&table={table}")).content
        rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))
        assert (content[:3], len(rows)) == (b"\xef\xbb\xbf", lines)
        assert {column for column in rows[0] if not column.startswith("segment.")} <= DICTIONARY.keys()
        assert not any(value.startswith("=") for row in rows for value in row.values())
    assert await server.refusal("GET", f"{study}/export?split=nothing") == (400, "invalid_input")
    assert await server.refusal("POST", f"{study}/segments", content=b"participant,a\n007,1\n007,2") == (
        400,
        "invalid_input",
    )


async def test_the_analysts_guide(server, study, tmp_path):
    commands = re.search(r"```sh\n(.*?)```", (ROOT / "docs/analysis.md").read_text(), re.DOTALL)[1]
    given = {
        "study": study.rpartition("/")[2],
        "ADHEED_SERVER": server.url,
        "ADHEED_KEY": await server.new_key(role=Role.ANALYST),
    }
    options = {"cwd": tmp_path, "env": given | {"PATH": str(Path(sys.executable).parent)}, "text": True}
    *curve, ads, ages = (
        await asyncio.to_thread(subprocess.check_output, ["/bin/sh", "-ec", commands], **options)
    ).splitlines()
    assert {row["group"] for row in csv.DictReader(curve)} == {"desktop", "mobile"}
    assert [json.loads(one)["differences"][0]["first"] for one in (ads, ages)] == ["story", "18-34"]
    assert openpyxl.load_workbook(tmp_path / "results.xlsx")["Comparison"].max_row == 4


async def test_an_accent_saved_as_its_own_character_still_finds_the_participant(server):
    study = await server.study()
    session = await server.session(study, "Zo\u00eb")
    await server.post(f"{study}/segments", content="participant,age\nZoe\u0308,30".encode())
    assert (await server.get(session))["segments"] == {"age": "30"}


async def test_each_page_of_the_dashboard_and_the_report(server, study, camera, tmp_path):
    async with browser.chromium(camera) as chromium:
        page, faults, hosts = await chromium.new_page(viewport={"width": 1280, "height": 900}), [], set()
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith("http") and hosts.add(request.url.split("/")[2]))
        await page.goto(server.url)
        for key, heading in (("adh_wrong", "Sign in"), (await server.new_key(role=Role.ANALYST), "Studies")):
            await page.get_by_label("Key").fill(key)
            await press(page, "Sign in")
            await page.get_by_text("refused" if key == "adh_wrong" else "Soap").wait_for()
            await sees(page, heading)
        await page.get_by_role("link", name="Soap").click()
        await page.get_by_role("link", name="<script>").wait_for()
        await sees(page, "Fieldwork")

        await page.get_by_role("link", name="Offer").click()
        await page.locator(".chart .bars").first.wait_for()
        await page.wait_for_function("() => document.querySelector('video').readyState > 0")
        box = await page.locator(".chart").bounding_box()
        await page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 150, steps=5)
        await page.wait_for_function("() => document.querySelector('.chart').layout.shapes[0].x0 > 8")
        assert 8 < await page.evaluate("document.querySelector('video').currentTime") < 11
        await page.mouse.move(0, 0)
        await sees(page, "Offer")
        await page.get_by_label("Split by").select_option("segment.team")
        await page.locator(".legend").get_by_text("=1+1 (n = 15)").wait_for()
        await sees(page, "By scene")
        async with page.expect_download() as download:
            await press(page, "Report")
        await (await download.value).save_as(tmp_path / "report.html")
        await page.get_by_label("Viewing").last.select_option("repeat")
        await page.get_by_text("No exposures match").wait_for()

        await page.get_by_role("link", name="Compare").click()
        await page.get_by_text("<script> is higher").wait_for()
        await page.get_by_text("No detectable difference").wait_for()
        await sees(page, "Compare ads")

        await page.get_by_role("link", name="Sessions").click()
        await page.get_by_text("Nobody is connected").wait_for()
        stream = server.stream()
        for message in [
            join(await server.session(study, "<b>live")),
            event(0, "PLAYING", "offer"),
            *frames([(Act.LEAVE, 2.5)]),
        ]:
            await stream.write(message)
        await page.get_by_text("inattentive: no face").wait_for()
        await sees(page, "Live now")
        stream.cancel()
        await page.get_by_role("link", name="simulated-3", exact=True).click()
        await sees(page, "simulated-3")
        assert await page.locator(".seconds li").count() == 60
        await page.goto(f"{server.url}/dashboard/#study=gone")
        await page.get_by_text("there is no such study").wait_for()

        await page.context.set_offline(True)
        await page.goto((tmp_path / "report.html").as_uri())
        await sees(page, "<script>")
        assert await page.locator(".chart .main-svg").count() >= 3
    assert (faults, hosts) == ([], {server.url.split("/")[2]})


def test_curve_from_analyzes_output(tmp_path):
    def line(source, second, state, **more):
        return json.dumps({"source": source, "second": second, "state": state, "reasons": [], "final": True} | more)

    lines = [
        line("a", 0, "attentive"),
        line("b", 0, "attentive", final=False),
        line("b", 0, "inattentive", reasons=["yawning"]),
    ]
    (tmp_path / "v.jsonl").write_text("\r\n".join([*lines, "", line("a", 1, "unmeasured", cause="no_frames")]))
    header, first, second = adheed("curve", tmp_path / "v.jsonl", "--format", "csv").out.splitlines()
    assert header.startswith("second,n_exposed,n_measured,n_attentive,share,low,high,")
    assert (first, second) == ("0,2,2,1,0.5,0.094531,0.905469,0,0,0,1,0,0,0,0,0,0.5", "1,1,0,0,,,,0,0,0,0,0,0,0,1,0,")
    for wrong, message in (
        (line("a", 0, "unmeasured"), "two different verdicts"),
        (line("a", -1, "attentive"), "line 4"),
    ):
        (tmp_path / "v.jsonl").write_text("\n".join([*lines, wrong]))
        assert message in adheed("curve", tmp_path / "v.jsonl").err

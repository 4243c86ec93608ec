"""The REST API for analysis, and the dashboard's one outside file."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import FileResponse, RedirectResponse, StreamingResponse

from adheed.analytics.selection import Selection
from adheed.api.platform_routes import STUDY
from adheed.api.requests import PROBLEMS, App, Caller, Upload, raw_body
from adheed.reports import exports
from adheed.schema.base import Id, Page
from adheed.schema.reports import (
    AdMeasures,
    Comparison,
    ComparisonQuery,
    Curves,
    ExportQuery,
    Funnel,
    Heatmaps,
    WanderingCurves,
)
from adheed.schema.results import LiveNow
from adheed.schema.studies import Imported, SegmentColumns, VideoAddress
from adheed.wandering.choices import WINDOW_SECONDS

router = APIRouter(prefix="/v1", responses=PROBLEMS, tags=["analysis"])
pages = APIRouter(include_in_schema=False)

_MEDIA_TYPES = {
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "html": "text/html",
}


Selected = Annotated[Selection, Query()]


@router.get(STUDY + "/ads/{ad}/curve")
async def get_curves(app: App, caller: Caller, study: Id, ad: Id, selection: Selected) -> Curves:
    return await app.reports.curves(caller.study(study), ad, selection)


@router.get(STUDY + "/ads/{ad}/measures")
async def get_measures(app: App, caller: Caller, study: Id, ad: Id, selection: Selected) -> AdMeasures:
    """Of the whole ad and of each scene."""
    return await app.reports.measures(caller.study(study), ad, selection)


@router.get(STUDY + "/ads/{ad}/heatmap")
async def get_heatmaps(app: App, caller: Caller, study: Id, ad: Id, selection: Selected) -> Heatmaps:
    """Of the whole ad and of each scene, with the dwell in each of the ad's areas."""
    return await app.reports.heatmaps(caller.study(study), ad, selection)


@router.get(STUDY + "/ads/{ad}/wandering")
async def get_wandering(app: App, caller: Caller, study: Id, ad: Id, selection: Selected) -> WanderingCurves:
    return await app.reports.wandering(caller.study(study), ad, selection)


@router.get(STUDY + "/probes", response_class=StreamingResponse)
async def get_probes(
    app: App, caller: Caller, study: Id, window_seconds: Annotated[int, Query(ge=2, le=120)] = WINDOW_SECONDS
) -> StreamingResponse:
    """CSV: each answered probe, with the features of the viewing before it."""
    pieces = app.reports.probes(caller.study(study), window_seconds)
    return await _streamed(pieces, "csv", f"{study}-probes")


@router.get(STUDY + "/ads/{ad}/address")
async def get_video_address(app: App, caller: Caller, study: Id, ad: Id) -> VideoAddress:
    """Where a browser can load the ad."""
    return VideoAddress(url=await app.ads.address_of(caller.study(study), ad))


@router.get(STUDY + "/comparison")
async def compare(app: App, caller: Caller, study: Id, query: Annotated[ComparisonQuery, Query()]) -> Comparison:
    """Each pair of the ads named, or of all. With `split`, each pair of one ad's groups."""
    return await app.reports.compare(caller.study(study), query)


@router.get(STUDY + "/funnel")
async def get_funnel(app: App, caller: Caller, study: Id) -> Funnel:
    return await app.reports.funnel(caller.study(study))


@router.get(STUDY + "/live")
async def list_live(app: App, caller: Caller, study: Id) -> Page[LiveNow]:
    return await app.results.live(caller.study(study))


@router.get(STUDY + "/export", response_class=StreamingResponse)
async def export(app: App, caller: Caller, study: Id, query: Annotated[ExportQuery, Query()]) -> StreamingResponse:
    """A workbook, a one-file report, or one `table` as CSV."""
    return await _streamed(await app.reports.export(caller.study(study), query), query.ending, study)


async def _streamed(pieces: AsyncIterator[bytes], kind: str, name: str) -> StreamingResponse:
    first = await anext(pieces, b"")  # so that a wrong request is a problem, and not a broken download

    async def whole() -> AsyncIterator[bytes]:
        yield first
        async for piece in pieces:
            yield piece

    headers = {"Content-Disposition": f'attachment; filename="{name}.{kind}"'}
    return StreamingResponse(whole(), media_type=_MEDIA_TYPES[kind], headers=headers)


@router.post(STUDY + "/segments", openapi_extra=raw_body("application/octet-stream"))
async def import_segments(
    content: Upload, app: App, caller: Caller, study: Id, columns: Annotated[SegmentColumns, Query()]
) -> Imported:
    """The body is a table with a column of participants' ids. Columns that could identify a person are left out."""
    return await app.segments.run(caller, study, content, columns)


@pages.get("/dashboard/plotly.js")
async def plotly() -> FileResponse:
    return FileResponse(exports.PLOTLY, headers={"Cache-Control": "max-age=3600"})


@pages.get("/")
async def home() -> RedirectResponse:
    return RedirectResponse("/dashboard/")

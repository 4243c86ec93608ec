"""The public gRPC services: frames in, and verdicts out."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from functools import partial
from typing import Any

import grpc
from google.protobuf.json_format import MessageToDict, ParseDict
from pydantic import ValidationError

from adheed import errors, tls, wire
from adheed.analytics.selection import Selection
from adheed.api.requests import refusals_counted
from adheed.errors import AdheedError, InputError
from adheed.ingest import grpc_messages as messages
from adheed.pipeline.live import LiveSession
from adheed.settings import Settings
from adheed.studies.access import Caller, bearer
from adheed.studies.application import Application
from adheed.studies.findings import Curves
from adheed.studies.models import Ending
from adheed.v1 import analytics_pb2, analytics_pb2_grpc, ingest_pb2, ingest_pb2_grpc, verdict_pb2, verdict_pb2_grpc
from adheed.v1.ingest_pb2 import StreamRequest, StreamResponse
from adheed.verdicts.ad_clock import EventKind
from adheed.verdicts.device import DeviceFacts
from adheed.verdicts.rule import Verdict
from adheed.verdicts.timeline import Timeline

Context = grpc.aio.ServicerContext[Any, Any]

_MILLISECONDS_FROM = 15  # The step at 60 frames a second, if it is not in seconds.
_STATUS = {
    errors.InputError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.UnauthenticatedError: grpc.StatusCode.UNAUTHENTICATED,
    errors.ForbiddenError: grpc.StatusCode.PERMISSION_DENIED,
    errors.NotFoundError: grpc.StatusCode.NOT_FOUND,
    errors.ConflictError: grpc.StatusCode.FAILED_PRECONDITION,
    errors.BusyError: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.AdheedError: grpc.StatusCode.UNAVAILABLE,
}


@asynccontextmanager
async def _call(app: Application, context: Context, admitting: bool = False) -> AsyncIterator[tuple[Caller, str]]:
    """Gives the caller and their key, and turns our errors into gRPC's."""
    key = bearer(str(dict(context.invocation_metadata() or ()).get("authorization", "")))
    try:
        with refusals_counted() if admitting else nullcontext():
            caller = await app.access.caller(key)
        yield caller, key
    except AdheedError as error:
        status = next(status for kind, status in _STATUS.items() if isinstance(error, kind))
        await context.abort(status, str(error), (("adheed-code", error.code),))


class _Ingest(ingest_pb2_grpc.IngestServiceServicer):
    def __init__(self, app: Application) -> None:
        self._app = app

    async def Stream(self, requests: AsyncIterator[StreamRequest], context: Context) -> None:  # type: ignore[override]
        async def emit(verdict: Verdict) -> None:
            await context.write(StreamResponse(verdict=messages.verdict_message(verdict)))

        async with _call(self._app, context, admitting=True) as (caller, _):
            caller.must_be_platform()
            fieldwork, first = self._app.fieldwork, await anext(requests := aiter(requests), None)
            ref = (
                caller.study(first.join.study).session(first.join.session) if first and first.HasField("join") else None
            )
            opening = (
                self._app.connections.stored(ref, "grpc", DeviceFacts(), emit)
                if ref
                else self._app.connections.unstored("grpc", DeviceFacts(), emit)
            )
            async with opening as session:
                await context.send_initial_metadata(())  # It is admitted.
                fault = await _feed_until_stopped(session, None if ref else first, requests)
                outcome = await session.finish()
            if outcome:
                verdicts = outcome.verdicts
            elif fault or context.done():  # The session stays open, to be joined again.
                raise fault or asyncio.CancelledError
            elif await asyncio.to_thread(_has_frames_but_no_ad, session.timeline):
                raise InputError(
                    "no ad played, so no second counts; join again and send its `playing` event, "
                    "with ad_seconds within the ad"
                )
            else:
                assert ref
                await fieldwork.end(ref, Ending.COMPLETED)
                _, exposures = await self._app.data.session_with_exposures(ref)
                verdicts = [verdict for exposure in exposures for verdict in exposure.verdicts()]
            for verdict in verdicts:
                await emit(verdict)
            await context.write(StreamResponse(summary=messages.summary_message(session.timeline.summary())))
            if fault:
                raise fault


def _has_frames_but_no_ad(timeline: Timeline) -> bool:
    if any(event.kind is EventKind.LABEL for event in timeline.events):  # A labelling session needs no ad.
        return False
    return bool(len(timeline.log.rows)) and not any(second.exposure for second in timeline.ad_seconds())


async def _feed_until_stopped(
    session: LiveSession, first: StreamRequest | None, rest: AsyncIterator[StreamRequest]
) -> AdheedError | None:
    feeding = asyncio.create_task(_feed(session, first, rest))
    try:
        await asyncio.wait((feeding, session.stopped), return_when=asyncio.FIRST_COMPLETED)
        return session.stopped.result() if session.stopped.done() else feeding.result()
    finally:
        feeding.cancel()
        await asyncio.gather(feeding, return_exceptions=True)


async def _feed(
    session: LiveSession, first: StreamRequest | None, rest: AsyncIterator[StreamRequest]
) -> AdheedError | None:
    """Stops at a bad message, and says what was wrong. What came before it is not lost."""
    read, count, firsts = messages.FrameReader(), 1 if first else 2, list[float]()
    try:
        request = first or await anext(rest, None)
        while request is not None:
            match request.WhichOneof("message"):
                case "frame":
                    _check_unit(firsts, request.frame.capture_seconds)
                    if (tick := session.choose(request.frame.capture_seconds)) is not None:
                        await session.see(tick, read(request.frame))
                case "event":
                    session.add_event(messages.event(request.event))
                case "facts":
                    session.set_facts(messages.facts(request.facts))
                case _:
                    raise InputError("it is empty, or a `join` that is not first")
            request, count = await anext(rest, None), count + 1
    except InputError as error:
        return InputError(f"message {count}: {error}", error.code)
    return None


def _check_unit(firsts: list[float], capture_seconds: float) -> None:
    """Milliseconds would pass for a long session with hardly any video."""
    if len(firsts) < 3:
        firsts.append(capture_seconds)
        if len(firsts) == 3 and min(firsts[1] - firsts[0], firsts[2] - firsts[1]) >= _MILLISECONDS_FROM:
            raise InputError(f"frames are {firsts[2] - firsts[1]:g} s apart; capture_seconds must be in seconds")


class _Verdicts(verdict_pb2_grpc.VerdictServiceServicer):
    def __init__(self, app: Application) -> None:
        self._app = app

    async def Follow(self, request: verdict_pb2.FollowRequest, context: Context) -> None:  # type: ignore[override]
        async with _call(self._app, context) as (caller, key):
            key_is_good, session = partial(self._app.access.caller, key), request.session or None
            found = await self._app.results.follow(
                caller, request.study, request.cursor, session, not request.stop_at_end, key_is_good
            )
            async for run in found:
                for one in run:
                    verdict = messages.verdict_message(Verdict.from_json(one.model_dump(exclude_none=True)))
                    await context.write(
                        verdict_pb2.FollowResponse(session=one.session, verdict=verdict, cursor=one.cursor)
                    )


class _Analytics(analytics_pb2_grpc.AnalyticsServiceServicer):
    def __init__(self, app: Application) -> None:
        self._app = app

    async def GetCurves(
        self, request: analytics_pb2.GetCurvesRequest, context: Context
    ) -> analytics_pb2.GetCurvesResponse:
        async with _call(self._app, context) as (caller, _):
            try:
                selection = Selection.model_validate(MessageToDict(request.selection, preserving_proto_field_name=True))
            except ValidationError as error:
                raise InputError(errors.explain(error.errors())) from error
            curves = await self._app.analysis.of_ad(Curves, caller.study(request.study), request.ad, selection)
        return ParseDict(curves.model_dump(exclude={"ad", "values"}), analytics_pb2.GetCurvesResponse())


@asynccontextmanager
async def serving(app: Application, settings: Settings, share_port: bool) -> AsyncIterator[int]:
    server = wire.server(share_port)
    ingest_pb2_grpc.add_IngestServiceServicer_to_server(_Ingest(app), server)
    verdict_pb2_grpc.add_VerdictServiceServicer_to_server(_Verdicts(app), server)
    analytics_pb2_grpc.add_AnalyticsServiceServicer_to_server(_Analytics(app), server)
    names = [
        s.full_name
        for module in (ingest_pb2, verdict_pb2, analytics_pb2)
        for s in module.DESCRIPTOR.services_by_name.values()
    ]
    bound = await wire.start(server, names, settings.host, settings.wanted_grpc_port, tls.for_public(settings))
    try:
        yield bound
    finally:
        await server.stop(grace=1)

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
from adheed.application import Application
from adheed.errors import AdheedError, InputError
from adheed.ingest import grpc_messages as messages
from adheed.ingest.grpc_stream import feed_until_stopped
from adheed.settings import Settings
from adheed.studies.access import Caller, bearer
from adheed.v1 import analytics_pb2, analytics_pb2_grpc, ingest_pb2, ingest_pb2_grpc, verdict_pb2, verdict_pb2_grpc
from adheed.v1.ingest_pb2 import StreamRequest, StreamResponse
from adheed.verdicts.rule import Verdict

Context = grpc.aio.ServicerContext[Any, Any]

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
            requests = aiter(requests)
            first = await anext(requests, None)
            joined = None
            if first and first.HasField("join"):
                joined = caller.study(first.join.study).session(first.join.session)
                first = None
            async with self._app.streams.over_grpc(joined, emit) as session:
                await context.send_initial_metadata(())  # It is admitted.
                fault = await feed_until_stopped(session, first, requests)
                outcome = await session.finish()
            if outcome:
                verdicts = outcome.verdicts
            elif fault or context.done():  # The session stays open, to be joined again.
                raise fault or asyncio.CancelledError
            else:
                assert joined
                verdicts = await self._app.streams.complete(joined, session.timeline)
            for verdict in verdicts:
                await emit(verdict)
            await context.write(StreamResponse(summary=messages.summary_message(session.timeline.summary())))
            if fault:
                raise fault


class _Verdicts(verdict_pb2_grpc.VerdictServiceServicer):
    def __init__(self, app: Application) -> None:
        self._app = app

    async def Follow(self, request: verdict_pb2.FollowRequest, context: Context) -> None:  # type: ignore[override]
        async with _call(self._app, context) as (caller, key):
            key_is_good = partial(self._app.access.caller, key)
            session = request.session or None
            found = await self._app.results.follow(
                caller, request.study, request.cursor, session, not request.stop_at_end, key_is_good
            )
            async for run in found:
                for one in run:
                    await context.write(messages.followed_message(one))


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
            curves = await self._app.reports.curves(caller.study(request.study), request.ad, selection)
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

"""The typed Python client."""

from __future__ import annotations

import json
import re
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

import httpx
from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from adheed.analytics.selection import Selection
from adheed.errors import AdheedError, InputError
from adheed.schema import reports
from adheed.schema.base import Page, Problem
from adheed.schema.privacy import Export, Receipt
from adheed.schema.results import Exposure, FollowedVerdict, LiveNow, Rescored, SessionMeasurements, SessionVerdict
from adheed.schema.sessions import Session, TryLink, Uploaded
from adheed.schema.studies import Ad, Imported, NewAd, NewStudy, Study
from adheed.verdicts.device import Device
from adheed.wandering.choices import WINDOW_SECONDS

Model = TypeVar("Model", bound=BaseModel)

_RETRY_SECONDS = (0.2, 1, 3)
_UNREACHABLE = "unreachable"


class ApiError(AdheedError):
    """`code` is the server's stable code, or `unreachable`."""

    def __init__(self, message: str, code: str, status: int | None = None) -> None:
        super().__init__(message, code)
        self.status = status

    @classmethod
    def of(cls, response: httpx.Response) -> ApiError:
        try:
            problem = Problem.model_validate_json(response.content)
        except ValidationError:
            return cls(
                f"the server answered {response.status_code} {response.reason_phrase}", "failed", response.status_code
            )
        return cls(problem.detail, problem.code, problem.status)

    @classmethod
    def unreachable(cls, url: object, error: Exception) -> ApiError:
        return cls(f"cannot reach {url}: {error}. Is `adheed serve` running?", _UNREACHABLE)

    @property
    def retryable(self) -> bool:
        return self.code == _UNREACHABLE or self.status in (502, 503, 504)


def authorization(key: str) -> dict[str, str]:
    """Checked here, since httpx would quote the whole header in its error."""
    if not re.fullmatch(r"[!-~]+", key := key.strip()):
        raise InputError("a key is one word of ASCII, which starts with adh_")
    return {"Authorization": f"Bearer {key}"}


class Client:
    """Studies, ads and sessions are given by id. Calls are retried for a few seconds if the server is away or full."""

    def __init__(self, url: str, key: str) -> None:
        timeout = httpx.Timeout(600, connect=10)
        self._http = httpx.Client(base_url=f"{url.rstrip('/')}/v1", headers=authorization(key), timeout=timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def create_study(self, study: NewStudy, *, idempotency_key: str | None = None) -> Study:
        return self._ask(Study, "POST", "/studies", study, key=idempotency_key)

    def studies(self) -> Iterator[Study]:
        return self._pages(Study, "/studies")

    def study(self, study: str) -> Study:
        return self._ask(Study, "GET", f"/studies/{study}")

    def change_study(self, study: str, **changes: object) -> Study:
        return self._ask(Study, "PATCH", f"/studies/{study}", changes)

    def delete_study(self, study: str) -> None:
        self._send("DELETE", f"/studies/{study}")

    def put_ad(self, study: str, ad_id: str, ad: NewAd, *, same_video: bool = False) -> Ad:
        return self._ask(Ad, "PUT", f"/studies/{study}/ads/{ad_id}", ad, {"same_video": same_video})

    def upload_ad(self, study: str, ad_id: str, video: Path | str, *, same_video: bool = False) -> Ad:
        """Once the ad has been watched, another file is refused, unless `same_video` vouches for it."""
        return self._ask(Ad, "PUT", f"/studies/{study}/ads/{ad_id}/video", Path(video), {"same_video": same_video})

    def create_session(
        self,
        study: str,
        participant: str,
        segments: Mapping[str, str] | None = None,
        *,
        link_hours: float | None = None,
        idempotency_key: str | None = None,
    ) -> Session:
        new = _given(participant=participant, segments=segments, link_hours=link_hours)
        return self._ask(Session, "POST", f"/studies/{study}/sessions", new, key=idempotency_key)

    def sessions(self, study: str) -> Iterator[Session]:
        return self._pages(Session, f"/studies/{study}/sessions")

    def session(self, study: str, session: str) -> Session:
        return self._ask(Session, "GET", f"/studies/{study}/sessions/{session}")

    def record_consent(self, study: str, session: str, version: str) -> Session:
        return self._ask(Session, "POST", f"/studies/{study}/sessions/{session}/consent", {"version": version})

    def upload_recording(
        self,
        study: str,
        session: str,
        ad: str,
        video: Path | str,
        *,
        ad_starts_seconds: float = 0,
        device: Device | None = None,
        more: bool = False,
    ) -> Uploaded:
        query = _given(ad=ad, ad_starts_seconds=ad_starts_seconds, device=device, more=more)
        return self._ask(Uploaded, "POST", f"/studies/{study}/sessions/{session}/recordings", Path(video), query)

    def add_event(self, study: str, session: str, kind: str, **fields: object) -> None:
        """A player event, such as `playing` with `ad=`, for a session whose camera comes by WHIP."""
        event = {"kind": kind, "number": time.time_ns() // 1000} | fields  # numbered, so that a retry counts once
        self._send("POST", f"/studies/{study}/sessions/{session}/events", event)

    def end_session(
        self, study: str, session: str, ending: Literal["completed", "declined", "failed"] = "completed"
    ) -> Session:
        return self._ask(Session, "POST", f"/studies/{study}/sessions/{session}/end", {"ending": ending})

    def exposures(self, study: str, session: str | None = None) -> Iterator[Exposure]:
        return self._pages(Exposure, f"/studies/{study}{f'/sessions/{session}' if session else ''}/exposures")

    def verdicts(self, study: str, session: str) -> Iterator[SessionVerdict]:
        return self._pages(SessionVerdict, f"/studies/{study}/sessions/{session}/verdicts")

    def measurements(self, study: str, session: str) -> SessionMeasurements:
        return self._ask(SessionMeasurements, "GET", f"/studies/{study}/sessions/{session}/measurements")

    def follow(
        self, study: str, *, session: str | None = None, cursor: str = "", wait: bool = True
    ) -> Iterator[FollowedVerdict]:
        """Verdicts as they come. A broken connection is taken up again where it broke."""
        while True:
            query = _given(session=session, cursor=cursor, wait=wait)
            response = self._send("GET", f"/studies/{study}/verdicts", query=query, stream=True)
            try:
                for line in response.iter_lines():
                    if line.startswith("data:") and "cursor" in (fields := json.loads(line.removeprefix("data:"))):
                        cursor = fields["cursor"]
                        yield FollowedVerdict.model_validate(fields)
                    elif line.startswith("data:"):  # A problem. If it lasts, the next request will raise it.
                        break
                else:
                    if not wait:
                        return
            except httpx.TransportError:
                time.sleep(_RETRY_SECONDS[0])
            finally:
                response.close()

    def live(self, study: str) -> Iterator[LiveNow]:
        return self._pages(LiveNow, f"/studies/{study}/live")

    def rescore(self, study: str) -> Rescored:
        done = Rescored(sessions=0, model_version="", profile_version="", next="")
        while done.next is not None:
            page = self._ask(Rescored, "POST", f"/studies/{study}/rescore", query={"after": done.next})
            done = page.model_copy(update={"sessions": done.sessions + page.sessions})
        return done

    def curves(self, study: str, ad: str, selection: Selection | None = None) -> reports.Curves:
        """`.to_dataframe()` gives a row for each group and second."""
        return self._ask(reports.Curves, "GET", f"/studies/{study}/ads/{ad}/curve", query=_query(selection))

    def measures(self, study: str, ad: str, selection: Selection | None = None) -> reports.AdMeasures:
        return self._ask(reports.AdMeasures, "GET", f"/studies/{study}/ads/{ad}/measures", query=_query(selection))

    def heatmaps(self, study: str, ad: str, selection: Selection | None = None) -> reports.Heatmaps:
        return self._ask(reports.Heatmaps, "GET", f"/studies/{study}/ads/{ad}/heatmap", query=_query(selection))

    def wandering(self, study: str, ad: str, selection: Selection | None = None) -> reports.WanderingCurves:
        return self._ask(
            reports.WanderingCurves, "GET", f"/studies/{study}/ads/{ad}/wandering", query=_query(selection)
        )

    def probes(self, study: str, window_seconds: int = WINDOW_SECONDS) -> str:
        """CSV for `adheed wandering`."""
        return self._send("GET", f"/studies/{study}/probes", query={"window_seconds": window_seconds}).text

    def compare(
        self,
        study: str,
        ads: Sequence[str] = (),
        selection: Selection | None = None,
        *,
        start_seconds: float | None = None,
        end_seconds: float | None = None,
        scene: str | None = None,
    ) -> reports.Comparison:
        """Each pair, over the first seconds that both ads have, or else over a window or a scene."""
        query = _query(selection) | _given(
            ad=list(ads), start_seconds=start_seconds, end_seconds=end_seconds, scene=scene
        )
        return self._ask(reports.Comparison, "GET", f"/studies/{study}/comparison", query=query)

    def funnel(self, study: str) -> reports.Funnel:
        return self._ask(reports.Funnel, "GET", f"/studies/{study}/funnel")

    def download(
        self, study: str, file: Path | str, selection: Selection | None = None, *, table: str = "curves"
    ) -> None:
        """The file's ending chooses the format: .xlsx, .html or .csv."""
        query = _query(selection) | {"format": Path(file).suffix.lower().lstrip("."), "table": table}
        with closing(self._send("GET", f"/studies/{study}/export", query=query, stream=True)) as response:
            try:
                with Path(file).open("wb") as out:
                    out.writelines(response.iter_bytes())
            except httpx.TransportError as error:
                Path(file).unlink()  # Half a table would pass for a whole one.
                raise ApiError.unreachable(self._http.base_url, error) from error

    def import_segments(
        self, study: str, file: Path | str, *, id_column: str | None = None, columns: Sequence[str] = ()
    ) -> Imported:
        """Without `columns`, every column that could not identify a person becomes a segment."""
        query = _given(id_column=id_column, column=list(columns))
        return self._ask(Imported, "POST", f"/studies/{study}/segments", Path(file), query)

    def export(self, participant: str) -> Export:
        return self._ask(Export, "POST", "/participants/export", {"participant": participant})

    def erase(self, participant: str) -> Receipt:
        return self._ask(Receipt, "POST", "/participants/erase", {"participant": participant})

    def receipt(self, receipt: str) -> Receipt:
        return self._ask(Receipt, "GET", f"/erasures/{receipt}")

    def try_link(self) -> str:
        return self._ask(TryLink, "POST", "/try").link

    def _pages(self, kind: type[Model], path: str) -> Iterator[Model]:
        after: str | None = ""
        while after is not None:
            page = self._ask(Page[Any], "GET", path, query={"after": after, "limit": 500})
            yield from (kind.model_validate(item, extra="ignore") for item in page.items)
            after = page.next

    def _ask(
        self,
        kind: type[Model],
        method: str,
        path: str,
        body: object = None,
        query: dict[str, Any] | None = None,
        key: str | None = None,
    ) -> Model:
        # A reply can hold a request's class, such as Exits, which by itself refuses a field that it does not know.
        return kind.model_validate_json(self._send(method, path, body, query, key).content, extra="ignore")

    def _send(
        self,
        method: str,
        path: str,
        body: object = None,
        query: dict[str, Any] | None = None,
        key: str | None = None,
        stream: bool = False,
    ) -> httpx.Response:
        headers = {"Idempotency-Key": key or uuid.uuid4().hex}
        waits = iter(_RETRY_SECONDS)
        while True:
            content: dict[str, Any] = {"content": _pieces(body)} if isinstance(body, Path) else {"json": _as_json(body)}
            try:
                response = self._http.send(
                    self._http.build_request(method, path, params=query, headers=headers, **content), stream=stream
                )
                if response.is_success:
                    return response
                response.read()
                error = ApiError.of(response)
            except httpx.TransportError as cause:
                error = ApiError.unreachable(self._http.base_url.copy_with(path="/"), cause)
            if not error.retryable or (wait := next(waits, None)) is None:
                raise error
            time.sleep(wait)


def _as_json(body: object) -> object:
    """A request's defaults are left to the server, so that an older one is not sent fields that it lacks."""
    if not isinstance(body, BaseModel):
        return to_jsonable_python(body)
    changed = {name for name, field in type(body).model_fields.items() if getattr(body, name) != field.default}
    return body.model_dump(mode="json", include=changed)


def _query(selection: Selection | None) -> dict[str, Any]:
    return selection.model_dump(mode="json", exclude_defaults=True) if selection else {}


def _given(**values: object) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _pieces(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            yield piece

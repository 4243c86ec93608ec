"""What every request and reply builds on."""

from __future__ import annotations

from typing import Annotated, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from adheed.measurements import MAX_SESSION_SECONDS

Id = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")]
Name = Annotated[str, StringConstraints(min_length=1, max_length=200)]
Participant = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Segments = Annotated[dict[Name, Annotated[str, StringConstraints(max_length=200)]], Field(max_length=30)]
AdSeconds = Annotated[float, Field(ge=0, le=MAX_SESSION_SECONDS)]


class Request(BaseModel):
    """A misspelt field is refused, not ignored."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class Reply(BaseModel):
    """An older client ignores the fields of a newer server. A value from a set that may grow is `Open`."""

    model_config = ConfigDict(extra="ignore", use_attribute_docstrings=True)


Item = TypeVar("Item")


class Page(Reply, Generic[Item]):
    items: list[Item]
    next: str | None = None
    """Pass it as `after` for more. Null on the last page."""


class Problem(Reply):
    title: str
    status: int
    code: str
    detail: str

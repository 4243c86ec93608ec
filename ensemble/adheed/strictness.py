"""How a model treats fields and values that it does not know."""

from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field

Known = TypeVar("Known")
# One of the known values, or else the plain text of one that a later release added.
Open = Annotated[Known | str, Field(union_mode="left_to_right")]


class Strict(BaseModel):
    """For what people type: a misspelt field is refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Stored(BaseModel):
    """For what is stored: a field from a later release is kept, and is written back with the rest."""

    model_config = ConfigDict(extra="allow")

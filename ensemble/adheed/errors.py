"""Failures that a user can act on. Their messages are shown as they are, without a traceback."""

from collections.abc import Mapping, Sequence
from typing import Any


class AdheedError(Exception):
    """Something is wrong with the set-up or the input, and the message says what. `code` is stable, for programs."""

    code = "failed"

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code or self.code


class InputError(AdheedError):
    """A file, frame or message cannot be used. Sending it again will not help."""

    code = "invalid_input"


class TooLargeError(InputError):
    code = "too_large"


class UnauthenticatedError(AdheedError):
    code = "unauthenticated"


class ForbiddenError(AdheedError):
    code = "forbidden"


class NotFoundError(AdheedError):
    """Also for what belongs to another tenant."""

    code = "not_found"


class ConflictError(AdheedError):
    """The request is well formed, but does not fit the present state."""

    code = "conflict"


class SessionEndedError(ConflictError):
    code = "session_ended"

    def __init__(self, hint: str = "") -> None:
        super().__init__("the session has ended" + hint)


class UnavailableError(AdheedError):
    """A later try may work."""

    code = "unavailable"


class BusyError(UnavailableError):
    code = "server_full"


class DrainingError(UnavailableError):
    code = "server_draining"

    def __init__(self) -> None:
        super().__init__("this server is stopping; connect again")


class StageUnavailableError(UnavailableError):
    code = "stage_unavailable"


class StoreUnavailableError(UnavailableError):
    code = "store_unavailable"


def explain(faults: Sequence[Mapping[str, Any]], of_settings: bool = False) -> str:
    """Pydantic's faults as one line. Values are quoted only for settings: any others may be personal."""
    lines = []
    for fault in faults[:10]:
        message = fault["msg"]
        if of_settings and fault["type"] == "extra_forbidden":
            message = "there is no such setting"
        elif of_settings and fault["loc"] and not isinstance(fault["input"], dict):
            message += f", not {fault['input']!r}"
        place = ".".join(map(str, fault["loc"]))
        lines.append(f"{place}: {message}" if place else message)
    return "; ".join(lines)

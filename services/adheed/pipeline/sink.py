"""Where a live session's work goes."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Protocol

from adheed.verdicts.ad_clock import AdSecond
from adheed.verdicts.rule import Verdict

Emit = Callable[[Verdict], Awaitable[None]]


class Sink(Protocol):
    # If it stores the session, the session outlasts this connection, and gets its final verdicts when it ends.
    stores: bool

    @property
    def events_kept(self) -> int:
        """The highest event number that the client need not send again."""

    def is_new_event(self, number: int) -> bool:
        """`number` rises from event to event, or is 0 for a client that sends none twice."""

    def has_ad(self, ad: str) -> bool: ...

    def add_frame(self, tick: int) -> None:
        """The timeline has this tick's measurements now."""

    def add_second(self, second: AdSecond) -> bool:
        """The ad clock has given out this second. Says whether it needs a live verdict."""

    async def add_verdict(self, verdict: Verdict, second: AdSecond) -> None: ...


class Relay:
    """Passes live verdicts on, and keeps nothing."""

    stores = False
    events_kept = 0

    def __init__(self, emit: Emit) -> None:
        self._emit = emit

    def is_new_event(self, number: int) -> bool:
        return True

    def has_ad(self, ad: str) -> bool:
        return True

    def add_frame(self, tick: int) -> None:
        pass

    def add_second(self, second: AdSecond) -> bool:
        return True

    async def add_verdict(self, verdict: Verdict, second: AdSecond) -> None:
        await self._emit(verdict)

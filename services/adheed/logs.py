"""Logs for long-running commands: JSON lines on standard error, or plain lines on a terminal."""

from __future__ import annotations

import logging
import sys
from contextvars import ContextVar

import structlog

# adheed's own id for the session that the running task works for.
SESSION = ContextVar("session", default="")


def configure(level: str = "info", **always: object) -> None:
    def context(_: object, __: str, event: structlog.typing.EventDict) -> structlog.typing.EventDict:
        return {**always, **({"session": SESSION.get()} if SESSION.get() else {}), **event}

    # Tracebacks are plain text, without local variables: those could hold pixels.
    shared: list[structlog.typing.Processor] = [
        context,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    plain = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
    render: structlog.typing.Processor = plain if sys.stderr.isatty() else structlog.processors.JSONRenderer()
    structlog.configure(
        [*shared, render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: structlog.PrintLogger(sys.stderr),
    )
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(render, foreign_pre_chain=shared))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)

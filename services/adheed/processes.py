"""How our processes are stopped."""

from __future__ import annotations

import asyncio
import multiprocessing
import os
import signal
import threading


def stop_signal() -> asyncio.Event:
    """Set by SIGTERM, and by Ctrl-C unless that is left to a parent."""
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGTERM, *([] if multiprocessing.parent_process() else [signal.SIGINT])):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    return stop


def follow_parent() -> None:
    """The parent alone decides what Ctrl-C means, and its end, however sudden, is our SIGTERM."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)

"""How many processes to run, and how they are stopped."""

from __future__ import annotations

import asyncio
import multiprocessing
import os
import signal
import threading


class Stop:
    """SIGTERM and Ctrl-C both ask; Ctrl-C also hurries. Neither means more for coming twice, as it does to a worker."""

    def __init__(self) -> None:
        self.asked, self.hurried, loop = asyncio.Event(), asyncio.Event(), asyncio.get_running_loop()

        def note(number: int, _: object) -> None:
            if loop.is_closed():
                return
            loop.call_soon_threadsafe(self.asked.set)
            if number == signal.SIGINT:
                loop.call_soon_threadsafe(self.hurried.set)

        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, note)


def follow_parent() -> None:
    """Ctrl-C is left to the parent until there is a `Stop`. The parent's end, however sudden, is our SIGTERM."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


def cores() -> int:
    """Within a container's limit, if there is one."""
    import joblib

    return int(joblib.cpu_count())

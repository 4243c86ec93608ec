"""The `adheed` command as it would be with nothing saved: 30 ticks a second, and the mesh on every frame."""

import runpy

from adheed import measurements

if __name__ == "__main__":
    measurements.TICKS_PER_SECOND = 30  # before any other module reads it

    from adheed.face import tracker

    tracker.REUSE_TICKS = 0
    runpy.run_module("adheed.cli.main", run_name="__main__")

"""The `adheed` command as it would be with nothing saved: 30 ticks a second, and the mesh on every frame."""

from adheed import measurements

if __name__ == "__main__":
    measurements.TICKS_PER_SECOND = 30  # before any other module reads it

    from adheed.cli.main import main
    from adheed.face import tracker

    tracker.REUSE_TICKS = 0
    main()

"""One session, whatever its source: frames in, verdicts out."""

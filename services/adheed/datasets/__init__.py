"""Users' tables: labels, gaze logs, probes and segments."""

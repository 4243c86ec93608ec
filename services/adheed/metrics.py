"""Every Prometheus metric. Labels have a fixed set of values, and none names a viewer."""

from prometheus_client import Counter, Gauge, Histogram

SESSIONS_ACTIVE = Gauge("adheed_sessions_active", "Sessions open now", ["source"], multiprocess_mode="livesum")
SESSIONS_REFUSED = Counter("adheed_sessions_refused", "Sessions refused because the server was full")
SESSIONS_ENDED = Counter("adheed_sessions_ended", "Sessions of studies that have ended", ["ending"])
FRAMES = Counter(
    "adheed_frames",
    "Frames received, by outcome: analysed, skipped (between ticks or between ads), shed (the worker was overloaded), "
    "dropped (the face stage was behind), undecodable",
    ["outcome"],
)
PACKETS_DROPPED = Counter("adheed_packets_dropped", "Video packets dropped because one viewer sent too many at once")
LOAD = Gauge(
    "adheed_load", "The share of its core that the busiest worker's sessions need", multiprocess_mode="livemax"
)
ANALYSIS_RATE = Gauge(
    "adheed_analysis_rate", "Frames analysed in a second by the slowest worker", multiprocess_mode="livemin"
)
MESSAGES_DROPPED = Counter("adheed_messages_dropped", "Live verdicts not sent because the client was not reading")
VERDICTS = Counter("adheed_verdicts", "Final verdicts", ["state"])
STAGE_SECONDS = Histogram(
    "adheed_stage_seconds", "Time for one call to a stage", ["stage"], buckets=[2**n / 1000 for n in range(12)]
)
STAGE_BATCH = Histogram(
    "adheed_stage_batch", "Jobs in one call to a stage", ["stage"], buckets=[2**n for n in range(7)]
)
STORE_ERRORS = Counter("adheed_store_errors", "Writes of live sessions that had to wait for the store")
WEBHOOKS = Counter("adheed_webhooks", "Tries at a webhook: delivered, failed or given_up", ["outcome"])
STAGE_ERRORS = Counter("adheed_stage_errors", "Calls to a stage that failed or ran out of time", ["stage"])

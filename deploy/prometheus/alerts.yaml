groups:
  - name: adheed
    rules:
      # A replica that is gone leaves DNS, and then has no `up` at all.
      - alert: AdheedGatewayDown
        expr: absent(up{job="adheed-gateway"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No gateway answers.
          runbook: docs/reference/runbook.md#adheedgatewaydown

      - alert: AdheedStageDown
        expr: |
          group by (service) (label_replace(adheed_remote_stage_info, "service", "$1", "stage", "(.*)"))
          unless on (service) up{job="adheed-stage"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No replica of the {{ $labels.service }} stage answers.
          runbook: docs/reference/runbook.md#adheedstagedown

      - alert: AdheedReplicaDown
        expr: up{job=~"adheed-gateway|adheed-stage"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has an address but does not answer."
          runbook: docs/reference/runbook.md#adheedreplicadown

      # A draining gateway sends browsers to another, which is no fault.
      - alert: AdheedRefusingSessions
        expr: sum by (cause) (increase(adheed_sessions_refused_total{cause!="draining"}[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Participants are being refused ({{ $labels.cause }}).
          runbook: docs/reference/runbook.md#adheedrefusingsessions

      # A gRPC client sets its own pace, so only WebRTC counts.
      - alert: AdheedVerdictsLate
        expr: histogram_quantile(0.99, sum by (le) (rate(adheed_verdict_lag_seconds_bucket{source="webrtc"}[5m]))) > 1.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of live verdicts take more than 1.5 s.
          runbook: docs/reference/runbook.md#adheedverdictslate

      - alert: AdheedAnalysisRateLowered
        expr: max_over_time(adheed_analysis_rate[1m]) < 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} analyses fewer than 10 frames a second."
          runbook: docs/reference/runbook.md#adheedanalysisratelowered

      # The floor is more than one viewer in a dark room can send.
      - alert: AdheedSecondsUnmeasured
        expr: |
          sum(increase(adheed_verdicts_total{kind="live", state="unmeasured"}[10m]))
            / sum(increase(adheed_verdicts_total{kind="live"}[10m])) > 0.1
          and sum(increase(adheed_verdicts_total{kind="live"}[10m])) > 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 10% of live seconds are unmeasured.
          runbook: docs/reference/runbook.md#adheedsecondsunmeasured

      - alert: AdheedIceFailing
        expr: |
          sum(increase(adheed_connections_ended_total{source="webrtc", cause="ice_failed"}[15m]))
            / sum(increase(adheed_connections_ended_total{source="webrtc"}[15m])) > 0.2
          and sum(increase(adheed_connections_ended_total{source="webrtc", cause="ice_failed"}[15m])) > 5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 20% of WebRTC connections never connect.
          runbook: docs/reference/runbook.md#adheedicefailing

      - alert: AdheedStageErrors
        expr: sum by (stage) (increase(adheed_stage_errors_total{side="caller"}[2m])) > 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: Calls to the {{ $labels.stage }} stage keep failing.
          runbook: docs/reference/runbook.md#adheedstageerrors

      - alert: AdheedStoreErrors
        expr: sum(increase(adheed_store_errors_total[1m])) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Calls to the store keep failing.
          runbook: docs/reference/runbook.md#adheedstoreerrors

      - alert: AdheedSessionsBuffering
        expr: adheed_sessions_buffering > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} holds session data that the store has not taken."
          runbook: docs/reference/runbook.md#adheedsessionsbuffering

      - alert: AdheedSessionsUnstored
        expr: sum(increase(adheed_sessions_unstored_total[30m])) > 0
        labels: {severity: critical}
        annotations:
          summary: The end of a session was lost.
          runbook: docs/reference/runbook.md#adheedsessionsunstored

      - alert: AdheedEventLoopLagging
        expr: histogram_quantile(0.99, sum by (instance, le) (rate(adheed_event_loop_lag_seconds_bucket[5m]))) > 0.256
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The event loop of {{ $labels.instance }} stalls for over 0.25 s.
          runbook: docs/reference/runbook.md#adheedeventlooplagging

      - alert: AdheedWebhooksGivenUp
        expr: sum(increase(adheed_webhooks_total{outcome="given_up"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A webhook failed for the last time.
          runbook: docs/reference/runbook.md#adheedwebhooksgivenup

      # Longer than a rolling upgrade takes.
      - alert: AdheedProfilesMixed
        expr: count(count by (model_version, profile_version) (adheed_profile_info)) > 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Gateways judge by different models or thresholds.
          runbook: docs/reference/runbook.md#adheedprofilesmixed

# promtool test rules deploy/prometheus/alerts.test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: One gateway fails, and then the other leaves DNS
    interval: 1m
    input_series:
      - series: up{job="adheed-gateway", instance="a"}
        values: 1 0x20
      - series: up{job="adheed-gateway", instance="b"}
        values: 1x9 stale
    alert_rule_test:
      - {alertname: AdheedGatewayDown, eval_time: 9m, exp_alerts: []}
      - alertname: AdheedGatewayDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No gateway answers.
              runbook: docs/reference/runbook.md#adheedgatewaydown

  - name: One face replica of two fails; later gaze fails and presence leaves DNS; drowsiness is in the gateway
    interval: 1m
    input_series:
      - series: adheed_remote_stage_info{job="adheed-gateway", stage="face"}
        values: 1x20
      - series: adheed_remote_stage_info{job="adheed-gateway", stage="gaze"}
        values: 1x20
      - series: adheed_remote_stage_info{job="adheed-gateway", stage="speaking"}
        values: 1x20
      - series: adheed_remote_stage_info{job="adheed-gateway", stage="presence"}
        values: 1x20
      - series: up{job="adheed-stage", service="face", instance="a"}
        values: 0x20
      - series: up{job="adheed-stage", service="face", instance="b"}
        values: 1x20
      - series: up{job="adheed-stage", service="gaze", instance="c"}
        values: 1x9 0x10
      - series: up{job="adheed-stage", service="speaking", instance="d"}
        values: 1x20
      - series: up{job="adheed-stage", service="presence", instance="f"}
        values: 1x9 stale
    alert_rule_test:
      - {alertname: AdheedStageDown, eval_time: 9m, exp_alerts: []}
      - alertname: AdheedStageDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, service: gaze}
            exp_annotations:
              summary: No replica of the gaze stage answers.
              runbook: docs/reference/runbook.md#adheedstagedown
          - exp_labels: {severity: critical, service: presence}
            exp_annotations:
              summary: No replica of the presence stage answers.
              runbook: docs/reference/runbook.md#adheedstagedown

  - name: A restart, and then a hang
    interval: 1m
    input_series:
      - series: up{job="adheed-gateway", instance="a"}
        values: 1 0 0 0 1 0x10
    alert_rule_test:
      - {alertname: AdheedReplicaDown, eval_time: 3m, exp_alerts: []}
      - alertname: AdheedReplicaDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: adheed-gateway, instance: a}
            exp_annotations:
              summary: a has an address but does not answer.
              runbook: docs/reference/runbook.md#adheedreplicadown

  - name: Draining and a single refusal, and then overload
    interval: 1m
    input_series:
      - series: adheed_sessions_refused_total{cause="draining"}
        values: 0+5x20
      - series: adheed_sessions_refused_total{cause="overload"}
        values: 0 1x9 2+1x10
    alert_rule_test:
      - {alertname: AdheedRefusingSessions, eval_time: 2m, exp_alerts: []}
      - {alertname: AdheedRefusingSessions, eval_time: 9m, exp_alerts: []}
      - alertname: AdheedRefusingSessions
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, cause: overload}
            exp_annotations:
              summary: Participants are being refused (overload).
              runbook: docs/reference/runbook.md#adheedrefusingsessions

  - name: gRPC is always late; WebRTC goes from 0.5% late to 5%
    interval: 1m
    input_series:
      - series: adheed_verdict_lag_seconds_bucket{source="grpc", le="1.5"}
        values: 0x30
      - series: adheed_verdict_lag_seconds_bucket{source="grpc", le="2"}
        values: 0+1000x30
      - series: adheed_verdict_lag_seconds_bucket{source="grpc", le="+Inf"}
        values: 0+1000x30
      - series: adheed_verdict_lag_seconds_bucket{source="webrtc", le="1.5"}
        values: 0+995x15 15875+950x14
      - series: adheed_verdict_lag_seconds_bucket{source="webrtc", le="2"}
        values: 0+1000x30
      - series: adheed_verdict_lag_seconds_bucket{source="webrtc", le="+Inf"}
        values: 0+1000x30
    alert_rule_test:
      - {alertname: AdheedVerdictsLate, eval_time: 15m, exp_alerts: []}
      - alertname: AdheedVerdictsLate
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Over 1% of live verdicts take more than 1.5 s.
              runbook: docs/reference/runbook.md#adheedverdictslate

  - name: A dip, and then a lasting one
    interval: 1m
    input_series:
      - series: adheed_analysis_rate{instance="a"}
        values: 10 7.5x2 10x5 7.5x10
    alert_rule_test:
      - {alertname: AdheedAnalysisRateLowered, eval_time: 3m, exp_alerts: []}
      - {alertname: AdheedAnalysisRateLowered, eval_time: 9m, exp_alerts: []}
      - alertname: AdheedAnalysisRateLowered
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: a analyses fewer than 10 frames a second.
              runbook: docs/reference/runbook.md#adheedanalysisratelowered

  - name: One viewer in the dark, then 5% of a crowd, then 20%
    interval: 1m
    input_series:
      - series: adheed_verdicts_total{kind="live", state="unmeasured"}
        values: 0+60x19 1190+50x19 2340+200x19
      - series: adheed_verdicts_total{kind="live", state="attentive"}
        values: 0x19 950+950x19 19800+800x19
    alert_rule_test:
      - {alertname: AdheedSecondsUnmeasured, eval_time: 19m, exp_alerts: []}
      - {alertname: AdheedSecondsUnmeasured, eval_time: 39m, exp_alerts: []}
      - alertname: AdheedSecondsUnmeasured
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Over 10% of live seconds are unmeasured.
              runbook: docs/reference/runbook.md#adheedsecondsunmeasured

  - name: A few failures and nothing else, then 10% of a crowd, then half
    interval: 1m
    input_series:
      - series: adheed_connections_ended_total{source="webrtc", cause="ice_failed"}
        values: 0+0.2x19 5+1x19 29+5x19
      - series: adheed_connections_ended_total{source="webrtc", cause="client"}
        values: 0x19 9+9x19 185+5x19
    alert_rule_test:
      - {alertname: AdheedIceFailing, eval_time: 19m, exp_alerts: []}
      - {alertname: AdheedIceFailing, eval_time: 39m, exp_alerts: []}
      - alertname: AdheedIceFailing
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Over 20% of WebRTC connections never connect.
              runbook: docs/reference/runbook.md#adheedicefailing

  - name: One failed call, and then many
    interval: 1m
    input_series:
      - series: adheed_stage_errors_total{stage="face", side="caller"}
        values: 0 1x9 2+9x10
    alert_rule_test:
      - {alertname: AdheedStageErrors, eval_time: 2m, exp_alerts: []}
      - {alertname: AdheedStageErrors, eval_time: 9m, exp_alerts: []}
      - alertname: AdheedStageErrors
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, stage: face}
            exp_annotations:
              summary: Calls to the face stage keep failing.
              runbook: docs/reference/runbook.md#adheedstageerrors

  - name: A restart of the store, and then an outage
    interval: 30s
    input_series:
      - series: adheed_store_errors_total
        values: 0 4x19 8+4x20
    alert_rule_test:
      - {alertname: AdheedStoreErrors, eval_time: 1m, exp_alerts: []}
      - {alertname: AdheedStoreErrors, eval_time: 9m, exp_alerts: []}
      - alertname: AdheedStoreErrors
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Calls to the store keep failing.
              runbook: docs/reference/runbook.md#adheedstoreerrors

  - name: A moment, and then minutes
    interval: 1m
    input_series:
      - series: adheed_sessions_buffering{instance="a"}
        values: 0 3 0 3x5
    alert_rule_test:
      - {alertname: AdheedSessionsBuffering, eval_time: 1m, exp_alerts: []}
      - alertname: AdheedSessionsBuffering
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: a holds session data that the store has not taken.
              runbook: docs/reference/runbook.md#adheedsessionsbuffering

  - name: One is enough, and it is forgotten after half an hour
    interval: 1m
    input_series:
      - series: adheed_sessions_unstored_total
        values: 0x5 1x40
    alert_rule_test:
      - {alertname: AdheedSessionsUnstored, eval_time: 5m, exp_alerts: []}
      - {alertname: AdheedSessionsUnstored, eval_time: 40m, exp_alerts: []}
      - alertname: AdheedSessionsUnstored
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The end of a session was lost.
              runbook: docs/reference/runbook.md#adheedsessionsunstored

  - name: No timer is late, and then 5% are
    interval: 1m
    input_series:
      - series: adheed_event_loop_lag_seconds_bucket{instance="a", le="0.256"}
        values: 0+120x15 1914+114x19
      - series: adheed_event_loop_lag_seconds_bucket{instance="a", le="0.512"}
        values: 0+120x35
      - series: adheed_event_loop_lag_seconds_bucket{instance="a", le="+Inf"}
        values: 0+120x35
    alert_rule_test:
      - {alertname: AdheedEventLoopLagging, eval_time: 15m, exp_alerts: []}
      - alertname: AdheedEventLoopLagging
        eval_time: 32m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: The event loop of a stalls for over 0.25 s.
              runbook: docs/reference/runbook.md#adheedeventlooplagging

  - name: Tries fail, and then the last one does
    interval: 1m
    input_series:
      - series: adheed_webhooks_total{outcome="failed"}
        values: 0+1x10
      - series: adheed_webhooks_total{outcome="given_up"}
        values: 0x5 1x5
    alert_rule_test:
      - {alertname: AdheedWebhooksGivenUp, eval_time: 5m, exp_alerts: []}
      - alertname: AdheedWebhooksGivenUp
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A webhook failed for the last time.
              runbook: docs/reference/runbook.md#adheedwebhooksgivenup

  - name: Two gateways agree, and then a third differs
    interval: 1m
    input_series:
      - series: adheed_profile_info{instance="a", model_version="m", profile_version="p"}
        values: 1x80
      - series: adheed_profile_info{instance="b", model_version="m", profile_version="p"}
        values: 1x80
      - series: adheed_profile_info{instance="c", model_version="m", profile_version="q"}
        values: _x40 1x40
    alert_rule_test:
      - {alertname: AdheedProfilesMixed, eval_time: 39m, exp_alerts: []}
      - {alertname: AdheedProfilesMixed, eval_time: 60m, exp_alerts: []}
      - alertname: AdheedProfilesMixed
        eval_time: 71m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Gateways judge by different models or thresholds.
              runbook: docs/reference/runbook.md#adheedprofilesmixed

global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

# Compose and headless Services both give every replica's address under these names.
scrape_configs:
  - job_name: adheed-gateway
    dns_sd_configs:
      - {names: [gateway], type: A, port: 8080, refresh_interval: 15s}

  - job_name: adheed-stage
    dns_sd_configs:
      - {names: [face, gaze, speaking, drowsiness, presence], type: A, port: 9100, refresh_interval: 15s}
    relabel_configs:
      - {source_labels: [__meta_dns_name], target_label: service}

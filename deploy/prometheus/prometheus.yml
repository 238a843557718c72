global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  - job_name: geoatf
    dns_sd_configs:
      - {names: [worker], type: A, port: 9464}
      - {names: [alerts], type: A, port: 9465}
      - {names: [sink], type: A, port: 9466}

  # Of `geoatf serve --shadow`, only the scorecard is kept. Its other metrics would be added to the live workers'.
  - job_name: geoatf-shadow
    dns_sd_configs:
      - {names: [shadow], type: A, port: 9464}
    metric_relabel_configs:
      - {source_labels: [__name__], regex: "geoatf_score.*", action: keep}

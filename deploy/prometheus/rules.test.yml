# promtool test rules deploy/prometheus/rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: sound services raise nothing
    interval: 1m
    input_series:
      - {series: geoatf_ready, values: 1x120}
      - {series: geoatf_healthy, values: 1x120}
      - {series: geoatf_alerts_ready, values: 1x120}
      - {series: geoatf_alerts_lag_seconds, values: 1x120}
      - {series: geoatf_alerts_forecasts_total, values: 0+400x120}
      - {series: geoatf_alerts_lost_records_total, values: 0x120}
      - {series: 'geoatf_alerts_webhook_total{result="delivered"}', values: 0+2x120}
      - {series: 'geoatf_alerts_webhook_total{result="retried"}', values: 0x85 1x35}
      - {series: geoatf_sink_ready, values: 1x120}
      - {series: geoatf_sink_lag_seconds, values: 1x120}
      - {series: geoatf_lag_seconds, values: 1x120}
      - {series: geoatf_lost_records_total, values: 0x120}
      - {series: geoatf_records_total, values: 0+1000x120}
      - {series: geoatf_rejected_records_total, values: 0+1x120}
      - {series: geoatf_forecasts_total, values: 0+400x120}
      - {series: 'geoatf_dropped_total{reason="wrong_partition"}', values: 0x120}
      - {series: geoatf_scored_total, values: 0+100x120}
      - {series: geoatf_scored_with_bounds_total, values: 0+100x120}
      - {series: 'geoatf_score_inside_total{axis="cross", horizon_s="240"}', values: 0+90x120}
      - {series: 'geoatf_score_error_meters_total{source="model", axis="horizontal", horizon_s="240"}', values: 0+5x120}
      - {series: 'geoatf_score_error_meters_total{source="dead_reckoning", axis="horizontal", horizon_s="240"}', values: 0+9x120}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 90m, exp_samples: []}

  - name: a troubled worker raises every alert but that of no input
    interval: 1m
    input_series:
      - {series: geoatf_ready, values: 0x120}
      - {series: geoatf_healthy, values: 0x120}
      - {series: 'geoatf_mistimed_forecasts_total{side="ahead"}', values: 0+9x120}
      - {series: geoatf_alerts_ready, values: 1x120}
      - {series: geoatf_lag_seconds, values: 60x120}
      - {series: geoatf_lost_records_total, values: _x85 7x35}  # found at start, so never seen at zero
      - {series: geoatf_records_total, values: 0+1000x120}
      - {series: geoatf_rejected_records_total, values: 0+50x120}
      - {series: geoatf_forecasts_total, values: 0x120}
      - {series: 'geoatf_dropped_total{reason="wrong_partition"}', values: 0+9x120}
      - {series: 'geoatf_dropped_total{reason="too_many_aircraft"}', values: 0+9x120}
      - {series: geoatf_scored_total, values: 0+100x120}
      - {series: geoatf_scored_with_bounds_total, values: 0+100x120}
      - {series: 'geoatf_score_inside_total{axis="cross", horizon_s="240"}', values: 0+70x120}
      - {series: 'geoatf_score_error_meters_total{source="model", axis="horizontal", horizon_s="240"}', values: 0+12x120}
      - {series: 'geoatf_score_error_meters_total{source="dead_reckoning", axis="horizontal", horizon_s="240"}', values: 0+9x120}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing", alertname!="GeoATFNoInput"})', eval_time: 90m, exp_samples: [{value: 11}]}

  - name: a silent feed is noticed
    interval: 1m
    input_series:
      - {series: geoatf_records_total, values: 500x120}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing", alertname="GeoATFNoInput"})', eval_time: 90m, exp_samples: [{value: 1}]}

  - name: an alert service that is absent is noticed
    interval: 1m
    input_series:
      - {series: geoatf_ready, values: 1x120}
      - {series: geoatf_alerts_ready, values: 1x80 stale}
    promql_expr_test:
      - {expr: 'ALERTS', eval_time: 80m, exp_samples: []}
      - {expr: 'count(ALERTS{alertstate="firing", alertname="GeoATFNobodyChecking"})', eval_time: 83m, exp_samples: [{value: 1}]}

  - name: a troubled alert service and sink raise all of their alerts
    interval: 1m
    input_series:
      - {series: geoatf_ready, values: 1x120}
      - {series: geoatf_forecasts_total, values: 0+400x120}
      - {series: geoatf_alerts_ready, values: 0x120}
      - {series: geoatf_alerts_lag_seconds, values: 20x120}
      - {series: geoatf_alerts_forecasts_total, values: 9x120}
      - {series: geoatf_alerts_topic_remade_total, values: 0x85 1x35}
      - {series: 'geoatf_alerts_webhook_total{result="retried"}', values: 0+2x120}
      - {series: geoatf_sink_lag_seconds, values: 2000x120}
      - {series: geoatf_sink_lost_records_total, values: _x85 7x35}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 90m, exp_samples: [{value: 7}]}

  - name: a bad model on trial is not hidden by the good one beside it
    interval: 1m
    input_series:
      - {series: 'geoatf_scored_total{model="live"}', values: 0+100x120}
      - {series: 'geoatf_scored_total{model="trial"}', values: 0+100x120}
      - {series: 'geoatf_score_error_meters_total{model="live", source="model", axis="horizontal", horizon_s="240"}', values: 0+4x120}
      - {series: 'geoatf_score_error_meters_total{model="live", source="dead_reckoning", axis="horizontal", horizon_s="240"}', values: 0+9x120}
      - {series: 'geoatf_score_error_meters_total{model="trial", source="model", axis="horizontal", horizon_s="240"}', values: 0+11x120}
      - {series: 'geoatf_score_error_meters_total{model="trial", source="dead_reckoning", axis="horizontal", horizon_s="240"}', values: 0+9x120}
    promql_expr_test:
      - expr: 'count by (model) (ALERTS{alertname="GeoATFWorseThanDeadReckoning"})'
        eval_time: 90m
        exp_samples: [{labels: '{model="trial"}', value: 1}]

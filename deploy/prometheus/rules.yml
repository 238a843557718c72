groups:
  - name: geoatf
    rules:
      - alert: GeoATFNoWorkerReady
        expr: (sum(geoatf_ready) or vector(0)) == 0
        for: 3m
        labels: {severity: critical}
        annotations: {summary: No worker is ready. /readyz says what each waits for.}

      - alert: GeoATFWorkerStalled
        expr: geoatf_healthy == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} has work and does none. Restart it."}

      # Not Kafka's group lag: the commits trail by six minutes on purpose.
      - alert: GeoATFBehind
        expr: max(geoatf_lag_seconds) > 30
        for: 5m
        labels: {severity: warning}
        annotations: {summary: Forecasts are late. Add workers.}

      - alert: GeoATFInputLost
        expr: >-
          increase(geoatf_lost_records_total[15m]) > 0
          or (geoatf_lost_records_total > 0 unless geoatf_lost_records_total offset 15m)
        labels: {severity: critical}
        annotations: {summary: Retention removed raw records before they were read.}

      - alert: GeoATFNoInput
        expr: sum(rate(geoatf_records_total[10m])) == 0
        for: 20m
        labels: {severity: warning}
        annotations: {summary: Nothing arrives on the raw topic. Check the feed.}

      - alert: GeoATFNoForecasts
        expr: sum(rate(geoatf_forecasts_total[10m])) == 0 and sum(rate(geoatf_records_total[10m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations: {summary: Records arrive but give no forecast. See the drops by reason.}

      - alert: GeoATFWrongPartitions
        expr: sum(rate(geoatf_dropped_total{reason="wrong_partition"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations: {summary: A producer does not key by address with murmur2. The worker's log has the remedy.}

      - alert: GeoATFTooManyAircraft
        expr: sum(rate(geoatf_dropped_total{reason="too_many_aircraft"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: New aircraft are ignored. Look for a feed of false addresses.}

      - alert: GeoATFWrongClock
        expr: sum by (side) (rate(geoatf_mistimed_forecasts_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "A source's times are far {{ $labels.side }}. Unless it is a replay, set its clock."}

      - alert: GeoATFDeadLetters
        expr: sum(rate(geoatf_rejected_records_total[10m])) > 0.01 * sum(rate(geoatf_records_total[10m]))
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Over 1% of raw records hold bad lines. See the rejected topic.}

      - alert: GeoATFWorseThanDeadReckoning
        expr: >-
          sum by (model) (increase(geoatf_score_error_meters_total{source="model", axis="horizontal", horizon_s="240"}[3h]))
          > 1.05 * sum by (model) (increase(geoatf_score_error_meters_total{source="dead_reckoning", axis="horizontal", horizon_s="240"}[3h]))
          and sum by (model) (increase(geoatf_scored_total[3h])) > 500
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.model }} does not help in this airspace. Fine-tune it on local recordings."}

      - alert: GeoATFBoundsTooNarrow
        expr: >-
          sum by (model, axis) (increase(geoatf_score_inside_total{horizon_s="240"}[3h]))
          < on (model) group_left () 0.8 * (sum by (model) (increase(geoatf_scored_with_bounds_total[3h])) > 500)
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.axis }} bound of {{ $labels.model }} holds the truth less than 80% of the time. Recalibrate."}

  - name: geoatf-alerts
    rules:
      # Subscribers then hear nothing, which they must not take for "no conflict".
      - alert: GeoATFNobodyChecking
        expr: (sum(geoatf_alerts_ready) or vector(0)) == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: No alert service is ready. /readyz says what it waits for.}

      - alert: GeoATFAlertsLate
        expr: geoatf_alerts_lag_seconds > 15
        for: 2m
        labels: {severity: critical}
        annotations: {summary: Forecasts wait too long to be checked for a collision warning to come in time.}

      - alert: GeoATFForecastsUnchecked
        expr: sum(rate(geoatf_alerts_forecasts_total[5m])) == 0 and sum(rate(geoatf_forecasts_total[5m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: Workers publish forecasts and the alert service checks none. Compare their topics.}

      - alert: GeoATFAlertInputLost
        expr: >-
          increase(geoatf_alerts_lost_records_total[15m]) > 0
          or (geoatf_alerts_lost_records_total > 0 unless geoatf_alerts_lost_records_total offset 15m)
          or increase(geoatf_alerts_topic_remade_total[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: Forecasts were removed before they were checked.}

      - alert: GeoATFWebhookFailing
        expr: sum by (result) (increase(geoatf_alerts_webhook_total{result!="delivered"}[5m])) > 0
        for: 6m
        labels: {severity: warning}
        annotations: {summary: "Webhook messages are being {{ $labels.result }}. The log has the cause."}

  - name: geoatf-sink
    rules:
      - alert: GeoATFSinkBehind
        expr: geoatf_sink_lag_seconds > 1800 or geoatf_sink_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: The sink is not keeping up. The forecasts topic keeps six hours.}

      - alert: GeoATFSinkInputLost
        expr: >-
          increase(geoatf_sink_lost_records_total[15m]) > 0
          or (geoatf_sink_lost_records_total > 0 unless geoatf_sink_lost_records_total offset 15m)
          or increase(geoatf_sink_topic_remade_total[15m]) > 0
        labels: {severity: critical}
        annotations: {summary: Forecasts were removed before they were stored.}

# For `promtool test rules`. `a+bxN` is N+1 samples, a minute apart, that start at a and grow by b.
rule_files: [../../deploy/monitoring/alerts.yaml]
tests:
  - name: a worker that is catching up, with a few rejects and an old loss
    interval: 1m
    input_series:
      - {series: 'up{job="maxset"}', values: 1x30}
      - {series: maxset_partitions, values: 4x30}
      - {series: maxset_lost_offsets_total, values: 7x30}
      - {series: maxset_lag_records, values: 9000000-100000x30}
      - {series: maxset_snapshot_age_seconds, values: 8x30}
      - {series: 'maxset_incomplete_snapshots_total{cause="timeout"}', values: 1x30}
      - {series: 'maxset_records_total{outcome="accepted"}', values: 0+1000x30}
      - {series: 'maxset_records_total{outcome="rejected"}', values: 0+1x30}
      - {series: maxset_registry_waits_total, values: 2x30}
      - {series: maxset_rejoins_total, values: 0x20 1x10}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}

  - name: everything wrong at once
    interval: 1m
    input_series:
      - {series: 'up{job="maxset"}', values: 0x30}
      - {series: maxset_partitions, values: 4x30}
      - {series: maxset_lost_offsets_total, values: 0x25 7x5}
      - {series: maxset_lag_records, values: 0+100000x30}
      - {series: 'maxset_snapshot_age_seconds{analysis="day"}', values: 0+60x30}
      - {series: 'maxset_incident{items="region=eu"}', values: 1x30}
      - {series: 'maxset_pending_settings{awaiting="workers"}', values: 1x30}
      - {series: 'maxset_incomplete_snapshots_total{cause="timeout"}', values: 0+6x30}
      - {series: 'maxset_records_total{outcome="accepted"}', values: 0+1000x30}
      - {series: 'maxset_records_total{outcome="rejected"}', values: 0+50x30}
      - {series: maxset_registry_waits_total, values: 0+2x30}
      - {series: maxset_rejoins_total, values: 0+1x30}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: [{value: 10}]

  - name: a loss that is already counted at the first scrape
    interval: 1m
    input_series:
      - {series: 'up{job="maxset"}', values: 1x5}
      - {series: maxset_lost_offsets_total, values: 7x5}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples: [{labels: '{alertname="MaxsetInputLost"}', value: 1}]

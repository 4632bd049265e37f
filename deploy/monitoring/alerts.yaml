groups:
  - name: maxset
    rules:
      - alert: MaxsetDown
        expr: absent(up{job="maxset"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker answers, so no snapshots are being published.

      - alert: MaxsetInputLost
        # The second half catches a loss noticed at the start, before the first scrape.
        expr: >-
          increase(maxset_lost_offsets_total[15m]) > 0
          or (maxset_lost_offsets_total > 0 unless maxset_lost_offsets_total offset 15m)
        labels: {severity: critical}
        annotations:
          summary: Kafka deleted input before it was read. Raise its retention or add workers.

      - alert: MaxsetFallingBehind
        expr: >-
          sum by (job, namespace) (maxset_lag_records) > 100000
          and sum by (job, namespace) (deriv(maxset_lag_records[10m])) >= 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Lag is high and not shrinking. Add workers, up to one for each partition.

      - alert: MaxsetSnapshotsStale
        expr: >-
          max by (job, namespace, instance) (maxset_snapshot_age_seconds) > 300
          and max by (job, namespace, instance) (maxset_partitions) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has finished no round of snapshots for five minutes."

      - alert: MaxsetSettingsDiffer
        expr: maxset_pending_settings{awaiting="workers"} > 0 and ignoring (awaiting) maxset_partitions > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has settings that are not in force, since other workers have others."

      - alert: MaxsetSnapshotsIncomplete
        expr: sum by (job, namespace, cause) (rate(maxset_incomplete_snapshots_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Snapshots keep being incomplete: {{ $labels.cause }}."

      - alert: MaxsetIncident
        expr: maxset_incident == 1
        labels: {severity: warning}
        annotations:
          summary: "An incident is open, and behind it is: {{ $labels.items }}. {{ $labels.analysis }} {{ $labels.group }}"

      - alert: MaxsetRejectingRecords
        expr: >-
          sum by (job, namespace) (rate(maxset_records_total{outcome="rejected"}[5m]))
          / sum by (job, namespace) (rate(maxset_records_total[5m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of records are rejected. The rejected topic says why.

      - alert: MaxsetWaitingForRegistry
        expr: sum by (job, namespace) (rate(maxset_registry_waits_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Input is held because the Schema Registry does not answer.

      - alert: MaxsetKeepsRejoining
        expr: increase(maxset_rejoins_total[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps losing its partitions and loading its windows again."

# Alert rules for Prometheus. Every monitor gives the same figures, so `instance` is left out.
groups:
  - name: tenure
    rules:
      - alert: TenureNoQuorum
        expr: max without (instance) (tenure_quorum) == 0 or absent(tenure_quorum)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No monitor has a leader, or none can be reached.
          description: No failure is handled and no client can connect. Start most of the monitors.
      - alert: TenureHealthError
        expr: max without (instance) (tenure_health_check{severity="HEALTH_ERR"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.check }} holds."
          description: Data is unavailable or in danger. `tenure health detail` says what mends it.
      - alert: TenurePGsInactive
        expr: max without (instance) (tenure_health_check{check="PG_AVAILABILITY"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} PGs serve no requests."
          description: "`tenure why PG` says what one waits for."
      - alert: TenureHealthWarning
        expr: max without (instance) (tenure_health_check{severity="HEALTH_WARN", check!="PG_AVAILABILITY"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.check }} has held for 15 minutes."
          description: "`tenure health detail` says what mends it."
      - alert: TenureOSDFillsWithinADay
        expr: >
          max without (instance) (predict_linear(tenure_osd_used_bytes[6h], 86400) / tenure_osd_size_bytes) > 0.95
          and max without (instance) (tenure_osd_used_bytes / tenure_osd_size_bytes) > 0.5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: At this rate osd.{{ $labels.osd }} is full within a day.
          description: Delete data, add OSDs, or run `tenure balance`.
      - alert: TenureSlowWrites
        expr: histogram_quantile(0.99, max without (instance) (rate(tenure_osd_write_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One write in a hundred takes over a second at osd.{{ $labels.osd }}.
          description: "`tenure slow` shows where the time goes."
      - alert: TenureLeasesLapse
        expr: max without (instance) (rate(tenure_osd_stage_seconds_total{stage="laggy"}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Requests at osd.{{ $labels.osd }} keep waiting for lease grants.
          description: A peer or its link stalls. `tenure bench net` measures a link.

# Prometheus alert rules for Weir; name this file under `rule_files`. docs/monitoring.md has the
# metrics. The thresholds suit jobs that take a checkpoint at least once a minute.
groups:
  - name: weir
    rules:
      - alert: WeirHasNoLeader
        expr: absent(weir_jobmanager_leader == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No JobManager leads, so no job runs.

      - alert: WeirJobFailed
        expr: weir_job_state{state="FAILED"} == 1
        labels: {severity: critical}
        annotations:
          summary: Job {{ $labels.job_name }} has failed. `weir status` has the cause.

      - alert: WeirJobNotRunning
        expr: max without (reason) (weir_job_held_up{reason=~"restarting|no_slots"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Job {{ $labels.job_name }} lacks slots, or cannot get going again.

      - alert: WeirJobKeepsRestarting
        expr: increase(weir_job_restarts_total[15m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: Job {{ $labels.job_name }} has restarted three times in a quarter of an hour.

      - alert: WeirCheckpointsFail
        expr: max without (reason) (weir_job_held_up{reason=~"checkpoints_fail|storage_fails"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Job {{ $labels.job_name }} cannot complete a checkpoint, and so commits nothing.

      - alert: WeirOperatorDisconnected
        expr: weir_operator_connected == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.operator }} of job {{ $labels.job_name }} cannot reach its system."

      - alert: WeirOutputNotCommitted
        expr: weir_operator_uncommitted_seconds > 300
        labels: {severity: critical}
        annotations:
          summary: Rows have waited five minutes in {{ $labels.operator }} of job {{ $labels.job_name }}.

      - alert: WeirSilentPartition
        expr: weir_job_held_up{reason="silent_partition"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A partition without rows holds event time in job {{ $labels.job_name }}.

      - alert: WeirEventTimeBehind
        expr: time() - min without (operator) (weir_operator_watermark_timestamp_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Event time in job {{ $labels.job_name }} is over ten minutes behind the clock.

      - alert: WeirSourceFallsBehind
        expr: weir_operator_lag_rows > 10000 and deriv(weir_operator_lag_rows[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.operator }} of job {{ $labels.job_name }} has a backlog that grows."

      - alert: WeirRowsSetAside
        expr: increase(weir_job_rows_total{kind=~"late|bad|ahead|missing|unmatched"}[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Job {{ $labels.job_name }} has {{ $labels.kind }} rows, which its results lack.

      - alert: WeirFieldsNulled
        expr: increase(weir_job_nulled_fields_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Job {{ $labels.job_name }} reads fields as NULL that it cannot parse.

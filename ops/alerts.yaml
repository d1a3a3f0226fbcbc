# Prometheus alert rules for `unwind serve`. They expect its scrape job to be named "unwind".
# Every server of one database reports the same gauges of runs, so those are taken with max and not with sum.
groups:
  - name: unwind
    rules:
      - alert: UnwindDown
        expr: up{job="unwind"} == 0 or absent(up{job="unwind"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: A server is not answering
          description: Runs are intact. Unless another server has their workflows, none goes on and nothing is undone.

      - alert: UnwindStoreUnusable
        expr: unwind_store_usable == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: A server cannot read or record runs
          description: Its runs wait, and the other alerts about runs cannot be trusted. Its log says why.

      - alert: UnwindRunsBlockedByCode
        expr: max by (workflow) (unwind_runs_needing_attention{cause="bug"}) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: 'Runs of {{ $labels.workflow }} wait for corrected code: {{ $value }}'
          description: Nothing was undone. `unwind list --status blocked` finds them, and a corrected deploy carries them on.

      - alert: UnwindRunsNeedRepair
        expr: max by (workflow, cause) (unwind_runs_needing_attention{cause=~"failed-undo|unknown-outcome|past-commit"}) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: 'Runs of {{ $labels.workflow }} need an operator for {{ $labels.cause }}: {{ $value }}'
          description: An effect may have been left in place. Retry or resolve them on the console's first page.

      - alert: UnwindRunsStalled
        expr: max by (workflow) (unwind_runs_stalled) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'Runs of {{ $labels.workflow }} are due, and no process takes them up: {{ $value }}'
          description: They neither go on nor are undone. Serve the workflow, with the keys that its runs were written with.

      - alert: UnwindStepsRetryingLong
        expr: max by (workflow) (unwind_runs_needing_attention{cause=~"retrying|repairing"}) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'Runs of {{ $labels.workflow }} have a step that keeps failing: {{ $value }}'
          description: '`unwind list --retrying-for 10m` finds them, and `unwind show` gives the pending step and its last error.'

      - alert: UnwindStepsStartLate
        expr: histogram_quantile(0.95, sum by (workflow, le) (rate(unwind_schedule_to_start_seconds_bucket[5m]))) > 5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'Attempts of {{ $labels.workflow }} wait over 5 s to start'
          description: The workers are behind, or the steps are in line at a dependency's limits.

      - alert: UnwindAttemptsFailing
        expr: |
          sum by (workflow, task) (rate(unwind_attempts_total{outcome=~"failed|crashed", benign="false"}[5m]))
            / sum by (workflow, task) (rate(unwind_attempts_total[5m])) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'Most attempts of {{ $labels.task }} in {{ $labels.workflow }} fail'
          description: The label error_type of unwind_attempts_total says how. Failures that are expected can be marked benign.

      - alert: UnwindBreakerOpen
        expr: max by (dependency) (unwind_breaker_open) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'The breaker of {{ $labels.dependency }} is open'
          description: Its steps wait or fail fast until a probe succeeds.

      - alert: UnwindOverloaded
        expr: sum(rate(unwind_refused_requests_total{reason="overloaded"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Requests are being turned away with 429
          description: The answer's detail names the limit that was reached.

      - alert: UnwindWorkflowNotLoaded
        expr: unwind_workflow_files_not_loaded > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A changed workflow file is not in use
          description: New runs get its last good version. /api/workflows says why.

      - alert: UnwindDataNotEncrypted
        expr: unwind_data_encrypted == 0
        for: 10m
        labels: { severity: info }
        annotations:
          summary: Inputs, outputs and the text of errors are stored in clear
          description: Set UNWIND_KEYS if they can hold personal data. Otherwise drop this rule.

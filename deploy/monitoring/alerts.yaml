# Prometheus alert rules. They expect every `--metrics` port to be scraped in the job `parley`.
groups:
  - name: parley
    rules:
      - alert: ParleyDown
        expr: up{job="parley"} == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: A Parley process does not answer.}
      - alert: ParleyDisconnected
        expr: parley_connected == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: A member cannot reach its broker.}
      - alert: ParleyAlarm
        expr: increase(parley_alarms_total[1h]) > 0
        labels: {severity: critical}
        annotations: {summary: A receipt or the audit log failed a check.}
      - alert: ParleyRefuted
        expr: >-
          increase(parley_confirmations_total{result="refuted"}[1h]) > 0
          or increase(parley_events_total{type="refuted"}[1h]) > 0
        labels: {severity: critical}
        annotations: {summary: An outcome was refuted. Undo what was done on it.}
      - alert: ParleyRetrying
        expr: rate(parley_retries_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: Messages keep failing. Look for will_retry in the log.}
      - alert: ParleyBacklog
        expr: parley_backlog > 1000
        for: 15m
        labels: {severity: warning}
        annotations: {summary: A daemon is not keeping up.}
      - alert: ParleyTimeouts
        expr: >-
          sum by (job) (increase(parley_decisions_total{status="timeout"}[1h]))
          > 2 + 0.1 * sum by (job) (increase(parley_decisions_total[1h]))
        labels: {severity: warning}
        annotations: {summary: Many decisions time out. An owner may be away.}
      - alert: ParleyInbox
        expr: parley_inbox > 0
        for: 4h
        labels: {severity: warning}
        annotations: {summary: Decisions wait for a person. Run parley inbox.}
      - alert: ParleyDeliveryFailing
        expr: parley_event_wait_seconds > 900
        labels: {severity: warning}
        annotations: {summary: A webhook or program keeps refusing an event.}
      - alert: ParleyEventsSetAside
        expr: parley_events_set_aside > 0
        labels: {severity: critical}
        annotations: {summary: A watcher gave up. Run parley watch --set-aside.}

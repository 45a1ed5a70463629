# Prometheus rules for a scrape job named playlog. With several daemons, max() keeps one alert to a series.
groups:
  - name: playlog
    rules:
      - alert: PlaylogIsDown
        expr: up{job="playlog"} == 0 or playlog_database_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} or its database does not answer. Runs wait in their spools meanwhile."
      - alert: PlaylogRefusesRequests
        expr: rate(playlog_http_responses_total{class="5xx"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} answers with errors. Its disk may be full."
      - alert: AnsibleRunFailed
        expr: max by (series_id, series, environment, repository) (playlog_open_failures) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.series }} has open failures: {{ $value }}. See playlog failing --series-id {{ $labels.series_id }}"
      - alert: AnsibleRunFellSilent
        expr: max by (series, series_id) (playlog_last_run_status{status="incomplete"}) == 1
        labels: {severity: warning}
        annotations:
          summary: "The last run of {{ $labels.series }} fell silent before its end."
      - alert: NightlyRunIsOverdue
        expr: time() - max by (series, series_id) (playlog_last_run_ordered_timestamp_seconds{series=~"nightly.*"}) > 26 * 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.series }} has not run for more than a day."

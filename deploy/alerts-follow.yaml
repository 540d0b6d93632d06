# Prometheus alerts for `hotkey follow`. They assume one scrape job for the
# followers of each database, under any name. See docs/follow.md.
groups:
  - name: hotkey-followers
    rules:
      - alert: HotkeyFollowLag
        expr: min by (job) (hotkey_follow_lag_seconds) > 30
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The best follower of {{ $labels.job }} is {{ $value | humanizeDuration }} behind"
          description: Caches may serve rows that have changed since. The follower's log says whether the database, the publication, the cluster or a tier is at fault.

      - alert: HotkeyNoFollower
        expr: count by (job) (max_over_time(hotkey_follow_lag_seconds[1d])) unless count by (job) (hotkey_follow_lag_seconds)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No follower of {{ $labels.job }} is running"
          description: Until one starts, only the TTL bounds the age of values. One that exits at its start has printed why.

      - alert: HotkeyFollowerBehind
        expr: hotkey_follow_lag_seconds > 30 and on (job) min by (job) (hotkey_follow_lag_seconds) <= 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is behind the other followers"
          description: Caches are fresh, but this follower could not stand in for another.

      - alert: HotkeyFollowerKeepsSweeping
        expr: increase(hotkey_follow_gaps_total[30m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps losing its stream"
          description: Each time, all mapped keys are loaded again. If its log says that the slot held too much WAL, end the long transaction or raise --max-wal.

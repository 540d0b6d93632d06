# Unit tests for promtool. Each case lists every alert that fires, so that one firing by mistake fails too.
rule_files: [../alerts-follow.yaml]
evaluation_interval: 1m
tests:
  - name: a restart of the follower, and one of the database, alert nobody
    interval: 1m
    input_series:
      - {series: 'hotkey_follow_lag_seconds{job="db", instance="a"}', values: "1 1 stale 1 1 45 1x34"}
      - {series: 'hotkey_follow_gaps_total{job="db", instance="a"}', values: "1 1 stale 1 1 1 2x34"}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[40m])', eval_time: 40m, exp_samples: []}

  - name: lasting trouble
    interval: 1m
    input_series:
      - {series: 'hotkey_follow_lag_seconds{job="both", instance="a"}', values: "0+60x40"}
      - {series: 'hotkey_follow_lag_seconds{job="both", instance="b"}', values: "0+60x40"}
      - {series: 'hotkey_follow_lag_seconds{job="one", instance="c"}', values: "0+60x40"}
      - {series: 'hotkey_follow_lag_seconds{job="one", instance="d"}', values: "1x40"}
      - {series: 'hotkey_follow_gaps_total{job="one", instance="d"}', values: "1+1x40"}
      - {series: 'hotkey_follow_lag_seconds{job="gone", instance="e"}', values: "1 1 stale"}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 40m
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertname="HotkeyFollowLag", alertstate="firing", job="both", severity="critical"}'}
          - {value: 1, labels: 'ALERTS{alertname="HotkeyNoFollower", alertstate="firing", job="gone", severity="critical"}'}
          - {value: 1, labels: 'ALERTS{alertname="HotkeyFollowerBehind", alertstate="firing", job="one", instance="c", severity="warning"}'}
          - {value: 1, labels: 'ALERTS{alertname="HotkeyFollowerKeepsSweeping", alertstate="firing", job="one", instance="d", severity="warning"}'}

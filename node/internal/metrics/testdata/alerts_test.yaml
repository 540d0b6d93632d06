# Unit tests for promtool. Each case lists every alert that fires, so that one firing by mistake fails too.
rule_files: [../../../../deploy/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a restart, a change of rules and a short flood alert nobody
    interval: 1m
    input_series:
      - {series: 'hotkey_node_serving{job="hk", instance="a"}', values: "1x40"}
      - {series: 'hotkey_node_serving{job="hk", instance="b"}', values: "1 1 0 0 1x36"}
      - {series: 'hotkey_nodes_missing{job="hk", instance="a"}', values: "0 0 1 1 0x36"}
      - {series: 'hotkey_app_rules_version{job="hk", instance="a", app="shop"}', values: "1 1 2x38"}
      - {series: 'hotkey_app_rules_version{job="hk", instance="b", app="shop"}', values: "1 1 1 1 2x36"}
      - {series: 'hotkey_app_hot_keys{job="hk", instance="a", app="shop"}', values: "80x40"}
      - {series: 'hotkey_hot_keys_limit{job="hk", instance="a"}', values: "100x40"}
      - {series: 'hotkey_table_evictions_total{job="hk", instance="a"}', values: "0 0 9000x38"}
      - {series: 'hotkey_app_threshold_ratio{job="hk", instance="a", app="shop", measure="reads"}', values: "0 3 50 9x37"}
      - {series: 'hotkey_app_threshold_ratio{job="hk", instance="b", app="shop", measure="reads"}', values: "9x40"}
      - {series: 'hotkey_history_failing{job="hk", instance="a"}', values: "0 1 1 0x37"}
      - {series: 'hotkey_client_leased{job="shop", instance="c"}', values: "1 1 0 0 1x36"}
      - {series: 'hotkey_client_unconfirmed_invalidations{job="shop", instance="c"}', values: "0 0 4 0x37"}
      - {series: 'hotkey_client_dropped_reports_total{job="shop", instance="c"}', values: "0 0 500x38"}
      - {series: 'hotkey_client_loads_total{job="shop", instance="c"}', values: "0+1000x40"}
      - {series: 'hotkey_client_load_errors_total{job="shop", instance="c"}', values: "0+10x40"}
      - {series: 'hotkey_tier_breaker_state{job="shop", instance="c", tier="rows", state="closed"}', values: "1 1 0 1x37"}
      - {series: 'hotkey_tier_breaker_state{job="shop", instance="c", tier="rows", state="open"}', values: "0 0 1 0x37"}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[40m])', eval_time: 40m, exp_samples: []}

  - name: lasting trouble on nodes
    interval: 1m
    input_series:
      - {series: 'hotkey_node_serving{job="hk", instance="a"}', values: "1x40"}
      - {series: 'hotkey_node_serving{job="hk", instance="b"}', values: "0x40"}
      - {series: 'hotkey_node_storing{job="hk", instance="a"}', values: "1x40"}
      - {series: 'hotkey_node_storing{job="hk", instance="b"}', values: "0x40"}
      - {series: 'hotkey_node_voting{job="hk", instance="a"}', values: "0x40"}
      - {series: 'hotkey_node_voting{job="hk", instance="b"}', values: "0x40"}
      - {series: 'hotkey_nodes_missing{job="hk", instance="a"}', values: "1x40"}
      - {series: 'hotkey_nodes_missing{job="hk", instance="b"}', values: "0x40"}
      - {series: 'hotkey_app_rules_version{job="hk", instance="a", app="shop"}', values: "2x40"}
      - {series: 'hotkey_app_rules_version{job="hk", instance="b", app="shop"}', values: "1x40"}
      - {series: 'hotkey_app_hot_keys{job="hk", instance="a", app="shop"}', values: "95x40"}
      - {series: 'hotkey_app_hot_keys{job="hk", instance="a", app="cart"}', values: "5x40"}
      - {series: 'hotkey_hot_keys_limit{job="hk", instance="a"}', values: "100x40"}
      - {series: 'hotkey_table_evictions_total{job="hk", instance="a"}', values: "0+100x40"}
    alert_rule_test:
      - alertname: HotkeyNodeMissing
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: hk, severity: warning}
            exp_annotations:
              summary: 1 of the nodes of hk missing
              description: With two missing, clients keep each value for at most 4 s, and an invalidation needs two live nodes. Restart the node, or remove it with `hotkey forget NAME`, which is needed after SIGTERM too.
    promql_expr_test:
      - expr: &firing count by (alertname, instance, app, tier) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="HotkeyNodeMissing"}', value: 1}
          - {labels: '{alertname="HotkeyNodeNotServing", instance="b"}', value: 1}
          - {labels: '{alertname="HotkeyNodeCannotStore", instance="b"}', value: 1}
          - {labels: '{alertname="HotkeyNodeWithoutVote", instance="a"}', value: 1}
          - {labels: '{alertname="HotkeyRulesDiffer", app="shop"}', value: 1}
          - {labels: '{alertname="HotkeyHotSetFull", app="shop"}', value: 1}
          - {labels: '{alertname="HotkeyTableFull", instance="a"}', value: 1}

  - name: a counter is written far too often, and a node cannot record that
    interval: 1m
    input_series:
      - {series: 'hotkey_node_serving{job="hk", instance="a"}', values: "1x40"}
      - {series: 'hotkey_app_threshold_ratio{job="hk", instance="a", app="shop", measure="writes"}', values: "0 24.3x39"}
      - {series: 'hotkey_app_threshold_ratio{job="hk", instance="b", app="shop", measure="writes"}', values: "0 11x39"}
      - {series: 'hotkey_app_threshold_ratio{job="hk", instance="a", app="shop", measure="reads"}', values: "2x40"}
      - {series: 'hotkey_history_failing{job="hk", instance="a"}', values: "1x40"}
    alert_rule_test:
      - alertname: HotkeyKeyFarAboveThreshold
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: hk, app: shop, measure: writes, severity: warning}
            exp_annotations:
              summary: A key of shop is at 24 times its threshold for writes
              description: "`hotkey top --app shop --by writes` names it, and `hotkey history --app shop` says since when and from whom. If that is its usual load, give it a rule with a higher threshold."
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="HotkeyKeyFarAboveThreshold", app="shop"}', value: 1}
          - {labels: '{alertname="HotkeyHistoryFailing", instance="a"}', value: 1}

  - name: the cluster, the origin and Redis are all gone
    interval: 1m
    input_series:
      - {series: 'hotkey_node_serving{job="hk", instance="a"}', values: "1 1 stale"}
      - {series: 'hotkey_client_leased{job="shop", instance="c"}', values: "1 1 0x38"}
      - {series: 'hotkey_client_unconfirmed_invalidations{job="shop", instance="c"}', values: "0+1x40"}
      - {series: 'hotkey_client_dropped_reports_total{job="shop", instance="c"}', values: "0+500x40"}
      - {series: 'hotkey_client_loads_total{job="shop", instance="c"}', values: "0+1000x40"}
      - {series: 'hotkey_client_load_errors_total{job="shop", instance="c"}', values: "0+100x40"}
      - {series: 'hotkey_tier_breaker_state{job="shop", instance="c", tier="rows", state="closed"}', values: "0x40"}
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="HotkeyNoNodeServing"}', value: 1}
          - {labels: '{alertname="HotkeyClientsWithoutLease"}', value: 1}
          - {labels: '{alertname="HotkeyInvalidationsUnconfirmed"}', value: 1}
          - {labels: '{alertname="HotkeyReportsDropped"}', value: 1}
          - {labels: '{alertname="HotkeyLoadsFailing"}', value: 1}
          - {labels: '{alertname="HotkeyRedisBypassed", tier="rows"}', value: 1}

# Prometheus alerts for hotkey. They assume one scrape job for each cluster and
# each service, under any name. See docs/metrics.md.
groups:
  - name: hotkey-nodes
    rules:
      - alert: HotkeyNodeMissing
        expr: max by (job) (hotkey_nodes_missing) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of the nodes of {{ $labels.job }} missing"
          description: With two missing, clients keep each value for at most 4 s, and an invalidation needs two live nodes. Restart the node, or remove it with `hotkey forget NAME`, which is needed after SIGTERM too.

      - alert: HotkeyNoNodeServing
        expr: absent(hotkey_node_serving == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No hotkey node is serving
          description: Reads still work, but each client finds hot keys alone, and invalidations reach no other client.

      - alert: HotkeyNodeNotServing
        expr: hotkey_node_serving == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not admitted to its cluster"
          description: Its log says what it waits for. Check --join, --expect and the cluster secret.

      - alert: HotkeyNodeCannotStore
        expr: hotkey_node_storing == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write to its data directory"
          description: It goes on detecting, but rules and pins cannot change unless most nodes can store them. Free its disk; it needs no restart.

      - alert: HotkeyNodeWithoutVote
        expr: hotkey_node_voting == 0 and hotkey_node_serving == 1 and hotkey_node_storing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no vote on rules and pins"
          description: Most of the nodes that vote are down or have lost their disks. The error of any change of rules says what to do.

      - alert: HotkeyRulesDiffer
        expr: max by (job, app) (hotkey_app_rules_version) > min by (job, app) (hotkey_app_rules_version)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The nodes of {{ $labels.job }} have different rules for {{ $labels.app }}"
          description: Some node cannot reach the others. `hotkey members` shows which.

      - alert: HotkeyKeyFarAboveThreshold
        expr: max by (job, app, measure) (hotkey_app_threshold_ratio) >= 10
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: 'A key of {{ $labels.app }} is at {{ $value | printf "%.0f" }} times its threshold for {{ $labels.measure }}'
          description: "`hotkey top --app {{ $labels.app }} --by {{ $labels.measure }}` names it, and `hotkey history --app {{ $labels.app }}` says since when and from whom. If that is its usual load, give it a rule with a higher threshold."

      - alert: HotkeyHistoryFailing
        expr: hotkey_history_failing == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot store episodes"
          description: It goes on detecting, and the other nodes store the same episodes. Its log has the cause, which is usually a full disk.

      - alert: HotkeyHotSetFull
        expr: max by (job, app) (hotkey_app_hot_keys / ignoring (app) group_left hotkey_hot_keys_limit) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.app }} has nearly as many hot keys as it may"
          description: The least read keys will not be cached. Raise the app's thresholds, or --max-hot-keys.

      - alert: HotkeyTableFull
        expr: rate(hotkey_table_evictions_total[5m]) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} drops the counts of rarely read keys"
          description: Keys that are read slowly may be found late. Raise --memory, or give one-off keys the mode ignore.

  - name: hotkey-clients
    rules:
      # The nodes cannot see this one when they all reach each other, and a client does not reach them.
      - alert: HotkeyClientsWithoutLease
        expr: count by (job) (max_over_time(hotkey_client_leased[1m]) == 0)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of the clients of {{ $labels.job }} without a lease"
          description: They keep some or all values for at most 4 s, as they cannot reach a key's owner, or two nodes. Check that they reach every node's advertised address.

      - alert: HotkeyInvalidationsUnconfirmed
        expr: sum by (job) (hotkey_client_unconfirmed_invalidations) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} cannot confirm its invalidations"
          description: Other clients may serve old values until their TTL. Check the way to the nodes, and to Redis.

      - alert: HotkeyReportsDropped
        expr: sum by (job) (rate(hotkey_client_dropped_reports_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} cannot report all its reads"
          description: Keys turn hot later than their rules say. Check the nodes' CPU, and the network.

      - alert: HotkeyLoadsFailing
        expr: sum by (job) (rate(hotkey_client_load_errors_total[5m])) / sum by (job) (rate(hotkey_client_loads_total[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the loads of {{ $labels.job }} fail"
          description: The origin behind a cache returns errors, or is too slow.

      - alert: HotkeyRedisBypassed
        expr: count by (job, tier) (hotkey_tier_breaker_state{state="closed"} == 0)
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} bypasses the Redis tier {{ $labels.tier }}"
          description: Its breaker is open, so reads that miss local memory go to the origin.

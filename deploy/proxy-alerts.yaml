# Prometheus alerts for hotkey proxy. The client alerts of alerts.yaml cover it too. See docs/proxy.md.
groups:
  - name: hotkey-proxy
    rules:
      - alert: HotkeyProxyNotCaching
        # A server that is down cannot be tracked either, and has alerts of its own.
        expr: hotkey_proxy_servers_untracked > hotkey_proxy_servers_down
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The proxy at {{ $labels.instance }} caches nothing from some Redis server"
          description: Every read reaches that server. The proxy's log says why, most often a wrong password or a missing permission.

      - alert: HotkeyProxyRefusingClients
        expr: increase(hotkey_proxy_refused_connections_total[5m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The proxy at {{ $labels.instance }} is turning clients away"
          description: Its log says why. It may be at --max-clients, TLS handshakes may be failing, or a server may have no password.

      - alert: HotkeyProxyBypassed
        expr: increase(hotkey_proxy_bypasses_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The proxy at {{ $labels.instance }} sends clients straight to a Redis server"
          description: It has no port for that server. Widen --ports, or see its log.

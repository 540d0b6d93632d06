# Three secured nodes. From this directory, after `make image`:
#
#   hotkey secrets secrets --hosts hotkey-1,hotkey-2,hotkey-3
#   chmod -R g+rX secrets
#   echo "SECRETS_GID=$(id -g)" >.env
#   echo READ_TOKEN_FILE=/etc/hotkey/read-token >>.env
#   docker compose up -d
#
# `docker compose --profile sidecar up -d` adds a Redis, and a service that reads it through `hotkey proxy`.
name: hotkey

x-node: &node
  image: hotkey:latest
  pull_policy: never
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # The nodes do not run as you, so they read the secrets through your group.
  group_add: ["${SECRETS_GID:?set it to the group of ./secrets, as the top of compose.yaml shows}"]
  environment:
    HOTKEY_LISTEN: 0.0.0.0:7401
    HOTKEY_GOSSIP: 0.0.0.0:7501
    HOTKEY_HTTP: 0.0.0.0:7601
    HOTKEY_JOIN: hotkey-1:7501,hotkey-2:7501,hotkey-3:7501
    HOTKEY_EXPECT: "2"
    HOTKEY_DATA: /data
    HOTKEY_SECRET_FILE: /etc/hotkey/cluster-secret
    HOTKEY_ADMIN_TOKEN_FILE: /etc/hotkey/admin-token
    HOTKEY_READ_TOKEN_FILE: ${READ_TOKEN_FILE:-} # optional, for Prometheus and people who only look
    HOTKEY_APP_TOKEN_FILE: /etc/hotkey/app-tokens
    HOTKEY_TLS_CERT: /etc/hotkey/node.pem
    HOTKEY_TLS_KEY: /etc/hotkey/node-key.pem
    HOTKEY_TLS_CA: /etc/hotkey/ca.pem
    # For commands that run inside the container.
    HOTKEY_NODES: 127.0.0.1:7401
    HOTKEY_TOKEN_FILE: /etc/hotkey/admin-token
  healthcheck:
    test: [CMD, hotkey, members]
    interval: 10s

# The whole directory, because a file mounted alone would not show its replacement.
x-secrets: &secrets
  type: bind
  source: ./secrets
  target: /etc/hotkey
  read_only: true
  bind: { create_host_path: false }

services:
  hotkey-1:
    <<: *node
    command: [serve, --name=hotkey-1, "--advertise=hotkey-1:7401"]
    ports: ["127.0.0.1:7401:7401", "127.0.0.1:7601:7601"]
    volumes: [*secrets, "data-1:/data"]
  hotkey-2:
    <<: *node
    command: [serve, --name=hotkey-2, "--advertise=hotkey-2:7401"]
    ports: ["127.0.0.1:7402:7401", "127.0.0.1:7602:7601"]
    volumes: [*secrets, "data-2:/data"]
  hotkey-3:
    <<: *node
    command: [serve, --name=hotkey-3, "--advertise=hotkey-3:7401"]
    ports: ["127.0.0.1:7403:7401", "127.0.0.1:7603:7601"]
    volumes: [*secrets, "data-3:/data"]

  # This stands for your service, which finds Redis at 127.0.0.1:7379.
  shop:
    profiles: [sidecar]
    image: redis:7
    restart: unless-stopped
    # The two share a loopback address, which nobody else can reach. The network is the proxy's, because
    # a container that restarts gets a new one, and a service may well exit while Redis is down.
    network_mode: service:shop-proxy
    command: [redis-cli, -h, 127.0.0.1, -p, "7379", -r, "-1", -i, "0.001", EXISTS, "product:42"]
    logging: { driver: none }
  shop-proxy:
    <<: *node
    profiles: [sidecar]
    command: [proxy, "--listen=127.0.0.1:7379", "--cache=product:", --app=shop]
    environment:
      HOTKEY_REDIS: redis://redis:6379
      HOTKEY_NODES: hotkey-1:7401,hotkey-2:7401,hotkey-3:7401
      HOTKEY_TLS_CA: /etc/hotkey/ca.pem
      HOTKEY_TOKEN_FILE: /etc/hotkey/shop.token
    healthcheck: { disable: true }
    stop_grace_period: 15s
    # Only these two, as the directory also holds the nodes' secrets.
    volumes:
      - { <<: *secrets, source: ./secrets/ca.pem, target: /etc/hotkey/ca.pem }
      - { <<: *secrets, source: ./secrets/shop.token, target: /etc/hotkey/shop.token }
  redis:
    profiles: [sidecar]
    image: redis:7
    restart: unless-stopped

volumes:
  data-1:
  data-2:
  data-3:

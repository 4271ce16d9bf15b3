# A three-node cluster and two coordinator workers. The auditor and an owner are profiles, since
# each belongs on its own organisation's machine. docs/operations.md lists what goes in ./site.
name: parley

x-locked-down: &locked-down
  image: parley-local
  pull_policy: never # a registry's image of this name would be a stranger's
  user: "10001:10001"
  group_add: ["${PARLEY_GID:?set it to the id of the group that may read the files in ./site}"]
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  restart: unless-stopped
  stop_grace_period: 15s
  logging: { driver: local }

x-health: &health
  # urlopen raises on any status but a success.
  test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8222/healthz')"]
  interval: 10s
  timeout: 5s
  start_period: 60s

x-node: &node
  <<: *locked-down
  entrypoint: [nats-server, --config, /etc/nats/cluster.conf]
  working_dir: /run/secrets
  healthcheck: *health
  secrets:
    - { source: server-cert, target: /run/secrets/tls/server.pem }
    - { source: server-key, target: /run/secrets/tls/server-key.pem }
    - { source: route-cert, target: /run/secrets/tls/route.pem }
    - { source: route-key, target: /run/secrets/tls/route-key.pem }
    - { source: route-ca, target: /run/secrets/tls/route-ca.pem }

x-node-environment: &node-environment
  NODE_CLIENTS: 0.0.0.0:4222
  NODE_PEERS: 0.0.0.0:6222
  NODE_MONITOR: 127.0.0.1:8222
  NODE_ROUTES: "[nats://nats-1:6222, nats://nats-2:6222, nats://nats-3:6222]"
  NODE_DATA: '"/data"'

x-node-files:
  - &cluster ./cluster.conf:/etc/nats/cluster.conf:ro
  - &accounts
    type: bind
    source: ./site/accounts.conf
    target: /etc/nats/accounts.conf
    read_only: true
    bind: { create_host_path: false }

# The folder, not the file: a change replaces group.toml, and a mounted file would not follow it.
x-group: &group ./site/group:/group:ro

x-member-environment: &member-environment
  NATS_URL: ${PARLEY_SERVERS:-tls://nats-1:4222,tls://nats-2:4222,tls://nats-3:4222}
  NATS_CA: /run/secrets/server-ca
  PARLEY_GROUP: /group/group.toml
  PARLEY_KEY: /run/secrets/key

x-member: &member
  <<: *locked-down
  environment: *member-environment
  healthcheck: *health

services:
  nats-1:
    <<: *node
    environment: { <<: *node-environment, NODE_NAME: nats-1 }
    volumes: [*cluster, *accounts, "nats-1:/data"]
    ports: ["${PARLEY_PUBLISH:-127.0.0.1}:4222:4222"]

  nats-2:
    <<: *node
    environment: { <<: *node-environment, NODE_NAME: nats-2 }
    volumes: [*cluster, *accounts, "nats-2:/data"]
    ports: ["${PARLEY_PUBLISH:-127.0.0.1}:4223:4222"]

  nats-3:
    <<: *node
    environment: { <<: *node-environment, NODE_NAME: nats-3 }
    volumes: [*cluster, *accounts, "nats-3:/data"]
    ports: ["${PARLEY_PUBLISH:-127.0.0.1}:4224:4222"]

  streams:
    <<: *locked-down
    command: [broker, streams, --replicas, "3", --admin-key, /run/secrets/admin-key]
    environment: *member-environment
    secrets: [server-ca, admin-key]
    volumes: [*group]
    restart: "no"
    depends_on:
      nats-1: { condition: service_healthy }
      nats-2: { condition: service_healthy }
      nats-3: { condition: service_healthy }

  coordinator:
    <<: *member
    command: [coordinator, --metrics, "8222"]
    secrets: [server-ca, { source: coordinator-key, target: key }]
    volumes: [*group]
    deploy: { replicas: 2 }
    depends_on:
      streams: { condition: service_completed_successfully }

  auditor:
    <<: *member
    profiles: [auditor]
    command: [auditor, --data, /data, --metrics, "8222"]
    secrets: [server-ca, { source: auditor-key, target: key }]
    volumes: [*group, "auditor:/data"]

  owner:
    <<: *member
    profiles: [owner]
    command: [owner, --sheet, /sheets, --data, /data, --metrics, "8222"]
    secrets: [server-ca, { source: owner-key, target: key }]
    volumes: [*group, "./site/sheets:/sheets:ro", "owner:/data"]

secrets:
  server-ca: { file: ./site/tls/server-ca.pem }
  server-cert: { file: ./site/tls/server.pem }
  server-key: { file: ./site/tls/server-key.pem }
  route-ca: { file: ./site/tls/route-ca.pem }
  route-cert: { file: ./site/tls/route.pem }
  route-key: { file: ./site/tls/route-key.pem }
  admin-key: { file: ./site/keys/admin.key }
  coordinator-key: { file: ./site/keys/coordinator.key }
  auditor-key: { file: ./site/keys/auditor.key }
  owner-key: { file: ./site/keys/owner.key }

volumes:
  nats-1:
  nats-2:
  nats-3:
  auditor:
  owner:

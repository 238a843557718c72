# One machine: docker compose -f deploy/compose.yaml up --build
# Nothing here has a password, so every port is published on loopback only.
name: geoatf

x-geoatf: &geoatf
  image: geoatf:0.1.0
  pull_policy: never
  restart: unless-stopped
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]
  volumes: ["compiled:/var/cache/geoatf"]
  environment:
    GEOATF_BOOTSTRAP_SERVERS: kafka:19092
  depends_on:
    kafka: {condition: service_healthy}

services:
  kafka:
    image: apache/kafka:4.1.2
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      timeout: 15s
      start_period: 60s

  worker:
    <<: *geoatf
    build: {context: .., dockerfile: deploy/Dockerfile}
    pull_policy: build
    command: [serve]
    deploy:
      replicas: 2
      resources:
        limits: {memory: 2560M}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/healthz')"]
      interval: 30s
      start_period: 60s

  # MODEL=geoatf docker compose -f deploy/compose.yaml --profile shadow up
  shadow:
    <<: *geoatf
    profiles: [shadow]
    command: [serve, --shadow, trial, --model, "${MODEL:-dead-reckoning}"]

  alerts:
    <<: *geoatf
    command: [alerts]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9465/healthz')"]
      interval: 30s
      start_period: 60s

  # docker compose -f deploy/compose.yaml --profile sink up
  sink:
    <<: *geoatf
    profiles: [sink]
    command: [sink, /var/lib/geoatf]
    volumes: ["forecasts:/var/lib/geoatf"]

  map:
    <<: *geoatf
    command: [map]
    ports: ["127.0.0.1:8080:8080"]

  # RECEIVER=beast://HOST docker compose -f deploy/compose.yaml --profile receiver up
  feed:
    <<: *geoatf
    profiles: [receiver]
    command: [feed, "${RECEIVER:-}"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboard.json
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboard.json:ro

volumes:
  compiled:
  forecasts:
  kafka:
  prometheus:

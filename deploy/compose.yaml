# The whole system on one machine: docker compose --file deploy/compose.yaml up --build
name: maxset

x-maxset: &maxset
  image: maxset:0.1.0
  pull_policy: never
  environment: &settings
    MAXSET_BOOTSTRAP: kafka:19092
    MAXSET_TOPIC: transactions
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  restart: unless-stopped

services:
  kafka:
    image: apache/kafka:4.4.0
    ports: [127.0.0.1:9092:9092]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    healthcheck:
      test: [CMD, nc, -z, kafka, "19092"]
      interval: 2s
      retries: 60

  input-topic:
    image: apache/kafka:4.4.0
    command: >-
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --create --if-not-exists
      --topic transactions --partitions 4 --config retention.ms=3600000
    depends_on:
      kafka: {condition: service_healthy}

  worker:
    <<: *maxset
    build: {context: .., dockerfile: deploy/Dockerfile}
    pull_policy: build
    command: [run]
    environment:
      <<: *settings
      MAXSET_WINDOW: 2500
      MAXSET_MIN_SUPPORT: 3%
      MAXSET_MIN_SIZE: 2
      MAXSET_EVERY: 2s
      MAXSET_MIN_CONFIDENCE: 70%
      MAXSET_CHANGES: "true"
      MAXSET_HTTP_HOST: 0.0.0.0
      MAXSET_HTTP_PORT: 6066
    deploy:
      replicas: 2
    stop_grace_period: 90s
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:6066/readyz')"]
      interval: 5s
      start_period: 2m
    depends_on:
      input-topic: {condition: service_completed_successfully}

  producer:
    <<: *maxset
    command: [demo, --produce-only, --seconds, "0"]
    depends_on:
      worker: {condition: service_healthy}

  page:
    <<: *maxset
    command: [ui, --ui-host, 0.0.0.0, --ui-port, "8080"]
    environment:
      MAXSET_BOOTSTRAP: kafka:19092
    ports: [127.0.0.1:8080:8080]
    depends_on:
      worker: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: [127.0.0.1:9090:9090]
    volumes:
      - ./monitoring/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./monitoring/alerts.yaml:/etc/prometheus/alerts.yaml:ro

  grafana:
    image: grafana/grafana:12.1.0
    ports: [127.0.0.1:3000:3000]
    environment:
      # Anyone on this machine may look, and there is no account to guess the password of.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/maxset.json
    volumes:
      - ./monitoring/grafana-datasource.yaml:/etc/grafana/provisioning/datasources/maxset.yaml:ro
      - ./monitoring/grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/maxset.yaml:ro
      - ./monitoring/dashboard.json:/etc/grafana/dashboards/maxset.json:ro

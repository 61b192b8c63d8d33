# Kafka, a Weir cluster, a stream of page views and the job that counts them.
# See docs/deployment.md.
name: weir

x-image: &image
  image: weir:local
  pull_policy: never # The service `token` builds it.
  security_opt: [no-new-privileges:true]

x-environment: &environment
  KAFKA_BROKERS: kafka:9092
  # The stack has a network of its own, and publishes its ports only on the host's loopback.
  WEIR_ALLOW_PLAINTEXT: "true"
  WEIR_JOBMANAGER: jobmanager:6123
  WEIR_STORAGE: /var/lib/weir/storage
  WEIR_TOKEN_FILE: /run/weir/token

x-member: &member
  <<: *image
  cap_drop: [ALL]
  stop_grace_period: 30s # A daemon that is stopped first takes its jobs to a checkpoint.
  environment: *environment
  volumes:
    - data:/var/lib/weir
    - token:/run/weir:ro
  depends_on:
    token: {condition: service_completed_successfully}

x-taskmanager: &taskmanager
  <<: *member
  command: [taskmanager, --slots, "4"]
  mem_limit: ${TASKMANAGER_MEMORY:-1g} # Its budget for state and buffers follows this.
  restart: unless-stopped

services:
  jobmanager:
    <<: *member
    command: [jobmanager, --advertise, jobmanager]
    ports:
      - 127.0.0.1:${JOBMANAGER_PORT:-6123}:6123
      - 127.0.0.1:${DASHBOARD_PORT:-8081}:8081
    restart: unless-stopped

  taskmanager: *taskmanager

  # One more, so that the job has somewhere to go after `docker compose kill taskmanager`.
  spare: *taskmanager

  kafka:
    image: &kafka ${KAFKA_IMAGE:-apache/kafka:4.1.1}
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_LISTENERS: CONTAINERS://:9092,HOST://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://kafka:9092,HOST://127.0.0.1:${KAFKA_HOST_PORT:-9092}
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTAINERS:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 1
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/9092"]
      interval: 2s
      start_period: 10m
    ports:
      - 127.0.0.1:${KAFKA_HOST_PORT:-9092}:19092
    volumes:
      - kafka:/var/lib/kafka/data
    restart: unless-stopped

  producer:
    <<: *image
    cap_drop: [ALL]
    command: [run, /usr/share/weir/jobs/page-views.yaml]
    environment:
      KAFKA_BROKERS: kafka:9092
      VIEWS_PER_SECOND: ${VIEWS_PER_SECOND:-1000}
    healthcheck: {test: [CMD, "true"]} # It serves nothing, and ends if it fails.
    depends_on:
      submit: {condition: service_completed_successfully}
    restart: unless-stopped

  # These three run once at each `up`, and change nothing that is already in place.

  token:
    <<: *image
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args: [BASE_IMAGE, BUILD_JOBS]
    user: root # To hand one copy to the daemons' user and one to the owner of this folder.
    entrypoint: [weir-make-token, /run/weir/token, /deploy]
    environment:
      DASHBOARD: http://localhost:${DASHBOARD_PORT:-8081}
      WEIR_TOKEN: ${WEIR_TOKEN:-}
    healthcheck: {disable: true}
    network_mode: none
    volumes:
      - token:/run/weir
      - .:/deploy

  topic:
    image: *kafka
    # It keeps 256 MiB of each partition, so that a stack left running does not fill the disk.
    command: >-
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092 --create --if-not-exists
      --topic page-views --partitions 4 --config retention.bytes=268435456
      --config segment.bytes=67108864
    depends_on:
      kafka: {condition: service_healthy}

  submit:
    <<: *member
    entrypoint: [weir-submit-once, page-uv, /usr/share/weir/jobs/page-uv.yaml]
    healthcheck: {disable: true}
    depends_on:
      jobmanager: {condition: service_healthy}
      spare: {condition: service_healthy}
      taskmanager: {condition: service_healthy}
      topic: {condition: service_completed_successfully}

volumes:
  data: # Jobs, checkpoints and savepoints. Every daemon must see the same one.
  kafka:
  token:

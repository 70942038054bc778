# perfdb on PostgreSQL and Redis. Fill in .env from .env.example first; see docs/deploying.md.
name: perfdb

x-redis-url: &redis-url redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0

x-checks: &checks
  interval: 15s
  timeout: 10s
  retries: 5
  start_period: 30s

# Beat touches this file when it has sent a tick, the analysis worker when it has swept, and a
# benchmark worker when the service has answered its heartbeat.
x-alive: &alive
  <<: *checks
  start_period: 2m
  test: [CMD-SHELL, "find /tmp/alive -mmin -5 | grep -q ."]

x-service: &service
  build: {context: ., target: server}
  init: true
  restart: unless-stopped
  environment:
    DATABASE_URL: postgres://perfdb:${POSTGRES_PASSWORD:?set it in .env}@postgres/perfdb
    REDIS_URL: *redis-url
    EMAIL_URL: ${EMAIL_URL:-}
    PERFDB_SECRET_KEY: ${PERFDB_SECRET_KEY:?set it in .env}
    PERFDB_URL: ${PERFDB_URL:-http://localhost:8000}
    PERFDB_ADMIN_EMAIL: ${PERFDB_ADMIN_EMAIL:-}
    PERFDB_FROM_EMAIL: ${PERFDB_FROM_EMAIL:-}
    PERFDB_PROXIES: ${PERFDB_PROXIES:-}
    PERFDB_EXTRA_HOSTS: web,${PERFDB_EXTRA_HOSTS:-}
    PERFDB_SERIES_LIMIT: ${PERFDB_SERIES_LIMIT:-}
    PERFDB_REQUESTS_PER_MINUTE: ${PERFDB_REQUESTS_PER_MINUTE:-}
    PERFDB_LEASE_SECONDS: ${PERFDB_LEASE_SECONDS:-}
    PERFDB_LOG_FORMAT: ${PERFDB_LOG_FORMAT:-}
    PERFDB_LOG_LEVEL: ${PERFDB_LOG_LEVEL:-}
    PERFDB_ALIVE_FILE: /tmp/alive
  volumes: [service:/data]
  depends_on:
    setup: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

# Workers run the code under test, so they get neither the database's password nor the secret key.
x-worker-variables: &worker-variables
  PERFDB_URL: http://web:8000
  PERFDB_LOG_FORMAT: ${PERFDB_LOG_FORMAT:-}
  PERFDB_ALIVE_FILE: /tmp/alive
  REDIS_URL: *redis-url
  # A volume of both workers, so that they never measure at once.
  PERFDB_LOCKS: /run/perfdb-locks

x-worker: &worker
  build:
    context: .
    target: worker
    args:
      TORCH_INDEX_URL: ${TORCH_INDEX_URL:-}
  init: true
  restart: unless-stopped
  # Time to hand a running job back, and room for DataLoader's worker processes.
  stop_grace_period: 1m
  shm_size: 2gb
  healthcheck: *alive
  depends_on:
    web: {condition: service_healthy}

services:
  setup:
    <<: *service
    command: [perfdb, manage, first_start, --worker-token-file=/run/perfdb/worker-token]
    restart: "no"
    volumes: [service:/data, worker-token:/run/perfdb]
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: *service
    command: [perfdb, serve, web, "--bind=0.0.0.0:8000"]
    ports: ["${PERFDB_PUBLISH:-127.0.0.1:8000}:8000"]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]

  analysis:
    <<: *service
    command: [perfdb, serve, analysis]
    healthcheck: *alive

  beat:
    <<: *service
    command: [perfdb, serve, beat]
    healthcheck: *alive

  cpu-worker:
    <<: *worker
    command: [perfdb, worker, --no-gpu, --token-file=/run/perfdb/worker-token]
    environment:
      <<: *worker-variables
      PERFDB_WORKER_NAME: compose-cpu
    volumes: [cpu-worker:/data, locks:/run/perfdb-locks, "worker-token:/run/perfdb:ro"]

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    command: [perfdb, worker, --no-cpu, --token-file=/run/perfdb/worker-token]
    environment:
      <<: *worker-variables
      PERFDB_WORKER_NAME: compose-gpu
    volumes: [gpu-worker:/data, locks:/run/perfdb-locks, "worker-token:/run/perfdb:ro"]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              device_ids: ["${PERFDB_GPU:-0}"]
              capabilities: [gpu]

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: perfdb
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      <<: *checks
      interval: 3s
      # Over TCP, as the server that the image starts to initialise itself has only a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=perfdb]

  redis:
    image: redis:7
    restart: unless-stopped
    # Nothing is saved: a lost message is sent again from the database.
    command: [redis-server, --save, "", --maxmemory-policy, noeviction, --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      <<: *checks
      interval: 3s
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]

  mail:
    image: axllent/mailpit:v1.21
    profiles: [mail]
    restart: unless-stopped
    ports: ["127.0.0.1:8025:8025"]

volumes:
  postgres:
  service:
  worker-token:
  locks:
  cpu-worker:
  gpu-worker:

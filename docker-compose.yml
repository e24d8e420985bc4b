# Three pods behind nginx, on Postgres and Redis, watched by Prometheus and Grafana.
# Settings come from the environment and .env.
# Ports are published on loopback only, and those of Postgres and Redis not at all.

x-catalog: &catalog
  build:
    context: .
    dockerfile: docker/Dockerfile
  init: true
  read_only: true
  # For `catalog import --rejects`.
  tmpfs: [/tmp]
  cap_drop: [ALL]

x-database-url: &database-url postgres://catalog:catalog@postgres:5432/catalog

# Unlike Docker's default driver, this one rotates its files.
x-logging: &logging
  driver: local

x-pod: &pod
  <<: *catalog
  logging: *logging
  stop_grace_period: 20s
  restart: unless-stopped
  environment:
    DATABASE_URL: *database-url
    REDIS_URL: redis://redis:6379
    # An empty value counts as unset. Without a token, writes and /admin are refused.
    ADMIN_TOKEN: ${ADMIN_TOKEN:-}
    CORS_ORIGINS: ${CORS_ORIGINS:-}
    CACHE_NAMESPACE: ${CACHE_NAMESPACE:-}
    DB_POOL_MAX: ${DB_POOL_MAX:-}
    TRENDING_WINDOWS: ${TRENDING_WINDOWS:-}
    TRENDING_FRESH: ${TRENDING_FRESH:-}
    TRENDING_STALE_UNTIL: ${TRENDING_STALE_UNTIL:-}
    TRENDING_LOAD_TIMEOUT: ${TRENDING_LOAD_TIMEOUT:-}
    SHUTDOWN_DELAY: ${SHUTDOWN_DELAY:-}
  depends_on:
    setup:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

services:
  postgres:
    image: postgres:17.12-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: catalog
      POSTGRES_PASSWORD: catalog
    # Parallel queries share memory through /dev/shm, which is 64 MB by default.
    shm_size: 256mb
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that initialises a new volume answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=catalog]
      interval: 2s
      start_period: 60s

  redis:
    image: redis:7.4.12-alpine
    restart: unless-stopped
    command: [redis-server, --save, '', --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      start_period: 60s

  setup:
    <<: *catalog
    entrypoint: [sh, setup.sh]
    environment:
      DATABASE_URL: *database-url
      DEMO_DATA: ${DEMO_DATA:-}
    healthcheck:
      disable: true
    depends_on:
      postgres:
        condition: service_healthy

  api-1:
    <<: *pod
    ports:
      - 127.0.0.1:${METRICS_PORT:-9090}:9090
  api-2: *pod
  api-3: *pod

  nginx:
    build: { context: docker, dockerfile: configured.Dockerfile, target: nginx }
    restart: unless-stopped
    logging: *logging
    ports:
      - 127.0.0.1:${PORT:-3000}:3000
    healthcheck:
      test: [CMD, wget, -q, -Y, 'off', -O, /dev/null, 'http://127.0.0.1:3000/health/ready']
      interval: 5s
      timeout: 3s
    depends_on:
      api-1:
        condition: service_healthy
      api-2:
        condition: service_healthy
      api-3:
        condition: service_healthy

  prometheus:
    build: { context: docker, dockerfile: configured.Dockerfile, target: prometheus }
    restart: unless-stopped
    cap_drop: [ALL]
    volumes:
      - prometheus:/prometheus
    ports:
      - 127.0.0.1:${PROMETHEUS_PORT:-9091}:9090

  grafana:
    build: { context: docker, dockerfile: configured.Dockerfile, target: grafana }
    restart: unless-stopped
    cap_drop: [ALL]
    environment:
      # There is no account, and so no password. Whoever reaches the port can look, and only look.
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: 'true'
      GF_AUTH_BASIC_ENABLED: 'false'
      GF_AUTH_DISABLE_LOGIN_FORM: 'true'
      GF_AUTH_ANONYMOUS_ENABLED: 'true'
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_ANALYTICS_REPORTING_ENABLED: 'false'
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/catalog.json
    ports:
      - 127.0.0.1:${GRAFANA_PORT:-3001}:3000
    depends_on:
      prometheus:
        condition: service_started

volumes:
  postgres:
  prometheus:

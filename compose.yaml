# Swipewatch with TimescaleDB and Redis. docs/deploy.md shows how to make the four secrets in .env.
services:
  swipewatch:
    build: .
    command: [serve, --host, 0.0.0.0, --workers, "${WORKERS:-2}"]
    environment:
      SWIPEWATCH_DATABASE_URL: postgresql://postgres:${POSTGRES_PASSWORD:?see docs/deploy.md}@timescaledb/swipewatch
      SWIPEWATCH_REDIS_URL: redis://:${REDIS_PASSWORD:?see docs/deploy.md}@redis
      SWIPEWATCH_ADMIN_KEY: ${SWIPEWATCH_ADMIN_KEY:?see docs/deploy.md}
      SWIPEWATCH_SECRET_KEY: ${SWIPEWATCH_SECRET_KEY:?see docs/deploy.md}
      SWIPEWATCH_STRIPE_SECRETS: ${SWIPEWATCH_STRIPE_SECRETS:-}
      SWIPEWATCH_LITHIC_SECRETS: ${SWIPEWATCH_LITHIC_SECRETS:-}
      SWIPEWATCH_PROCESSOR_FALLBACK: ${SWIPEWATCH_PROCESSOR_FALLBACK:-}
    volumes:
      - swipewatch:/data # The columnar copy, which would otherwise be built again in each new container.
    ports:
      - 127.0.0.1:8000:8000 # It speaks plain HTTP: other machines come through a proxy that adds TLS.
    depends_on:
      timescaledb: { condition: service_healthy }
      redis: { condition: service_started }
    init: true
    restart: unless-stopped
    stop_grace_period: 30s

  timescaledb:
    image: timescale/timescaledb:2.29.2-pg18
    command: [postgres, -c, max_connections=200, -c, jit=off, -c, log_min_error_statement=panic]
    environment:
      POSTGRES_DB: swipewatch
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/deploy.md}
      PGDATA: /var/lib/postgresql/18/docker
      TIMESCALEDB_TELEMETRY: "off"
    volumes:
      - timescaledb:/var/lib/postgresql
    shm_size: 1gb
    healthcheck:
      # Over TCP, since the server that the image runs while it initialises listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
      interval: 5s
      start_period: 1m
    restart: unless-stopped
    stop_grace_period: 1m

  redis:
    image: redis:8
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD:?see docs/deploy.md}
      - --save
      - ""
      - --maxmemory
      - 512mb
      - --maxmemory-policy
      - allkeys-lru
    restart: unless-stopped

volumes:
  swipewatch:
  timescaledb:

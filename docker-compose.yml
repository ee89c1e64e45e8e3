# export ENCAPI_WRITE_TOKEN=$(openssl rand -hex 32)   Without a token, encapi is read-only.
# docker compose up --detach --wait
# docker compose run --rm seed                        Seeds the example estate.
name: encapi

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: encapi
      # Only the other services can reach it: no port is published.
      POSTGRES_PASSWORD: ${DBPASS:-encapi}
    volumes:
      - data:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that first sets up the volume listens on its socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=encapi]
      interval: 2s
      retries: 30

  api:
    build: .
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 25s
    environment:
      DBHOST: postgres
      # The image of Postgres has no certificate, and the traffic stays on this machine.
      DBSSL: disable
      DBPASS: ${DBPASS:-encapi}
      ENCAPI_WRITE_TOKEN: ${ENCAPI_WRITE_TOKEN:-}
      ENCAPI_SNAPSHOT_DIR: /var/lib/encapi/snapshot
    volumes:
      - state:/var/lib/encapi
    ports:
      - ${ENCAPI_PUBLISH:-127.0.0.1:8000}:8000
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:8000/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
      interval: 5s
      retries: 12

  seed:
    profiles: [seed]
    build: .
    command: [apply, /examples/inventory.yaml]
    environment:
      ENCAPI_URL: http://api:8000
      ENCAPI_WRITE_TOKEN: ${ENCAPI_WRITE_TOKEN:-}
    volumes:
      - ./examples:/examples:ro
    depends_on:
      api: { condition: service_healthy }

volumes:
  data:
  state:

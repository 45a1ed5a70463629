# A daemon on PostgreSQL. It starts only once there is a token, so in this folder:
#   export POSTGRES_PASSWORD=...
#   docker compose run --rm playlog token create me --scope admin
#   docker compose up --detach
name: playlog

services:
  playlog:
    build: {context: .., dockerfile: packaging/Containerfile}
    environment:
      PLAYLOG_DB: postgres://playlog@database/playlog
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    ports: ["127.0.0.1:8642:8642"]
    depends_on:
      database: {condition: service_healthy}
    stop_grace_period: 25s
    restart: unless-stopped

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: playlog
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes: ["history:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, playlog]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  history:

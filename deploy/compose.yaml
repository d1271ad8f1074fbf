# See docs/deploying.md. The config is home/newsposts.yaml, and the secrets are in .env, both beside this file.
x-newsposts: &newsposts
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  stop_grace_period: 1m
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}
  env_file: .env
  environment:
    NEWSPOSTS_DATABASE_URL: postgresql://newsposts:${POSTGRES_PASSWORD:?put it in .env}@postgres/newsposts
    NEWSPOSTS_REDIS_URL: redis://:${REDIS_PASSWORD:?put it in .env}@redis:6379
    NEWSPOSTS_SECRET_KEY: ${NEWSPOSTS_SECRET_KEY:?put it in .env}
  depends_on:
    postgres: {condition: service_healthy}

services:
  up:
    <<: *newsposts
    command: [up, --host, 0.0.0.0, --desk-host, 0.0.0.0]
    ports:
      - 127.0.0.1:3000:3000  # Dagster's UI: its link is in `docker compose logs up`
      - 127.0.0.1:3001:3001
    volumes: ["./home:/newsposts", "data:/newsposts/data"]

  postgres:
    image: postgres:18
    restart: unless-stopped
    # A failed statement can hold drafts and tokens, so none is logged.
    command: [postgres, -c, max_connections=200, -c, log_min_error_statement=panic]
    shm_size: 256m
    logging: {driver: local}
    environment:
      POSTGRES_USER: newsposts
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, newsposts]
      interval: 5s
      start_period: 1m
    volumes: ["postgres:/var/lib/postgresql"]

  worker:
    <<: *newsposts
    profiles: [workers]
    command: [worker]
    healthcheck: {disable: true}
    deploy: {replicas: 2}
    volumes: ["./home:/newsposts"]

  redis:
    image: redis:7
    profiles: [workers]
    restart: unless-stopped
    command: [redis-server, --requirepass, "${REDIS_PASSWORD}"]
    logging: {driver: local}

volumes:
  data:
  postgres:

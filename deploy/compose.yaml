# A scheduler, workers and one job on this host. From the repository's root:
#
#   DATA=/directory/with/points.zarr RUN_AS=$(id -u):$(id -g) \
#       docker compose -f deploy/compose.yaml up --build --exit-code-from job
#
# The job's page is at http://127.0.0.1:8787/daskclust. INPUT and OUTPUT may also be s3:// URLs.
#
# Status: validated against Compose's schema, not run.
name: daskclust

x-daskclust: &daskclust
  image: daskclust
  pull_policy: never
  init: true
  user: ${RUN_AS:-1000:1000}
  working_dir: /tmp
  volumes:
    - ${DATA:?Set DATA to the directory for the input and the result}:/data
  environment:
    DASK_DISTRIBUTED__DASHBOARD__LINK: http://127.0.0.1:8787/status
    DASK_DASKCLUST__CONNECT_TIMEOUT: 60s
    # Taken from the shell, where they are set.
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_SESSION_TOKEN:
    AWS_DEFAULT_REGION:
    AWS_ENDPOINT_URL:

services:
  scheduler:
    <<: *daskclust
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: [dask, scheduler, --port, "8786", --dashboard-address, ":8787"]
    ports:
      # Access to port 8786 allows running code on the workers, so only the dashboard is published.
      - 127.0.0.1:8787:8787

  worker:
    <<: *daskclust
    command: [dask, worker, "tcp://scheduler:8786", --nthreads, "2", --memory-limit, 2GB]
    depends_on: [scheduler]
    mem_limit: 2304m
    deploy:
      replicas: ${WORKERS:-2}

  job:
    <<: *daskclust
    command:
      - daskclust
      - cluster
      - ${INPUT:-/data/points.zarr}
      - ${OUTPUT:-/data/result.zarr}
      - --scheduler
      - tcp://scheduler:8786
    depends_on: [scheduler, worker]

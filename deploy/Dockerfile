# From the top of a clone: docker build -f deploy/Dockerfile -t newsposts .
FROM python:3.11-slim-bookworm AS build
RUN pip install --no-cache-dir uv==0.14.0
ENV UV_PROJECT_ENVIRONMENT=/opt/newsposts UV_PYTHON_DOWNLOADS=never UV_NO_CACHE=1
WORKDIR /src
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --extra celery --no-install-project
COPY . .
RUN uv sync --frozen --no-dev --extra celery --no-editable

FROM python:3.11-slim-bookworm
# git and ssh are for the site channel. tini reaps the runs that a killed code server leaves.
RUN apt-get update \
    && apt-get install -y --no-install-recommends git openssh-client tini \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --create-home --uid 1000 newsposts \
    && install -d -o newsposts -g newsposts -m 700 /newsposts /newsposts/data
COPY --from=build /opt/newsposts /opt/newsposts
ENV PATH=/opt/newsposts/bin:$PATH NEWSPOSTS_HOME=/newsposts HF_HOME=/newsposts/data/huggingface
USER 1000
WORKDIR /newsposts
VOLUME /newsposts/data
# This fails only when the pipeline has stalled, never for something that an editor must settle.
HEALTHCHECK --start-period=3m --timeout=15s \
    CMD ["python", "-c", "import urllib.request as web; web.build_opener(web.ProxyHandler({})).open('http://127.0.0.1:3001/healthz')"]
ENTRYPOINT ["tini", "--", "newsposts"]
# Dagster's UI stays on the container's loopback unless you add `--host 0.0.0.0`.
CMD ["up", "--desk-host", "0.0.0.0"]

# affetto-lite with the built-in model. The build needs the network, and the container does not.
FROM python:3.11-slim-bookworm AS build

RUN python -m venv /opt/affetto/venv
ENV PATH=/opt/affetto/venv/bin:$PATH \
    XDG_CACHE_HOME=/opt/affetto/cache \
    HF_HOME=/tmp/huggingface \
    HF_HUB_DISABLE_TELEMETRY=1
WORKDIR /source
COPY . .
RUN pip install --no-cache-dir --constraint constraints.txt ./packaging/lite

# Loading the model fetches its encoder. The checkout is a workspace, so this is done outside it.
WORKDIR /opt/affetto
RUN python -c "import affetto; affetto.load('general')"


FROM python:3.11-slim-bookworm

COPY --from=build /opt/affetto/venv /opt/affetto/venv
COPY --from=build --chown=10001:10001 /opt/affetto/cache/affetto /opt/affetto/cache/affetto
ENV PATH=/opt/affetto/venv/bin:$PATH \
    XDG_CACHE_HOME=/opt/affetto/cache \
    HOME=/tmp \
    HF_HUB_OFFLINE=1
WORKDIR /opt/affetto
USER 10001:10001

EXPOSE 8000
HEALTHCHECK --interval=30s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/health'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["affetto", "serve", "--host", "0.0.0.0"]

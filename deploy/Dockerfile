# From the root of a clone: docker build --file deploy/Dockerfile --tag parley-local .
ARG PYTHON_IMAGE=python:3.13-slim
ARG NATS_IMAGE=nats:2.15.1-scratch

FROM ${NATS_IMAGE} AS nats

FROM ${PYTHON_IMAGE} AS build
COPY requirements.lock /src/
RUN pip wheel --no-deps --require-hashes --requirement /src/requirements.lock --wheel-dir /wheels
COPY pyproject.toml README.md /src/
COPY protocol /src/protocol
COPY services /src/services
# With no index, pip takes only what Parley needs, and only from the files that the lock checked.
RUN python -m venv /opt/parley && /opt/parley/bin/pip install --no-index --find-links /wheels /src

FROM ${PYTHON_IMAGE}
COPY --from=nats /nats-server /usr/local/bin/nats-server
COPY --from=build /opt/parley /opt/parley
RUN install --directory --owner 10001 --group 10001 --mode 0700 /data
ENV PATH=/opt/parley/bin:$PATH
USER 10001:10001
WORKDIR /data
ENTRYPOINT ["parley"]
CMD ["--help"]

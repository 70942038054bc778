# The version of Python for which constraints.txt is made.
FROM python:3.11-slim AS server
COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt /src \
    && useradd --create-home perfdb \
    && install --directory --owner perfdb /data /run/perfdb /run/perfdb-locks
ENV PERFDB_DATA=/data PYTHONUNBUFFERED=1
WORKDIR /home/perfdb
USER perfdb

FROM server AS worker
USER root
# To check out and build the repositories that it measures.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends build-essential git openssh-client \
    && rm -rf /var/lib/apt/lists/*
# An index with a build of torch for another CUDA version, or for the CPU alone.
ARG TORCH_INDEX_URL=""
RUN if [ -n "$TORCH_INDEX_URL" ]; then \
      pip install --no-cache-dir --index-url "$TORCH_INDEX_URL" \
        "$(grep '^torch==' /src/constraints.txt)"; \
    fi \
    && pip install --no-cache-dir --constraint /src/constraints.txt "/src[torch]"
USER perfdb
